from datetime import timedelta

import pytest
from django.utils import timezone

from analysis.diffs import Diff
from analysis.stats.jobs import FOREVER
from history import store
from history.diffs import are_diffs_complete, commit_diffs, diffs_of_runs
from history.models import Job, StoredDiff
from history.retention import delete_repository, prune
from tests.builders import TIMEOUT, History, diff, job_log

pytestmark = pytest.mark.django_db


def touched_by(attempt):
    found = diffs_of_runs(attempt.run.repository, [attempt.run]).get(attempt.run.pk)
    return found and (sorted(file.path for file in found.files), found.is_complete)


def test_a_change_has_its_diff_and_shares_it_with_other_runs_of_its_commit():
    history = History()
    history.main()
    first = history.pull(1, {"test_pay": TIMEOUT})
    other_push = history.pull(1)
    run = first.run
    sibling = store.record_run(history.repository, "lint", created_at=history.now, sha=run.sha, pull=run.pull)
    history.summarise()
    changes = diff(files={"test_a.py": ("def test_a():\n    pass", "def test_b():\n    pass")})

    history.touched(first, changes)

    assert history.repository.pending_updates.filter(run=run, since__isnull=False).exists()
    runs = [run, sibling, other_push.run]
    assert diffs_of_runs(history.repository, runs) == {run.pk: changes, sibling.pk: changes}


def test_a_tracked_run_answers_for_every_commit_since_its_red_job_last_ran():
    history = History()
    history.touched(history.main(), diff("tested.py"))
    history.touched(history.commit(), diff("never_ran.py"))
    history.touched(history.main(jobs={"lint": {}}), diff("other_job_ran.py"))
    history.touched(history.main(stop=Job.Stop.DISMISSED), diff("cancelled.py"))
    red = history.touched(history.main({"test_pay": TIMEOUT}), diff("own.py"))

    assert touched_by(red) == (["cancelled.py", "never_ran.py", "other_job_ran.py", "own.py"], True)


def test_a_job_that_failed_before_its_tests_did_not_test_its_commit():
    history = History()
    history.touched(history.main(), diff("tested.py"))
    full_disk = job_log("pip install .", "OSError: [Errno 28] No space left on device")
    history.touched(history.main(jobs={"test": full_disk}), diff("untested.py"))
    again = history.touched(history.main(jobs={"test": full_disk}), diff("also_untested.py"))
    red = history.touched(history.main({"test_pay": TIMEOUT}), diff("README.md"))

    assert touched_by(red) == (["README.md", "also_untested.py", "untested.py"], True)
    assert touched_by(again) == (["also_untested.py"], True)


def test_a_new_job_is_not_blamed_on_older_commits():
    history = History()
    history.commit()
    history.touched(history.main(), diff("old.py"))
    red = history.touched(history.main(jobs={"new": {"test_pay": TIMEOUT}}), diff("ci.yml"))

    assert touched_by(red) == (["ci.yml"], False)


def test_a_missing_diff_is_never_taken_for_nothing():
    history = History()
    history.main()
    history.commit()
    red = history.main({"test_pay": TIMEOUT})
    assert touched_by(red) is None
    history.touched(red, Diff())
    assert touched_by(red) is None
    history.touched(red, diff("README.md"))
    assert touched_by(red) == (["README.md"], False)
    history.touched(red, Diff())
    assert touched_by(red) == (["README.md"], False)


def test_commits_come_in_order_and_can_be_found_by_the_files_that_they_touch():
    history = History()
    first = history.touched(history.commit(), diff("shop/cart.py"))
    second = history.touched(history.commit(), diff("shop/big_cart.py"))
    third = history.commit()
    branch = (history.repository, "main")

    commits = commit_diffs(*branch, -FOREVER, FOREVER)
    assert [(commit.sha, bool(changes)) for commit, changes in commits] == [
        (first, True),
        (second, True),
        (third, False),
    ]
    times = [commit.commit_time for commit, _ in commits]
    assert commit_diffs(*branch, times[0], times[1]) == commits[1:2]
    assert commit_diffs(*branch, -FOREVER, FOREVER, touching=["cart.py"]) == commits[:1]
    assert commit_diffs(*branch, -FOREVER, FOREVER, touching=[]) == []
    assert are_diffs_complete(*branch, -FOREVER, times[1])
    assert not are_diffs_complete(*branch, -FOREVER, times[2])


def test_the_diff_of_a_push_serves_its_run_but_not_as_one_commits():
    history = History()
    before = history.main().run.sha
    history.commit()
    red = history.main({"test_pay": TIMEOUT})
    push = store.CommitDiffFacts(red.run.sha, before, diff("a.py", "b.py"))
    store.record_commit_diffs(history.repository, [push])

    assert touched_by(red) == (["a.py", "b.py"], True)
    assert commit_diffs(history.repository, "main", -FOREVER, FOREVER)[-1].diff is None

    history.touched(red, diff("b.py"))
    store.record_commit_diffs(history.repository, [push])
    assert commit_diffs(history.repository, "main", -FOREVER, FOREVER)[-1].diff == diff("b.py")


def test_retention_keeps_only_the_diffs_that_failures_still_need(time_machine):
    history = History()
    history.touched(history.main(), diff("green.py"))
    history.touched(history.pull(1), diff("green_pull.py"))
    history.touched(history.main({"test_pay": TIMEOUT}), diff("red.py"))
    history.touched(history.pull(2, {"test_pay": TIMEOUT}), diff("red_pull.py"))
    history.touched(history.commit(), diff(files={"renamed.py": ("def a(): pass", "def b(): pass")}))
    history.summarise()

    time_machine.move_to(timezone.now() + timedelta(days=40))
    prune(days=30)

    kept = StoredDiff.objects.values_list("file_names", flat=True)
    assert sorted(kept) == ["/red.py/", "/red_pull.py/", "/renamed.py/"]
    delete_repository(history.repository)
    assert not StoredDiff.objects.exists()
