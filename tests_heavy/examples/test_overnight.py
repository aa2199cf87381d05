import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.server.support import environment

TEAM = Path(__file__).parents[2] / "examples" / "overnight" / "run.py"


@pytest.mark.timeout(660)
def test_the_team_carries_on_alone_and_each_runaway_ends_at_a_limit_that_can_be_raised(tmp_path):
    run = subprocess.run(
        [sys.executable, TEAM], env=environment(), cwd=tmp_path, capture_output=True, text=True, timeout=600
    )

    assert run.returncode == 0, run.stdout + run.stderr
    night, stubborn, fertile, costly, tree, ledger = run.stdout.split("== ")[1:]
    events = re.findall(r"^(text\S*) +(.+?) +by (\S+)$", night, re.MULTILINE)

    def story(task):
        return [re.sub(r" grt_\w+", "", told) for subject, told, _ in events if subject == task]

    first = ["created", "dispatched on creation"]
    assert story("text") == [*first, "yielded", "dispatched on continuation"]
    assert story("text.slug") == [*first, "rejected", "dispatched on review", "accepted"]
    assert story("text.slug.qa") == [*first, "to run again", "dispatched on creation"]
    assert story("text.shout") == [*first, "lost", "recovered under", "dispatched on grant", "accepted"]
    assert [told for _, told, _ in events].count("created") == 5
    assert [told for _, told, actor in events if actor in ("lead", "admin")] == ["created"]
    assert "Accepted: Write slug; Write shout" in night

    assert re.search(r"at 2 attempts\nOne incident: .*max_rework.*on to 3 attempts", stubborn, re.DOTALL)
    assert re.search(r"at 10 children\nOne incident: .*max_tasks.*on to 20 children", fertile, re.DOTALL)
    ended_at, went_on_to = map(float, re.findall(r"(?:ended at|on to) \$([\d.]+)", costly))
    assert 1 <= ended_at < 2 <= went_on_to

    assert "the top is stopping" in tree
    assert int(re.search(r"it is stopped, and below it are \{'stopped': (\d+)\}", tree)[1]) > 1_010
    assert "Verified" in ledger
