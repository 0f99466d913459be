"""A brief for programs."""

from typing import Any

from analysis.repeat_commands import repeat_arguments, runs_alone
from analysis.roots import possible_keys
from history.models import Test
from history.queries.insights import Repeat
from verdicts.brief.document import render
from verdicts.brief.loading import Brief


def brief_as_json(brief: Brief) -> dict[str, Any]:
    subject = brief.subject
    test = None
    cluster = None
    if isinstance(subject, Test):
        test = {"id": subject.pk, "name": subject.name, "keys": sorted(possible_keys(subject.identity))}
    else:
        cluster = {"id": subject.pk, "title": subject.label}
    fix = brief.insights.fix
    return {
        "repository": brief.repository.full_name,
        "test": test,
        "cluster": cluster,
        "url": brief.url,
        "rate": {"flakes": brief.rate.flakes, "runs": brief.rate.runs},
        "clean_runs_needed": fix.needed if fix else None,
        "repeat": repeat_as_json(brief.insights.repeat),
        "markdown": render(brief),
    }


def repeat_as_json(repeat: Repeat | None) -> dict[str, Any] | None:
    if repeat is None:
        return None
    test = repeat.test
    earlier = [earlier_test.identity for earlier_test in repeat.earlier_tests]
    return {
        "test_id": test.pk,
        "key": test.key,
        "runner": test.runner,
        "arguments": repeat_arguments(test.identity, earlier),
        "runs_alone": runs_alone(test.identity, earlier),
        "folder": test.folder,
        "times": repeat.repeats,
    }
