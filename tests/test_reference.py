"""The docs' generated lists, and the ledger's format as they state it."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_generated_parts_of_the_docs_are_current():
    checked = subprocess.run(
        [sys.executable, ROOT / "scripts/reference.py", "--check", "--diff"], capture_output=True, text=True
    )
    assert checked.returncode == 0, f"Run scripts/reference.py.\n{checked.stdout}{checked.stderr}"


async def test_the_documented_hash_gives_those_of_a_real_export(server):
    page = {}
    exec((ROOT / "docs/ledger.md").read_text("utf-8").split("```python")[1].split("```")[0], page)
    task = await server.admin.post("/v1/tasks", title="Café\n☕", input={"z": 0.1, "a": [1e22]})
    await server.admin.post(f"/v1/tasks/{task.id}/stop", reason="Not needed.")
    lines = (await server.admin.send("GET", "/v1/export")).text.splitlines()
    chain = [line for line in map(json.loads, lines) if line.get("subject") == f"task/{task.id}"]

    previous = "0" * 64
    for event in chain[:-1]:
        assert (previous := page["event_hash"](previous, event)) == event["hash"]
    assert (chain[-1]["type"], chain[-1]["hash"]) == ("head", previous)
    payload = page["canonical"](chain[0]["payload"]).encode()
    assert chain[0]["payload_digest"] == f"sha256:{page['hashlib'].sha256(payload).hexdigest()}"
