"""What is under a repository's address. A route that raises `LookupError` answers 404."""

import base64
from dataclasses import replace
from datetime import timedelta
from urllib.parse import urlencode

from tests.fake_github import diffs, shapes
from tests.fake_github.jobs import log_of
from tests.fake_github.wire import Reply, error
from tests.fake_github.world import new_id, real_now

FILTERS = {"actor", "branch", "check_suite_id", "created", "event", "head_sha", "status"}
ROUTES = []


def route(pattern, permission):
    def add(function):
        ROUTES.append((pattern, permission, function))
        return function

    return add


def page(github, request, items, show=lambda item: item, key=""):
    size, number = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
    shown = [show(item) for item in items[(number - 1) * size : number * size]]
    following = f"{github.host}{request.path}?{urlencode(request.query | {'page': number + 1})}"
    link = {"Link": f'<{following}>; rel="next"'} if number * size < len(items) else {}
    total = len(items) if len(items) <= 2500 else "2,500+"
    return Reply({"total_count": total, key: shown} if key else shown, headers=link)


class RepositoryRoutes:
    def __init__(self, github, request, repo):
        self.github, self.request, self.repo, self.query = github, request, repo, request.query

    def page(self, *arguments):
        return page(self.github, self.request, *arguments)

    def run(self, id):
        return {run.id: run for run in self.repo.runs}[int(id)]

    def job(self, id):
        jobs = ((job, run, each) for run in self.repo.runs for each in run.attempts for job in each.jobs)
        return {found[0].id: found for found in jobs}[int(id)]

    def pull(self, number):
        return {pull.number: pull for pull in self.repo.pulls}[int(number)]

    def comments(self, number):
        if int(number) in self.repo.issue_comments:
            return self.repo.issue_comments[int(number)]
        return self.pull(number).comments

    @route("GET ", "metadata")
    def get_repository(self):
        return Reply(shapes.repository(self.repo))

    @route(r"GET actions(?:/workflows/(\d+))?/runs", "actions")
    def list_runs(self, workflow):
        runs = sorted(self.repo.runs, key=lambda run: run.created, reverse=True)
        runs = [run for run in runs if workflow in (None, str(shapes.workflow_id(run)))]
        if FILTERS & set(self.query):
            indexed_to = real_now() - self.github.index_lag if self.github.index_lag else None
            runs = [
                run for run in runs if self._matches(run) and not (indexed_to and run.created > indexed_to)
            ]
            runs = runs[: self.github.filter_cap]
        return self.page(runs, shapes.run, "workflow_runs")

    def _matches(self, run):
        shown, span = shapes.run(run), self.query.get("created", "*..*").replace(">=", "")
        low, _, high = span.partition("..")
        fields = {"branch": "head_branch", "event": "event", "head_sha": "head_sha"}
        return (
            all(self.query.get(name, shown[field]) == shown[field] for name, field in fields.items())
            and self.query.get("status") in (None, shown["status"], shown["conclusion"])
            and low <= shown["created_at"]
            and (high in ("", "*") or shown["created_at"][: len(high)] <= high)
        )

    @route(r"GET actions/runs/(\d+)(?:/attempts/(\d+))?", "actions")
    def get_run(self, id, number):
        return Reply(shapes.run(self.run(id), self.run(id).attempts[int(number or 0) - 1]))

    @route(r"GET actions/runs/(\d+)(?:/attempts/(\d+))?/jobs", "actions")
    def list_jobs(self, id, number):
        run = self.run(id)
        attempt = run.attempts[int(number or 0) - 1]
        if min(int(self.query.get("per_page", 30)), len(attempt.jobs)) > 50:
            return error(502, "Server Error")
        return self.page(attempt.jobs, lambda job: shapes.job(job, run, attempt), "jobs")

    @route(r"GET actions/jobs/(\d+)", "actions")
    def get_job(self, id):
        return Reply(shapes.job(*self.job(id)))

    @route(r"GET actions/jobs/(\d+)/logs", "actions")
    def get_log(self, id):
        job, run, _ = self.job(id)
        log = log_of(job, run) if job.conclusion else 404
        if log == 410:
            return error(410, "Server Error")
        return self.github.redirect_to_storage(None if log == 404 else log)

    @route(r"GET actions/runs/(\d+)/artifacts", "actions")
    def list_artifacts(self, id):
        return self.page(self.run(id).artifacts[::-1], shapes.artifact, "artifacts")

    @route(r"GET actions/artifacts/(\d+)/zip", "actions")
    def get_artifact(self, id):
        artifact = {each.id: each for run in self.repo.runs for each in run.artifacts}[int(id)]
        if artifact.is_expired:
            return error(410, "Artifact has expired")
        return self.github.redirect_to_storage(artifact.content)

    @route(r"POST actions/runs/(\d+)/rerun-failed-jobs", "actions")
    def rerun_failed_jobs(self, id):
        """The jobs start again, and run until the test calls `finish`."""
        run = self.run(id)
        failed = [job for job in run.attempts[-1].jobs if job.conclusion in ("failure", "cancelled")]
        if not run.attempts[-1].conclusion:
            return error(403, "This workflow is already running")
        if real_now() - run.created > timedelta(days=30):
            return error(403, "Unable to retry this workflow run because it was created over a month ago")
        if not failed:
            return error(403, "This workflow run cannot be retried")
        run.rerun(*(replace(job, conclusion=None, is_copy=False) for job in failed))
        return Reply({}, 201)

    @route(r"GET check-runs/(\d+)/annotations", "checks")
    def list_annotations(self, id):
        job = self.job(id)[0]
        messages = [job.annotation, "The operation was canceled." * (job.conclusion == "cancelled")]
        return self.page([{"path": ".github", "message": message} for message in messages if message])

    @route(r"GET commits/(\w+)/check-runs", "checks")
    def list_check_runs(self, sha):
        found = [each for each in self.repo.check_runs if each["head_sha"] == sha]
        found = [each for each in found if self.query.get("check_name") in (None, each["name"])]
        return self.page(found[::-1], dict, "check_runs")

    @route(r"(?:POST check-runs|PATCH check-runs/(\d+))", "checks")
    def write_check_run(self, id):
        body = self.request.body
        if self.request.caller != "installation":
            return error(403, "You must authenticate via a GitHub App.")
        if any(len(body.get("output", {}).get(part, "").encode()) > 65_535 for part in ("summary", "text")):
            return error(422, "Only 65535 characters are allowed.")
        if not id:
            if not body.get("name") or body.get("head_sha") not in self.repo.commits:
                return error(422, "No commit found for SHA, or no name given")
            new = {"id": new_id(), "status": "queued", "conclusion": None, "app": {"id": self.github.app.id}}
            self.repo.check_runs.append(new)
        check = {each["id"]: each for each in self.repo.check_runs}[int(id or self.repo.check_runs[-1]["id"])]
        check |= body | ({"status": "completed"} if body.get("conclusion") else {})
        return Reply(check, 200 if id else 201)

    @route("GET pulls", "pull_requests")
    def list_pulls(self):
        owner, state = self.repo.full_name.split("/")[0], self.query.get("state", "open")
        pulls = [
            pull
            for pull in self.repo.pulls
            if state in ("all", "closed" if pull.closed else "open")
            and self.query.get("head") in (None, f"{pull.fork or owner}:{pull.branch}")
        ]
        by_update = self.query.get("sort") == "updated"
        newest_first = self.query.get("direction", "asc" if by_update else "desc") == "desc"
        pulls.sort(key=lambda pull: pull.updated if by_update else pull.opened, reverse=newest_first)
        return self.page(pulls, shapes.pull)

    @route(r"GET pulls/(\d+)", "pull_requests")
    def get_pull(self, number):
        return Reply(shapes.pull(self.pull(number)))

    @route("GET commits", "contents")
    def list_commits(self):
        ref = self.query.get("sha", self.repo.default_branch)
        return self.page(self.repo.ancestors(self.repo.branches.get(ref, ref)), shapes.commit)

    @route(r"GET compare/(.+)\.\.\.(.+)", "contents")
    def compare(self, *refs):
        base, head = (self.repo.ancestors(self.repo.branches.get(ref, ref)) for ref in refs)
        merge_base = next(commit for commit in head if commit in base)
        files = list(self.repo.files_between(base[0].sha, head[0].sha).items())[:300]
        return Reply({"merge_base_commit": shapes.commit(merge_base), "files": diffs.entries(files)})

    @route(r"GET commits/(\w{40})", "contents")
    def get_commit(self, sha):
        commit = self.repo.commits[sha]
        files = self._page_of_files(commit.files)
        return Reply(shapes.commit(commit) | {"files": files.body}, headers=files.headers)

    @route(r"GET pulls/(\d+)/files", "pull_requests")
    def list_pull_files(self, number):
        return self._page_of_files(self.pull(number).files)

    def _page_of_files(self, files):
        reply = self.page(list(files.items())[:3000])
        return Reply(diffs.entries(reply.body), headers=reply.headers)

    @route("GET contents/(.+)", "contents")
    def get_file(self, path):
        content = self.repo.files[path].encode()
        if "raw" in self.request.headers["Accept"]:
            return Reply(content)
        shown = base64.encodebytes(content).decode() if len(content) <= 2**20 else ""
        return Reply({"type": "file", "size": len(content), "content": shown})

    @route(r"GET issues/(\d+)/timeline", "pull_requests")
    def list_timeline(self, number):
        pull = self.pull(number)
        events = [{"event": "committed", "sha": pull.sha}]  # this kind has no time and no actor
        for event, at, actor in pull.timeline:
            events.append({"event": event, "created_at": shapes.stamp(at), "actor": shapes.user(actor)})
        return self.page(events)

    @route(r"GET issues/(\d+)/comments", "pull_requests")
    def list_comments(self, number):
        return self.page(self.comments(number))

    @route(r"POST issues/(\d+)/comments", "pull_requests")
    def add_comment(self, number):
        if refusal := self._refuse_body():
            return refusal
        self.comments(number).append(comment := self._written(id=new_id()))
        return Reply(comment, 201)

    @route(r"(GET|PATCH|DELETE) issues/comments/(\d+)", "pull_requests")
    def change_comment(self, method, id):
        pull, comment = {it["id"]: (pull, it) for pull in self.repo.pulls for it in pull.comments}[int(id)]
        if method == "DELETE":
            pull.comments.remove(comment)
            return Reply(status=204)
        if method == "PATCH":
            if refusal := self._refuse_body():
                return refusal
            comment["body"] = self.request.body["body"]
        return Reply(comment)

    @route("GET issues", "issues")
    def list_issues(self):
        state = self.query.get("state", "open")
        pulls = [shapes.pull(pull) | {"pull_request": {}, "body": None} for pull in self.repo.pulls]
        listed_to = shapes.stamp(real_now() - (self.github.issue_listing_lag or timedelta()))
        issues = [each for each in self.repo.issues if each["created_at"] <= listed_to]
        issues = [each for each in issues if not each.get("is_deleted")]
        found = [each for each in issues + pulls if state in ("all", each["state"])]
        return self.page(sorted(found, key=lambda each: -each["number"]))

    @route("POST issues", "issues")
    def add_issue(self):
        if refusal := self._refuse_body():
            return refusal
        if not 0 < len(self.request.body.get("title", "")) <= 256:
            return error(422, "Validation Failed: the title is blank, or over 256 characters")
        number = len(self.repo.pulls) + len(self.repo.issues) + 1
        self.repo.issue_comments[number] = []
        url = f"{shapes.repository(self.repo)['html_url']}/issues/{number}"
        self.repo.issues.append(
            issue := self._written(id=new_id(), number=number, state="open", html_url=url)
        )
        return Reply(issue, 201)

    @route(r"(?:GET|PATCH) issues/(\d+)", "issues")
    def change_issue(self, number):
        issue = {each["number"]: each for each in self.repo.issues}[int(number)]
        if issue.get("is_deleted"):
            return error(410, "This issue was deleted")
        if "state" in self.request.body:
            issue["state_reason"] = "reopened" if self.request.body["state"] == "open" else "completed"
        issue |= self.request.body
        return Reply(issue)

    def _refuse_body(self):
        if not 0 < len(self.request.body.get("body", "")) <= 65_536:
            return error(422, "Validation Failed: the body is blank, or over 65536 characters")
        return None

    def _written(self, **fields):
        app = self.github.app if self.request.caller == "installation" else None
        return self.request.body | {
            "user": shapes.user(f"{app.slug}[bot]" if app else self.github.login),
            "performed_via_github_app": app and {"id": app.id, "slug": app.slug},
            "created_at": shapes.stamp(real_now()),
            **fields,
        }
