import os
import subprocess
import sys

from requal.audit.timeline.columns import Row
from requal.audit.timeline.events import Kind
from requal.cli.commands.audit import COLUMN_ROLES, EVENT_KINDS


def modules_after(imports):
    program = f"import sys, {imports}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


def test_the_command_module_imports_no_reader_until_it_is_used():
    assert not modules_after("requal.cli.commands.audit") & {"requal.audit", "rich", "yaml", "sqlite3"}


def test_the_readers_import_nothing_of_the_server():
    modules = modules_after(
        ", ".join(f"requal.audit.{name}.audit" for name in ("hermes", "fcop", "timeline"))
    )
    assert {name.split(".")[1] for name in modules if name.startswith("requal.")} == {"audit"}


def test_the_options_offer_every_column_role_and_kind_of_event():
    assert Row._fields == COLUMN_ROLES
    assert tuple(Kind) == EVENT_KINDS


def test_a_terminal_that_cannot_show_a_character_gets_it_spelled_out(tmp_path):
    (tmp_path / "t.csv").write_text("角色,事件\nQA,放行\n", encoding="utf-8")
    program = "from requal.cli.commands.audit import audit; audit()"
    command = [sys.executable, "-c", program, "timeline", tmp_path / "t.csv", "--requires", "QA=DEV"]
    result = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (result.returncode, result.stderr) == (1, b"")
    assert rb"event=\u4e8b\u4ef6" in result.stdout
