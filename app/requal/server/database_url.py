"""Turns REQUAL_DATABASE_URL, as hosting dashboards and other tools write it, into a DSN for asyncpg.

No message here quotes the URL: when it is malformed, any part of it may be the password.
"""

import logging
import re
import shlex
import ssl
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import certifi

from requal.server.errors import SetupError

log = logging.getLogger(__name__)

_LONGEST_URL = 8192
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_SSL_SWITCHES = {
    "true": "require",
    "1": "require",
    "false": "disable",
    "0": "disable",
    "no-verify": "require",
}
_RENAMED = {"ssl": "sslmode", "database": "dbname", "schema": "search_path", "currentschema": "search_path"}
_UNDERSTOOD = {
    *("host", "port", "user", "password", "dbname", "passfile", "service", "target_session_attrs"),
    *("sslmode", "sslcert", "sslkey", "sslrootcert", "sslcrl", "sslpassword", "sslnegotiation"),
    *("ssl_min_protocol_version", "ssl_max_protocol_version", "krbsrvname", "gsslib", "channel_binding"),
    *("application_name", "options", "search_path"),
}
# Advice to other drivers and their pools. asyncpg would send these to Postgres as settings, and be refused.
_IGNORED = {
    *("pgbouncer", "supa", "connection_limit", "pool_timeout", "pool_mode", "connect_timeout", "sslsni"),
    *("statement_cache_size", "prepared_statement_cache_size", "preparethreshold", "uselibpqcompat"),
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"),
    *("client_encoding", "gssencmode"),
}

_LEAD_IN = re.compile(r"^(?:(?:export\s+)?[A-Z_]*URL\s*=\s*|psql\s+)")
_QUOTES = "'\"`\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}"
_SCHEME = re.compile(r"(?:jdbc:)?postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
_HOST = r"(?:\[[\w:.%]+\]|[\w.%-]*)(?::\d{1,5})?"
_LOCATION = re.compile(rf"(?P<hosts>{_HOST}(?:,{_HOST})*)(?:/(?P<database>[^/?@]*)/?)?(?:\?(?P<query>.*))?")
_KNOWN_QUERY = re.compile(rf"\?(?:{'|'.join(_UNDERSTOOD | _IGNORED | _RENAMED.keys())})=", re.IGNORECASE)
_ANY_QUERY = re.compile(r"@[^@]*?(\?\w+=)")


def to_dsn(pasted: str) -> str:
    if len(pasted) > _LONGEST_URL:
        raise _refusal(f"is longer than {_LONGEST_URL} characters")
    text = _unwrap(pasted)
    if not text:
        raise _refusal("is empty")
    if scheme := _SCHEME.match(text):
        return _from_url(text[scheme.end() :])
    if re.match(r"(host|port|user|password|dbname)=", text):
        return _from_keywords(text)
    raise _refusal("is not a Postgres URL")


def describe(dsn: str) -> str:
    """The database and its server, for a message."""
    parts = urlsplit(dsn)
    options = dict(parse_qsl(parts.query))
    hosts = unquote(parts.netloc.rpartition("@")[2])
    if not hosts:
        hosts = ":".join(filter(None, (options.get("host", "the default host"), options.get("port"))))
    database = unquote(parts.path[1:]) or options.get("dbname")
    return f"the database {database} at {hosts}" if database else f"the database at {hosts}"


def _unwrap(pasted: str) -> str:
    """Drop what was copied along with the URL: white space, quotes, `DATABASE_URL=` or `psql`."""
    text = _LEAD_IN.sub("", pasted.replace("\ufeff", "").strip())
    while len(text) > 1 and text[0] in _QUOTES and text[-1] in _QUOTES:
        text = text[1:-1].strip()
    return text


def _from_url(text: str) -> str:
    login, location = _split_login(text)
    match = _LOCATION.fullmatch(location)
    if match is None or not _valid_ports(re.findall(r":(\d+)(?:,|$)", match["hosts"])):
        raise _refusal("has a host, port or database name that cannot be read")
    query = match["query"] or ""
    # A plus sign is itself in a libpq URL, and not the space that it is in a web form.
    options = _options(
        parse_qsl(query.replace("+", "%2B"), keep_blank_values=True), may_name="@" not in query
    )
    user, colon, password = login.partition(":")
    credentials = f"{_escape(user)}{colon}{_escape(password)}@" if login else ""
    # A bare slash would name the empty database, and hide a `dbname` option from asyncpg.
    database = f"/{_escape(match['database'])}" if match["database"] else ""
    return _join(f"{credentials}{match['hosts']}{database}", options)


def _from_keywords(text: str) -> str:
    try:
        pairs = [(name, value) for name, value in (word.split("=", 1) for word in shlex.split(text))]
    except ValueError:
        raise _refusal("has a keyword without a value, or a quote that is not closed") from None
    return _join("", _options(pairs, may_name=False))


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
    if "port" in options and not _valid_ports(options["port"].split(",")):
        raise _refusal("has a port that is not a number from 1 to 65535")
    return _with_tls(options)


def _with_tls(options: dict[str, str]) -> dict[str, str]:
    if mode := options.get("sslmode", "").strip().lower():
        options["sslmode"] = _SSL_SWITCHES.get(mode, mode)
        if options["sslmode"] not in _SSL_MODES:
            raise SetupError(f"The sslmode in REQUAL_DATABASE_URL must be one of {', '.join(_SSL_MODES)}.")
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


def _valid_ports(ports: list[str]) -> bool:
    return all(port.isdecimal() and len(port) <= 5 and 0 < int(port) < 65536 for port in ports)


def _escape(part: str) -> str:
    """Escape what is bare, and leave alone what is escaped already."""
    return quote(re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", part), safe="%", errors="surrogateescape")


def _join(location: str, options: dict[str, str]) -> str:
    query = urlencode(options, safe="/", quote_via=quote, errors="surrogateescape")
    return f"postgresql://{location}?{query}" if query else f"postgresql://{location}"


def _refusal(problem: str) -> SetupError:
    return SetupError(
        f"REQUAL_DATABASE_URL {problem}. Write it as postgresql://USER:PASSWORD@HOST:5432/DATABASE."
    )
