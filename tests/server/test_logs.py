import json
import logging
import sys

import pytest

from requal.server import logs
from requal.server.errors import SetupError
from tests.server.support import logging_put_back

log = logging.getLogger("requal.test")


@pytest.fixture(autouse=True)
def untouched_logging():
    with logging_put_back():
        yield


def written(capsys):
    return capsys.readouterr().err.splitlines()


def test_off_a_terminal_each_record_is_a_json_line_with_its_extra_fields(capsys):
    logs.configure()
    log.info("Claimed %d", 2, extra={"request_id": "r1", "odd": {1, 2}, "level": "mine"})
    log.error("Failed", exc_info=ValueError("why"), extra={"ratio": float("nan")})
    claimed, failed = map(json.loads, written(capsys))
    assert claimed.pop("time").endswith("Z")
    assert claimed == {
        "level": "info",
        "logger": "requal.test",
        "message": "Claimed 2",
        "request_id": "r1",
        "odd": "{1, 2}",
    }
    assert (failed["exception"], failed["ratio"]) == ("ValueError: why", "nan")


def test_on_a_terminal_a_record_is_one_line_of_text_whatever_it_holds(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    logs.configure()
    log.warning("One\ntwo\x1b[2J", extra={"task": "a b", "status": 200})
    [line] = written(capsys)
    assert line.endswith(r'WARNING One\ntwo\x1b[2J task="a b" status=200')


def test_the_level_is_a_setting_and_never_lets_a_library_print_urls(capsys, monkeypatch):
    monkeypatch.setenv("REQUAL_LOG_LEVEL", "DEBUG")
    logs.configure()
    log.debug("Ours")
    logging.getLogger("httpx").info("POST https://hooks.example/secret")
    assert [json.loads(line)["message"] for line in written(capsys)] == ["Ours"]


@pytest.mark.parametrize("variable", ["REQUAL_LOG_LEVEL", "REQUAL_LOG_FORMAT"])
def test_an_unknown_choice_is_refused_by_name(variable, monkeypatch):
    monkeypatch.setenv(variable, "loud")
    with pytest.raises(SetupError, match=f"{variable} must be one of"):
        logs.configure()
