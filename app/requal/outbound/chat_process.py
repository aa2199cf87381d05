"""The process in which Apprise runs. It reads one request as JSON, writes one answer, and exits.

It patches libraries and installs an audit hook, neither of which can be undone: never import it in a server.
"""

import json
import os
import smtplib
import socket
import ssl
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import ContextVar
from ipaddress import ip_address
from typing import Any, NoReturn
from urllib.parse import parse_qs

import apprise
import requests
from urllib3.exceptions import ConnectTimeoutError  # a refused connection and an unknown host are ones too

from requal.outbound.http import BARRED, REPLY_BYTES, SECONDS
from requal.outbound.webhooks import Failure
from requal.rules import addresses

_LOCAL_SCHEMES = {
    "blink1",
    "dbus",
    "gio",
    "glib",
    "gnome",
    "kde",
    "macosx",
    "qt",
    "syslog",
    "vapid",
    "windows",
}
_FILE_ARGUMENTS = {"keyfile", "pgpkey", "pgpprv", "pgppub", "profile", "subfile"}
_LOCAL = "Requal does not let Apprise run programs, read files or notify on the server's own machine"
_UNANSWERED = Failure("it was sent, but no whole answer came", may_have_arrived=True)
_STARTS_A_PROGRAM = {"os.exec", "os.posix_spawn", "os.spawn", "os.system", "subprocess.Popen"}


class _Seen:
    """What became of one message. Apprise says only that it failed, or logs the URL."""

    def __init__(self) -> None:
        self.faults: list[Failure] = []
        self.watched = False
        """It went by HTTP or SMTP, where a lost answer shows as a fault."""

    def failure(self) -> Failure:
        unexplained = Failure("Apprise could not send it", may_have_arrived=not self.watched)
        return max(reversed(self.faults), key=lambda fault: fault.may_have_arrived, default=unexplained)


_seen: ContextVar[_Seen] = ContextVar("seen")  # Apprise carries it into its own threads


class _Refused(Exception):
    pass


def main() -> None:
    request = json.load(sys.stdin)
    _seen.set(_Seen())
    _limit_libraries()
    try:
        _service(request["url"])  # loads the plugins, some of which look for programs as they do
        sys.addaudithook(_guard)
        answer: dict[str, Any] = {"refused": None, "failures": _send_all(request["url"], request["notes"])}
    except _Refused as refused:
        answer = {"refused": str(refused)}
    print(json.dumps(answer), flush=True)
    os._exit(0)  # a send that hangs must not keep the process


def _service(url: str) -> Any:
    arguments = {name.strip().lower() for name in parse_qs(url.partition("?")[2].replace(";", "&"))}
    if url.partition(":")[0].lower() in _LOCAL_SCHEMES or arguments & _FILE_ARGUMENTS:
        raise _Refused(_LOCAL)
    asset = apprise.AppriseAsset(
        app_id="Requal",
        app_desc="Requal",
        app_url="",
        image_url_mask="",
        image_url_logo="",
        async_mode=False,
        http_redirects=False,
        pgp_autogen=False,
        pem_autogen=False,
    )
    service = apprise.Apprise.instantiate(url, asset=asset)
    if faults := _seen.get().faults:
        raise _Refused(faults[0].error)
    if service is None:
        raise _Refused("Apprise cannot use it; check its scheme and its parts")
    if _is_barred(service.host):
        raise _Refused(BARRED)
    return service


def _send_all(url: str, notes: list[dict[str, Any]]) -> list[Failure | None]:
    def send(note: dict[str, Any]) -> Failure | None:
        _seen.set(_Seen())
        with suppress(Exception):
            if apprise.Apprise(_service(url)).notify(**note, body_format=apprise.NotifyFormat.TEXT):
                return None
        return _seen.get().failure()

    threads = ThreadPoolExecutor(len(notes) or 1)
    sends = [threads.submit(send, note) for note in notes]
    wait(sends, SECONDS)
    late = Failure(f"no answer within {SECONDS} s", may_have_arrived=True)
    return [sent.result() if sent.done() else late for sent in sends]


def _guard(event: str, arguments: tuple[Any, ...]) -> None:
    """Runs before the system call, on the very address that it is given."""
    if event in _STARTS_A_PROGRAM:
        _deny(_LOCAL)
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg") and (address := arguments[1]):
        if not isinstance(address, tuple):
            _deny(_LOCAL)
        if any(_is_barred(found[4][0]) for found in socket.getaddrinfo(address[0], None)):
            _deny(BARRED)


def _limit_libraries() -> None:
    """These hold whatever options a URL gives."""
    send, read = requests.Session.send, requests.Response.iter_content
    connect_for_mail, send_mail = smtplib.SMTP.connect, smtplib.SMTP.data

    def send_and_note(session: requests.Session, *arguments: Any, **options: Any) -> requests.Response:
        _seen.get().watched = True
        try:
            response = send(session, *arguments, **options)
        except requests.RequestException as error:
            if not _never_connected(error):
                _seen.get().faults.append(_UNANSWERED)
            raise
        if response.status_code >= 300:
            _seen.get().faults.append(
                Failure.of_answer(response.status_code, response.headers.get("Retry-After", ""))
            )
        return response

    def connect_and_note(*arguments: Any, **options: Any) -> Any:
        _seen.get().watched = True
        return connect_for_mail(*arguments, **options)

    def mail_and_note(*arguments: Any, **options: Any) -> Any:
        """A mail is in doubt from here on, unless the server refuses it."""
        _seen.get().faults.append(_UNANSWERED)
        try:
            code, text = send_mail(*arguments, **options)
        except smtplib.SMTPDataError as refused:
            code, text = refused.smtp_code, b""
        if code >= 400:
            _seen.get().faults[-1] = Failure(f"the mail server answered {code}")
        return code, text

    def read_within_limit(response: requests.Response, *arguments: Any, **options: Any) -> Iterator[Any]:
        size = 0
        for chunk in read(response, *arguments, **options):
            if (size := size + len(chunk)) > REPLY_BYTES:
                _deny(f"its answer is over {REPLY_BYTES} bytes", may_have_arrived=True)
            yield chunk

    patches: list[tuple[type, str, Any]] = [
        (requests.Session, "send", send_and_note),
        (requests.Session, "get_redirect_target", lambda *_: None),
        (requests.Response, "iter_content", read_within_limit),
        (smtplib.SMTP, "connect", connect_and_note),
        (smtplib.SMTP, "data", mail_and_note),
        (apprise.AppriseAttachment, "add", lambda *_, **__: _deny(_LOCAL)),  # how plugins open templates
    ]
    for owner, name, replacement in patches:
        setattr(owner, name, replacement)


def _never_connected(error: BaseException | None) -> bool:
    while error and not isinstance(error, ConnectTimeoutError | ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def _is_barred(host: object) -> bool:
    try:
        return addresses.is_barred(ip_address(str(host).strip("[]")))
    except ValueError:
        return False


def _deny(why: str, *, may_have_arrived: bool = False) -> NoReturn:
    _seen.get().faults.append(Failure(why, may_have_arrived))
    raise PermissionError(why)


if __name__ == "__main__":
    main()
