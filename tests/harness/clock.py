async def stop_clock(server):
    """At tomorrow's noon, so that no midnight and no slow machine decides a test. `advance` still moves it."""
    ((noon, seconds),) = await server.sql(
        """SELECT noon, extract(epoch FROM noon - requal_now())
           FROM (SELECT date_trunc('day', requal_now(), 'UTC') + interval '36 h' AS noon) AS tomorrow"""
    )
    await server.advance(seconds)
    ((start,),) = await server.sql("SELECT $1::timestamptz - ahead FROM test_clock", noon)
    await server.sql(
        f"""CREATE OR REPLACE FUNCTION requal_now() RETURNS timestamptz LANGUAGE sql STABLE
            RETURN timestamptz '{start}' + (SELECT ahead FROM test_clock)"""
    )
