"""The fake's front door: who is calling, rate limits, faults, offences, storage and webhooks."""

import hashlib
import hmac
import json
import re
import secrets
import threading
import time
import uuid
from urllib.parse import urlencode

from tests.fake_github import shapes, wire
from tests.fake_github.app import App
from tests.fake_github.people import People
from tests.fake_github.routes import ROUTES, RepositoryRoutes, page
from tests.fake_github.wire import Reply, error
from tests.fake_github.world import Pull, Repository, Run, new_id

NOT_FOUND = 404, "Not Found"
ON_ITS_WAY_SECONDS = 0.5  # another worker's request may have left before a pause was asked for
_UNDER_REPOSITORY = re.compile(r"/(?:repos/([^/]+/[^/]+)|repositories/(\d+))(?:/(.+))?")


class FakeGitHub:
    token, login, webhook_secret = "fake-token", "flakeboard-bot", "fake-webhook-secret"

    def __init__(self, root=""):
        """With `root="/api/v3"` it is an Enterprise Server, which sets no rate limit."""
        self.repositories, self.app = [], None
        self.people = People(self)
        self.requests, self.offences = [], []
        self.denied = set()  # the token's missing permissions, such as "checks: read"
        self.index_lag = None  # how stale filtered listings of runs are
        self.filter_cap = 1000  # and how many they hold at most
        self.issue_listing_lag = None  # how long a new issue takes to be listed
        self.lock = threading.RLock()  # hold it to change the world while clients are at work
        self._faults, self._stored, self._pauses = [], {}, {}
        self._root, self._servers = root, [wire.listen(self._api), wire.listen(self._storage)]
        self.host, self.storage_url = (f"http://127.0.0.1:{server.server_port}" for server in self._servers)
        self.url = self.host + root
        self.set_quota(None if root else 1_000_000)

    def close(self):
        for server in self._servers:
            wire.stop(server)

    def add_repository(self, full_name="acme/shop", days_ago=2):
        self.repositories.append(Repository(full_name, days_ago))
        return self.repositories[-1]

    def create_app(self, manifest):
        """What the browser does with a manifest. Returns the code that GitHub would send it back with."""
        self.app = App(manifest)
        return self.app.code

    def set_quota(self, limit, seconds=3600):
        """Open a new window of the rate limit. Each lasts `seconds`."""
        self.limit, self.remaining, self._window = limit, limit, seconds
        self._resets_at = int(time.time() + seconds)
        self._pauses.clear()

    def inject(self, pattern, fault, times=1):
        """Meet the next requests whose `name` matches with one of `faults`. Storage's are "STORAGE"."""
        self._faults += [(pattern, fault)] * times

    def clear_faults(self):
        self._faults.clear()

    def asked(self, pattern):
        """The API requests so far whose `name` matches, such as "GET actions/jobs/.*/logs"."""
        return [request for request in self.requests if re.fullmatch(pattern, request.name)]

    def webhook(
        self, event, subject=None, action="completed", *, secret=None, form=False, delivery=None, reason=None
    ):
        """The body and headers of a delivery about a run, a pull request or a repository."""
        repo = getattr(subject, "repository", subject)
        payload = {"zen": "Keep it simple."} if event == "ping" else {"action": action}
        payload |= {"repository": shapes.repository(repo)} if repo else {}
        if isinstance(subject, Pull):
            payload["pull_request"] = shapes.pull(subject)
            payload |= {"reason": reason} if action == "dequeued" else {}
        elif isinstance(subject, Run):
            attempt = subject.attempts[-1]
            is_job = event == "workflow_job"
            payload[event] = shapes.job(attempt.jobs[-1], subject, attempt) if is_job else shapes.run(subject)
        if self.app and (not repo or repo in self.app.repositories):
            payload["installation"] = {"id": self.app.installation_id}
            secret = secret or self.app.webhook_secret
        body = (urlencode({"payload": json.dumps(payload)}) if form else json.dumps(payload)).encode()
        signature = hmac.new((secret or self.webhook_secret).encode(), body, hashlib.sha256).hexdigest()
        return body, {
            "Content-Type": "application/x-www-form-urlencoded" if form else "application/json",
            "X-GitHub-Event": event,
            "X-GitHub-Delivery": delivery or str(uuid.uuid4()),
            "X-Hub-Signature-256": f"sha256={signature}",
        }

    def redirect_to_storage(self, content):
        """The link serves once, which stands in for its lasting a minute."""
        self._stored[signature := secrets.token_hex(8)] = content
        return Reply(status=302, headers={"Location": f"{self.storage_url}/blob?sig={signature}"})

    def _storage(self, request):
        def serve():
            if request.headers["Authorization"]:
                self.offences.append("The token was sent to storage.")
            elif request.query.get("sig") in self._stored:
                content = self._stored.pop(request.query["sig"])
                missing = Reply(b"<Error><Code>BlobNotFound</Code></Error>", 404)
                return missing if content is None else Reply(content)
            return Reply(b"<Error><Code>AuthenticationFailed</Code></Error>", 403)

        with self.lock:
            return self._with_faults("STORAGE", serve)

    def _api(self, request):
        if request.path.startswith("/login/oauth/"):
            with self.lock:
                return self.people.web(request)
        if not request.path.startswith(f"{self._root}/"):
            return Reply(b"<html>Sign in</html>")
        path = request.path.removeprefix(self._root)
        under = _UNDER_REPOSITORY.fullmatch(path)
        request.name = f"{request.method} {(under[3] or '') if under else path}"
        with self.lock:
            self.requests.append(request)
            request.caller = self._caller(request)
            self._note_offences(request)
            reply = self._with_faults(request.name, lambda: self._metered(request, under))
            if isinstance(reply.body, dict) and "rate limit" in reply.body.get("message", ""):
                now, is_spent = time.time(), self.remaining == 0
                seconds = reply.headers.get("Retry-After", self._resets_at - now if is_spent else 60)
                self._pauses[request.caller] = (now + ON_ITS_WAY_SECONDS, now + seconds)
            request.status = reply.status
            if not isinstance(reply.body, bytes):
                reply.body = json.dumps(reply.body).encode()
            return reply

    def _with_faults(self, name, serve):
        for place, (pattern, fault) in enumerate(self._faults):
            if re.fullmatch(pattern, name):
                del self._faults[place]
                return fault(serve)
        return serve()

    def _caller(self, request):
        bearer = (request.headers["Authorization"] or "").removeprefix("Bearer ")
        if bearer in self.people.tokens:
            return f"person {self.people.tokens[bearer].id}"
        return "user" if bearer == self.token else self.app.caller(bearer) if self.app else ""

    def _note_offences(self, request):
        wanted = {
            "User-Agent": "Flakeboard",
            "Accept": "application/vnd.github",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        for header, start in wanted.items():
            if not (request.headers[header] or "").startswith(start):
                self.offences.append(f"{request.name} lacks {header}.")
        start, end = self._pauses.get(request.caller, (0, 0))
        if start < time.time() < end:
            self.offences.append(f"{request.name} came during a pause.")

    def _metered(self, request, under):
        if not request.caller and "/app-manifests/" not in request.name:
            return error(401, "Bad credentials")
        if time.time() >= self._resets_at:
            self.set_quota(self.limit, self._window)
        is_metered = self.limit and request.caller in ("user", "installation")
        if is_metered and not self.remaining:
            reply = error(403, "API rate limit exceeded.")
        else:
            reply = self._unless_unchanged(request, self._route(request, under))
            if is_metered and reply.status != 304:
                self.remaining -= 1
        if is_metered:
            told = {"limit": self.limit, "remaining": self.remaining, "reset": self._resets_at}
            reply.headers |= {f"X-RateLimit-{name}": value for name, value in told.items()}
        return reply

    def _unless_unchanged(self, request, reply):
        if request.method == "GET" and reply.status == 200 and not isinstance(reply.body, bytes):
            # An ETag holds only for the token that got it.
            tagged = json.dumps([request.headers["Authorization"], reply.body]).encode()
            reply.headers["ETag"] = f'W/"{hashlib.sha1(tagged).hexdigest()}"'
            if request.headers["If-None-Match"] == reply.headers["ETag"]:
                return Reply(status=304)
        return reply

    def _route(self, request, under):
        if request.caller.startswith("person"):
            return self.people.api(request)
        try:
            return self._in_repository(request, *under.groups()) if under else self._at_root(request)
        except LookupError:
            return error(*NOT_FOUND)

    def _in_repository(self, request, name, id, rest):
        visible = self.repositories if request.caller == "user" else self.app.repositories
        visible = [repo for repo in visible if not repo.is_hidden]
        named = [
            repo for repo in visible if str(repo.id) == id or repo.full_name.lower() == str(name).lower()
        ]
        if not named:
            moved = [repo for repo in visible if name in repo.former_names][0]  # noqa: RUF015
            target = f"{self.url}/repositories/{moved.id}/{rest or ''}".rstrip("/")
            return Reply({}, 301 if request.method == "GET" else 307, {"Location": target})
        if request.caller == "app":
            return Reply(self.app.installation()) if rest == "installation" else error(401, "Bad credentials")
        for pattern, area, route in ROUTES:
            if match := re.fullmatch(pattern, request.name):
                if "/comments" in pattern and match[1] in map(str, named[0].issue_comments):
                    area = "issues"  # the number is an issue's, not a pull request's
                refusal = self._refuse(request, area)
                return refusal or route(RepositoryRoutes(self, request, named[0]), *match.groups())
        self.offences.append(f"{request.name} is no route that the fake knows.")
        return error(*NOT_FOUND)

    def _refuse(self, request, area):
        level = "read" if request.method == "GET" else "write"
        if request.caller == "user":
            is_granted, by = f"{area}: {level}" not in self.denied, "personal access token"
        else:
            is_granted, by = self.app.permissions.get(area) in (level, "write"), "integration"
        accepted = {"X-Accepted-GitHub-Permissions": f"{area}={level}"}
        return None if is_granted else error(403, f"Resource not accessible by {by}", **accepted)

    def _at_root(self, request):
        app, listed = self.app, [repo for repo in self.repositories if not repo.is_hidden]
        match request.caller, request.method, request.name.split("/")[1:]:
            case "user", "GET", ["user"]:
                return Reply(shapes.user(self.login))
            case "user", "GET", ["user", "repos"]:
                return page(self, request, listed, shapes.repository)
            case "user", "GET", ["orgs" | "users", owner, "repos"]:
                owned = [repo for repo in listed if repo.full_name.startswith(f"{owner}/")]
                return page(self, request, owned, shapes.repository) if owned else error(*NOT_FOUND)
            case _, "POST", ["app-manifests", code, "conversions"] if app and code == app.code:
                app.code = str(new_id())
                return Reply(app.keys(), 201)
            case "app", "GET", ["app"]:
                return Reply(app.description())
            case "app", "GET", ["app", "installations"]:
                return page(self, request, [app.installation()] if app.repositories else [])
            case "app", "POST", ["app", "installations", id, "access_tokens"]:
                if app.is_suspended:
                    return error(403, "This installation has been suspended")
                if app.repositories and id == str(app.installation_id):
                    return Reply(app.new_token(), 201)
            case "installation", "GET", ["installation", "repositories"]:
                return page(self, request, app.repositories, shapes.repository, "repositories")
            case "installation", "GET", ["user"]:
                return error(403, "Resource not accessible by integration")
        return error(*NOT_FOUND)
