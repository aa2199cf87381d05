"""Another Postgres may have any locale, and each has its own idea of letter case."""

import asyncio

from requal.store.database.migrations import migrate
from tests.harness.postgres import url_for
from tests.harness.server import serving
from tests.services.tasks.test_search import check_search

LOCALES = {
    "plain": "LOCALE 'C'",
    "unicode": "LOCALE 'C.UTF-8'",
    "turkish": "LOCALE 'C' LOCALE_PROVIDER icu ICU_LOCALE 'tr'",
}


async def test_search_finds_the_same_in_every_locale(postgres):
    for name, locale in LOCALES.items():
        await asyncio.to_thread(postgres.sql, f"CREATE DATABASE {name} TEMPLATE template0 {locale}")
        await migrate(url := url_for(postgres.url, name))
        async with serving(url) as server:
            await check_search(server.admin)
