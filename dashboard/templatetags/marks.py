"""Small pieces that lists repeat for every row, where a template of their own would be too slow."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from analysis import wording
from analysis.stats.enums import State, Verdict
from analysis.stats.kinds import Kind
from analysis.stats.rates import Rate
from dashboard.pages import numbers
from dashboard.pages.words import KINDS, NOT_FLAKY, OUTCOMES, RUN_STATUSES, STATES, VERDICTS, Word
from history.models import Fingerprint, Job, Run, Test
from history.queries.failures import headline
from history.queries.results import Result
from verdicts.outcomes import RunOutcome
from verdicts.run_status import RunStatus

register = template.Library()

register.filter(wording.percent)
register.filter(numbers.interval)
register.filter(numbers.duration)
register.filter(wording.count)
register.filter(headline)

_NOTHING = mark_safe('<span class="muted">–</span>')
_SITE_PARTS = ("frame", "source", "step")
_SPARK_HEIGHT = 24


@register.filter
def verdict(value: str, times: int = 0) -> SafeString:
    """One that isn't in yet is unknown."""
    word = VERDICTS[Verdict(value or Verdict.UNKNOWN)]
    return _badge(word._replace(label=f"{word.label} ×{times:,}") if times > 1 else word)


@register.filter
def state(value: str) -> SafeString:
    return _badge(STATES[State(value)])


@register.filter
def state_of(test: Test) -> SafeString:
    return _badge(NOT_FLAKY) if test.state == State.HEALTHY and test.first_failure_id else state(test.state)


@register.filter
def outcome(value: RunOutcome) -> SafeString:
    return _badge(OUTCOMES[value])


@register.filter
def job_cell(job: Job) -> SafeString:
    html = '<span class="cell {0}" role="img" aria-label="{1}" title="{1}"></span>'
    return format_html(html, _job_ending(job)[0], job_summary(job))


@register.filter
def job_summary(job: Job) -> str:
    said, seconds = _job_ending(job)[1], (job.finished_at - job.started_at).total_seconds()
    return f"{said} after {numbers.duration(seconds)}" if seconds >= 1 else said


def _job_ending(job: Job) -> tuple[str, str]:
    """Its cell's class, and the word for it."""
    if job.is_red:
        return "failed", "Failed"
    if job.stop == Job.Stop.DISMISSED:
        return "stopped", "Cancelled"
    if job.conclusion in ("", "success"):
        return "passed", "Passed"
    return "stopped", "Failed with the others" if job.conclusion == "failure" else job.conclusion.capitalize()


@register.filter
def sign(value: RunStatus) -> Word:
    return RUN_STATUSES[value]


@register.filter
def rate(value: Rate) -> SafeString:
    if not value.runs:
        return mark_safe('<span class="muted">No runs</span>')
    return format_html(
        '<span class="rate"><b>{}</b> <span title="95% interval">({})</span> <small>{} of {}</small></span>',
        wording.percent(value.value),
        numbers.interval(value),
        f"{value.flakes:,}",
        wording.count(value.runs, "run"),
    )


@register.filter
def rate_inline(value: Rate) -> str:
    runs = wording.count(value.runs, "run")
    return f"{wording.percent(value.value)} ({numbers.interval(value)}), {value.flakes:,} of {runs}"


@register.filter
def kind(value: Kind) -> str:
    return KINDS[value]


@register.filter
def site(fingerprint: Fingerprint) -> str:
    """What its title leaves out: where it was raised."""
    return " · ".join(value for label, value in fingerprint.parts if label in _SITE_PARTS)


@register.filter
def when(moment: datetime | None) -> SafeString:
    if moment is None:
        return _NOTHING
    exact = f"{moment.day} {moment:%B %Y, %H:%M} UTC"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, numbers.ago(moment)
    )


@register.filter
def own_name(test: Test) -> str:
    return test.title if test.title and test.name.endswith(test.title) else test.name


@register.filter
def place(test: Test) -> str:
    """What comes before a test's own name: its file or class."""
    return test.name.removesuffix(own_name(test)).rstrip(" .:#>›/")


@register.filter
def short_place(test: Test) -> str:
    """Without its folders or packages, which would fill a narrow list."""
    whole = place(test)
    return whole.rpartition("/" if "/" in whole else ".")[2] if " " not in whole else whole


@register.filter
def run_title(run: Run) -> str:
    return run.title or (run.pull and run.pull.title) or f"Run {run.key}"


@register.filter
def strip(results: Sequence[Result]) -> SafeString:
    if not results:
        return _NOTHING
    counts = Counter(results)
    said = ", ".join(f"{counts[each]} {each}" for each in Result if counts[each])
    return format_html(
        '<span class="strip" role="img" aria-label="{0}" title="{0}">{1}</span>',
        f"Last {wording.count(len(results), 'run')}: {said}",
        mark_safe("".join(f'<i class="{each}"></i>' for each in results)),
    )


@register.simple_tag
def sparkline(values: Sequence[float | Rate], label: str) -> SafeString:
    heights = [each.value if isinstance(each, Rate) else each for each in values]
    scale = (_SPARK_HEIGHT - 2) / (max(heights, default=0) or 1)
    bars = ((4 * at + 1.5, f"{height * scale + 2:.1f}") for at, height in enumerate(heights) if height)
    return format_html(
        '<svg class="spark" role="img" aria-label="{0}" viewBox="0 0 {1} {2}" preserveAspectRatio="none">'
        '<title>{0}</title><path d="{3}"/></svg>',
        label,
        4 * len(heights) - 1,
        _SPARK_HEIGHT,
        format_html_join("", f"M{{}} {_SPARK_HEIGHT}v-{{}}", bars),
    )


@register.simple_tag
def change(now: int | Rate, before: int | Rate, is_significant: bool = False) -> SafeString:
    """Against the period before, of a figure that is better low. What could be chance gets no colour."""
    (new, new_said), (old, old_said) = _figure(now), _figure(before)
    if new_said == old_said:
        return mark_safe('<span class="note">As in the period before</span>')
    arrow, tone, word = ("↑", "bad", "Up") if new > old else ("↓", "good", "Down")
    html = '<span class="change {}"><span aria-hidden="true">{}</span> {} from {}</span>'
    return format_html(html, tone if is_significant else "plain", arrow, word, old_said)


def _figure(value: int | Rate) -> tuple[float, str]:
    return (value.value, wording.percent(value.value)) if isinstance(value, Rate) else (value, f"{value:,}")


def _badge(word: Word) -> SafeString:
    return format_html('<span class="badge {}" title="{}">{}</span>', word.tone, word.meaning, word.label)
