"""What an admin and a visitor do, through our pages and the fake providers'."""

import html
import re
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import requests
from django.db.models import F
from django.test import Client

from dashboard.models import Admission
from history import store


def create_app(github, admin_client):
    form = admin_client.post("/start/app").context["app"]
    (state,) = parse_qs(urlsplit(form.url).query)["state"]
    admin_client.get("/start/app/created", {"code": github.create_app(form.manifest), "state": state})


def turn_on_github(github, admin_client, organizations="Acme"):
    form = {"github-allowed": organizations, "github-client_id": github.app.client_id}
    return admin_client.post("/people/sign-in/github", form)


def turn_on_oidc(oidc, admin_client, **changes):
    fields = {"name": "Okta", "issuer": oidc.issuer, "allowed": "example.com"}
    fields |= {"client_id": oidc.client_id, "client_secret": oidc.client_secret}
    form = {f"oidc-{name}": value for name, value in (fields | changes).items()}
    return admin_client.post("/people/sign-in/oidc", form)


def add_repository(github, name):
    """Returns the fake's repository, which the App is installed on and we have too."""
    repo = github.add_repository(name)
    github.app.repositories.append(repo)
    ours = store.add_repository(name)
    ours.github_id = repo.id
    ours.save()
    return repo


def authorize(client, path, **form):
    """Press our button, then the provider's. Returns where the provider sends the browser."""
    address = client.post(path, form)["Refresh"].removeprefix("0; url=")
    consent = requests.get(address, timeout=30).text
    return html.unescape(re.search(r'<a href="([^"]+)"', consent)[1])


def sign_in(kind):
    """Returns a new browser, and the text of the page that it ends on."""
    client = Client()
    return client, client.get(authorize(client, f"/sign-in/with/{kind}"), follow=True).text


def signed_in(github, person):
    github.people.in_browser = person
    client, _ = sign_in("github")
    return client


def name_of(client):
    """Who our pages take this browser for, or None for a stranger."""
    user = client.get("/sign-in").context["user"]
    return user.username if user.is_authenticated else None


def readable(client):
    response = client.get("/api/v1/repos")
    if response.status_code != 200:
        return response.status_code
    return sorted(item["name"] for item in response.json()["items"])


def with_personal_token(client):
    secret = client.post("/account/tokens").context["secret"]
    return Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {secret}"})


def let_pass(**time):
    names = ("valid_until", "next_check_at", "token_expires_at")
    Admission.objects.update(**{name: F(name) - timedelta(**time) for name in names})
