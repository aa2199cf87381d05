"""Turns REQUAL_DATABASE_URL, as hosting dashboards and other tools write it, into a DSN for asyncpg.

No message here quotes the URL: when it is malformed, any part of it may be the password.
"""

import logging
import os
import re
import ssl
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import certifi

from requal.server.errors import SetupError

log = logging.getLogger(__name__)

_LONGEST_URL = 8192
_BAD_PLACE = "has a host, port or database name that cannot be read"
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
# `ssl=true` checks the certificate for JDBC and node-postgres, which write it, though not for libpq.
_SSL_SWITCHES = {
    "true": "verify-full",
    "1": "verify-full",
    "no-verify": "require",
    "false": "disable",
    "0": "disable",
}
_RENAMED = {
    "database": "dbname",
    "schema": "search_path",
    "currentschema": "search_path",
    "applicationname": "application_name",
}
_UNDERSTOOD = {
    *("host", "port", "user", "password", "dbname", "passfile", "service", "target_session_attrs"),
    *("sslmode", "sslcert", "sslkey", "sslrootcert", "sslcrl", "sslpassword", "sslnegotiation"),
    *("ssl_min_protocol_version", "ssl_max_protocol_version", "krbsrvname", "gsslib", "channel_binding"),
    *("application_name", "options", "search_path", "ssl", "gssencmode"),
}
# Advice to other drivers and their pools. asyncpg would send these to Postgres as settings, and be refused.
_IGNORED = {
    *("pgbouncer", "supa", "connection_limit", "pool_timeout", "pool_mode", "connect_timeout", "sslsni"),
    *("statement_cache_size", "prepared_statement_cache_size", "preparethreshold", "uselibpqcompat"),
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"),
    "client_encoding",
}
_KNOWN = "|".join(_UNDERSTOOD | _IGNORED | _RENAMED.keys())

_LEAD_IN = re.compile(r"^(?:(?:export\s+)?[A-Z_]*URL\s*=\s*|psql\s+)")
_QUOTES = "'\"`\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}"
_SCHEME = re.compile(r"(?:jdbc:)?postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
_KEYWORD_FIRST = re.compile(rf"(?:{_KNOWN})\s*=")
_KNOWN_QUERY = re.compile(rf"\?(?:{_KNOWN})=", re.IGNORECASE)
_ANY_QUERY = re.compile(r"@[^@]*?(\?\w+=)")


def to_dsn(pasted: str) -> str:
    if len(pasted) > _LONGEST_URL:
        raise _refusal(f"is longer than {_LONGEST_URL} characters")
    text = _unwrap(pasted)
    if not text:
        raise _refusal("is empty")
    if scheme := _SCHEME.match(text):
        return _joined(_with_tls(_from_url(text[scheme.end() :])))
    if _KEYWORD_FIRST.match(text):
        return _joined(_with_tls(_from_keywords(text)))
    raise _refusal("is not a Postgres URL")


def describe(dsn: str) -> str:
    """The database and its server, for a message."""
    parts = urlsplit(dsn)
    hosts = unquote(parts.netloc.rpartition("@")[2]) or "the default host"
    database = unquote(parts.path[1:])
    return f"the database {database} at {hosts}" if database else f"the database at {hosts}"


def _unwrap(pasted: str) -> str:
    """Drop what was copied along with the URL: white space, quotes, `DATABASE_URL=` or `psql`."""
    text = _LEAD_IN.sub("", pasted.replace("\ufeff", "").strip())
    while len(text) > 1 and text[0] in _QUOTES and text[-1] in _QUOTES:
        text = text[1:-1].strip()
    return text


def _from_url(text: str) -> dict[str, str]:
    login, location = _split_login(text)
    user, _, password = login.partition(":")
    place, _, query = location.partition("?")
    hosts, _, database = place.removesuffix("/").partition("/")
    url = f"postgresql://{_escape(user)}:{_escape(password)}@{hosts}/{_escape(database)}"
    # libpq would refuse other drivers' options. To it a plus sign is itself, not the space of a web form.
    pairs = parse_qsl(query.replace("+", "%2B"), keep_blank_values=True)
    return _read_by_libpq(url, _BAD_PLACE) | _options(pairs, may_name="@" not in query)


def _from_keywords(text: str) -> dict[str, str]:
    # libpq would refuse other drivers' keywords, so they are taken out of its way, unless within quotes.
    foreign = "|".join({"ssl", "search_path", *_RENAMED, *_IGNORED})
    pattern = re.compile(
        rf"=\s*(?:'(?:\\.|[^'\\])*'|(?:\\.|\S)*)|(?<!\S)({foreign})=('[^']*'|\S*)", re.IGNORECASE
    )
    others = [(name, value.strip("'")) for name, value in pattern.findall(text) if name]
    native = pattern.sub(lambda found: "" if found[1] else found[0], text)
    problem = "has an unknown keyword, one without a value, or a quote that is not closed"
    return _options([*_read_by_libpq(native, problem).items(), *others], may_name=False)


def _read_by_libpq(text: str, problem: str) -> dict[str, str]:
    from psycopg import ProgrammingError, conninfo  # slow to import, and the embedded database has no need

    try:
        return {name: str(value) for name, value in conninfo.conninfo_to_dict(text).items()}
    except (ProgrammingError, UnicodeError):
        raise _refusal(problem) from None


def _split_login(text: str) -> tuple[str, str]:
    """At the last @ before the query, since people paste passwords with @, /, ? and # unescaped."""
    known, after_host = _KNOWN_QUERY.search(text), _ANY_QUERY.search(text)
    end = min(known.start() if known else len(text), after_host.start(1) if after_host else len(text))
    login, _, location = text[:end].rpartition("@")
    return login, location + text[end:]


def _options(pairs: list[tuple[str, str]], *, may_name: bool) -> dict[str, str]:
    options = {}
    for spelling, value in pairs:
        name = _RENAMED.get(spelling.strip().lower(), spelling.strip().lower())
        if name not in _UNDERSTOOD | _IGNORED:
            which = f" `{name}`" if may_name and value and name.isidentifier() else ""
            raise _refusal(f"has an unknown option{which}")
        if name in _UNDERSTOOD and value and (name, value) != ("search_path", "public"):
            options[name] = value
    return options


def _with_tls(options: dict[str, str]) -> dict[str, str]:
    """Where `ssl` and `sslmode` disagree, the stricter holds."""
    switch, mode = options.pop("ssl", "").strip().lower(), options.get("sslmode", "").strip().lower()
    switched_on = switch in ("true", "1")
    if switched_on and mode in ("require", "verify-ca"):
        switch = ""  # the mode says how far to check, as it does for JDBC
    if modes := {_SSL_SWITCHES.get(given, given) for given in (switch, mode) if given}:
        if not modes <= set(_SSL_MODES):
            raise SetupError(f"The sslmode in REQUAL_DATABASE_URL must be one of {', '.join(_SSL_MODES)}.")
        options["sslmode"] = max(modes, key=_SSL_MODES.index)
    if switched_on and options["sslmode"] == "verify-full" and not _has_own_authority():
        options.setdefault("sslrootcert", "system")
    if options.pop("gssencmode", None) == "require":
        raise SetupError("The database driver has no gssencmode=require. Use sslmode=verify-full instead.")
    if options.get("sslrootcert") == "system":
        options["sslrootcert"] = ssl.get_default_verify_paths().cafile or certifi.where()
        options["sslmode"] = "verify-full"
    if options.pop("channel_binding", None) == "require" and options.get("sslmode") != "verify-full":
        if options.get("sslmode") != "verify-ca":
            options["sslmode"] = "require"
        log.warning(
            "The database driver has no channel binding, so the connection is encrypted without it. "
            "To check the server's identity, add sslrootcert=system to REQUAL_DATABASE_URL."
        )
    return options


def _has_own_authority() -> bool:
    return "PGSSLROOTCERT" in os.environ or Path(os.environ.get("HOME", "/"), ".postgresql/root.crt").exists()


def _escape(part: str) -> str:
    """Escape what is bare, and leave alone what is escaped already."""
    return quote(re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", part), safe="%", errors="surrogateescape")


def _joined(options: dict[str, str]) -> str:
    """Each part is given once, since asyncpg lets a URL's front override its query, and libpq the reverse."""
    place = _hosts(options.pop("host", ""), options.pop("port", ""))
    if place.startswith(":"):  # asyncpg takes a port with no host only as an option
        options["port"], place = place[1:], ""
    user, password, database = (_quote(options.pop(name, "")) for name in ("user", "password", "dbname"))
    login = f"{user}:{password}@" if password else user and f"{user}@"
    query = urlencode(options, safe="/", quote_via=quote, errors="surrogateescape")
    return f"postgresql://{login}{place}{database and f'/{database}'}{query and f'?{query}'}"


def _hosts(host_list: str, port_list: str) -> str:
    """As libpq pairs them: no port, one for all, or one for each."""
    hosts, ports = host_list.split(","), port_list.split(",")
    ports *= len(hosts) if len(ports) == 1 else 1
    valid = all(not port or (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 65536) for port in ports)
    if not valid or len(ports) != len(hosts) or (len(hosts) > 1 and "" in hosts):
        raise _refusal(_BAD_PLACE)
    names = [f"[{host}]" if _is_ipv6(host) else _quote(host) for host in hosts]
    return ",".join(f"{name}:{port}" if port else name for name, port in zip(names, ports, strict=True))


def _is_ipv6(host: str) -> bool:
    try:
        return ip_address(host).version == 6
    except ValueError:
        return False


def _quote(part: str) -> str:
    return quote(part, safe="", errors="surrogateescape")


def _refusal(problem: str) -> SetupError:
    return SetupError(
        f"REQUAL_DATABASE_URL {problem}. Write it as postgresql://USER:PASSWORD@HOST:5432/DATABASE."
    )
