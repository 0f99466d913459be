"""What people have done about a test or a cluster."""

from django.db.models import Q

from history.expressions import has_word
from history.models import Cluster, Repository, Test, TriageAction

SHOWN = 20


def actions_on(subject: Test | Cluster) -> list[TriageAction]:
    """The newest first, with those on what has since been merged or joined into it."""
    if isinstance(subject, Test):
        about = Q(test=subject) | Q(test__joined_to=subject)
    else:
        about = Q(cluster=subject) | Q(cluster__merged_into=subject)
    return list(TriageAction.objects.filter(about, repository=subject.repository_id).order_by("-pk")[:SHOWN])


def tests_called(repository: Repository, text: str, other_than: Test, most: int) -> list[Test]:
    """The one with exactly this name, or else those whose names hold it."""
    tests = repository.tests.filter(joined_to=None).exclude(pk=other_than.pk).order_by("pk")
    exact = tests.filter(Q(name=text) | Q(title=text))
    return list(exact[:most] or tests.filter(has_word("name", text))[:most])
