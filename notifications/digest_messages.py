"""Words the weekly digest."""

from analysis.codeowners import CodeOwners
from analysis.wording import count, one_line, percent
from history import links
from history.models import Quarantine, Repository, Test
from history.queries.comparison import Comparison
from history.queries.repositories import counted_together
from notifications.channels import unknown_owners
from notifications.digest_figures import CostlyFlake, Digest, load_digest
from notifications.messages import (
    LONGEST_NAME,
    MOST_IN_PAYLOAD,
    Json,
    Line,
    Message,
    Tone,
    day_in_words,
    describe_owners,
    short_name,
)
from notifications.models import Channel

ROWS_SHOWN = 5  # of each list


def write_digest(channel: Channel) -> Message:
    repository = channel.repository
    digest = load_digest(channel)
    title = f"{repository.full_name}: flakes in the week to {day_in_words(digest.last_day)}"
    if channel.owners:
        title += f", for {' and '.join(channel.owners)}"

    lines = _summary(channel, digest)
    if digest.costliest:
        lines.append(Line("The costliest flakes", is_heading=True))
    for flake in digest.costliest:
        lines += _flake_lines(repository, flake)
    fixed = [Line(f"• {short_name(test.name)}", _url_of(repository, test)) for test in digest.fixed]
    lines += _section("Fixed", fixed)
    overdue = [_overdue_line(repository, quarantine) for quarantine in digest.overdue]
    lines += _section("Overdue quarantines", overdue)
    lines += _owner_links(channel, digest)
    lines.append(Line("", _week_url(links.to_repository(repository), digest), "Open the dashboard"))
    return Message(title, Tone.INFO, lines, _payload(channel, digest))


def _summary(channel: Channel, digest: Digest) -> list[Line]:
    unknown = unknown_owners(channel)
    lines = []
    if unknown:
        lines.append(Line(f"CODEOWNERS doesn't name {' or '.join(unknown)}, so no test is theirs."))
        if unknown == channel.owners:
            return lines

    totals = digest.totals
    lines.append(Line(_describe_trend(totals.comparison, "Your flakes" if channel.owners else "Flakes")))
    if totals.knows_tests:
        lines.append(
            Line(f"Now: {count(totals.flaky_tests, 'flaky test')}, and {totals.broken_tests:,} broken.")
        )
    else:
        lines.append(Line("No job has named a test, so we can't say which tests are flaky."))
    return lines


def _describe_trend(comparison: Comparison, whose: str) -> str:
    now = comparison.now
    before = comparison.before
    if not now.runs:
        return "No runs came in that week, so we can't say how flaky they were."
    trend = f"{whose} turned {percent(now.value)} of runs red ({now.flakes:,} of {now.runs:,})"
    if not before.runs:
        return f"{trend}. The week before has no runs to compare with."
    earlier = f"{percent(before.value)} ({before.flakes:,} of {before.runs:,})"
    trend += f", against {earlier} the week before."
    if now.value != before.value and not comparison.has_changed:
        trend += " The difference could be chance."
    return trend


def _flake_lines(repository: Repository, flake: CostlyFlake) -> list[Line]:
    row = flake.row
    name = short_name(row.top_test.test.name)
    url = _url_of(repository, row.top_test.test)
    which = "It"
    if row.tests_hit > 1:
        name += f" and {count(row.tests_hit - 1, 'other test')}"
        url = links.to_cluster(repository, row.cluster.pk)
        which = "The first"

    costs = [f"{count(row.pulls_hit, 'pull request')} hit"]
    if row.ejections:
        costs.append(f"{count(row.ejections, 'ejection')} from the merge queue")
    if flake.cost.time_lost.phrase:
        costs.append(flake.cost.time_lost.phrase)
    rate = row.top_test.rate
    flaked = f"{which} flaked in {rate.flakes:,} of {count(rate.runs, 'run')}."
    return [
        Line(f"• {name}: {one_line(row.cluster.label, LONGEST_NAME)}", url),
        Line(f"{flaked} Cost: {', '.join(costs)}. {describe_owners(list(row.top_test.owners))}"),
    ]


def _overdue_line(repository: Repository, quarantine: Quarantine) -> Line:
    expired = day_in_words(quarantine.expires_at)
    text = f"• {short_name(quarantine.test.name)}: expired on {expired}. Owner: {quarantine.owner}"
    return Line(text, _url_of(repository, quarantine.test))


def _section(heading: str, rows: list[Line]) -> list[Line]:
    if not rows:
        return []
    lines = [Line(heading, is_heading=True), *rows[:ROWS_SHOWN]]
    if len(rows) > ROWS_SHOWN:
        lines.append(Line(f"… and {len(rows) - ROWS_SHOWN:,} more."))
    return lines


def _owner_links(channel: Channel, digest: Digest) -> list[Line]:
    owners = _owners_with_pages(channel)
    lines = []
    for owner in owners:
        url = _week_url(links.to_owner(owner), digest)
        lines.append(Line(f"{owner}, in all their repositories", url))
    return _section("More", lines)


def _owners_with_pages(channel: Channel) -> list[str]:
    if channel.repository not in counted_together(list(Repository.objects.defer("codeowners"))):
        return []
    codeowners = CodeOwners(channel.repository.codeowners)
    owners = []
    for name in channel.owners:
        for owner in sorted(codeowners.owners_called(name)):
            # A short name is written out, since another organisation's team may have it too.
            owners.append(name if name.lower() == owner.lower() else owner)
    return list(dict.fromkeys(owners))


def _week_url(page_url: str, digest: Digest) -> str:
    return f"{page_url}?since={digest.first_day}&until={digest.last_day}"


def _url_of(repository: Repository, test: Test) -> str:
    return links.to_test(repository, test.current_id)


def _payload(channel: Channel, digest: Digest) -> Json:
    repository = channel.repository
    totals = digest.totals
    return {
        "repository": repository.full_name,
        "url": links.to_repository(repository),
        "owners": channel.owners,
        "owner_urls": [links.to_owner(owner) for owner in _owners_with_pages(channel)],
        "first_day": str(digest.first_day),
        "last_day": str(digest.last_day),
        "runs": totals.comparison.now.runs,
        "runs_hit": totals.comparison.now.flakes,
        "runs_before": totals.comparison.before.runs,
        "runs_hit_before": totals.comparison.before.flakes,
        "flaky_tests": totals.flaky_tests,
        "broken_tests": totals.broken_tests,
        "costliest": [_flake_as_json(repository, flake) for flake in digest.costliest],
        "fixed": [_test_as_json(repository, test) for test in digest.fixed[:MOST_IN_PAYLOAD]],
        "overdue": [_overdue_as_json(repository, entry) for entry in digest.overdue[:MOST_IN_PAYLOAD]],
    }


def _test_as_json(repository: Repository, test: Test) -> Json:
    return {"id": test.pk, "name": test.name, "url": _url_of(repository, test)}


def _flake_as_json(repository: Repository, flake: CostlyFlake) -> Json:
    row = flake.row
    return {
        "test": {**_test_as_json(repository, row.top_test.test), **row.top_test.rate._asdict()},
        "error": row.cluster.label,
        "count": row.tests_hit,
        "pulls_hit": row.pulls_hit,
        "pulls_blocked": flake.cost.pulls_blocked,
        "ejections": row.ejections,
        "minutes_lost": flake.cost.time_lost.minutes,
        "untimed_jobs": flake.cost.time_lost.untimed_jobs,
    }


def _overdue_as_json(repository: Repository, quarantine: Quarantine) -> Json:
    return {
        "test": _test_as_json(repository, quarantine.test),
        "quarantine_owner": quarantine.owner,
        "expires_at": quarantine.expires_at.isoformat(),
    }
