"""The diff that may come with an upload, or with a request to the gate."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from history.diffs import diffs_of_runs
from history.models import Run
from ingest.inbox import inbox
from ingest.models import Chunk, InboxItem, RefusedFile
from ingest.sent_diffs import SentDiff
from tests.builders import TIMEOUT, junit, unified_diff

BEFORE, HEAD, OTHER = "a" * 40, "b" * 40, "c" * 40
DIFF = unified_diff({"cart.py": ("price = 1", "price = secret_recipe()")}).encode()


def send(client, query, diff, route="uploads"):
    parts = {"file": SimpleUploadedFile("junit.xml", junit({"test_pay": TIMEOUT}))}
    if diff is not None:
        parts["diff"] = SimpleUploadedFile("change.diff", diff)
    return client.post(f"/api/v1/repos/acme/shop/{route}?{query}", parts)


def touched_by(key):
    while inbox.work_one():
        pass
    run = Run.objects.get(key=key)
    diff = diffs_of_runs(run.repository, [run]).get(run.pk)
    return diff and ([file.path for file in diff.files], diff.is_complete)


def comparison(merge_base):
    return json.dumps({"merge_base_commit": {"sha": merge_base}, "files": [{"filename": "cart.py"}]}).encode()


def test_a_diff_is_read_before_it_is_stored(token_client):
    assert send(token_client, "run=1&pr=7", DIFF).json() == {"files": 1}
    waiting = SentDiff.from_json(InboxItem.objects.get(kind="files").payload["diff"])
    assert "secret_recipe" not in repr(waiting)
    assert Chunk.objects.count() == 1  # the report
    assert touched_by("1") == (["cart.py"], True)


@pytest.mark.parametrize("path, lean", [("README.md", "not_yours"), ("shop/gateway.py", "yours")])
def test_the_gate_judges_with_the_diff_that_it_is_sent(history, token_client, path, lean):
    history.main(times=3)
    diff = unified_diff({path: ("before", "after")}).encode()
    answer = send(token_client, "run=build&pr=7&job=test&workflow=ci.yml", diff, route="gate").json()
    assert (answer["pass"], [failure["lean"] for failure in answer["failures"]]) == (False, [lean])


@pytest.mark.parametrize(
    "query, diff, is_complete",
    [
        (f"base={BEFORE}", DIFF, True),
        (f"base={OTHER}", DIFF, False),  # we never heard of the push before it
        (f"base={OTHER}&diff_of=push", comparison(BEFORE), False),  # a forced push
        (f"base={BEFORE}&diff_of=push&branch=topic", DIFF, False),  # only the change's last push
    ],
    ids=["whole", "gap", "forced", "branch"],
)
def test_the_diff_of_a_push_is_complete_only_if_it_reaches_the_last_run(
    token_client, query, diff, is_complete
):
    send(token_client, f"run=1&commit={BEFORE}", None)
    send(token_client, f"run=2&commit={HEAD}&{query}", diff)
    assert touched_by("2") == (["cart.py"], is_complete)


@pytest.mark.parametrize(
    ("parent", "base", "path", "lean", "clue"),
    [
        (BEFORE, BEFORE, "README.md", "not_yours", "only documentation"),
        (OTHER, OTHER, "README.md", "unclear", "only some of the files"),
        (OTHER, "", "README.md", "unclear", "only some of the files"),
        (OTHER, OTHER, "shop/gateway.py", "yours", "You changed"),
        (OTHER, BEFORE, "shop/gateway.py", "unclear", "This pull request or one ahead"),
    ],
    ids=["first in the queue", "behind another", "no base", "its own file", "with those ahead"],
)
def test_the_diff_of_a_merge_queues_commit_may_lack_or_hold_the_pull_requests_ahead(
    history, token_client, parent, base, path, lean, clue
):
    history.main(sha=BEFORE)
    query = f"run=build&commit={HEAD}&branch=gh-readonly-queue/main/pr-7-{parent}&base={base}"
    diff = unified_diff({path: ("before", "after")}).encode()
    [failure] = send(token_client, f"{query}&job=test&workflow=ci.yml", diff, route="gate").json()["failures"]
    assert (failure["lean"], clue in str(failure)) == (lean, True)


def test_a_bad_diff_is_named_and_costs_no_report(token_client):
    bad_diffs = [b"fatal: no merge base", b'{"message": "Not Found"}', comparison("main"), b'{"files": [7]}']
    for number, diff in enumerate([*bad_diffs, b""]):
        assert send(token_client, f"run={number}&pr=7", diff).status_code == 202
        assert touched_by(str(number)) is None
    reasons = RefusedFile.objects.filter(name="diff").values_list("reason", flat=True)
    assert [reason.endswith("So we don't know what changed.") for reason in reasons] == [True] * 4


def test_a_base_that_is_no_sha_is_refused(token_client):
    response = send(token_client, "base=origin/main", DIFF)
    assert response.status_code == 400
    assert "base must be a whole SHA" in response.content.decode()
