"""Why does it flake? Loads the circumstances of trials for `analysis.stats.hints`."""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime
from typing import NamedTuple

from django.db.models import QuerySet

from analysis.results import Outcome
from analysis.stats.circumstances import Setting, Span, candidates_in
from analysis.stats.hints import Candidate, Factor, Hint, find_hints
from analysis.stats.order import order_candidates, sample_for_order
from analysis.stats.trials import Trial, fair_trials, while_it_lived
from history.expressions import Among, Seconds
from history.ledger import Ledger
from history.models import Attempt, Failure, Job, Test
from history.queries.insights.reports import are_among, find_in_reports

MOST_TRIALS = 5000  # the newest; a cause that needs more to show is too weak to chase
_SPAN = Seconds("started_at"), Seconds("finished_at")


class Causes(NamedTuple):
    hints: list[Hint]
    earlier_tests: list[Test]  # those that order hints name


def find_causes(ledger: Ledger, trials: list[Trial], test_ids: list[int]) -> Causes:
    """`test_ids` are the tests in question, the most hit first."""
    trials = [trial for trial in while_it_lived(fair_trials(trials)) if trial.site.is_matched][-MOST_TRIALS:]
    if sum(trial.flaked for trial in trials) < 2:
        return Causes([], [])
    by_order = _order_candidates(ledger, trials, test_ids) if test_ids else {}
    hints = find_hints(trials, [*_circumstances(ledger, trials), *by_order.values()])
    named = {hint.value for hint in hints if hint.factor is Factor.ORDER}
    earlier = [pk for pk, candidate in by_order.items() if candidate.value in named]
    return Causes(hints, list(Test.objects.filter(pk__in=earlier)))


def _circumstances(ledger: Ledger, trials: list[Trial]) -> list[Candidate]:
    fields = ("variant__workflow", "variant__name", "runner_name", "runner_host", "os", "image_version")
    own = Job.objects.filter(Among("pk", (trial.site.job for trial in trials)))
    rows = {row[0]: row[1:] for row in own.values_list("pk", Seconds("started_at"), *fields)}
    settings = [
        Setting(site.run, rows[site.job][0], site.finished, *rows[site.job][1:]) for site, *_ in trials
    ]
    meanwhile = {
        "finished_at__gte": datetime.fromtimestamp(min(each.started for each in settings), UTC),
        "started_at__lte": datetime.fromtimestamp(settings[-1].finished, UTC),
    }
    attempts = Attempt.objects.filter(run__repository=ledger.repository, **meanwhile)
    runs = map(Span._make, attempts.values_list("run__key", *_SPAN))
    if not any(each.host for each in settings):
        return candidates_in(settings, runs, {})
    host_of, hosts = _hosts(Job.objects.filter(variant__repository=ledger.repository, **meanwhile))
    settings = [each if each.host else each._replace(host=host_of.get(each.runner, "")) for each in settings]
    return candidates_in(settings, runs, hosts)


def _hosts(jobs: QuerySet[Job]) -> tuple[dict[str, str], dict[str, list[Span]]]:
    """Each runner's host, and when each host was busy. Only a log names it, but a runner stays put."""
    jobs = jobs.exclude(runner_name__startswith="GitHub Actions").exclude(runner_name="")
    rows = list(jobs.values_list("runner_name", "runner_host", *_SPAN))
    host_of = {runner: host for runner, host, _, _ in rows if host}
    hosts = defaultdict(list)
    for runner, host, started, finished in rows:
        if host := host or host_of.get(runner, ""):
            hosts[host].append(Span(runner, started, finished))
    return host_of, hosts


def _order_candidates(ledger: Ledger, trials: list[Trial], test_ids: Collection[int]) -> dict[int, Candidate]:
    main, *_ = own = [name for test_id in test_ids for name in ledger.names_of(test_id)]
    # What ran before the main test says nothing of a job in which only another of the tests failed.
    failed_in = set(Failure.objects.filter(test__in=ledger.names_of(main)).values_list("job", flat=True))
    index_of = {
        trials[index].site.job: index
        for index in reversed(sample_for_order(trials))
        if not trials[index].failed or trials[index].site.job in failed_in
    }
    earlier = {}
    # A log may name only the failures, or name them last.
    for job, tries, places in find_in_reports(list(index_of), ledger.names_of(main), with_logs=False):
        before = slice(places[0])
        ran = tries.test_ids[before][tries.outcomes[before] != Outcome.SKIPPED]
        earlier[index_of[job]] = ran[~are_among(ran, own)]
    return order_candidates(trials, earlier, lambda pk: Test.objects.get(pk=pk).name)
