"""The queries of the triage forms, and the record of what people have done to a test or a cluster."""

from django.db.models import Q

from history.expressions import has_word
from history.models import AutomationEvent, Cluster, Repository, Test, TriageAction

ACTIONS_SHOWN = 20


def latest_actions(subject: Test | Cluster) -> list[TriageAction]:
    """Return the newest actions on it, and on whatever has since been merged or joined into it.

    A split is listed on both halves.
    """
    if isinstance(subject, Test):
        is_about_subject = Q(test=subject) | Q(test__joined_to=subject)
    else:
        is_about_subject = Q(cluster=subject) | Q(cluster__merged_into=subject)
        is_about_subject |= Q(kind="split", before__other=subject.pk)
    actions = TriageAction.objects.filter(is_about_subject, repository=subject.repository_id)
    return list(actions.order_by("-pk")[:ACTIONS_SHOWN])


def find_tests_by_name(repository: Repository, text: str, other_than: Test, limit: int) -> list[Test]:
    """Return the tests with exactly this name, or if there are none, those whose names contain it."""
    tests = repository.tests.current().exclude(pk=other_than.pk).order_by("pk")
    exact_matches = list(tests.filter(Q(name=text) | Q(title=text))[:limit])
    if exact_matches:
        return exact_matches
    return list(tests.filter(has_word("name", text))[:limit])


def are_quarantines_enforced(repository: Repository) -> bool:
    """True if the gate or the check has ever ruled on a red build outside a dry run."""
    kinds = [AutomationEvent.Kind.GATE, AutomationEvent.Kind.CHECK]
    return repository.automation_events.filter(kind__in=kinds, is_dry_run=False).exists()
