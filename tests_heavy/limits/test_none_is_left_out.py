import importlib

from requal.contract import limits
from tests_heavy.limits.support import TRIED

UNITS = {"KIB", "MIB", "MINUTE", "HOUR", "DAY", "COST_PLACES"}
# In tests/services: test_exports.py and test_endings.py.
TRIED_ELSEWHERE = {"EXPORTS", "EXPORT_PAUSE_SECONDS", "WIND_DOWN_SECONDS", "ENDING_NOTICE_SECONDS"}
TRIED_ELSEWHERE |= {
    "EXPRESSION_SECONDS",
    "LOG_BYTES",
    "LOG_WRITE_BYTES",
    "LOG_LINES",
    "LOG_LINE_CHARS",
    "LOG_SECONDS",
}  # test_logs.py
TRIED_ELSEWHERE |= {"SESSIONS_PER_PRINCIPAL", "SESSION_SECONDS"}  # tests/console/test_sessions.py
TRIED_ELSEWHERE |= {"CALLS_PER_TARGET", "TARGET_ANSWER_BYTES"}  # tests/services/gateway/test_settling.py
TRIED_ELSEWHERE |= {"PING_BODY_BYTES", "PINGS_PER_MINUTE"}  # tests/services/schedules/test_pings.py
TRIED_ELSEWHERE |= {"CONFIG_ENTRIES"}  # tests/services/config/test_apply.py


def test_every_stated_limit_is_tried():
    for module in ("test_cut", "test_refused", "test_used_up"):
        importlib.import_module(f"tests_heavy.limits.{module}")

    assert {name for name in vars(limits) if name.isupper()} - UNITS - TRIED_ELSEWHERE == TRIED
