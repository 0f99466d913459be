"""Health checks, error pages, and life behind a TLS proxy."""

import os
import runpy
import subprocess
import sys

import pytest
from django.db import OperationalError, connection
from django.test import Client

from dashboard.links import make_link
from flakeboard import settings as real_settings

ADDRESS = "https://flakes.example.com"
ENVIRONMENT = {"FLAKEBOARD_URL": ADDRESS, "DATABASE_URL": "", "DJANGO_SETTINGS_MODULE": "flakeboard.settings"}


def database_down():
    def refuse(*_):
        raise OperationalError("connection refused")

    return connection.execute_wrapper(refuse)


@pytest.fixture
def behind_tls(settings, monkeypatch):
    """Takes over what the real settings make of an https address."""
    monkeypatch.setenv("FLAKEBOARD_URL", ADDRESS)
    for name, value in runpy.run_path(real_settings.__file__).items():
        if name.startswith(("SECURE_", "CSRF_", "SESSION_", "ALLOWED_HOSTS", "SITE_URL")):
            setattr(settings, name, value)


def test_the_deployment_check_is_clean_with_an_https_address(tmp_path):
    command = [sys.executable, "-m", "django", "check", "--deploy", "--fail-level", "WARNING"]
    environment = os.environ | ENVIRONMENT | {"FLAKEBOARD_HOME": str(tmp_path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("host", ["flakes.example.com", "127.0.0.1:8000"], ids=["kept", "rewritten"])
def test_signing_in_works_behind_a_tls_proxy(db, behind_tls, host):
    proxied = {"Host": host, "X-Forwarded-Proto": "https", "Origin": ADDRESS}
    client, link = Client(enforce_csrf_checks=True, headers=proxied), make_link().removeprefix(ADDRESS)
    response = client.post(link, {"csrfmiddlewaretoken": client.get(link).context["csrf_token"]})
    assert response["Location"] == "/account"
    assert response.cookies["flakeboard_session"]["secure"]
    assert "max-age" in response["Strict-Transport-Security"]


def test_plain_http_is_sent_to_https(db, behind_tls, client):
    assert client.get("/sign-in", headers={"Host": "flakes.example.com"})["Location"] == f"{ADDRESS}/sign-in"


def test_a_probe_may_ask_for_health_by_ip_and_without_tls(db, behind_tls, client):
    assert client.get("/healthz", headers={"Host": "192.0.2.7:8000"}).status_code == 200


def test_health_fails_with_the_database(db, client):
    with database_down():
        assert client.get("/healthz").status_code == 503


def test_an_unknown_host_is_told_which_setting_to_change(db, client):
    response = client.get("/", headers={"Host": "192.0.2.7"})
    assert (response.status_code, "FLAKEBOARD_URL" in response.text) == (400, True)


@pytest.mark.parametrize(
    ("api", "web"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://git.example.com/api/v3", "https://git.example.com"),
    ],
)
def test_forms_may_post_only_to_us_and_to_the_configured_github(db, client, settings, api, web):
    settings.GITHUB_API_URL = api
    assert f"form-action 'self' {web};" in client.get("/sign-in")["Content-Security-Policy"]


def test_error_pages_say_what_to_do(member_client):
    assert "Check the address" in member_client.get("/r/acme/nothing").text
    assert "needs an admin" in member_client.get("/people").text
    assert "reload the page" in Client(enforce_csrf_checks=True).post("/sign-in").text
    assert "/api/v1/docs" in member_client.get("/api/v1/nothing").json()["detail"]


def test_the_page_for_a_crash_needs_no_database(member_client):
    member_client.raise_request_exception = False
    with database_down():
        response = member_client.get("/")
    assert (response.status_code, "Try again" in response.text) == (500, True)
