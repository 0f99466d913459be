"""The world as GitHub's JSON. Only fields that GitHub has, and of those mostly the ones we read."""

import zlib
from datetime import timedelta


def stamp(at):
    return f"{at:%Y-%m-%dT%H:%M:%SZ}" if at else None


def user(login):
    return {"login": login, "id": zlib.crc32(login.encode()), "type": "Bot" if "[bot]" in login else "User"}


def repository(repo):
    owner, name = repo.full_name.split("/")
    return {
        "id": repo.id,
        "name": name,
        "full_name": repo.full_name,
        "owner": user(owner),
        "private": True,
        "archived": repo.is_archived,
        "default_branch": repo.default_branch,
        "html_url": f"https://github.example.com/{repo.full_name}",
    }


def head_repository(repo, pull):
    if not (pull and pull.fork):
        return repository(repo)
    fork = {"id": user(pull.fork)["id"], "full_name": f"{pull.fork}/fork", "owner": user(pull.fork)}
    return None if pull.is_fork_deleted else repository(repo) | fork


def workflow_id(run):
    return zlib.crc32(f"{run.required_from}{run.workflow}".encode())


def workflow(run):
    """A workflow that the organisation requires shows it in its address, and sometimes in its path."""
    path, folder = f".github/workflows/{run.workflow}", "workflows"
    if "@" in run.required_from:
        source, ref = run.required_from.split("@")
        path = f"{source}/{path}@{ref}"
    elif run.required_from:
        folder = "required_workflows"
    if run.event == "dynamic":
        path = f"dynamic/github-code-scanning/{run.workflow}"
    url = f"https://api.github.example.com/repos/{run.repository.full_name}/actions/{folder}"
    return {"path": path, "workflow_id": workflow_id(run), "workflow_url": f"{url}/{workflow_id(run)}"}


def run(it, attempt=None):
    attempt, repo = attempt or it.attempts[-1], it.repository
    # Only pull requests that are open now, and never a fork's.
    is_own = not (it.pull and it.pull.fork)
    listed = [
        each for each in repo.pulls if is_own and each.branch == it.branch and not (each.closed or each.fork)
    ]
    return {
        "id": it.id,
        "name": None,
        **workflow(it),
        "display_title": repo.commits[it.sha].title,
        "run_attempt": attempt.number,
        "event": it.event,
        "status": "completed" if attempt.conclusion else "in_progress",
        "conclusion": attempt.conclusion,
        "head_sha": it.sha,
        "head_branch": it.branch,
        "created_at": stamp(it.created),
        "run_started_at": stamp(attempt.started),
        "updated_at": stamp(attempt.updated),
        "pull_requests": [{"number": each.number, "base": {"repo": {"id": repo.id}}} for each in listed],
        "repository": repository(repo),
        "head_repository": head_repository(repo, it.pull),
    }


def job(it, run, attempt):
    is_open = it.is_killed or not it.conclusion
    work = {
        "status": "in_progress" if is_open else "completed",
        "conclusion": None if is_open else it.conclusion,
    }
    steps = [
        {"number": 1, "name": "Set up job", "status": "completed", "conclusion": "success"},
        {"number": 2, "name": "Run the checks", **work},
    ]
    return {
        "id": it.id,
        "run_id": run.id,
        "run_attempt": attempt.number,
        "name": it.name,
        "status": "completed" if it.conclusion else "in_progress",
        "conclusion": it.conclusion,
        "created_at": stamp(attempt.started),
        "started_at": stamp(it.started),
        "completed_at": stamp(it.started + timedelta(seconds=it.seconds)) if it.conclusion else None,
        "labels": list(it.labels),
        "runner_name": "r1" if it.has_runner else None,
        "steps": steps if it.has_runner else [],
    }


def artifact(it):
    return {
        "id": it.id,
        "name": it.name,
        "size_in_bytes": it.size or len(it.content),
        "expired": it.is_expired,
        "created_at": stamp(it.created),
    }


def pull(it):
    repo = it.repository
    return {
        "number": it.number,
        "title": f"Change {it.number}",
        "state": "closed" if it.closed else "open",
        "user": user(it.fork or "author"),
        "created_at": stamp(it.opened),
        "updated_at": stamp(it.updated),
        "closed_at": stamp(it.closed),
        "merged_at": stamp(it.closed) if it.merge_sha else None,
        "merge_commit_sha": it.merge_sha or it.sha[::-1],
        "head": {"ref": it.branch, "sha": it.sha, "repo": head_repository(repo, it)},
        "base": {"ref": it.base, "sha": repo.branches[it.base], "repo": repository(repo)},
    }


def commit(it):
    person = {"name": "Author", "date": stamp(it.at)}
    return {
        "sha": it.sha,
        "author": user("author"),
        "commit": {"message": f"{it.title}\n\nWhy.", "author": person, "committer": person},
        "parents": [{"sha": sha} for sha in it.parents],
    }
