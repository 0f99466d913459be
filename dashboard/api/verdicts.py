"""How a verdict looks in JSON, wherever it appears.

These are plain pydantic models. A run can have thousands of failures, and ninja's `Schema` would
validate each of them again in every schema that contains it.
"""

from typing import Self

from pydantic import BaseModel, Field

from analysis.results import Cause
from analysis.stats.enums import Lean, Verdict
from analysis.stats.links import Link
from history import links
from history.models import Repository
from verdicts.failures import FailureVerdict


class EvidenceLink(BaseModel):
    label: str
    run: str
    attempt: int
    url: str

    @classmethod
    def of(cls, repository: Repository, link: Link) -> Self:
        url = links.to_attempt(repository, link.run, link.attempt)
        return cls(label=link.label, run=link.run, attempt=link.attempt, url=url)


class JudgedFailure(BaseModel):
    job: str
    test: str | None = Field(description="Null when the job failed with no test to blame.")
    test_id: int | None
    verdict: Verdict
    reason: str
    lean: Lean = Field(description="Where to look first. It may be wrong, and lets nothing through.")
    clues: list[str] = Field(description="The reasons for the lean, a sentence each.")
    clue_evidence: list[EvidenceLink] = Field(description="The attempts that the clues speak of.")
    later: str | None = Field(description="What was learned after the attempt finished.")
    evidence: list[EvidenceLink]
    cluster: int
    error: str
    cause: Cause
    passed_on_retry: bool

    @classmethod
    def of(cls, repository: Repository, judged: FailureVerdict) -> Self:
        clue_evidence = []
        for clue in judged.clues:
            clue_evidence += [EvidenceLink.of(repository, link) for link in clue.links]
        return cls(
            job=judged.failure.job.name,
            test=judged.test.name if judged.test else None,
            test_id=judged.test.pk if judged.test else None,
            verdict=judged.verdict,
            reason=judged.reason,
            lean=judged.lean,
            clues=[clue.sentence for clue in judged.clues],
            clue_evidence=clue_evidence,
            later=judged.later or None,
            evidence=[EvidenceLink.of(repository, link) for link in judged.links],
            cluster=judged.fingerprint.cluster_id,
            error=judged.fingerprint.title,
            cause=Cause(judged.failure.cause),
            passed_on_retry=judged.failure.passed_on_retry,
        )
