"""People who sign in through the App: GitHub's web application flow, and what their tokens may ask.

ada = github.people.add("ada", organizations={"acme": "active"}, access={shop.id: "write"})
github.people.in_browser = ada  # who is signed in to GitHub
"""

import base64
import hashlib
import html
import secrets
from dataclasses import dataclass, field
from urllib.parse import urlencode

from tests.fake_github import shapes
from tests.fake_github.routes import page
from tests.fake_github.wire import Reply, error
from tests.fake_github.world import new_id

TOKEN_SECONDS = 8 * 3600


@dataclass(eq=False)
class Person:
    login: str
    organizations: dict  # "active" or "pending", by name
    access: dict  # "read" or "write", by repository id
    id: int = field(default_factory=new_id)


def challenge_of(verifier):
    """PKCE's S256 (RFC 7636)."""
    return base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()


def consent_page(callback_url, **answer):
    link = html.escape(f"{callback_url}?{urlencode(answer)}")
    page = f'<!doctype html><link rel="icon" href="data:,"><a href="{link}">Authorize</a>'
    return Reply(page.encode(), headers={"Content-Type": "text/html"})


class People:
    def __init__(self, github):
        self.github = github
        self.in_browser = None
        self.tokens_expire = True  # an App may opt out
        self.tokens = {}  # the person of each token that works; clear it, and all have expired
        self.refresh_tokens = {}  # the person, and the token that it replaces
        self._codes = {}

    def add(self, login, organizations=None, access=None):
        if organizations is None:
            organizations = {"acme": "active"}
        return Person(login, organizations, access or {})

    def web(self, request):
        """Answers /login/oauth/…, which is on the web host and outside the API."""
        if (request.method, request.path) == ("GET", "/login/oauth/authorize"):
            return self._authorize(request.query)
        if (request.method, request.path) != ("POST", "/login/oauth/access_token"):
            return error(404, "Not Found")
        answer = self._exchange(request.body)  # an error has the status 200, too
        if request.headers["Accept"] == "application/json":
            return Reply(answer, headers={"Content-Type": "application/json; charset=utf-8"})
        return Reply(
            urlencode(answer).encode(), headers={"Content-Type": "application/x-www-form-urlencoded"}
        )

    def _authorize(self, query):
        app = self.github.app
        if query["client_id"] != app.client_id or query["redirect_uri"] not in app.callback_urls:
            return error(404, "The redirect_uri is not associated with this application.")
        code = secrets.token_hex(10)
        self._codes[code] = (self.in_browser, query["code_challenge"])
        return consent_page(query["redirect_uri"], code=code, state=query["state"])

    def _exchange(self, form):
        app = self.github.app
        if (form.get("client_id"), form.get("client_secret")) != (app.client_id, app.client_secret):
            return {"error": "incorrect_client_credentials"}
        if form.get("grant_type") == "refresh_token":
            if form["refresh_token"] not in self.refresh_tokens:
                return {"error": "bad_refresh_token"}
            person, old_token = self.refresh_tokens.pop(form["refresh_token"])
            self.tokens.pop(old_token, None)
        else:
            person, challenge = self._codes.pop(form["code"], (None, None))
            if challenge != challenge_of(form.get("code_verifier", "")):
                return {"error": "bad_verification_code"}

        token = f"ghu_{secrets.token_hex(18)}"
        self.tokens[token] = person
        answer = {"access_token": token, "scope": "", "token_type": "bearer"}
        if self.tokens_expire:
            refresh_token = f"ghr_{secrets.token_hex(38)}"
            self.refresh_tokens[refresh_token] = (person, token)
            answer |= {"expires_in": TOKEN_SECONDS, "refresh_token": refresh_token}
        return answer

    def api(self, request):
        """A user's token reaches only what both they and the App can."""
        app = self.github.app
        person = self.tokens[request.headers["Authorization"].removeprefix("Bearer ")]
        shared = [repo for repo in app.repositories if repo.id in person.access]

        def with_permissions(repo):
            permissions = {"admin": False, "pull": True, "push": person.access[repo.id] == "write"}
            return shapes.repository(repo) | {"permissions": permissions}

        match request.name.split("/")[1:]:
            case ["user"]:
                return Reply({"login": person.login, "id": person.id, "type": "User"})
            case ["user", "memberships", "orgs", organization]:
                if "members" not in app.permissions:
                    return error(403, "Resource not accessible by integration")
                if organization in person.organizations:
                    return Reply({"state": person.organizations[organization], "role": "member"})
            case ["user", "installations"]:
                installations = [app.installation()] if shared else []
                return page(self.github, request, installations, key="installations")
            case ["user", "installations", id, "repositories"] if id == str(app.installation_id):
                return page(self.github, request, shared, with_permissions, "repositories")
        return error(404, "Not Found")
