"""Whose code a path is, and where it lies in the repository."""

import re
from functools import lru_cache

from analysis.traces.model import Frame

# Where package managers and toolchains put code. A project's own files are never there.
_LIBRARY = re.compile(
    r"""
      (?:^|/)(?:site-packages|dist-packages|node_modules|vendor|\.yarn|\.cargo|\.rustup|\.nuget|_deps)/
    | /lib(?:64)?/(?:python|pypy)[\d.]*t?/ | (?i:/(?:python[\d.]*|x64|x86|arm64|envs/[^/]+|\w*conda\d?)/lib/)
    | /lib/ruby/ | /gems/[^/]+-\d | /pkg/mod/ | /(?:go|go-[\d.]+|go/[\d.]+/\w+)/src/(?![^/]+\.[^/]+/)
    | ^/rustc/ | ^library/(?:std|core|alloc|test)/ | ^/usr/(?:local/)?(?:include|lib|bin|share)/
    | /hostedtoolcache/ | /\.?(?:venv|local|rbenv)/bin/ | ^(?:<|node:|internal/[\w/]+\.js|phar:)
    """,
    re.VERBOSE,
)
# GitHub's runners check out into <work folder>/<name>/<name>; container actions see /github/workspace.
_CHECKOUT = re.compile(r"/(?:work|_work|__w|a)/([^/]+)/\1/|^/github/workspace/")
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/|\.\./|[\w-]+://")


def frame_at(path: str, function: str, line: str | None, text_line: int, source: str = "") -> Frame:
    """A frame whose owner is told by its path."""
    path, own, repository_path = _place(path)
    return Frame(path, function, int(line or 0), source, own, repository_path, text_line)


@lru_cache(maxsize=2048)
def _place(printed: str) -> tuple[str, bool, str]:
    path = printed.replace("\\", "/").removeprefix("file://").removeprefix("./")
    checkout = _CHECKOUT.search(path)
    inside = path[checkout.end() :] if checkout else path
    if not inside or _LIBRARY.search(inside):
        return path, False, ""
    return path, True, "" if _ABSOLUTE.match(inside) or "/../" in inside else inside
