from typing import Literal, Self

from django.http import HttpRequest, HttpResponse
from ninja import Field, Path, Query, Router, Schema
from ninja.errors import HttpError

from analysis.wording import one_line
from dashboard.api.auth import needs_token, repository_of
from dashboard.api.uploads import FILES_AS_BODY, Described, refuse_unknown_parameters
from dashboard.api.verdicts import JudgedFailure
from history import links
from history.models import Repository
from ingest import gate, uploads
from ingest.finishing import submit_finish
from verdicts.gate import GateDecision, GateResult
from work_queue.queue import PermanentError

router = Router(tags=["gate"], auth=needs_token)

FAILURES_PRINTED = 200


class Terms(Schema):
    trust: Literal["known_flake", ""] = Field("", description="`known_flake` lets those through as well.")
    outcome: Literal["success", "failure", ""] = Field(
        "", description="The test step's own. After `failure`, reports that show no failure block."
    )
    dry_run: bool = Field(False, description="Record the decision, but let no failure through.")


class RuledFailure(JudgedFailure):
    blocks: bool
    ruling: str = Field(description="Why it blocks, or why it is let through.")

    @classmethod
    def of_ruling(cls, repository: Repository, ruling: GateResult) -> Self:
        judged = JudgedFailure.of(repository, ruling.judged)
        return cls(**judged.model_dump(), blocks=not ruling.passes, ruling=ruling.reason)


class GateAnswer(Schema):
    passes: bool = Field(serialization_alias="pass")
    would_pass: bool = Field(description="The same as `pass`, except in a dry run.")
    reason: str
    failures: list[RuledFailure]


@router.post("/gate", response=GateAnswer, by_alias=True, openapi_extra=FILES_AS_BODY)
def judge(
    request: HttpRequest, owner: Path[str], name: Path[str], described: Query[Described], terms: Query[Terms]
) -> GateAnswer | HttpResponse:
    """Store one job's reports, and say whether their failures may be let through.

    With `Accept: text/plain` the answer is for a job's log, and its first line is `pass` or `block`.
    """
    refuse_unknown_parameters(request, *Terms.model_fields)
    repository = repository_of(request)
    asked = gate.GateRequest(
        described.metadata(),
        trusts_flakes=bool(terms.trust),
        step_outcome=terms.outcome,
        is_dry_run=terms.dry_run,
    )
    try:
        with uploads.receive_files(request) as files:
            decision = gate.decide(repository, asked, files)
    except PermanentError as error:
        raise HttpError(503, f"The files are stored, but reading them failed: {error}") from None
    if described.finishes_run:
        submit_finish(repository, asked.metadata)
    answer = _answer(repository, decision, terms.dry_run)
    if request.get_preferred_type(["application/json", "text/plain"]) == "text/plain":
        return HttpResponse(_as_text(repository, answer), content_type="text/plain; charset=utf-8")
    return answer


def _answer(repository: Repository, decision: GateDecision, is_dry_run: bool) -> GateAnswer:
    is_held_back = is_dry_run and decision.passes and bool(decision.let_through)
    return GateAnswer(
        passes=decision.passes and not is_held_back,
        would_pass=decision.passes,
        reason=f"Dry run: the gate would pass. {decision.reason}" if is_held_back else decision.reason,
        failures=[RuledFailure.of_ruling(repository, each) for each in decision.results],
    )


def _as_text(repository: Repository, answer: GateAnswer) -> str:
    """Every line opens with our own words, so that a CI runner takes none for a command."""
    lines = ["pass" if answer.passes else "block", f"Flakeboard: {one_line(answer.reason, 2000)}"]
    for each in answer.failures[:FAILURES_PRINTED]:
        lines += [
            "",
            f"{'BLOCKS' if each.blocks else 'PASSES'}  {one_line(each.test or each.job)}",
            f"  error: {one_line(each.error)}",
            f"  why:   {each.ruling}",
            f"  more:  {links.to_cluster(repository, each.cluster)}",
        ]
    if len(answer.failures) > FAILURES_PRINTED:
        lines += ["", f"And {len(answer.failures) - FAILURES_PRINTED:,} more."]
    # GitHub's and Azure's older commands work anywhere in a line.
    return "\n".join([*lines, ""]).replace("##[", "## [").replace("##vso[", "## vso[")
