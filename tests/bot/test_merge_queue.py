from datetime import timedelta

import pytest
import time_machine

from history.merge_queue import ejections_by_flakes
from history.models import Attempt, QueueEntry, Repository
from ingest.sent_diffs import SentDiff, record_sent_diff
from tests.bot.helpers import announce, as_read, first_line, work_outbox
from tests.builders import KEY_ERROR, TIMEOUT, diff, trace
from tests.fake_github import job
from tests.fake_github.fixtures import install_app, poll, sync
from tests.flaky_suite import quarantine
from verdicts.brief import write_brief
from verdicts.failures import verdicts_of

GREEN = job(results={"test_pay": None, "test_cart": None})
FLAKE = job(results={"test_pay": TIMEOUT, "test_cart": None})
BUG = job(results={"test_pay": None, "test_cart": KEY_ERROR})
ON_A_FLAKE = "Removed from the merge queue on a known flake: queue it again"


@pytest.fixture
def shop(github, db):
    shop = github.add_repository("acme/shop", days_ago=1)
    shop.push(GREEN)
    shop.push(FLAKE).rerun(GREEN)
    return shop


@pytest.fixture
def repository(github, shop):
    install_app(github, shop)
    sync(shop, "--comment")
    Repository.objects.update(check_mode="on")
    shop.catch_up(minutes_ago=120)
    return Repository.objects.get()


@pytest.fixture
def pull(github, shop, repository):
    """Its head is green."""
    pull = shop.open_pull()
    announce(github, pull.push(GREEN, files={"README.md": ("a", "b")}))
    return pull


def check_on(pull, sha):
    """The conclusion of the newest, which is the one that GitHub counts. None while it is in progress."""
    return [check for check in pull.repository.check_runs if check["head_sha"] == sha][-1]["conclusion"]


def eject(github, pull, reason="CI_FAILURE"):
    pull.dequeue()
    assert announce(github, pull, "pull_request", "dequeued", reason) == []


def headline(pull):
    (comment,) = pull.comments
    return first_line(comment["body"])


def ejections():
    return len({failure.entry_id for failure in ejections_by_flakes(QueueEntry.objects.all())})


def test_a_flake_ejects_it_and_it_can_be_queued_again(github, repository, pull):
    run = pull.enqueue(job(conclusion=None))
    announce(github, run, "workflow_run", "in_progress")
    assert (check_on(pull, pull.sha), check_on(pull, run.sha)) == ("success", None)

    announce(github, run.finish(FLAKE))
    assert (check_on(pull, pull.sha), check_on(pull, run.sha)) == ("success", "failure")
    assert pull.comments == []  # GitHub emails only a comment's first text
    eject(github, pull)
    assert headline(pull) == ON_A_FLAKE
    assert check_on(pull, pull.sha) == "success"

    again = pull.enqueue(GREEN)
    announce(github, again)
    assert check_on(pull, again.sha) == "success"
    assert headline(pull).startswith("All green")
    assert ejections() == 1


def test_polling_alone_sees_the_ejection_and_the_page_agrees(client, repository, pull):
    run = pull.enqueue(FLAKE)
    poll()
    work_outbox()
    assert check_on(pull, run.sha) == "failure"
    pull.dequeue()
    poll()
    assert work_outbox() == []
    assert headline(pull) == ON_A_FLAKE
    Repository.objects.update(is_public=True)
    page = client.get("/r/acme/shop/pulls/1").text
    assert (ON_A_FLAKE in page, page.count(">Merge queue<")) == (True, 1)


def test_a_quarantined_flake_passes_the_queues_check(github, repository, pull):
    quarantine(repository)
    run = pull.enqueue(FLAKE)
    announce(github, run)
    assert check_on(pull, run.sha) == "success"
    pull.dequeue()
    pull.merge()
    QueueEntry.objects.update(checked_at=pull.opened)
    poll()
    work_outbox()
    assert (pull.comments, QueueEntry.objects.get().reason, ejections()) == ([], "merged", 0)


def test_an_ejection_that_we_hear_of_before_its_failure_waits_for_it(github, pull):
    run = pull.enqueue(job(conclusion=None))
    announce(github, run, "workflow_run", "in_progress")
    run.finish(FLAKE)
    eject(github, pull)
    assert pull.comments == []
    announce(github, run)
    assert headline(pull) == ON_A_FLAKE


def test_the_queues_check_waits_for_a_run_whose_webhook_was_lost(github, pull):
    quick = pull.enqueue(job("lint"))
    pull.queue_run(BUG, workflow="tests.yml", event="push")
    announce(github, quick)
    assert check_on(pull, quick.sha) is None
    poll()
    work_outbox()
    assert (check_on(pull, pull.sha), check_on(pull, quick.sha)) == ("success", "failure")


def test_a_bug_beside_the_flake_is_not_excused_and_a_push_ends_the_matter(github, pull):
    announce(github, pull.enqueue(job(results={"test_pay": TIMEOUT, "test_cart": KEY_ERROR})))
    eject(github, pull)
    assert "test_cart" in as_read(pull.comments[0]["body"])
    assert headline(pull) != ON_A_FLAKE
    assert "Nothing here looks like yours" not in pull.comments[0]["body"]
    assert ejections() == 0
    announce(github, pull.push(GREEN))
    assert headline(pull).startswith("All green")


def test_the_bug_of_a_pull_request_ahead_is_not_held_against_it(github, shop, pull):
    ahead = shop.open_pull()
    announce(github, ahead.push(GREEN, files={"shop/gateway.py": ("a", "b")}))
    announce(github, ahead.enqueue(BUG))
    announce(github, pull.enqueue(BUG, behind=ahead))
    eject(github, ahead)
    rebuilt = pull.build_queue_commit(job("other"))
    announce(github, rebuilt)
    assert headline(ahead) == "Removed from the merge queue. Probably yours: 1 failure"
    assert (pull.comments, check_on(pull, rebuilt.sha)) == ([], "success")


def test_other_reasons_are_named_and_never_an_all_clear(github, pull):
    for reason, words in {
        "MERGE_CONFLICT": "for a merge conflict",
        "CI_TIMEOUT": "because a required check didn't report in time",
        "CI_FAILURE": "for a failed check, but we have seen no failure",
        "ADDED_NEXT_YEAR": "for a reason that we can't see",
    }.items():
        pull.enqueue()
        eject(github, pull, reason)
        assert pull.comments[0]["body"].startswith(f"### 🟠 Removed from the merge queue {words}\n")


def test_a_removal_by_hand_is_no_ejection(github, pull):
    announce(github, pull.enqueue(FLAKE))
    pull.dequeue(by="author")
    poll()
    work_outbox()
    assert (QueueEntry.objects.get().reason, ejections()) == ("by_hand", 0)
    assert "Removed" not in headline(pull)


def test_a_merge_that_is_half_way_through_the_timeline_is_no_ejection(github, shop, pull):
    shop.catch_up(minutes_ago=0)
    run = pull.enqueue(FLAKE)
    pull.dequeue()
    with time_machine.travel(shop.now + timedelta(seconds=1), tick=False):
        announce(github, run)
    assert pull.comments == []
    pull.merge()
    poll()
    assert QueueEntry.objects.get().reason == "merged"


def test_a_backfill_counts_ejections_and_says_nothing(client, shop):
    pull = shop.open_pull()
    pull.push(GREEN)
    pull.enqueue(FLAKE)
    pull.dequeue()
    sync(shop, "--comment")
    work_outbox()
    assert (ejections(), pull.comments) == (1, [])

    Repository.objects.update(is_public=True)
    assert "1 ejection from the merge queue" in client.get("/r/acme/shop").text
    test = Repository.objects.get().tests.get(title="test_pay")
    assert "1 ejection from the merge queue" in write_brief(test)


DOCS = {"README.md": ("a", "b")}
GATEWAY = {"shop/gateway.py": ("a", "b")}  # which is in the traces
FAR_CODE = {"reports/sales.py": ("a", "b")}
AHEAD_CHANGED = "A pull request ahead in the merge queue changed `shop/gateway.py`, which is in this trace."


def fail_behind(github, shop, files_ahead, own_files, failing=BUG):
    """Returns the queue's run for a pull request that has another ahead of it. It isn't announced."""
    ahead = shop.open_pull()
    ahead.push(GREEN, files=files_ahead)
    ahead.enqueue(job(conclusion=None))
    pull = shop.open_pull()
    announce(github, pull.push(GREEN, files=own_files))
    return pull, pull.enqueue(failing, behind=ahead)


def judged(run):
    attempts = Attempt.objects.filter(run__key=run.id)
    [failure] = verdicts_of(Repository.objects.get(), attempts)
    return failure.lean.value, " ".join(clue.sentence for clue in failure.clues)


@pytest.mark.parametrize(
    ("files_ahead", "own_files", "lean", "clues"),
    [
        (GATEWAY, DOCS, "unclear", AHEAD_CHANGED),
        (FAR_CODE, DOCS, "unclear", "Your change touches neither this test nor a file in its trace."),
        (FAR_CODE, GATEWAY, "yours", "You changed `shop/gateway.py`, which is in this trace."),
        (
            GATEWAY,
            {"uv.lock": ("a", "b")},
            "unclear",
            f"{AHEAD_CHANGED} You changed `uv.lock`, which lists dependencies.",
        ),
    ],
)
@pytest.mark.usefixtures("repository")
def test_a_clue_says_whose_file_it_is(github, shop, files_ahead, own_files, lean, clues):
    bug = job(results={"test_pay": None, "test_cart": trace("ValueError: a bug", "charge")})
    _, run = fail_behind(github, shop, files_ahead, own_files, bug)
    announce(github, run)
    assert judged(run) == (lean, clues)


@pytest.mark.usefixtures("repository")
def test_a_known_flake_whose_code_was_changed_ahead_is_not_excused(github, shop):
    pull, run = fail_behind(github, shop, GATEWAY, DOCS, FLAKE)
    announce(github, run)
    eject(github, pull)

    assert judged(run) == ("unclear", f"{AHEAD_CHANGED} A bug there could look just like the flake.")
    assert headline(pull).startswith("Removed from the merge queue. We can't tell")
    assert f"/commits/{run.sha}/shop/gateway.py" in pull.comments[0]["body"]


@pytest.mark.usefixtures("repository")
def test_documentation_behind_a_bug_is_neither_blamed_nor_called_a_flake(github, shop):
    pull, run = fail_behind(github, shop, FAR_CODE, DOCS)
    announce(github, run)
    eject(github, pull)
    assert headline(pull) == "Removed from the merge queue on 1 new failure"


def test_the_pull_requests_ahead_are_added_to_the_diff_that_the_action_sent(github, shop, repository):
    pull, run = fail_behind(github, shop, GATEWAY, DOCS, job(conclusion=None))
    announce(github, run, "workflow_run", "in_progress")
    sent = SentDiff(diff("README.md"), base_sha=pull.queue_branch.rpartition("-")[2], covers="change")
    record_sent_diff(repository.runs.get(key=run.id), sent)
    announce(github, run.finish(FLAKE))
    assert AHEAD_CHANGED in judged(run)[1]
