"""What the tests of Codex and of OpenCode share."""

import pytest

pytest.register_assert_rewrite("tests_heavy.coding.scenarios", "tests_heavy.coding.agents")
