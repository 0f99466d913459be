"""Which failures may be let through. Whatever we can't account for blocks. See docs/gate.md."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from analysis.stats.enums import Verdict
from analysis.wording import count
from history import bulk
from history.models import AutomationEvent, Quarantine, Repository, Run
from history.queries.verdicts import Judged


@dataclass(frozen=True)
class Ruling:
    judged: Judged
    passes: bool
    reason: str  # all our own words


@dataclass(frozen=True)
class Decision:
    rulings: Sequence[Ruling]  # those that block first
    doubts: Sequence[str] = ()  # why there may be failures that we haven't seen; may name files and jobs

    @property
    def passes(self) -> bool:
        return not self.doubts and all(each.passes for each in self.rulings)

    @property
    def let_through(self) -> list[Ruling]:
        """The failures that would have made the build red."""
        return [each for each in self.rulings if each.passes and not each.judged.failure.passed_on_retry]

    @property
    def reason(self) -> str:
        if blocking := sum(not each.passes for each in self.rulings):
            verb = "blocks" if blocking == 1 else "block"
            return " ".join([f"{count(blocking, 'failure')} {verb} the build.", *self.doubts])
        if self.doubts:
            return " ".join(self.doubts)
        if self.let_through:
            return f"{count(len(self.let_through), 'failure')} let through, and nothing else failed."
        return "Every failure passed on retry." if self.rulings else "Nothing failed."


def rule(repository: Repository, failures: Sequence[Judged], *, trusts_flakes: bool = False) -> list[Ruling]:
    held = quarantines_of(repository, failures)
    rulings = [Ruling(each, *_rule(each, held.get(each.failure.pk), trusts_flakes)) for each in failures]
    return sorted(rulings, key=lambda each: each.passes)


def _rule(judged: Judged, quarantine: Quarantine | None, trusts_flakes: bool) -> tuple[bool, str]:
    if judged.failure.passed_on_retry:
        return True, "It passed on retry."
    if _is_never_excused(judged):
        return False, 'Someone marked this "never excuse".'
    if quarantine and not judged.verdict.excuses:
        return False, f"It is quarantined, but the flake doesn't explain this failure. {judged.reason}"
    if quarantine:
        return True, f"This way of failing is quarantined until {quarantine.expires_at:%Y-%m-%d}."
    if judged.verdict is Verdict.KNOWN_FLAKE:
        if trusts_flakes:
            return True, "It is a known flake, and this gate trusts those."
        return False, "It is a known flake that isn't quarantined: re-run the job."
    return False, judged.reason


def _is_never_excused(judged: Judged) -> bool:
    return judged.fingerprint.cluster.never_excuse or bool(judged.test and judged.test.never_excuse)


def quarantines_of(repository: Repository, failures: Sequence[Judged]) -> dict[int, Quarantine]:
    """By failure id, the quarantine in force for that test failing in that very way."""
    ways = Quarantine.fingerprints.through.objects.filter(
        quarantine__in=Quarantine.objects.in_force().filter(test__repository=repository)
    )
    held: defaultdict[int, dict[int, Quarantine]] = defaultdict(dict)
    # A generic fingerprint identifies nothing, so it can't tell the known way from a new one.
    for batch in bulk.batches({each.fingerprint.pk for each in failures if not each.fingerprint.is_generic}):
        for way in ways.filter(fingerprint__in=batch).select_related("quarantine__test"):
            test = way.quarantine.test
            held[way.fingerprint_id][test.joined_to_id or test.pk] = way.quarantine
    return {
        each.failure.pk: quarantine
        for each in failures
        if each.test
        and not _is_never_excused(each)
        and (quarantine := held[each.fingerprint.pk].get(each.test.pk))
    }


def record(
    repository: Repository,
    kind: AutomationEvent.Kind,
    run: Run | None,
    attempt_number: int,
    *,
    passed: bool,
    reason: str,
    is_dry_run: bool,
) -> None:
    """Asking again and getting the same answer adds no second record."""
    place = {"repository": repository, "kind": kind, "run": run, "attempt_number": attempt_number}
    said = {"passed": passed, "reason": reason, "is_dry_run": is_dry_run}
    if not (run and AutomationEvent.objects.filter(**place, **said).exists()):
        AutomationEvent.objects.create(**place, **said)
