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
    def of_result(cls, repository: Repository, result: GateResult) -> Self:
        judged = JudgedFailure.of(repository, result.judged)
        return cls(**judged.model_dump(), blocks=not result.passes, ruling=result.reason)


class GateAnswer(Schema):
    passes: bool = Field(serialization_alias="pass")
    would_pass: bool = Field(description="The same as `pass`, except in a dry run.")
    reason: str
    failures: list[RuledFailure]


@router.post("/gate", response=GateAnswer, by_alias=True, openapi_extra=FILES_AS_BODY)
def judge(
    request: HttpRequest, owner: Path[str], name: Path[str], job: Query[Described], options: Query[Terms]
) -> GateAnswer | HttpResponse:
    """Store one job's reports, and say whether their failures may be let through.

    With `Accept: text/plain` the answer is for a job's log, and its first line is `pass` or `block`.
    """
    refuse_unknown_parameters(request, *Terms.model_fields)
    repository = repository_of(request)
    try:
        with uploads.receive_upload(request) as sent:
            _refuse_terms_in_body(sent)
            job = job.with_form_fields(sent)
            gate_request = gate.GateRequest(
                job.metadata(),
                trusts_flakes=bool(options.trust),
                step_outcome=options.outcome,
                is_dry_run=options.dry_run,
            )
            decision = gate.decide(repository, gate_request, sent.files, job.read_diff(sent))
    except PermanentError as error:
        raise HttpError(503, f"The files are stored, but reading them failed: {error}") from None
    if job.finishes_run:
        submit_finish(repository, gate_request.metadata)
    answer = _build_answer(repository, decision, options.dry_run)
    if request.get_preferred_type(["application/json", "text/plain"]) == "text/plain":
        return HttpResponse(_as_text(repository, answer), content_type="text/plain; charset=utf-8")
    return answer


def _refuse_terms_in_body(sent: uploads.Upload) -> None:
    """If `outcome=failure` were ignored there, a red step with clean reports would pass."""
    for name in Terms.model_fields:
        if name in sent.parameters:
            raise uploads.BadUpload(f"The parameter {name} belongs in the address, as in /gate?{name}=VALUE.")


def _build_answer(repository: Repository, decision: GateDecision, is_dry_run: bool) -> GateAnswer:
    passes = decision.passes
    reason = decision.reason
    if is_dry_run and decision.passes and decision.let_through:
        passes = False
        reason = f"Dry run: the gate would pass. {decision.reason}"
    failures = [RuledFailure.of_result(repository, result) for result in decision.results]
    return GateAnswer(passes=passes, would_pass=decision.passes, reason=reason, failures=failures)


def _as_text(repository: Repository, answer: GateAnswer) -> str:
    """Write the answer for a job's log. No line starts with a test's text, which could be a command."""
    lines = ["pass" if answer.passes else "block", f"Flakeboard: {one_line(answer.reason, 2000)}"]
    for failure in answer.failures[:FAILURES_PRINTED]:
        lines += [
            "",
            f"{'BLOCKS' if failure.blocks else 'PASSES'}  {one_line(failure.test or failure.job)}",
            f"  error: {one_line(failure.error)}",
            f"  why:   {one_line(failure.ruling, 1000)}",
        ]
        for clue in failure.clues:
            lines.append(f"  clue:  {one_line(clue, 500)}")
        lines.append(f"  more:  {links.to_cluster(repository, failure.cluster)}")
    if len(answer.failures) > FAILURES_PRINTED:
        lines += ["", f"And {len(answer.failures) - FAILURES_PRINTED:,} more."]
    text = "\n".join(lines) + "\n"
    # GitHub's and Azure's older commands work anywhere in a line.
    return text.replace("##[", "## [").replace("##vso[", "## vso[")
