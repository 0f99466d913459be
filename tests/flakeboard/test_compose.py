"""The compose file's own commands, against real services. No Docker engine is involved."""

import re
import shlex
import subprocess

import pytest
import yaml

from tests.builders import KEY_ERROR, junit
from tests.instances import ROOT

SERVICES = yaml.safe_load((ROOT / "docker/compose.yml").read_text())["services"]
OURS = {name: service for name, service in SERVICES.items() if "build" in service}


def test_every_service_waits_for_what_it_needs_and_gets_only_settings_that_we_read():
    read = set(re.findall(r'"([A-Z_]+)"', "".join(p.read_text() for p in (ROOT / "flakeboard").glob("*.py"))))
    for service in OURS.values():
        assert set(service["environment"]) <= read
        for needed, how in service["depends_on"].items():
            assert "healthcheck" in SERVICES[needed] or how["condition"] == "service_completed_successfully"


@pytest.mark.services
def test_an_upload_goes_through_postgresql_redis_and_real_workers(production, tmp_path):
    def local(command):
        return command.replace(":8000", f":{production.port}").replace("0.0.0.0", "127.0.0.1")

    assert production.start(*shlex.split(OURS["migrate"]["command"])).wait() == 0
    for name in ("web", "worker", "backfill", "beat"):
        # Each has a folder of its own, as each container does.
        production.start(*shlex.split(local(OURS[name]["command"])), FLAKEBOARD_HOME=str(tmp_path / name))
    token = production.run("token", "acme/shop").stdout.strip()
    production.wait_until(lambda: production.get("/healthz"))

    for attempt, result in ((1, KEY_ERROR), (2, None)):
        production.http.post(
            f"{production.url}/api/v1/repos/acme/shop/uploads?run=7&attempt={attempt}",
            junit({"test_pay": result}),
            headers={"Authorization": f"Bearer {token}"},
        ).raise_for_status()

    def flakes():
        return [
            (test["name"][-8:], test["flakes"], test["runs"])
            for test in production.api("acme/shop/tests")["items"]
        ]

    production.wait_until(lambda: flakes() == [("test_pay", 1, 1)])
    for name in ("web", "worker"):
        check = local(OURS[name]["healthcheck"]["test"]).replace("$$", "$")
        subprocess.run(check, shell=True, env=production.environment, check=True, capture_output=True)
