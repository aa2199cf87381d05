"""What the tests of Claude Code, Codex and OpenCode share."""

import pytest

pytest.register_assert_rewrite("tests_heavy.coding.scenarios", "tests_heavy.coding.agents")
