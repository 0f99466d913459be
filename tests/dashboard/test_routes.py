"""Walks every route that the URL resolver knows, so a new one is held to these rules without being listed."""

import re
from datetime import timedelta
from typing import NamedTuple

import pytest
from django.db import connection
from django.http import HttpResponse
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import URLResolver, get_resolver, path, resolve
from django.utils import timezone

from dashboard import personal_tokens
from dashboard.access import repository_view
from dashboard.models import Admission, Provider, User
from history import store
from history.models import Failure
from ingest import tokens
from tests.builders import TIMEOUT

# A route belongs here only if it shows nothing of any repository, or checks a secret of its own.
OPEN = {
    "sign-in",
    "sign-in/link/<str:secret>",
    "sign-in/with/<kind>",
    "sign-in/with/<kind>/callback",
    "sign-out",
    "api/v1/",
    "api/v1/docs",
    "api/v1/openapi.json",
    "webhooks/github",
    "assets/plotly-<version>.min.js",
}
ADMINS_ONLY = re.compile(r"people|start|r/<owner>/<name>/settings")
READ_BY_POST = re.compile(r"/lookup$|^api/v1/commands/")
METHODS = ("GET", "POST", "PUT", "DELETE")


class Route(NamedTuple):
    pattern: str
    url: str


def patterns(resolver, prefix=""):
    for entry in resolver.url_patterns:
        if isinstance(entry, URLResolver):
            yield from patterns(entry, prefix + str(entry.pattern))
        else:
            yield prefix + str(entry.pattern)


def guarded_routes(name="shop"):
    """Filled in with things that exist, so that an open door isn't hidden behind a 404."""
    failure = Failure.objects.get()
    after = {
        "tests/": failure.test_id,
        "clusters/": failure.fingerprint.cluster_id,
        "failures/": failure.pk,
        "runs/": failure.job.attempt.run.key,
    }
    for pattern in patterns(get_resolver()):
        url = "/" + pattern.replace("<owner>/<name>", f"acme/{name}")
        url = re.sub(r"(\w+/|)<[\w:]+>", lambda match: f"{match[1]}{after.get(match[1], 1)}", url)
        resolve(url)  # fails for a pattern that we couldn't fill in, which would otherwise go untested
        if pattern not in OPEN:
            yield Route(pattern, url)


def turns_away(response):
    return response.status_code == 401 or response.get("Location", "").startswith("/sign-in")


def unguarded(client):
    found = []
    for route in guarded_routes():
        answers = [client.generic(method, route.url) for method in METHODS]
        handled = [answer for answer in answers if answer.status_code != 405]
        if not handled or not all(map(turns_away, handled)):
            found.append(route.pattern)
    return found


def writable_by_anyone(client):
    """Routes where a POST is neither refused nor just another way of reading the page."""
    found = []
    for route in guarded_routes():
        with CaptureQueriesContext(connection) as queries:
            got, posted = client.get(route.url), client.post(route.url)
        is_refused = turns_away(posted) or posted.status_code == 405
        only_reads = posted.status_code == got.status_code == 200 or READ_BY_POST.search(route.pattern)
        wrote = any(query["sql"].startswith(("INSERT", "UPDATE", "DELETE")) for query in queries)
        if wrote or not (is_refused or only_reads):
            found.append(route.pattern)
    return found


@pytest.fixture
def shop(history):
    history.main()
    history.pull(1, {"test_pay": TIMEOUT})
    history.summarise()
    return history.repository


@pytest.fixture
def outsider(shop):
    """A member whom GitHub lets write to acme/open, which has no history, and not even read acme/shop."""
    for github_id, repository in enumerate([store.add_repository("acme/open"), shop], start=1):
        repository.github_id = github_id
        repository.save()
    user = User.objects.create(username="outsider", managed_by="github")
    provider = Provider.objects.create(kind="github", is_on=True)
    later = timezone.now() + timedelta(hours=1)
    admission = Admission.objects.create(user=user, provider=provider, valid_until=later, next_check_at=later)
    admission.grants.create(github_id=1, may_write=True)
    return user


def client_of(user, by):
    if by == "personal token":
        return Client(headers={"Authorization": f"Bearer {personal_tokens.create(user)}"})
    client = Client()
    client.force_login(user)
    return client


def as_read(response):
    """What an answer says, less what differs from one request to the next."""
    text = re.sub(r'csrfmiddlewaretoken" value="\w+', "", response.getvalue().decode())
    text = re.sub(r"(?m)^(\w+_seconds\S*) .*", r"\1", text)
    return f"{response.status_code} {response.get('Location', '')} {text}"


def test_the_open_routes_all_exist():
    assert set(patterns(get_resolver())) >= OPEN


def test_no_route_answers_a_stranger(shop, client):
    assert unguarded(client) == []


def test_a_public_repository_opens_no_other(shop, client):
    other = store.add_repository("acme/open")
    other.is_public = True
    other.save()
    opened = unguarded(client)
    assert opened
    assert not [pattern for pattern in opened if "<owner>" in pattern]
    for route in guarded_routes():
        if route.pattern in opened:
            assert b"acme/shop" not in client.get(route.url).content


def test_a_private_repository_answers_as_one_that_does_not_exist(shop, client):
    def answers(name):
        for route in guarded_routes(name):
            response = client.get(route.url)
            yield response.status_code, response.content, response.get("Location", "").replace(name, "")

    assert list(answers("shop")) == list(answers("nothing"))


def test_a_token_opens_only_the_api_of_its_own_repository(shop):
    client = Client(headers={"Authorization": f"Bearer {tokens.create(store.add_repository('acme/other'))}"})
    for route in guarded_routes():
        for response in (client.get(route.url), client.post(route.url)):
            if not turns_away(response) and response.status_code not in (403, 405):
                assert "<owner>" not in route.pattern
                assert b"acme/shop" not in response.content


@pytest.mark.parametrize("public", ["repository", "instance"])
def test_anonymous_readers_read_but_never_write(shop, client, settings, public):
    settings.PUBLIC, shop.is_public = public == "instance", public == "repository"
    shop.save()
    assert client.get("/r/acme/shop").status_code == 200
    assert client.get("/api/v1/repos/acme/shop/tests").status_code == 200
    assert writable_by_anyone(client) == []


@pytest.mark.parametrize("by", ["session", "personal token"])
def test_to_a_member_without_access_a_repository_might_as_well_not_exist(history, shop, outsider, by):
    """Also in totals, metrics, searches and look-ups, and when its ids are tried under another repository."""
    client = client_of(outsider, by)
    assert client.get("/api/v1/repos/acme/open/tests").status_code == 200
    urls = sorted({route.url for name in ("shop", "open") for route in guarded_routes(name)})
    urls.remove("/account/tokens")  # a POST there makes a token, so no two answers are alike
    failure = Failure.objects.get()
    subject = {"test": str(failure.test_id), "target": failure.job.attempt.run.key, "text": TIMEOUT}
    questions = [subject, subject | {"repository": "acme/shop"}, subject | {"remotes": ["acme/shop"]}]
    # Now it gets a flake and an owner, so that every total would show it.
    shop.codeowners = "* @payments"
    shop.save()
    history.flake(times=1, clean=1)
    history.summarise()
    urls += ["/owners/@payments", "/owner-figures/@payments"]
    assert "test_pay" in client_of(User.objects.create(username="insider"), "session").get(urls[-1]).text

    def answers():
        found = {}
        for url in urls:
            found["GET", url] = as_read(client.get(url, {"q": "pay", "days": "all"}))
            if url.startswith("/api/v1/commands/"):
                for number, question in enumerate(questions):
                    found[number, url] = as_read(client.post(url, question, "application/json"))
            elif url.startswith("/api/"):
                found["POST", url] = as_read(client.post(url, TIMEOUT, "text/plain"))
            elif "/acme/shop" in url or url.endswith("/lookup"):
                found["POST", url] = as_read(client.post(url, {"text": TIMEOUT}))
        return found

    with_shop = answers()
    shop.delete()
    assert answers() == with_shop


def test_a_member_who_may_only_read_is_offered_nothing_and_changes_nothing(shop, outsider):
    grant = outsider.admission.grants.create(github_id=shop.github_id, may_write=False)
    client = client_of(outsider, "session")
    for route in guarded_routes():
        if "<owner>" in route.pattern:
            forms = re.findall(r'<form[^>]* method="post"[^>]*>', client.get(route.url).getvalue().decode())
            assert not [form for form in forms if "/r/" in form and "/lookup" not in form], route
            with CaptureQueriesContext(connection) as queries:
                status = client.post(route.url).status_code
            assert status in (401, 403, 405) or READ_BY_POST.search(route.pattern), route
            assert all(query["sql"].startswith("SELECT") for query in queries), route
    grant.may_write = True
    grant.save()
    assert client.post("/r/acme/shop/status/retry").status_code == 302


def test_even_an_admins_personal_token_only_reads_the_api(shop, admin):
    client = client_of(admin, "personal token")
    assert client.get("/api/v1/repos/acme/shop/tests").status_code == 200
    for route in guarded_routes():
        if not route.pattern.startswith(("api/", "metrics")):
            assert turns_away(client.get(route.url)), route
        if not READ_BY_POST.search(route.pattern):
            response = client.post(route.url)
            assert turns_away(response) or response.status_code in (403, 405), route


def test_members_are_kept_from_what_admins_do(shop, member_client):
    routes = [route for route in guarded_routes() if ADMINS_ONLY.match(route.pattern)]
    statuses = {
        (member_client.get(url).status_code, member_client.post(url).status_code) for _, url in routes
    }
    assert statuses == {(403, 403)}


def test_no_other_site_can_post_for_a_signed_in_admin(shop, admin):
    client = Client(enforce_csrf_checks=True)
    client.force_login(admin)
    for route in guarded_routes():
        with CaptureQueriesContext(connection) as queries:
            response = client.post(route.url)
        assert all(query["sql"].startswith("SELECT") for query in queries), route
        assert response.status_code == 403 or route.pattern.startswith("api/"), route


def test_no_page_has_or_allows_inline_script(shop, admin_client):
    for url in ["/sign-in", "/api/v1/docs", "/nowhere", *(route.url for route in guarded_routes())]:
        response = admin_client.get(url)
        assert "script-src 'self';" in response["Content-Security-Policy"], url
        page = response.getvalue().decode() if "html" in response["Content-Type"] else ""
        scripts = re.findall(r"<script\b[^>]*>", page)
        assert all('src="/' in tag or 'type="application/json"' in tag for tag in scripts), url
        assert not re.search(r"<[^>]*\s(on[a-z]+|hx-on[\w:-]*)=", page), url


def _forgetful(request, owner, name):
    return HttpResponse("secret")


@repository_view
def _writes_unmarked(request, repository):
    return HttpResponse(status=204 if request.method == "POST" else 405)


urlpatterns = [
    path("sign-in", _forgetful, name="sign-in"),
    path("r/<owner>/<name>/export", _forgetful),
    path("r/<owner>/<name>/merge", _writes_unmarked),
]


def test_the_walk_finds_routes_that_forgot_their_guard(shop, client, settings):
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": urlpatterns})
    assert unguarded(client) == ["r/<owner>/<name>/export"]
    settings.PUBLIC = True
    assert writable_by_anyone(client) == ["r/<owner>/<name>/merge"]
