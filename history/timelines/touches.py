"""Tells whether the commits that began and ended an episode touch the test."""

from analysis.diffs import Diff
from analysis.leans import Nearness, locate, nearest_file
from analysis.stats.episodes import Episode
from history.diffs import diffs_of_runs
from history.expressions import Among
from history.models import Failure, Repository, Run

# A change to the test, its trace, its subject, its package or a fixture may well have broken or mended it.
FARTHEST_TOUCH = Nearness.FIXTURE


def find_touches(repository: Repository, episodes: list[Episode]) -> list[bool | None]:
    """An `analysis.stats.intermittent.TouchFinder`, once it is given its repository."""
    all_run_ids = set()
    for episode in episodes:
        all_run_ids.update(_run_ids(episode))
    diffs = diffs_of_runs(repository, Run.objects.filter(Among("pk", all_run_ids)))
    if not diffs:
        return [None] * len(episodes)

    first_ids = [episode.failures[0].info.id for episode in episodes]
    stored = Failure.objects.filter(Among("pk", first_ids)).select_related("test").defer("explanation")
    failures = {failure.pk: failure for failure in stored}
    touches = []
    for episode, failure_id in zip(episodes, first_ids, strict=True):
        its_diffs = [diffs.get(run_id, Diff()) for run_id in _run_ids(episode)]
        touches.append(_touches(failures[failure_id], its_diffs) if failure_id in failures else None)
    return touches


def _run_ids(episode: Episode) -> list[int]:
    assert episode.ended_by
    return [episode.failures[0].job.run_id, episode.ended_by.run_id]


def _touches(failure: Failure, diffs: list[Diff]) -> bool | None:
    site = locate(failure.as_read)
    for diff in diffs:
        touch = nearest_file(site, diff)
        if touch and touch.nearness <= FARTHEST_TOUCH:
            return True
    if all(diff.is_complete for diff in diffs):
        return False
    return None
