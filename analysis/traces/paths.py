"""Tells from a frame's path whether it is the project's own code, and where it is in the repository."""

import re
from functools import lru_cache

from analysis.roots import CHECKOUT_FOLDER
from analysis.traces.model import Frame

# Where package managers and toolchains put code. A project's own files are never there.
_LIBRARY_PATH = re.compile(
    r"""
      # .venv/lib/python3.11/site-packages/redis/client.py
      (?:^|/)(?:site-packages|dist-packages|node_modules|vendor|\.yarn|\.cargo|\.rustup|\.nuget|_deps)/
      # /opt/python/lib/python3.11/socket.py, C:/Python311/Lib/socket.py
    | /lib(?:64)?/(?:python|pypy)[\d.]*t?/ | (?i:/(?:python[\d.]*|x64|x86|arm64|envs/[^/]+|\w*conda\d?)/lib/)
      # /var/lib/gems/3.1.0/gems/rake-13.0.6/lib/rake.rb, /usr/local/go/src/testing/testing.go
    | /lib/ruby/ | /gems/[^/]+-\d | /pkg/mod/ | /(?:go|go-[\d.]+|go/[\d.]+/\w+)/src/(?![^/]+\.[^/]+/)
      # library/core/src/option.rs, /usr/include/c++/12/vector
    | ^/rustc/ | ^library/(?:std|core|alloc|test)/ | ^/usr/(?:local/)?(?:include|lib|bin|share)/
      # /home/runner/.local/bin/pytest, <frozen runpy>, node:internal/timers
    | /hostedtoolcache/ | /\.?(?:venv|local|rbenv)/bin/ | ^(?:<|node:|internal/[\w/]+\.js|phar:)
    """,
    re.VERBOSE,
)
# /srv/cart.py, C:/shop/cart.py, ../cart.py, webpack://shop/cart.js
_NOT_IN_REPOSITORY = re.compile(r"/|[A-Za-z]:/|\.\./|[\w-]+://")


def make_frame(path: str, line: str | None, text_line: int, function: str = "", source: str = "") -> Frame:
    """Builds a frame from what was printed. Its path decides whether it is the project's own."""
    path, own, repository_path = _classify_path(path)
    return Frame(path, function, int(line or 0), source, own, repository_path, text_line)


def as_library_frame(frame: Frame) -> Frame:
    """Returns the frame marked as a library's, for when its function shows that and its path doesn't."""
    return frame._replace(own=False, repository_path="")


@lru_cache(maxsize=2048)
def _classify_path(printed_path: str) -> tuple[str, bool, str]:
    """Returns a frame's `path`, `own` and `repository_path`."""
    path = printed_path.replace("\\", "/").removeprefix("file://").removeprefix("./")
    relative_path = path
    checkout = CHECKOUT_FOLDER.search(path)
    if checkout:
        relative_path = path[checkout.end() :]

    if not relative_path or _LIBRARY_PATH.search(relative_path):
        return path, False, ""
    if _NOT_IN_REPOSITORY.match(relative_path) or "/../" in relative_path:
        return path, True, ""
    return path, True, relative_path
