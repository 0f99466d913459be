import gc

import pytest
from hypothesis import HealthCheck, settings

# A flaky suite would be absurd here: examples are seeded, and a busy machine fails nothing.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # as the command does


def pytest_addoption(parser):
    parser.addoption("--fail-skipped", action="store_true", help="a skipped test fails, as in CI")
    parser.addoption("--database-only", action="store_true", help="only tests that use the test database")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--database-only"):
        items[:] = [
            item
            for item in items
            if item.get_closest_marker("django_db") or {"db", "transactional_db"} & set(item.fixturenames)
        ]


def pytest_collection_finish():
    gc.freeze()  # the modules and the collected tests stay to the end, so don't search them for garbage


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--fail-skipped"):
        report.outcome, report.longrepr = "failed", f"Skipped, which CI forbids: {report.longrepr[2]}"
    return report
