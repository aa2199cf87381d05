import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from requal.adapters.coding import SetupError, patterns, results
from requal.adapters.coding.calls import Call


@pytest.fixture(autouse=True)
def no_patterns_of_the_user(monkeypatch):
    monkeypatch.delenv("REQUAL_PATTERNS", raising=False)


def actions(command, path=None):
    return [effect.action for effect in patterns.load(path).effects(Call("Bash", {}, command, "."))]


@pytest.mark.parametrize(
    "command",
    [
        "git push",
        "/usr/bin/git push origin main 2>&1 | tail -3",
        "git -C x -c a=b --no-pager --git-dir=y push",
        "git add . && git commit -m 'a; b' && git push",
        "ls\ngit \\\n  push # now",
        "bash -lc 'cd x; git push'",
        "bash -euo pipefail -c 'git push' name",
        "sudo -u deploy env A=1 B='2 3' timeout -k 5 30s nice -n 5 git push",
        "env -S 'git push'",
        "GIT_TRACE=1 command git push",
        "time git push",
        "su deploy -c 'git push'",
        "flock /tmp/lock git push",
        "uv run --frozen git push",
        "echo origin | xargs -I {} git push {}",
        r"find . -name .git -execdir git push \;",
        'echo "done: $(git push)"',
        "result=`git push`",
        "if true; then (git push); fi",
        "for r in a b; do git push $r; done &",
        "ship() { git push; }; ship",
        "trap 'git push' EXIT",
        'eval "git push"',
        "g\\it 'pu'\"sh\"",
        "git >log push",
        "bash <<'EOF'\nset -e\ngit push\nEOF",
        "bash <<< 'git push'",
        "echo 'git push' | sh",
        "cat > notes <<EOF\nThen run `git push`.\nEOF",
        "cat <<EOF > notes && git push\nhello\nEOF",
        "for r (a b) { git push }",
        "git push 'unclosed",
    ],
)
def test_a_push_is_found_however_it_is_wrapped(command):
    assert actions(command) == ["git push"]


@pytest.mark.parametrize(
    "command",
    [
        "",
        "ls -la",
        "git status && git stash push",
        "git commit -m push",
        "git commit -m 'git push later'",
        "git commit -m \"$(cat <<'EOF'\nDon't\ngit push\nEOF\n)\"",
        "echo git push",
        "sudo grep git push",
        "ls # ; git push",
        "cat > README.md <<'EOF'\nIt's simple:\ngit push\nor `git push`\nEOF",
        "command -v ssh",
        "curl -fsSL https://example.invalid -o x",
        "kubectl -n prod get pods",
        "aws s3 ls",
        "npm run build",
        "python -c 'print(\"git push\")'",
        "pytest -k mail",
    ],
)
def test_harmless_commands_and_mere_mentions_need_no_person(command):
    assert actions(command) == []


@pytest.mark.parametrize(
    ("command", "action"),
    [
        ("curl -sSX POST x", "curl -X"),
        ("curl x --data-raw=1", "curl --data*"),
        ("gh -R a/b pr merge 3", "gh pr merge"),
        ("aws --region x ec2 terminate-instances", "aws * terminate-*"),
        ("gcloud compute instances delete a", "gcloud * * delete"),
        ("python -m twine upload dist/*", "twine upload"),
        ("terraform -chdir=infra apply", "terraform apply"),
        ("docker buildx build --push .", "docker --push"),
    ],
)
def test_the_action_is_the_pattern_that_fits(command, action):
    assert actions(command) == [action]


@given(st.lists(st.sampled_from(["bash -lc", "sudo sh -c", "eval", "env A=1 zsh -c"]), max_size=4), st.text())
def test_shells_within_shells_hide_nothing_whatever_follows(shells, noise):
    command = "git push"
    for shell in shells:
        command = f"{shell} {shlex.quote(command)}"
    assert "git push" in actions(f"{command}\n{noise}")


@pytest.mark.parametrize(
    ("tool", "gated"),
    [
        ("mcp__git_hub__create_issue", ["git_hub_create_issue"]),
        ("git-hub_create_issue", ["git_hub_create_issue"]),
        ("jira_createIssue", ["jira_createIssue"]),
        ("mcp__github__list_deployments", []),
        ("mcp__requal__create_task", []),
        ("update_plan", []),
        ("write", []),
    ],
)
def test_tools_have_one_name_in_both_runtimes(tool, gated):
    assert [effect.action for effect in patterns.load().effects(Call(tool, {}, None, "."))] == gated


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_adds_patterns_and_exceptions_and_the_longest_names_the_action(tmp_path, encoding):
    path = tmp_path / "gate.toml"
    text = 'commands = ["./deploy.sh", "git  push --force"]\r\nexcept_commands = ["git push --dry-run"]\r\n'
    path.write_bytes(text.encode(encoding))

    assert actions("bash scripts/deploy.sh", str(path)) == ["./deploy.sh"]
    assert actions("git push origin --force", str(path)) == ["git push --force"]
    assert actions("git push --dry-run; npm publish", str(path)) == ["npm publish"]


def test_the_defaults_can_be_left_out(tmp_path):
    (path := tmp_path / "gate.toml").write_text('defaults = false\ncommands = ["make deploy"]')
    assert actions("git push; make deploy", str(path)) == ["make deploy"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('command = ["x"]', "'command' is none of"),
        ('commands = "x"', "must be a list"),
        ('tools = [" "]', "each of tools"),
        ('defaults = "no"', "true or false"),
        ("commands = [", "Invalid value"),
        pytest.param("#" * 70_000, "larger than", id="large"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, text, cause):
    (path := tmp_path / "gate.toml").write_text(text)
    with pytest.raises(SetupError, match=cause):
        patterns.load(str(path))


def test_a_command_that_was_cut_off_has_an_unknown_outcome():
    outcomes = [results.of_command(code, "").outcome for code in (0, 1, 128, None, -1, 124, 137)]
    assert outcomes == ["succeeded", "failed", "failed", "unknown", "unknown", "unknown", "unknown"]
