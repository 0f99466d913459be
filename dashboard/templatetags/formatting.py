"""Template filters and tags for badges, rates, names and times.

Lists repeat these in every row, where a template for each would be too slow.
"""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from analysis import wording
from analysis.stats.enums import Lean, State
from analysis.stats.kinds import KIND_SENTENCES, Kind
from analysis.stats.rates import Rate
from dashboard.pages import labels, numbers
from dashboard.pages.labels import Label
from history.models import Failure, FailureMode, Fingerprint, Job, Run, Test
from history.queries.comparison import Comparison
from history.queries.failures import headline
from history.queries.recent_results import Result
from verdicts.display import DisplayStatus, DisplayVerdict, display_verdict
from verdicts.outcomes import RunOutcome

register = template.Library()

register.filter(wording.percent)
register.filter(numbers.interval)
register.filter(numbers.duration)
register.filter(wording.count)
register.filter(headline)

_DASH = mark_safe('<span class="muted">–</span>')
_LOCATION_PARTS = ("frame", "source", "step")  # of a fingerprint
# test_cart.py::TestCart or cart.test.ts, whose last dot doesn't follow a package
_STARTS_WITH_FILE = re.compile(
    r"[^:\\]+\.(?:py|[cm]?[jt]sx?|vue|rb|go|rs|php|java|kt|scala|groovy|cs|fs|swift|dart|exs?|c|cc|cpp|cxx"
    r"|lua|pl|t|sh|bats|feature|robot|md|rst|txt|ipynb|ya?ml|json|dll)(?::|$)"
)
# In the units of a sparkline's SVG.
_SPARKLINE_HEIGHT = 24
_LOWEST_BAR = 2
_BAR_SPACING = 4


@register.filter
def verdict(value: str, times: int = 0) -> SafeString:
    """Show the badge of a `DisplayVerdict`, or of a `Verdict`, whose values are among those."""
    label = labels.DISPLAY_VERDICTS[DisplayVerdict(value)]
    if times > 1:
        label = label._replace(text=f"{label.text} ×{times:,}")
    return _badge(label)


@register.filter
def stored_verdict(failure: Failure) -> SafeString:
    """A failure that hasn't been judged yet shows as unknown."""
    return verdict(display_verdict(failure.verdict, failure.lean))


@register.filter
def lean(value: Lean) -> SafeString:
    return _badge(labels.LEANS[value])


@register.filter
def state(value: str) -> SafeString:
    return _badge(labels.STATES[State(value)])


@register.filter
def state_of(test: Test) -> SafeString:
    if test.state == State.HEALTHY and test.first_failure_id:
        return _badge(labels.NOT_FLAKY)
    return state(test.state)


@register.filter
def outcome(value: RunOutcome) -> SafeString:
    return _badge(labels.OUTCOMES[value])


def _badge(label: Label) -> SafeString:
    html = '<span class="badge {}" title="{}">{}</span>'
    return format_html(html, label.tone, label.explanation, label.text)


@register.filter
def status_label(value: DisplayStatus) -> Label:
    return labels.RUN_STATUSES[value]


@register.filter
def kind(value: Kind) -> str:
    return KIND_SENTENCES[value]


@register.filter
def job_cell(job: Job) -> SafeString:
    html = '<span class="cell {0}" role="img" aria-label="{1}" title="{1}"></span>'
    return format_html(html, _job_label(job).tone, job_summary(job))


@register.filter
def job_summary(job: Job) -> str:
    """Say how a job ended, such as "Failed after 3 min"."""
    ending = _job_label(job).text
    seconds = (job.finished_at - job.started_at).total_seconds()
    if seconds < 1:
        return ending
    return f"{ending} after {numbers.duration(seconds)}"


def _job_label(job: Job) -> Label:
    if job.is_red:
        return Label("Failed", "failed")
    if job.stop == Job.Stop.DISMISSED:
        return Label("Cancelled", "stopped")
    if job.conclusion in ("", "success"):
        return Label("Passed", "passed")
    if job.conclusion == "failure":
        return Label("Failed with the others", "stopped")
    return Label(job.conclusion.capitalize(), "stopped")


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
def raised_at(fingerprint: Fingerprint) -> str:
    """Say where the error was raised, which the fingerprint's title leaves out."""
    return " · ".join(value for label, value in fingerprint.parts if label in _LOCATION_PARTS)


@register.filter
def difference_from(mode: FailureMode, modes: list[FailureMode]) -> str:
    """Say what tells a failure mode from another that has its title and location. "" if none has."""
    fingerprint = mode.fingerprint
    for other_mode in modes:
        other = other_mode.fingerprint
        if other.title != fingerprint.title or raised_at(other) != raised_at(fingerprint):
            continue
        for label, value in fingerprint.parts:
            if [label, value] not in other.parts:
                return f"With “{label}: {value}”"
        for label, value in other.parts:
            if [label, value] not in fingerprint.parts:
                return f"Without “{label}: {value}”"
    return ""


@register.filter
def when(moment: datetime | None) -> SafeString:
    if moment is None:
        return _DASH
    exact = f"{moment.day} {moment:%B %Y, %H:%M} UTC"
    html = '<time datetime="{}" title="{}">{}</time>'
    return format_html(html, moment.isoformat(), exact, numbers.ago(moment))


@register.filter
def with_code(text: str) -> SafeString:
    """Show what is between backticks as code."""
    pieces = []
    for index, piece in enumerate(text.split("`")):
        pieces.append(format_html("<code>{}</code>" if index % 2 else "{}", piece))
    return mark_safe("".join(pieces))


@register.filter
def own_name(test: Test) -> str:
    """Return a test's name without its file or class."""
    if test.title and test.name.endswith(test.title):
        return test.title
    return test.name


@register.filter
def location(test: Test) -> str:
    """Return what comes before a test's own name: its file or class, after its folder in a monorepo."""
    container = test.name.removesuffix(own_name(test)).rstrip(" .:#>›/")
    if not test.folder or not container:
        return test.folder or container
    if test.file and container.startswith(test.file):
        return f"{test.folder}/{container}"
    return f"{test.folder} › {container}"


@register.filter
def short_location(test: Test) -> str:
    """Return a test's file or class without its folders or packages, which would fill a narrow list."""
    whole = location(test)
    if " " in whole or test.folder:
        return whole
    if "/" in whole or whole == test.file:
        return whole.rpartition("/")[2]
    if _STARTS_WITH_FILE.match(whole):
        return whole
    if "\\" in whole:
        return whole.rpartition("\\")[2]
    return whole.rpartition(".")[2]


@register.filter
def run_title(run: Run) -> str:
    if run.title:
        return run.title
    if run.pull and run.pull.title:
        return run.pull.title
    return f"Run {run.key}"


@register.filter
def result_strip(results: Sequence[Result]) -> SafeString:
    """Show a test's recent results as a row of coloured marks."""
    if not results:
        return _DASH
    counts = Counter(results)
    summary = ", ".join(f"{counts[result]} {result}" for result in Result if counts[result])
    marks = "".join(f'<i class="{result}"></i>' for result in results)
    return format_html(
        '<span class="strip" role="img" aria-label="{0}" title="{0}">{1}</span>',
        f"Last {wording.count(len(results), 'run')}: {summary}",
        mark_safe(marks),
    )


@register.simple_tag
def sparkline(values: Sequence[float | Rate], label: str) -> SafeString:
    """Draw a small bar chart with no axes."""
    heights = [_as_number(value) for value in values]
    tallest = max(heights, default=0) or 1
    scale = (_SPARKLINE_HEIGHT - _LOWEST_BAR) / tallest
    path = ""
    for index, height in enumerate(heights):
        if height:
            # Move to the foot of the bar, and draw a line upward.
            path += f"M{_BAR_SPACING * index + 1.5} {_SPARKLINE_HEIGHT}v-{height * scale + _LOWEST_BAR:.1f}"
    return format_html(
        '<svg class="spark" role="img" aria-label="{0}" viewBox="0 0 {1} {2}" preserveAspectRatio="none">'
        '<title>{0}</title><path d="{3}"/></svg>',
        label,
        _BAR_SPACING * len(heights) - 1,
        _SPARKLINE_HEIGHT,
        path,
    )


@register.simple_tag
def change(now: int | Rate, before: int | Rate, is_significant: bool = False) -> SafeString:
    """Compare a figure that is better low with the period before. What could be chance gets no colour."""
    if _as_text(now) == _as_text(before):
        return mark_safe('<span class="note">As in the period before</span>')
    if _as_number(now) > _as_number(before):
        arrow, tone, direction = "↑", "bad", "Up"
    else:
        arrow, tone, direction = "↓", "good", "Down"
    if not is_significant:
        tone = "plain"
    html = '<span class="change {}"><span aria-hidden="true">{}</span> {} from {}</span>'
    return format_html(html, tone, arrow, direction, _as_text(before))


@register.filter
def against_before(comparison: Comparison, is_like_for_like: bool = True) -> SafeString:
    """Compare a table's rate with the period before. Only like for like gets a colour."""
    if not comparison.before.runs:
        return mark_safe('<span class="muted small">Nothing to compare</span>')
    return change(comparison.now, comparison.before, is_like_for_like and comparison.has_changed)


@register.filter
def number_cell(number: int | None, labels_text: str) -> SafeString:
    """Show a table's cell. On a phone, which has no headings, a label follows the number.

    Give a singular and a plural label as "flake,flakes".
    """
    forms = labels_text.split(",")
    label = forms[0] if number == 1 else forms[-1]
    if number is None:
        return format_html('<td class="number muted" data-label="{}">Unknown</td>', label)
    return format_html('<td class="number" data-label="{}">{}</td>', label, f"{number:,}")


def _as_number(figure: float | Rate) -> float:
    if isinstance(figure, Rate):
        return figure.value
    return figure


def _as_text(figure: int | Rate) -> str:
    if isinstance(figure, Rate):
        return wording.percent(figure.value)
    return f"{figure:,}"


@register.filter
def get(mapping: dict[int, object] | None, key: int) -> object:
    """Look up a key that is itself a variable. A missing mapping or key gives an empty string."""
    if not mapping:
        return ""
    return mapping.get(key, "")
