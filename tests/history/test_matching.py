"""A flake through ordinary work, from stored reports and diffs to the verdict and the gate."""

from datetime import timedelta

import pytest
from django.utils import timezone

from analysis import grouping
from history import regrouping, store, triage
from history.matching.suggestions import suggest_old_names
from history.models import Failure, Fingerprint, TriageAction
from tests.builders import KEY_ERROR, SKIP, diff, job_log, snapshot, trace
from verdicts import gate

BY = {"by": "admin"}
FILE = "tests/test_shop.py"
SOURCE = "def test_pay():\n    assert gateway.is_settled()\n"
RENAME = diff(files={FILE: (SOURCE, SOURCE.replace("test_pay", "test_refund"))})
LINES = "\n".join(f"step({number})" for number in range(30))
SHIFT = diff(files={"web/cart.test.js": (LINES, f"// @ts-check\n{LINES}")})
ELSEWHERE = diff("README.md")


def in_own_body(name):
    return f"{FILE}:2: in {name}\n    assert gateway.is_settled()\nE   AssertionError: not settled"


def worker(name):
    return trace(f"TimeoutError: worker '{name}' lost the lock")


def at_line(line):
    return f"AssertionError: expected 10 to be 30\n ❯ web/cart.test.js:{line}:64"


def prove(history, *texts):
    for text in texts:
        failed = history.touched(history.main({"test_pay": text}), ELSEWHERE)
        history.rerun(failed)


def pull(history, number, results, changes=ELSEWHERE):
    return history.touched(history.pull(number, results), changes)


def quarantine(history):
    expires_at = timezone.now() + timedelta(days=7)
    triage.quarantine(history.test(), owner="@acme/shop", reason="Slow", expires_at=expires_at, **BY)


def gate_on(history, attempt):
    """The gate's result for the attempt's one failure. Nothing is summarised first."""
    sent = gate.SentFiles(list(attempt.jobs.get().reports.all()), [], [], step_outcome="")
    [result] = gate.check_files(history.repository, sent, trusts_flakes=False).results
    return result


def rename_test(history):
    history.passing = {"test_refund": None, "test_cart": None}


def test_a_flake_whose_message_varies_is_one_way_of_failing_with_one_quarantine(history):
    prove(history, worker("ann"), worker("bob"))
    quarantine(history)
    assert gate_on(history, pull(history, 1, {"test_pay": worker("cy")})).passes
    [mode] = history.test().failure_modes.all()
    assert (mode.failures, mode.flakes, mode.template) == (3, 3, "worker '*' lost the lock")


def test_the_gate_says_when_a_quarantined_test_fails_in_a_new_way(history):
    prove(history, worker("ann"))
    quarantine(history)
    result = gate_on(history, pull(history, 1, {"test_pay": KEY_ERROR}))
    assert not result.passes
    assert result.reason.startswith(gate.FAILS_IN_A_NEW_WAY)
    assert gate.EXTEND_THE_QUARANTINE not in result.reason

    prove(history, KEY_ERROR)
    attempt = pull(history, 2, {"test_pay": KEY_ERROR})
    assert gate.EXTEND_THE_QUARANTINE in gate_on(history, attempt).reason
    action = triage.extend_quarantine(history.test(), [Failure.objects.latest("pk").fingerprint_id], **BY)
    assert gate_on(history, attempt).passes
    triage.undo(action, **BY)
    assert not gate_on(history, attempt).passes
    assert history.test().quarantines.in_force().get().fingerprints.count() == 1


def test_diffs_that_arrive_late_move_the_flake_and_its_quarantine(history):
    prove(history, at_line(7))
    quarantine(history)
    shifting = history.commit()
    moved = history.pull(1, {"test_pay": at_line(8)})
    on_its_old_line = history.pull(2, {"test_pay": at_line(7)})
    assert history.verdicts(moved) + history.verdicts(on_its_old_line) == ["new", "known_flake"]
    history.touched(shifting, SHIFT)
    assert history.verdicts(moved) + history.verdicts(on_its_old_line) == ["known_flake", "new"]
    assert gate_on(history, moved).passes
    assert not gate_on(history, on_its_old_line).passes


@pytest.mark.parametrize("decision", ["never excuse", "fix"])
def test_what_is_said_of_a_flakes_cluster_holds_where_it_has_moved(history, decision):
    prove(history, at_line(7))
    cluster = Failure.objects.get().fingerprint.cluster
    fix_sha = history.touched(history.commit(), SHIFT)
    moved = pull(history, 1, {"test_pay": at_line(8)})
    if cluster.fingerprints.count() > 1:
        triage.split(cluster, [Fingerprint.objects.latest("pk").pk], **BY)
    assert history.verdicts(moved) == ["known_flake"]
    if decision == "fix":
        triage.name_fix(cluster, fix_sha, **BY)
    else:
        triage.set_never_excuse(cluster, True, **BY)
    assert history.verdicts(moved) == ["new"]


def test_never_excuse_on_a_matching_failures_cluster_suspends_the_quarantine(history):
    prove(history, at_line(7))
    expires_at = timezone.now() + timedelta(days=7)
    triage.quarantine(history.test(), owner="@ada", reason="Slow", expires_at=expires_at, **BY)
    history.touched(history.commit(), SHIFT)
    pull(history, 1, {"test_pay": at_line(8)})
    moved = Fingerprint.objects.latest("pk")
    if moved.cluster.fingerprints.count() > 1:
        triage.split(moved.cluster, [moved.pk], **BY)
    triage.set_never_excuse(Fingerprint.objects.latest("pk").cluster, True, **BY)
    assert triage.current_quarantine(history.test()).is_suspended


def test_a_match_that_a_person_undoes_stays_undone_after_a_regrouping(history):
    prove(history, at_line(7))
    moved = pull(history, 1, {"test_pay": at_line(8)}, SHIFT)
    assert history.verdicts(moved) == ["known_flake"]
    action = triage.keep_apart(history.test(), Failure.objects.latest("pk").pk, **BY)
    before = history.verdicts(moved), snapshot(history.repository)
    assert before[0] == ["new"]

    for fingerprint in Fingerprint.objects.all():
        Fingerprint.objects.filter(pk=fingerprint.pk).update(key=fingerprint.pk, version=grouping.VERSION - 1)
    assert regrouping.regroup(history.repository).moved == 2
    assert (history.verdicts(moved), snapshot(history.repository)) == before
    triage.undo(action, **BY)
    assert history.verdicts(moved) == ["known_flake"]


def test_a_test_that_main_renames_is_joined_until_a_person_undoes_it(history):
    prove(history, in_own_body("test_pay"))
    quarantine(history)
    rename_test(history)
    history.touched(history.main(), RENAME)
    attempt = pull(history, 1, {"test_refund": in_own_body("test_refund")})
    assert gate_on(history, attempt).passes  # before the join
    assert history.test("test_pay").joined_to == history.test("test_refund")
    assert gate_on(history, attempt).passes

    action = TriageAction.objects.get(kind="join", by="Flakeboard")
    triage.undo(action, **BY)
    history.main()
    assert history.verdicts(attempt) == ["new"]
    assert history.test("test_pay").joined_to is None
    assert suggest_old_names(history.test("test_refund")) == []


def test_a_test_whose_runner_names_no_file_is_found_by_its_trace(history):
    def go_log(name):
        lines = [f"--- FAIL: {name} (0.00s)", "    pay_test.go:2: the gateway is busy", "FAIL"]
        return {"test": job_log("go test ./...", *lines, "FAIL\tgithub.com/acme/shop/pay\t0.01s")}

    source = "func TestPay(t *testing.T) {\n\tsettle(t)\n}\n"
    history.main(jobs=go_log("TestPay"))
    rename = diff(files={"pay/pay_test.go": (source, source.replace("TestPay", "TestRefund"))})
    history.touched(history.main(jobs=go_log("TestRefund")), rename)
    assert history.test("TestPay").joined_to == history.test("TestRefund")


def test_a_pull_requests_rename_holds_for_that_pull_request_alone(history):
    prove(history, in_own_body("test_pay"))
    quarantine(history)
    rename_test(history)
    results = {"test_refund": in_own_body("test_refund")}
    renaming = pull(history, 1, results, RENAME)
    other = pull(history, 2, results)
    assert history.verdicts(renaming) + history.verdicts(other) == ["known_flake", "new"]
    assert gate_on(history, renaming).passes
    assert history.test("test_pay").joined_to is None
    triage.set_never_excuse(history.test("test_pay"), True, **BY)
    assert history.verdicts(renaming) == ["new"]


def test_two_tests_that_run_side_by_side_are_never_taken_for_a_rename(history):
    prove(history, in_own_body("test_pay"))
    results = {"test_pay": SKIP, "test_refund": in_own_body("test_refund")}
    assert history.verdicts(history.touched(history.main(results), RENAME)) == ["new"]
    assert history.test("test_pay").joined_to is None


def test_with_no_diff_the_join_is_suggested_and_carries_the_flake_and_its_quarantine(history):
    prove(history, in_own_body("test_pay"))
    quarantine(history)
    rename_test(history)
    history.main()
    attempt = history.pull(1, {"test_refund": in_own_body("test_refund")})
    assert history.verdicts(attempt) == ["new"]
    [old] = suggest_old_names(history.test("test_refund"))
    triage.join(history.test("test_refund"), old, **BY)
    assert history.verdicts(attempt) == ["known_flake"]
    assert gate_on(history, attempt).passes


@pytest.mark.parametrize(("has_fix", "verdict"), [(False, "known_flake"), (True, "new")])
def test_a_fix_holds_for_a_matching_flake_on_another_branch_only_if_it_is_there(history, has_fix, verdict):
    store.record_pull(history.repository, 9, base_branch="release")
    prove(history, worker("ann"), worker("bob"))
    history.rerun(history.push("release", {"test_pay": worker("cy")}))
    on_release = Fingerprint.objects.latest("pk")
    if on_release.cluster.fingerprints.count() > 1:
        triage.split(on_release.cluster, [on_release.pk], **BY)
    fix_sha = history.commit()
    triage.name_fix(Fingerprint.objects.earliest("pk").cluster, fix_sha, **BY)
    if has_fix:
        fix = store.CommitFacts(fix_sha, "", history.now, "Fix")
        store.record_commits(history.repository, "release", fix_sha, [fix])

    history.now += timedelta(minutes=1)
    assert history.verdicts(history.push("release", {"test_pay": worker("cy")})) == [verdict]
    assert history.verdicts(pull(history, 1, {"test_pay": worker("cy")})) == ["new"]
