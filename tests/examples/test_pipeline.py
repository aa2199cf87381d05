import re
import subprocess
import sys
from pathlib import Path

from tests.server.support import environment

PIPELINE = Path(__file__).parents[2] / "examples" / "pipeline.py"


def test_the_pipeline_runs_with_one_command_and_releases_qa_on_the_accepted_reports(tmp_path):
    run = subprocess.run(
        [sys.executable, PIPELINE],
        env=environment(),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=120,
    )

    assert run.returncode == 0, run.stderr
    first, *middle, last = re.findall(r"^(\w+) +accepted", run.stdout, re.MULTILINE)
    assert (first, sorted(middle), last) == ("pm", ["dev", "ops"], "qa")
    assert run.stdout.index("ops  may mkdir") < run.stdout.index("ops  accepted")
    assert "2 cases pass." in run.stdout
    assert sorted(re.findall(r"(\w+) +report rep_\w+, review \w+_\w+", run.stdout)) == ["dev", "ops", "pm"]
    assert list(tmp_path.iterdir()) == []
