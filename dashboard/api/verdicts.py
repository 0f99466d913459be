"""How a verdict looks in JSON, wherever it appears.

These are plain pydantic models. A run can have thousands of failures, and ninja's `Schema` would
validate each of them again in every schema that contains it.
"""

from typing import Self

from pydantic import BaseModel, Field

from analysis.results import Cause
from analysis.stats.enums import Verdict
from history import links
from history.models import Repository
from verdicts.failures import FailureVerdict


class EvidenceLink(BaseModel):
    label: str
    run: str
    attempt: int
    url: str


class JudgedFailure(BaseModel):
    job: str
    test: str | None = Field(description="Null when the job failed with no test to blame.")
    test_id: int | None
    verdict: Verdict
    reason: str
    later: str | None = Field(description="What was learned after the attempt finished.")
    evidence: list[EvidenceLink]
    cluster: int
    error: str
    cause: Cause
    passed_on_retry: bool

    @classmethod
    def of(cls, repository: Repository, judged: FailureVerdict) -> Self:
        evidence = []
        for link in judged.links:
            url = links.to_attempt(repository, link.run, link.attempt)
            evidence.append(EvidenceLink(label=link.label, run=link.run, attempt=link.attempt, url=url))
        return cls(
            job=judged.failure.job.name,
            test=judged.test.name if judged.test else None,
            test_id=judged.test.pk if judged.test else None,
            verdict=judged.verdict,
            reason=judged.reason,
            later=judged.later or None,
            evidence=evidence,
            cluster=judged.fingerprint.cluster_id,
            error=judged.fingerprint.title,
            cause=Cause(judged.failure.cause),
            passed_on_retry=judged.failure.passed_on_retry,
        )
