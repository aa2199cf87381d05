_TOMORROWS_NOON = "date_trunc('day', requal_now(), 'UTC') + interval '36 h'"


async def slow_clock(server, at=None):
    """From this time on, at a hundredth of its speed, so that no midnight and no slow machine decides a test.

    It is not stopped, since ids sort by it, and would then sort by chance. `advance` still moves it.
    """
    ((now, at),) = await server.sql(f"SELECT requal_now(), coalesce($1, {_TOMORROWS_NOON})", at)
    await server.advance((at - now).total_seconds())
    ((start, real),) = await server.sql("SELECT $1::timestamptz - ahead, now() FROM test_clock", at)
    await server.sql(
        f"""CREATE OR REPLACE FUNCTION requal_now() RETURNS timestamptz LANGUAGE sql STABLE
            RETURN timestamptz '{start}' + (clock_timestamp() - '{real}') / 100
                   + (SELECT ahead FROM test_clock)"""
    )
