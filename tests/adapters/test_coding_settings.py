import json
import tomllib

import pytest
from click.testing import CliRunner

from requal.adapters.coding import codex_settings as settings
from requal.cli.commands.coding import COMMANDS

_, CODEX, OPENCODE = COMMANDS
KEY = '/home/"é"/hooks.json:pre_tool_use:0:0'
OWN = {"hooks": [{"type": "command", "command": "lint é"}]}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    return tmp_path


def run(group, *arguments):
    result = CliRunner().invoke(group, arguments, catch_exceptions=False)
    return result.exit_code, result.output


@pytest.mark.parametrize(
    "text",
    [
        "",
        '# Mine.\nmodel   = "x"  # why\n\n\n[features]\nhooks = true\n# The end.\n',
        '\ufeffmodel = "x"\r\n# Mine.\r\n',
        '[hooks.state."other"]\ntrusted_hash = "kept"\n',
    ],
)
def test_trust_is_added_once_and_removed_to_the_byte(text):
    trusted = settings.with_trust(text, KEY, "sha256:1")

    assert trusted.startswith(text)
    assert tomllib.loads(trusted.lstrip("\ufeff"))["hooks"]["state"][KEY] == {"trusted_hash": "sha256:1"}
    assert settings.with_trust(trusted, KEY, "sha256:1") == trusted
    assert settings.with_trust(trusted, KEY, "sha256:2") == trusted.replace("sha256:1", "sha256:2")
    assert settings.without_trust(trusted, KEY) == text


def test_what_the_user_wrote_after_the_trust_stays():
    trusted = settings.with_trust("a = 1 # no line end", KEY, "h") + "\n# About b.\n[b]\n"
    assert settings.without_trust(trusted, KEY) == "a = 1 # no line end\n\n# About b.\n[b]\n"


def test_trust_is_not_added_to_an_inline_table():
    with pytest.raises(ValueError, match="tables of their own"):
        settings.with_trust("hooks = { state = {} }\n", KEY, "h")


def test_the_hook_goes_last_and_its_removal_moves_no_other():
    text = json.dumps({"hooks": {"PreToolUse": [OWN], "Stop": [OWN]}}, indent="\t", ensure_ascii=False) + "\n"
    installed = settings.with_hook(text)
    assert (settings.position(installed), settings.with_hook(installed)) == (1, installed)
    assert settings.without_hook(installed) == text

    document = json.loads(installed)
    document["hooks"]["PreToolUse"].append(OWN)
    left = json.loads(settings.without_hook(json.dumps(document)))
    assert left["hooks"]["PreToolUse"] == [OWN, {"hooks": []}, OWN]


def test_the_hook_of_another_installation_is_replaced():
    current = settings.with_hook(None)
    assert settings.with_hook(current.replace("python", "gone")) == current


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("hooks.json", b'{"hooks": {} // mine\n}', "not plain JSON"),
        ("hooks.json", b'{"hooks": {}, "hooks": {}}', "same key twice"),
        ("hooks.json", b'{"hooks": {"PreToolUse": {}}}', "does not have the form"),
        ("hooks.json", b"[]", "does not have the form"),
        ("config.toml", b"model = \n", "line 1"),
        ("config.toml", b"# caf\xe9", "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_edited_safely_is_refused_and_kept(home, name, content, cause):
    (home / name).write_bytes(content)
    code, said = run(CODEX, "install")

    assert (code, name in said, cause in said) == (1, True, True), said
    assert {path.name: path.read_bytes() for path in home.iterdir()} == {name: content}


@pytest.mark.parametrize(
    ("program", "cause"), [("no-such-codex", "Cannot find"), ("false", "did not answer")]
)
def test_an_install_that_codex_cannot_confirm_is_undone(home, program, cause):
    code, said = run(CODEX, "install", "--program", program)
    assert (code, cause in said, list(home.iterdir())) == (1, True, []), said


def test_a_linked_file_keeps_its_link_and_its_mode(home):
    (real := home / "dotfile").write_text(settings.with_hook(None))
    real.chmod(0o640)
    (home / "hooks.json").symlink_to(real)

    assert run(CODEX, "uninstall")[0] == 0
    assert json.loads((home / "hooks.json").read_text()) == json.loads(real.read_text()) == {"hooks": {}}
    assert real.stat().st_mode & 0o777 == 0o640


def test_a_read_only_file_is_refused(home):
    (home / "hooks.json").write_text("{}")
    (home / "hooks.json").chmod(0o444)
    assert "read-only" in run(CODEX, "install")[1]


def test_the_plugin_is_one_file_that_comes_and_goes(home):
    assert "The gate is not in force" in run(OPENCODE, "check")[1]
    assert run(OPENCODE, "install")[1].endswith("The gate is installed.\n")
    assert run(OPENCODE, "install") == (0, "The gate was installed already.\n")
    assert [path.name for path in home.rglob("*") if path.is_file()] == ["requal.js"]
    assert run(OPENCODE, "uninstall")[1].endswith("The gate is removed.\n")
    assert run(OPENCODE, "uninstall") == (0, "The gate was not installed.\n")


@pytest.mark.parametrize("verb", ["install", "uninstall"])
def test_the_users_own_plugin_of_the_same_name_is_kept(home, verb):
    (path := home / "opencode/plugins/requal.js").parent.mkdir(parents=True)
    path.write_text("// Mine.")
    code, said = run(OPENCODE, verb)
    assert (code, "Requal did not write it" in said, path.read_text()) == (1, True, "// Mine.")


def test_check_says_what_would_become_of_a_command():
    assert run(CODEX, "check", "sudo git push") == (0, "Gated: target `shell`, action `git push`.\n")
    assert run(CODEX, "check", "ls") == (0, "Not gated.\n")
