"""Every runner that is read, one a line. Those whose tests may print other tools' output come first."""

from analysis.logs.runners.ant import Ant
from analysis.logs.runners.ava import Ava
from analysis.logs.runners.base import Runner
from analysis.logs.runners.cargo import Cargo
from analysis.logs.runners.ctest import CTest
from analysis.logs.runners.dotnet import Dotnet
from analysis.logs.runners.gotestsum import GoTestOrGotestsum
from analysis.logs.runners.gradle import Gradle
from analysis.logs.runners.gtest import GoogleTest
from analysis.logs.runners.jasmine import Jasmine, Karma
from analysis.logs.runners.jest import Jest
from analysis.logs.runners.maven import Maven
from analysis.logs.runners.minitest import Minitest
from analysis.logs.runners.mocha import Mocha
from analysis.logs.runners.nextest import Nextest
from analysis.logs.runners.node import NodeSpec, NodeTap
from analysis.logs.runners.phpunit import PHPUnit
from analysis.logs.runners.playwright import Playwright
from analysis.logs.runners.pytest import Pytest
from analysis.logs.runners.rspec import RSpec
from analysis.logs.runners.tap import Tap
from analysis.logs.runners.unittest import Unittest
from analysis.logs.runners.vitest import Vitest

RUNNERS: tuple[type[Runner], ...] = (
    CTest,
    Pytest,
    Unittest,
    Maven,
    Gradle,
    Ant,
    Jest,
    Vitest,
    Mocha,
    Playwright,
    NodeSpec,
    NodeTap,
    Tap,
    Jasmine,
    Karma,
    Ava,
    GoTestOrGotestsum,
    Cargo,
    Nextest,
    RSpec,
    Minitest,
    PHPUnit,
    Dotnet,
    GoogleTest,
)
