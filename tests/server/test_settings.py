from pathlib import Path

import pytest
import yaml

from requal.server.errors import SetupError
from requal.server.settings import Settings
from requal.server.startup import _load_settings

PROJECT = Path(__file__).parents[2]
SIGN_ON = {
    "ISSUER": "https://id.example.com/realms/main",
    "CLIENT_ID": "requal",
    "ACCESS": '[{"group": "ops", "roles": ["admin"]}]',
}


def test_every_setting_reaches_the_container_of_the_compose_file():
    names = {f"REQUAL_{name.upper()}" for name in Settings.model_fields}
    passed = yaml.safe_load((PROJECT / "docker-compose.yml").read_text())["services"]["requal"]["environment"]

    assert {name for name in passed if name.startswith("REQUAL_") and "_LOG_" not in name} == names


@pytest.mark.parametrize(
    ("mistake", "why"),
    [
        ({"CLIENT_ID": ""}, "also needs REQUAL_OIDC_CLIENT_ID"),
        ({"ISSUER": "http://id.example.com"}, "REQUAL_OIDC_ISSUER: .* https"),
        ({"ISSUER": "http://localhost.example.com"}, "REQUAL_OIDC_ISSUER: .* https"),
        ({"ACCESS": "ops=admin"}, "oidc_access"),
        ({"ACCESS": '[{"group": "ops", "roles": ["boss"]}]'}, "REQUAL_OIDC_ACCESS.0.roles.0: .*'admin'"),
        ({"SCOPES": "email"}, "REQUAL_OIDC_SCOPES: .*openid"),
        ({"SESSION_SECONDS": "59"}, "REQUAL_OIDC_SESSION_SECONDS: .*60"),
    ],
)
def test_a_mistake_in_single_sign_on_stops_the_start(monkeypatch, mistake, why):
    for name, value in {**SIGN_ON, **mistake}.items():
        monkeypatch.setenv(f"REQUAL_OIDC_{name}", value)
    with pytest.raises(SetupError, match=why):
        _load_settings()
