import pytest

from history.models import Failure, Job, Report
from ingest.github import artifacts, jobs
from ingest.inbox import inbox
from tests.builders import KEY_ERROR, TIMEOUT
from tests.fake_github import forbidden, job
from tests.fake_github.fixtures import deliver, sync, work
from tests.fake_github.jobs import junit, zipped

GREEN = {"test_pay": None, "test_cart": None}
RED = GREEN | {"test_pay": KEY_ERROR}
DOWNLOADS = "GET actions/artifacts/.*/zip"


def reports():
    """The attempt and job of each report, and whether the job is a real one."""
    found = Report.objects.filter(is_log=False)
    return sorted(found.values_list("job__attempt__number", "job__name", "job__variant__is_matched"))


def uploading(name, results, artifact, **fields):
    """A job whose log doesn't name its artifact."""
    content = zipped({"junit.xml": junit(results, name)})
    return job(name, results, artifacts={artifact: content}, names_artifacts=False, **fields)


def test_a_name_listed_twice_goes_to_each_attempt(shop):
    shop.push(job("test", RED), job("other", GREEN)).rerun(job("test", GREEN))
    sync(shop)
    assert reports() == [(1, "other", True), (1, "test", True), (2, "test", True)]
    assert Failure.objects.counted().get().job.attempt.number == 1


def test_the_log_stands_in_for_an_artifact_that_a_rerun_deleted(shop):
    shop.push(job("test", RED)).rerun(job("test", GREEN), everything=True)
    sync(shop)
    assert reports() == [(2, "test", True)]
    assert Failure.objects.counted().get().test.title == "test_pay"


def test_an_artifact_may_be_bare_xml(shop):
    shop.push(job("test", GREEN, artifacts={"junit.xml": junit(GREEN)}))
    sync(shop)
    assert reports() == [(1, "test", True)]


def test_an_expired_artifact_is_not_asked_for(github, shop):
    shop.push(job("test", GREEN)).artifacts[0].is_expired = True
    sync(shop)
    assert not github.asked(DOWNLOADS)


def test_the_id_in_a_log_outranks_the_name(shop):
    shop.push(job("linux", GREEN, artifacts={"windows": junit(GREEN)}), job("windows", GREEN, report=False))
    sync(shop)
    assert reports() == [(1, "linux", True)]


@pytest.mark.parametrize(
    ("maker", "other"),
    [
        (uploading("test (3.11)", GREEN, "results-3.11"), job("test (3.12)")),
        (uploading("unit", GREEN, "test-results-windows", labels=("windows-2022",)), job("test")),
        (uploading("a", RED, "results"), job("b", GREEN | {"test_cart": TIMEOUT}, report=False)),
        (uploading("a", GREEN, "results"), job("b", seconds=20)),
    ],
    ids=["by words", "by system", "by cases", "by time"],
)
def test_an_artifact_that_no_log_names_is_matched(shop, maker, other):
    shop.push(other, maker)
    sync(shop)
    assert reports() == [(1, maker.name, True)]


def test_an_artifact_that_fits_two_jobs_fits_none(shop):
    shop.push(uploading("a", GREEN, "results"), job("b", GREEN, report=False))
    sync(shop)
    assert reports() == [(1, "results", False)]


def test_an_undated_artifact_of_a_rerun_run_proves_nothing(shop):
    run = shop.push(uploading("test", RED, "results")).rerun(job("test", GREEN, report=False))
    run.artifacts[0].created = None
    sync(shop)
    assert reports() == [(2, "results", False)]


def test_reports_merged_by_a_later_job_count_once(shop):
    merged = job("merge", artifacts={"all": zipped({"a/junit.xml": junit(RED, "a")})}, starts_after=100)
    shop.push(job("a", RED), merged)
    sync(shop)
    assert reports() == [(1, "a", True)]


@pytest.mark.parametrize("results", [RED, GREEN], ids=["of a red job", "of a green job"])
def test_reports_merged_by_a_red_job_count_once(shop, results):
    copies = {"all": zipped({"a/junit.xml": junit(results, "a")})}
    shop.push(job("a", results), job("report", artifacts=copies, starts_after=100, conclusion="failure"))
    sync(shop)
    assert reports() == [(1, "a", True)]


def test_jobs_that_fail_alike_one_after_the_other_each_keep_their_report(shop):
    first = job("a", RED, artifacts={"a": junit(RED)})
    shop.push(first, job("b", RED, artifacts={"b": junit(RED)}, starts_after=100))
    sync(shop)
    assert reports() == [(1, "a", True), (1, "b", True)]


def test_an_artifact_that_came_before_its_log_goes_to_the_job_that_names_it(github, shop):
    sync(shop)
    shop.catch_up(minutes_ago=4)
    late = job("a", RED, artifacts={"results": junit(RED)}, log=404)
    run = shop.push(late, job("b", GREEN, report=False))
    deliver(github, run)
    assert reports() == [(1, "results", False)]
    run.attempts[0].jobs[0].log = None
    inbox.items.retry()
    work()
    assert reports() == [(1, "a", True)]
    assert Failure.objects.counted().get().job.name == "a"


def test_a_name_that_never_held_a_report_is_given_up(github, shop, monkeypatch):
    monkeypatch.setattr(jobs, "SAMPLE_ONE_IN", 2**62)
    for _ in range(8):
        shop.push(job("build", artifacts={f"wheel-{shop.branches['main']}": zipped({"shop.py": "pass"})}))
    assert not sync(shop).refused_files.exists()
    assert len(github.asked(DOWNLOADS)) == artifacts.TRIES_OF_A_NAME


def test_a_huge_artifact_is_skipped_and_named_only_if_it_may_hold_reports(github, shop):
    huge = shop.push(job("test", GREEN), job("build", artifacts={"image": b"layers"}))
    shop.push(job("test", GREEN))
    for artifact in huge.artifacts:
        artifact.size = artifacts.MOST_BYTES + 1
    refused = sync(shop).refused_files.get()
    assert (refused.name, "limit of 100 MB" in refused.reason) == ("junit-test", True)
    assert len(github.asked(DOWNLOADS)) == 1


def test_a_damaged_archive_is_refused_without_inventing_a_failure_and_can_be_tried_again(shop):
    run = shop.push(job("test", GREEN))
    whole = run.artifacts[0].content
    run.artifacts[0].content = whole[:60]
    repository = sync(shop)
    refused = repository.refused_files.get()
    assert not Job.objects.get().is_red
    run.artifacts[0].content = whole
    inbox.put(refused.kind, refused.key, repository, refused.payload)
    work()
    assert reports() == [(1, "test", True)]
    assert not repository.refused_files.exists()


def test_refused_artifacts_teach_us_nothing_about_their_name(github, shop, monkeypatch):
    monkeypatch.setattr(jobs, "SAMPLE_ONE_IN", 2**62)
    github.inject(DOWNLOADS, forbidden, times=artifacts.TRIES_OF_A_NAME)
    for _ in range(artifacts.TRIES_OF_A_NAME + 1):
        shop.push(job("test", GREEN))
    assert sync(shop).refused_files.count() == artifacts.TRIES_OF_A_NAME
    assert Report.objects.filter(is_log=False, error="").count() == 1
    assert not Failure.objects.exists()


def test_a_refused_artifact_that_fits_no_one_job_is_missing_from_every_red_job(github, shop):
    github.inject(DOWNLOADS, forbidden)
    shop.push(uploading("a", RED, "results"), job("b", RED, report=False), job("c", GREEN, report=False))
    sync(shop)
    assert sorted(Report.objects.exclude(error="").values_list("job__name", flat=True)) == ["a", "b"]


def test_a_refused_log_leaves_its_job_unexplained_and_the_others_read(github, shop):
    github.inject("GET actions/jobs/.*/logs", forbidden)
    shop.push(job("a", RED, report=False), job("b", RED, report=False, seconds=90))
    assert sync(shop).refused_files.get().name == "a.log"
    assert dict(Failure.objects.values_list("job__name", "test__title")) == {"a": None, "b": "test_pay"}
