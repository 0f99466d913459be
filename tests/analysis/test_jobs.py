import pytest

from analysis.jobs import is_incident, variant_name


@pytest.mark.parametrize(
    ("job", "variant"),
    [
        ("test (linux, 2/4)", "test (linux)"),
        ("test (3/8, linux)", "test (linux)"),
        ("test (1/2)", "test"),
        ("e2e shard 3 of 8", "e2e"),
        ("unit / group-2 (windows)", "unit / (windows)"),
        ("Tests [chunk 1]", "Tests"),
    ],
)
def test_a_shard_number_is_no_part_of_the_variant(job, variant):
    assert variant_name(job) == variant


@pytest.mark.parametrize(
    "job", ["test (node, 20)", "test (3.11/3.12)", "java 17/11", "counterpart 2", "py (3.9)"]
)
def test_a_version_is_kept(job):
    assert variant_name(job) == job


@pytest.mark.parametrize(("failed", "every", "wanted"), [(21, 100, True), (20, 20, False), (21, 105, False)])
def test_an_incident_is_over_twenty_tests_and_over_a_fifth(failed, every, wanted):
    assert is_incident(failed, every) is wanted
