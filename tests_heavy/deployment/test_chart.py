import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from requal.server.settings import Settings
from tests_heavy.environments import BUILD_TIMEOUT_SECONDS, conda_environment

PROJECT = Path(__file__).parents[2]
CHART = PROJECT / "charts/requal"
IMAGE = "--set=image=requal:test"

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)


@pytest.fixture(scope="session")
def helm():
    program = shutil.which("helm") or conda_environment("helm", ["kubernetes-helm=4.2.0"]) / "bin/helm"
    return lambda *words, **options: subprocess.run(
        [program, *words], capture_output=True, text=True, **options
    )


def rendered(helm, values=""):
    result = helm("template", "prod", CHART, IMAGE, "--values=-", input=values)
    assert result.returncode == 0, result.stderr
    return {each["kind"]: each for each in yaml.safe_load_all(result.stdout) if each}


def documented(page, containing):
    blocks = re.findall(r"```yaml\n(.*?)```", (PROJECT / "docs" / page).read_text(), re.DOTALL)
    return next(block for block in blocks if containing in block)


def test_the_chart_passes_lint(helm):
    result = helm("lint", "--strict", CHART, IMAGE)
    assert result.returncode == 0, result.stdout


async def test_a_server_answers_the_probes_and_only_readiness_needs_its_database(helm, server):
    objects = rendered(helm)
    pod = objects["Deployment"]["spec"]["template"]
    (container,) = pod["spec"]["containers"]

    assert pod["spec"]["terminationGracePeriodSeconds"] > 10  # the longest that a shutdown takes
    assert container["ports"] == [{"name": "http", "containerPort": 8420}]
    for probe, route in ("startupProbe", "live"), ("livenessProbe", "live"), ("readinessProbe", "ready"):
        assert container[probe]["httpGet"] == {"path": f"/health/{route}", "port": "http"}
        assert (await server.http.get(f"/health/{route}")).status_code == 200
    assert objects["Service"]["spec"]["selector"] == pod["metadata"]["labels"]
    assert f"USER {pod['spec']['securityContext']['runAsUser']}:" in (PROJECT / "Dockerfile").read_text()


def test_the_values_in_the_docs_become_settings_that_the_server_takes(helm, monkeypatch):
    values = documented("deployment.md", "REQUAL_OIDC_ACCESS") + "  REQUAL_REQUESTS_PER_SECOND: 2000000\n"
    (container,) = rendered(helm, values)["Deployment"]["spec"]["template"]["spec"]["containers"]
    for variable in container["env"]:
        monkeypatch.setenv(variable["name"], variable.get("value", ""))

    settings = Settings()
    assert [entry.group for entry in settings.oidc_access] == ["platform", "finance"]
    assert settings.requests_per_second == 2_000_000


@pytest.mark.parametrize(
    ("mistake", "why"),
    [
        ("image=", "Set image"),
        ("replicaCount=3", "replicaCount"),
        *(
            (f"env.REQUAL_{name.upper()}=x", "is a secret")
            for name, field in Settings.model_fields.items()
            if "SecretStr" in str(field.annotation)
        ),
    ],
)
def test_a_mistake_in_the_values_is_named(helm, mistake, why):
    result = helm("template", "prod", CHART, IMAGE, "--set", mistake)
    assert result.returncode != 0
    assert why in result.stderr
