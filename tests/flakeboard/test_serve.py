import re
import socket
import subprocess
import sys
import zipfile

import pytest

from tests.builders import TIMEOUT, junit
from tests.instances import ROOT, Instance


def test_serve_needs_no_settings_works_uploads_itself_and_takes_its_worker_along(instance):
    server = instance.serve()
    assert re.search(
        rf"{instance.url}\b.*first admin.*{instance.url}/\S{{20,}}", instance.log.read_text(), re.S
    )

    token = instance.run("token", "acme/shop").stdout.strip()
    instance.http.post(
        f"{instance.url}/api/v1/repos/acme/shop/uploads",
        junit({"test_pay": TIMEOUT}),
        headers={"Authorization": f"Bearer {token}"},
    ).raise_for_status()
    instance.wait_until(lambda: [test["runs"] for test in instance.api("acme/shop/tests")["items"]] == [1])

    def living():
        listed = subprocess.run(["ps", "-A", "-o", "pgid=,stat="], capture_output=True, text=True).stdout
        return re.findall(rf"^ *{server.pid} +[^Z ]", listed, re.M)

    assert len(living()) == 2
    assert not list(instance.home.glob("celery*")), "it leaves nothing in the folder that it runs in"
    server.kill()
    instance.wait_until(lambda: not living())


def test_a_port_in_use_is_one_line(instance):
    with socket.create_server(("127.0.0.1", instance.port)):
        said = instance.run("serve", "--port", instance.port, status=1).stderr
    assert said.endswith(f"in use: choose another, such as --port {instance.port + 1}.\n")
    assert said.count("\n") == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [("FLAKEBOARD_URL", "ci.example.com"), ("FLAKEBOARD_PUBLIC", "maybe"), ("DATABASE_URL", "mysql://db/x")],
)
def test_a_bad_setting_is_named_in_one_line(instance, name, value):
    said = instance.run("login", status=1, **{name: value}).stderr
    assert said.startswith(name)
    assert said.count("\n") == 1


def test_a_wheel_serves_pages_and_static_files_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    instance = Instance(tmp_path / "home", PYTHONPATH=str(tmp_path / "site"), FLAKEBOARD_PUBLIC="")
    try:
        assert instance.run(
            "shell", "-v0", "-c", "import history; print(history.__file__)"
        ).stdout.startswith(str(tmp_path))
        instance.serve("--no-worker")
        stylesheets = re.findall(r'href="(/static/[^"]+\.css[^"]*)"', instance.get("/").text)
        assert stylesheets
        assert all(map(instance.get, stylesheets))
    finally:
        instance.stop()
