"""Two workflows may have one file name."""

import pytest

from history.models import Run, Workflow
from history.packing import IdSet
from tests.fake_github import job, shapes
from tests.fake_github.fixtures import deliver, poll, sync

OURS, THEIRS = job("test", {"test_pay": None}), job("test", {"test_licences": None})


def titles_by_workflow(repository):
    found = {}
    for variant in repository.variants.all():
        known = IdSet.unpack(variant.known_tests)
        found[variant.workflow] = [test.title for test in repository.tests.all() if known.holds([test.pk])[0]]
    return found


def forget_ids():
    """Leave the runs as a version that knew only file names stored them."""
    Run.objects.update(workflow_github_id=None)
    Workflow.objects.all().delete()


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("source", ["acme/policies", "acme/policies@main"])
def test_our_workflow_keeps_the_plain_name_and_its_own_variants(github, shop, source, order):
    repository = sync(shop)
    ours, theirs = shop.push(OURS), shop.run(THEIRS, required_from=source)
    for run in [ours, theirs][::order]:
        deliver(github, run)
    other_name = f"ci.yml ({shapes.workflow_id(theirs)})"
    assert titles_by_workflow(repository) == {"ci.yml": ["test_pay"], other_name: ["test_licences"]}
    assert set(repository.rollups.values_list("workflow", "runs")) == {("ci.yml", 1), (other_name, 1)}


def test_two_required_workflows_stay_apart(shop):
    shop.push(OURS, required_from="acme/policies")
    shop.run(THEIRS, required_from="acme/legal")
    assert sorted(titles_by_workflow(sync(shop)).values()) == [["test_licences"], ["test_pay"]]


@pytest.mark.parametrize("source", ["", "acme/policies"])
def test_runs_stored_without_an_id_keep_their_variant(github, shop, source):
    shop.push(OURS, required_from=source)
    repository = sync(shop)
    forget_ids()
    deliver(github, shop.push(OURS, required_from=source))
    assert repository.variants.get().jobs.count() == 2


def test_a_scan_separates_workflows_that_were_stored_as_one(shop):
    shop.push(OURS)
    theirs = shop.run(THEIRS)
    repository = sync(shop)
    forget_ids()
    theirs.required_from = "acme/policies"
    poll(scan=True)
    other_name = f"ci.yml ({shapes.workflow_id(theirs)})"
    assert titles_by_workflow(repository) == {"ci.yml": ["test_pay"], other_name: ["test_licences"]}
