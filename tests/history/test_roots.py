import io

import pytest
from django.core.management import CommandError, call_command

from analysis.files import read_file
from history import store
from history.models import Failure
from tests.builders import TIMEOUT, junit, quiet_pytest_log

CHECKOUT = "/home/runner/work/shop/shop"
FAILS = {"test_pay": TIMEOUT}


def log(folder, failed=None):
    first_line = b"collected "
    return quiet_pytest_log(failed).replace(first_line, f"rootdir: {folder}\n".encode() + first_line)


def add_file(attempt, job_name, body, name="junit.xml"):
    with store.updating_attempt(attempt):
        for file in read_file(name, io.BytesIO(body)):
            store.record_file(attempt.jobs.get(name=job_name), file)


def counted(attempt):
    failures = Failure.objects.counted().filter(job__attempt=attempt)
    return sorted(failures.values_list("test__root", flat=True))


def roots(history):
    return sorted(history.repository.tests.filter(title="test_pay").values_list("root", flat=True))


def test_one_services_flake_does_not_excuse_the_other(history):
    api, billing = f"{CHECKOUT}/api", f"{CHECKOUT}/billing"
    history.main(jobs={"api": log(api), "billing": log(billing)})
    history.rerun(history.main(jobs={"api": log(api, FAILS)}), jobs={"api": log(api)})
    assert history.verdicts(history.pull(1, jobs={"billing": log(billing, FAILS)})) == ["new"]
    assert history.verdicts(history.pull(2, jobs={"api": log(api, FAILS)})) == ["known_flake"]


def test_a_test_is_one_on_every_system_and_keeps_its_id(history):
    history.main(FAILS)
    test_id = history.test().pk
    history.main(jobs={"other": log(f"{CHECKOUT}/web", {"test_cart": TIMEOUT})})
    for folder in (f"{CHECKOUT}/api", "D:\\a\\shop\\shop\\api", "/__w/shop/shop/api", "/app"):
        history.main(jobs={folder: log(folder, FAILS)})
    assert (history.test().pk, history.test().root) == (test_id, "api")


def test_a_containers_folder_picks_among_the_services(history):
    history.main(jobs={name: log(f"{CHECKOUT}/{name}", FAILS) for name in ("api", "billing")})
    assert counted(history.main(jobs={"docker": log("/app/billing", FAILS)})) == ["billing"]


@pytest.mark.parametrize("report_first", [True, False])
def test_a_jobs_log_and_report_agree_on_one_test(history, report_first):
    history.main(jobs={"api": log(f"{CHECKOUT}/api", FAILS)})
    files = [log(f"{CHECKOUT}/billing", FAILS), junit(FAILS)]
    if report_first:
        files.reverse()
    attempt = history.main(jobs={"billing": files[0]})
    add_file(attempt, "billing", files[1], "output")
    assert counted(attempt) == ["billing"]
    assert counted(history.main(jobs={"billing": FAILS})) == ["billing"]  # as the gate sees it, with no log
    assert roots(history) == ["api", "billing"]


def test_a_job_of_two_services_places_each_report(history):
    both = log(f"{CHECKOUT}/api", {"test_cart": TIMEOUT}) + log(f"{CHECKOUT}/billing", FAILS)
    attempt = history.main(jobs={"test": both})
    add_file(attempt, "test", junit({"test_pay": None}), "junit-api.xml")
    add_file(attempt, "test", junit(FAILS))
    assert counted(attempt) == ["api", "billing"]
    assert roots(history) == ["api", "billing"]


def test_pytest_started_at_the_top_names_the_same_test(history):
    history.main(jobs={"inside": log(f"{CHECKOUT}/api", FAILS)})
    history.main(jobs={"top": log(f"{CHECKOUT}/api", FAILS).replace(b" tests/", b" api/tests/")})
    assert roots(history) == ["api"]


def test_flakes_from_before_roots_were_known_go_to_their_service(history):
    history.main(jobs={"api": {}, "billing": {}})
    history.rerun(history.main(jobs={"api": FAILS}), jobs={"api": {}})
    history.summarise()
    red = history.pull(1, jobs={"billing": log(f"{CHECKOUT}/billing", FAILS), "api": log(f"{CHECKOUT}/api")})
    assert history.verdicts(red) == ["new"]
    states = history.repository.tests.filter(title="test_pay").values_list("root", "state")
    assert dict(states) == {"api": "flaky", "billing": "healthy"}


def test_import_takes_a_path_prefix(history, tmp_path):
    report = tmp_path / "junit.xml"
    report.write_bytes(junit(FAILS))
    for prefix in ("services/api", "./services/billing/"):
        call_command("import", str(report), "--repo", "acme/shop", "--path-prefix", prefix)
    failures = Failure.objects.counted().order_by("pk")
    assert [failure.test.path for failure in failures] == [
        "services/api/tests/test_shop.py",
        "services/billing/tests/test_shop.py",
    ]
    with pytest.raises(CommandError, match="--path-prefix must be a folder's path"):
        call_command("import", str(report), "--repo", "acme/shop", "--path-prefix", "/srv/api")
