"""Every runner that is read, one a line."""

from analysis.logs.runners.base import Runner
from analysis.logs.runners.pytest import Pytest
from analysis.logs.runners.unittest import Unittest

RUNNERS: tuple[type[Runner], ...] = (
    Pytest,
    Unittest,
)
