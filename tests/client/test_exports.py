import subprocess
import sys
from pathlib import Path
from typing import get_type_hints

import pytest

import requal
from requal.client.resources.tasks import NewTask, TaskChanges
from requal.contract.tasks import TaskEdit, TaskSpec

PUBLIC = {
    *("Client", "AsyncClient", "Attempt", "AsyncAttempt", "Permit", "Received", "Failed", "NotApplied"),
    *("RequalError", "Refused", "Unauthenticated", "Forbidden", "NotFound", "InvalidRequest", "Unavailable"),
    *("Conflict", "NotDispatchable", "LeaseLost", "TaskStopping", "OperationUnknown", "Unreachable"),
    *("Yielded", "Undecided", "EffectError", "EffectDenied", "EffectNotApplied", "EffectFailed"),
    *("EffectPending", "EffectDone", "Worker"),
}


def modules_after(code):
    script = f"import sys; before = set(sys.modules); {code}; print(*set(sys.modules) - before)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_public_names_are_these_and_each_loads():
    assert set(requal.__all__) == PUBLIC
    assert all(getattr(requal, name) for name in PUBLIC)
    assert set(dir(requal)) >= PUBLIC


def test_type_checkers_see_every_public_name():
    source = Path(requal.__file__).read_text()
    assert {name for name in PUBLIC if f"import {name} as {name}\n" not in source} == set()


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="Klient"):
        _ = requal.Klient


def test_what_a_hook_imports_loads_no_library():
    loaded = {name.partition(".")[0] for name in modules_after("import requal, requal.contract.locations")}
    assert loaded - sys.stdlib_module_names == {"requal"}


def test_the_client_loads_nothing_of_the_server():
    loaded = modules_after("from requal import Client")
    assert {name.split(".")[1] for name in loaded if name.startswith("requal.")} == {"client", "contract"}
    assert not loaded & {"fastapi", "sqlalchemy", "asyncpg"}


def test_the_typed_keywords_are_the_contracts_fields():
    assert {"title", *get_type_hints(NewTask)} == set(TaskSpec.model_fields)
    assert set(get_type_hints(TaskChanges)) == set(TaskEdit.model_fields)
