import json

import pytest

from requal.adapters.coding.codex import transcript_outcome


def answered(text, call_id="call_1"):
    return {"type": "function_call_output", "call_id": call_id, "output": text}


def completed(code, call_id="call_1"):
    return {"type": "item_completed", "item": {"id": call_id, "exit_code": code}}


@pytest.mark.parametrize(
    ("entries", "outcome"),
    [
        ([answered("Wall time: 0\nProcess exited with code 128\nOutput:\nPermission denied")], "failed"),
        ([answered("Process running with session ID 7\nOutput:\n"), completed(0)], "succeeded"),
        ([completed(137)], "unknown"),
        ([answered("Process running with session ID 7\nOutput:\nProcess exited with code 0\n")], None),
        ([answered("Process exited with code 0\nOutput:\ncall_1", "call_2"), completed(0, "call_12")], None),
        ([answered(["another", "format"]), "call_1", completed(None)], None),
    ],
)
def test_only_codexs_own_word_on_that_very_call_counts(tmp_path, entries, outcome):
    path = tmp_path / "transcript"
    half_written = '{"payload": {"call_id": "call_1'
    path.write_text("".join(f"{json.dumps({'payload': entry})}\n" for entry in entries) + half_written)

    found = transcript_outcome(str(path), "call_1")
    assert (found and found.outcome) == outcome


def test_a_missing_transcript_proves_nothing(tmp_path):
    assert transcript_outcome(str(tmp_path / "gone"), "call_1") is None
