from datetime import timedelta

from django.apps import apps
from django.utils import timezone

from history import retention
from history.models import Evidence, Failure, PendingUpdate, Report, Run
from tests.builders import TIMEOUT, History, quiet_pytest_log, snapshot

FLAKED = {"test_pay": TIMEOUT}


def aged_history():
    """A flake of long ago, received long ago, and two runs of today."""
    history = History(days_ago=500)
    history.flake()
    history.pull(1, jobs={"test": quiet_pytest_log(FLAKED)})
    Run.objects.update(received_at=history.now)
    history.now = timezone.now() - timedelta(hours=2)
    history.main(times=2)
    history.summarise()
    return history


def test_old_passes_and_log_text_go_and_what_they_showed_stays(db):
    history = aged_history()
    before = snapshot(history.repository)
    retention.prune(400)

    assert Run.objects.count() == 3 + 1 + 2
    assert Report.objects.exclude(tries=b"").count() == 2
    assert not Failure.objects.exclude(packed_excerpt=b"").exists()
    PendingUpdate.objects.create(repository=history.repository, is_everything=True)
    history.summarise()
    assert snapshot(history.repository) == before
    assert Evidence.objects.count() == 3
    assert history.verdicts(history.pull(2, FLAKED)) == ["known_flake"]


def test_retention_counts_from_when_we_received_the_data(db):
    history = History(days_ago=900)
    history.main(times=3)
    history.summarise()
    retention.prune(400)
    assert Report.objects.exclude(tries=b"").count() == 3


def test_deleting_a_repository_leaves_nothing_of_it_and_all_of_the_others(db):
    other = History("acme/other")
    other.flake(times=1, clean=1)
    other.summarise()

    def rows():
        return {
            model.__name__: model.objects.count() for model in apps.get_app_config("history").get_models()
        }

    before = rows()
    doomed = History()
    doomed.flake(times=1, clean=1)
    doomed.pull(1, FLAKED)
    doomed.summarise()
    retention.delete_repository(doomed.repository)
    assert rows() == before


def test_pruning_logs_what_it_did_and_why_it_waits(db, caplog):
    history = aged_history()
    PendingUpdate.objects.create(repository=history.repository, is_everything=True)
    with caplog.at_level("INFO", "history.retention"):
        retention.prune(400)
        history.summarise()
        old_runs = Run.objects.count() - 2
        retention.prune(400)
    waited, pruned = [record for record in caplog.records if record.name == "history.retention"]
    assert (waited.message, waited.repository) == ("Pruning waits for summarising", "acme/shop")
    assert (pruned.message, pruned.runs) == ("Pruned old runs", old_runs)
