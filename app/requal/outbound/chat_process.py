"""The process in which Apprise runs. It reads one request as JSON, writes one answer, and exits.

It patches libraries and installs an audit hook, neither of which can be undone: never import it in a server.
"""

import json
import os
import socket
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from ipaddress import ip_address
from typing import Any, NoReturn
from urllib.parse import parse_qs

import apprise
import requests

from requal.outbound.http import BARRED, REPLY_BYTES, SECONDS
from requal.outbound.webhooks import Failure, describe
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
_STARTS_A_PROGRAM = {"os.exec", "os.posix_spawn", "os.spawn", "os.system", "subprocess.Popen"}

# What the guards saw go wrong. Apprise itself says only that it failed, or logs words that may hold the URL.
_faults: list[Failure] = []


class _Refused(Exception):
    pass


def main() -> None:
    request = json.load(sys.stdin)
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
    if service is None or _faults:
        raise _Refused(
            _faults[0].error if _faults else "Apprise cannot use it; check its scheme and its parts"
        )
    if _is_barred(service.host):
        raise _Refused(BARRED)
    return service


def _send_all(url: str, notes: list[dict[str, Any]]) -> list[Failure | None]:
    def send(note: dict[str, Any]) -> bool:
        return bool(apprise.Apprise(_service(url)).notify(**note, body_format=apprise.NotifyFormat.TEXT))

    threads = ThreadPoolExecutor(len(notes) or 1)
    sends = [threads.submit(send, note) for note in notes]
    wait(sends, SECONDS)
    return [_failure(sent) for sent in sends]


def _failure(sent: Future[bool]) -> Failure | None:
    if not sent.done():
        return Failure(f"no answer within {SECONDS} s", may_have_arrived=True)
    if sent.exception() is None and sent.result():
        return None
    return _faults[-1] if _faults else Failure("Apprise could not send it")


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

    def send_and_note(session: requests.Session, *arguments: Any, **options: Any) -> requests.Response:
        try:
            response = send(session, *arguments, **options)
        except requests.ReadTimeout:
            _faults.append(Failure("no answer in time", may_have_arrived=True))
            raise
        if response.status_code >= 300:
            _faults.append(Failure(describe(response.status_code)))
        return response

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
        (apprise.AppriseAttachment, "add", lambda *_, **__: _deny(_LOCAL)),  # how plugins open templates
    ]
    for owner, name, replacement in patches:
        setattr(owner, name, replacement)


def _is_barred(host: object) -> bool:
    try:
        return addresses.is_barred(ip_address(str(host).strip("[]")))
    except ValueError:
        return False


def _deny(why: str, *, may_have_arrived: bool = False) -> NoReturn:
    _faults.append(Failure(why, may_have_arrived))
    raise PermissionError(why)


if __name__ == "__main__":
    main()
