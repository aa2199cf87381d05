import re
import subprocess
import sys
from pathlib import Path

from tests.server.support import environment

REFUNDS = Path(__file__).parents[2] / "examples" / "refunds.py"


def test_the_refunds_keep_to_the_limit_and_a_rerun_pays_nothing_twice(tmp_path):
    command = [sys.executable, REFUNDS]
    run = subprocess.run(
        command, env=environment(), cwd=tmp_path, capture_output=True, text=True, timeout=120
    )

    assert run.returncode == 0, run.stderr
    assert re.findall(r"\$\d+: (.+)", run.stdout) == [
        *("paid", "paid", "approval_required", "approval_required"),
        *("already paid", "already paid", "paid", "approval_required"),
    ]
    assert run.stdout.endswith("The payment service paid: 40 50 30\n")
