"""Asks git about the checkout that a command runs in."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

# In a fork's checkout `origin` is the fork, while CI runs in the repository that it was forked from.
_LIKELIEST_REMOTES = ("upstream", "origin")


@dataclass(frozen=True)
class Checkout:
    folder: Path  # its top
    branch: str  # empty if HEAD is detached
    commit: str  # empty before the first commit
    repositories: tuple[str, ...]  # OWNER/NAME of each remote, the likeliest first
    pull: int | None = None  # if the branch follows refs/pull/NUMBER/head, as after `gh pr checkout`


def find_checkout(start: Path | None = None) -> Checkout | None:
    """Return the checkout around `start`, by default the working folder. None if there is none, or no git."""
    top = _git(start, "rev-parse", "--show-toplevel")
    if not top:
        return None
    folder = Path(top)
    branch = _git(folder, "symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")
    pull = None
    if branch:
        followed = _git(folder, "config", "--get", f"branch.{branch}.merge")
        pull_ref = re.fullmatch(r"refs/pull/([0-9]{1,9})/head", followed)
        if pull_ref:
            pull = int(pull_ref[1])
    commit = _git(folder, "rev-parse", "--quiet", "--verify", "HEAD")
    return Checkout(folder, branch, commit, _remote_repositories(folder), pull)


def _remote_repositories(folder: Path) -> tuple[str, ...]:
    name_by_remote: dict[str, str] = {}
    for line in _git(folder, "remote", "--verbose").splitlines():
        remote, _, rest = line.partition("\t")  # origin	git@github.com:acme/shop.git (fetch)
        name = repository_in_url(rest.partition(" ")[0])
        if name:
            name_by_remote.setdefault(remote, name)

    names = [name_by_remote[remote] for remote in _LIKELIEST_REMOTES if remote in name_by_remote]
    names += name_by_remote.values()
    return tuple(dict.fromkeys(names))


def repository_in_url(url: str) -> str:
    """Return the OWNER/NAME at the end of a remote's URL, or "". A password in the URL is left behind."""
    if "://" in url:
        path = url.partition("://")[2].partition("/")[2]
    else:
        path = url.partition(":")[2]  # a folder on this machine has none
    parts = path.rstrip("/").removesuffix(".git").split("/")
    name = "/".join(parts[-2:])
    if re.fullmatch(r"[\w.-]+/[\w.-]+", name, re.ASCII):
        return name
    return ""


def _git(folder: Path | None, *arguments: str) -> str:
    """Return what git prints, or "" if it fails."""
    try:
        # Under `flakeboard mcp`, standard input belongs to the agent.
        done = subprocess.run(["git", *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return ""
    if done.returncode:
        return ""
    return done.stdout.decode(errors="replace").strip()
