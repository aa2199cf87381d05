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
