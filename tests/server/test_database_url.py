from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from requal.server.database_url import describe, to_dsn
from requal.server.errors import SetupError
from requal.store.database.pool import Database
from tests.server.support import sql

PLAIN = "postgresql://ann:pw@db.example:6432/work"


@pytest.mark.parametrize(
    "pasted",
    [
        PLAIN,
        "postgres://ann:pw@db.example:6432/work",
        "POSTGRES://ann:pw@db.example:6432/work/",
        "postgresql+asyncpg://ann:pw@db.example:6432/work",
        "postgresql+psycopg2://ann:pw@db.example:6432/work?",
        f"jdbc:{PLAIN}",
        f'  "{PLAIN}" \r\n',
        f"\ufeff'{PLAIN}'",
        f"psql '{PLAIN}'",
        f'export DATABASE_URL="{PLAIN}"',
        f"{PLAIN}?pgbouncer=true&connection_limit=1&schema=public",
        f"{PLAIN}?channel_binding=prefer&connect_timeout=10",
    ],
)
def test_every_spelling_gives_the_same_dsn(pasted):
    assert to_dsn(pasted) == PLAIN


@pytest.mark.parametrize(
    ("query", "kept"),
    [
        ("sslmode=require", "sslmode=require"),
        ("ssl=true&sslrootcert=/ca.pem", "sslrootcert=/ca.pem&sslmode=verify-full"),
        ("sslmode=verify-full&ssl=false", "sslmode=verify-full"),
        ("ssl=true&sslmode=require", "sslmode=require"),
        ("ssl=no-verify", "sslmode=require"),
        ("sslmode=VERIFY-FULL&sslrootcert=/etc/a+b.pem", "sslmode=verify-full&sslrootcert=/etc/a%2Bb.pem"),
        ("sslmode=require&channel_binding=require", "sslmode=require"),
        ("channel_binding=require", "sslmode=require"),
        ("options=endpoint%3Dep-1", "options=endpoint%3Dep-1"),
        ("application_name=a@b", "application_name=a%40b"),
    ],
)
def test_options_that_matter_are_kept(query, kept):
    assert to_dsn(f"{PLAIN}?{query}") == f"{PLAIN}?{kept}"


@pytest.mark.parametrize(
    ("pasted", "dsn"),
    [
        ("postgres://ann@localhost/db?host=/cloudsql/p:r:i", "ann@%2Fcloudsql%2Fp%3Ar%3Ai/db"),
        ("postgres://ann@h/db?port=6543", "ann@h:6543/db"),
        ("postgres://ann:pw@h/db?user=bob&password=a+b&dbname=other", "bob:a%2Bb@h/other"),
        ("postgres://[::1]:1,b/db", "[::1]:1,b/db"),
        ("postgres://:6543/db", "/db?port=6543"),
        ("host=a,::1 port=7", "a:7,[::1]:7"),
        ('user = ann host=h password=ab"cd"e', "ann:ab%22cd%22e@h"),
        (r"host=h database=db password='it\'s ssl=0' pgbouncer=true", ":it%27s%20ssl%3D0@h/db"),
    ],
)
def test_the_parts_mean_what_they_do_to_libpq(pasted, dsn):
    assert to_dsn(pasted) == f"postgresql://{dsn}"


def test_dropping_channel_binding_is_said_aloud_unless_the_server_is_verified(caplog):
    assert "sslmode=verify-full" in to_dsn(f"{PLAIN}?channel_binding=require&sslrootcert=system")
    assert not caplog.records
    to_dsn(f"{PLAIN}?channel_binding=require")
    assert "no channel binding" in caplog.text


@settings(max_examples=200)
@given(st.text("aZ9@/?#:&+ []ü'", min_size=1), st.sampled_from(["", "?sslmode=require"]))
def test_a_password_may_be_pasted_unescaped(password, query):
    dsn = to_dsn(f"postgres://ann:{password}@db.example/work{query}")
    assert unquote(urlsplit(dsn).password) == password
    assert describe(dsn) == "the database work at db.example"


def test_an_escaped_password_is_not_escaped_again():
    assert unquote(urlsplit(to_dsn("postgres://ann:a%40b%@[::1]/work")).password) == "a@b%"


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        ("mysql://ann:hunter2@db.example/work", "not a Postgres URL"),
        ("hunter2", "not a Postgres URL"),
        ("postgres://ann:hunter2/work", "host, port or database"),
        ("postgres://ann:hunter2@db.example:99999/work", "host, port or database"),
        ("postgres://ann:hunter2@db.example/work?sslmod=require", "unknown option `sslmod`"),
        ("postgres://ann:a@b?hunter2=c@db.example/work", "unknown option"),
        ("postgres://ann@db.example/work?sslmode=hunter2", "must be one of"),
        ("postgres://ann@/work?port=hunter2", "port"),
        ("host=db.example password='hunter2", "not closed"),
        ("host=a,b,c port=1,2 password=hunter2", "host, port or database"),
        ("postgres://ann:hunter2@db.example/work?gssencmode=require", "no gssencmode"),
        ("''", "is empty"),
        pytest.param("postgres://" + "hunter2" * 2000, "longer than", id="too long"),
    ],
)
def test_a_refusal_names_the_cause_and_never_the_password(pasted, cause):
    with pytest.raises(SetupError, match=cause) as refusal:
        to_dsn(pasted)
    assert "hunter2" not in str(refusal.value)


def test_postgres_accepts_what_comes_out(outside_postgres):
    url = outside_postgres.url.replace("postgresql:", "postgresql+asyncpg:")
    assert sql(to_dsn(f"'{url}&pgbouncer=true&application_name=a+b'"), "SHOW application_name") == "a+b"
    keywords = f"host='{outside_postgres.address.socket_directory}' port=5432 user=requal dbname=postgres"
    assert sql(to_dsn(keywords), "SELECT current_database()") == "postgres"


async def test_the_urls_application_name_outranks_ours(server):
    database = await Database.open(
        to_dsn(f"{server.dsn}{'&' if '?' in server.dsn else '?'}application_name=billing"), 2
    )
    try:
        async with database.connection() as connection:
            assert await connection.fetchval("SHOW application_name") == "billing"
    finally:
        await database.close()
