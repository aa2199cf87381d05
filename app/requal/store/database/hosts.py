"""Connecting by a URL that names several hosts, of which one is the primary.

The driver tries them in turn under one time limit, so a host that is silent would hide all that follow it.
"""

import asyncio
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import asyncpg


async def connect(dsn: str | None = None, **options: Any) -> "asyncpg.Connection[Any]":
    assert dsn, "optional only because the pool asks for asyncpg's own signature"
    if "application_name" in dict(parse_qsl(urlsplit(dsn).query)):  # the driver would put ours first
        options["server_settings"] = {**options.get("server_settings", {})}
        options["server_settings"].pop("application_name", None)
    return (await _first_to_answer(_one_for_each_host(dsn), options))[1]


async def primary_of(dsn: str, timeout: float) -> str:
    """The same URL with only the host that now takes writes."""
    if len(candidates := _one_for_each_host(dsn)) == 1:
        return dsn
    chosen, connection = await _first_to_answer(candidates, {"timeout": timeout, "statement_cache_size": 0})
    connection.terminate()
    return chosen


def _one_for_each_host(dsn: str) -> list[str]:
    parts = urlsplit(dsn)
    login, at, hosts = parts.netloc.rpartition("@")
    if "," not in hosts:
        return [dsn]
    options = {"target_session_attrs": "read-write", **dict(parse_qsl(parts.query))}
    query = urlencode(options, safe="/", quote_via=quote)
    return [f"{parts.scheme}://{login}{at}{host}{parts.path}?{query}" for host in hosts.split(",")]


async def _first_to_answer(dsns: list[str], options: dict[str, Any]) -> "tuple[str, asyncpg.Connection[Any]]":
    if len(dsns) == 1:
        return dsns[0], await asyncpg.connect(dsns[0], **options)
    tries = {asyncio.create_task(asyncpg.connect(dsn, **options)): dsn for dsn in dsns}
    pending, winner = set(tries), None
    try:
        while pending and winner is None:
            done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            winner = next((try_ for try_ in done if try_.exception() is None), None)
        # With no winner, a host that was reached has the more telling error: a wrong password, say.
        winner = winner or min(tries, key=lambda try_: isinstance(try_.exception(), OSError))
        return tries[winner], winner.result()
    finally:
        for loser in tries.keys() - {winner}:
            loser.add_done_callback(_hang_up)
            loser.cancel()


def _hang_up(try_: "asyncio.Task[asyncpg.Connection[Any]]") -> None:
    if not try_.cancelled() and try_.exception() is None:
        try_.result().terminate()
