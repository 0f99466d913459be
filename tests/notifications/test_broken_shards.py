"""A sharded job is announced as fixed only once the shards that were red have passed."""

import pytest

from history.models import Attempt, Job
from tests.builders import job_log

COMPILE_ERROR = job_log("make", "shop/cart.c:3:1: error: expected ';' before 'return'")
FIRST = "test (shard 1/2)"
SECOND = "test (shard 2/2)"


def titles(payloads):
    return [payload["data"]["title"].removeprefix("acme/shop: ") for payload in payloads]


def break_main(history, news, *red_shards):
    jobs = {FIRST: {}, SECOND: {}}
    history.main(jobs=jobs)
    history.main(jobs=jobs | dict.fromkeys(red_shards, COMPILE_ERROR), times=3)
    assert titles(news()) == ["main is broken"]
    assert history.repository.variants.count() == 1


def run_without_second_shard(history, **attempt_fields):
    attempt = history.main(jobs={FIRST: {}})
    Attempt.objects.filter(pk=attempt.pk).update(**attempt_fields)


@pytest.mark.parametrize("red_shards", [[SECOND], [FIRST, SECOND]])
@pytest.mark.parametrize(
    "attempt_fields",
    [{"is_complete": False}, {"missing_jobs": [SECOND]}, {"conclusion": "cancelled"}],
    ids=["running", "yet to upload", "cancelled"],
)
def test_runs_that_lack_a_red_shard_fix_nothing(history, news, red_shards, attempt_fields):
    break_main(history, news, *red_shards)
    run_without_second_shard(history, **attempt_fields)
    run_without_second_shard(history, **attempt_fields)
    assert news() == []

    history.main(jobs={FIRST: {}, SECOND: {}})
    assert titles(news()) == ["main is fixed"]


def test_a_red_shard_that_was_dismissed_has_not_passed(history, news):
    break_main(history, news, SECOND)
    for _ in range(2):
        attempt = history.main(jobs={FIRST: {}, SECOND: {}})
        attempt.jobs.filter(name=SECOND).update(stop=Job.Stop.DISMISSED, conclusion="cancelled")
    assert news() == []


def test_a_job_that_is_sharded_anew_is_fixed_by_its_first_whole_green_run(history, news):
    break_main(history, news, SECOND)
    jobs = {f"test (shard {number}/3)": {} for number in (1, 2, 3)}
    first_green = history.main(jobs=jobs)
    history.main(jobs=jobs)
    [payload] = news()
    assert titles([payload]) == ["main is fixed"]
    assert f"First green commit: {first_green.run.sha[:7]}" in payload["data"]["text"]
