from collections.abc import Iterable
from typing import Literal, Self

from django.http import HttpRequest
from ninja import Field, Path, Query, Router, Schema, Status
from pydantic import ValidationError

from dashboard.api.auth import needs_token, repository_of
from ingest import uploads
from ingest.files import submit
from ingest.finishing import submit_finish
from ingest.sent_diffs import SHA, SentDiff, read_sent_diff
from ingest.upload_metadata import UploadMetadata

router = Router(tags=["uploads"], auth=needs_token)

# For `openapi_extra`: the body is read as a stream, so no parameter describes it.
_FILE = {"type": "string", "format": "binary"}
FILES_AS_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "application/octet-stream": {"schema": _FILE},
            "multipart/form-data": {
                "schema": {
                    "type": "object",
                    "properties": {"file": {"type": "array", "items": _FILE}, "diff": _FILE},
                }
            },
        },
    }
}


class Described(Schema):
    """The parameters that say where files came from. An empty one counts as not given."""

    run: str = Field("", description="The CI's id of the run. Joins the uploads of its jobs.")
    attempt: str = Field("", description="1, or higher for a re-run.")
    job: str = Field("", description="The job's name, with its matrix values. `tests` if not given.")
    workflow: str = ""
    commit: str = Field("", description="The commit's SHA; of a pull request, its head.")
    branch: str = Field("", description="Without it or `pr`, the default branch.")
    pr: str = Field("", description="The pull request's number.")
    runner: str = Field("", description="The machine's name.")
    path_prefix: str = Field("", description="In a monorepo, the folder in which the tests ran.")
    finished: Literal["", "0", "1", "false", "true"] = Field(
        "", description="`true` if every other job of this run has reported."
    )
    base: str = Field("", description="The whole SHA of the commit at which the part `diff` starts.")
    diff_of: Literal["", "change", "push"] = Field(
        "", description="What the diff covers. By default a `push` on a tracked branch, or else the `change`."
    )

    def with_form_fields(self, sent: uploads.Upload) -> Self:
        """Add the parameters that came in a multipart body, where any curl sends a value as it is."""
        if not sent.parameters.keys() & Described.model_fields.keys():
            return self  # other text parts have always been ignored
        _refuse_unknown(sent.parameters, list(Described.model_fields), "form field")
        values = self.model_dump()
        for name, value in sent.parameters.items():
            if value and values[name]:
                raise uploads.BadUpload(f"The parameter {name} is both in the address and in the body.")
            values[name] = value or values[name]
        try:
            return self.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            raise uploads.BadUpload(f"{problem['loc'][0]}: {problem['msg']}.") from None

    def metadata(self) -> UploadMetadata:
        return uploads.parse_metadata(self.model_dump(exclude={"finished", "base", "diff_of"}))

    def read_diff(self, sent: uploads.Upload) -> SentDiff | None:
        base = self.base.strip().lower()
        if base and not SHA.fullmatch(base):
            raise uploads.BadUpload("The parameter base must be a whole SHA, as `git rev-parse` prints it.")
        if sent.diff is None:
            return None
        return read_sent_diff(sent.diff, base, self.diff_of)

    @property
    def finishes_run(self) -> bool:
        """True if the sender says that a run with an id is finished. One without an id always is."""
        return self.finished in ("1", "true") and bool(self.run.strip())


def refuse_unknown_parameters(request: HttpRequest, *others: str) -> None:
    """Raise BadUpload for an unknown parameter. With `pr` misspelt, failures would count as main's."""
    _refuse_unknown(request.GET, [*Described.model_fields, *others], "parameter")


def _refuse_unknown(names: Iterable[str], known: list[str], noun: str) -> None:
    unknown = sorted(set(names) - set(known))
    if unknown:
        raise uploads.BadUpload(f"There is no {noun} {unknown[0]}: use {', '.join(known)}.")


class Accepted(Schema):
    files: int


@router.post("/uploads", response={202: Accepted}, openapi_extra=FILES_AS_BODY)
def upload(
    request: HttpRequest, owner: Path[str], name: Path[str], job: Query[Described]
) -> Status[Accepted]:
    """Send reports, logs or archives of one job. Once this answers 202, they are stored.

    In a multipart body, each parameter may be a form field instead: `--form-string "branch=fix/#12"`.
    """
    refuse_unknown_parameters(request)
    with uploads.receive_upload(request) as sent:
        job = job.with_form_fields(sent)
        metadata = job.metadata()
        submit(repository_of(request), metadata, sent.files, job.read_diff(sent))
    if job.finishes_run:
        submit_finish(repository_of(request), metadata)
    return Status(202, Accepted(files=len(sent.files)))


@router.post("/finish", response={202: Accepted})
def finish(
    request: HttpRequest, owner: Path[str], name: Path[str], job: Query[Described]
) -> Status[Accepted]:
    """Say that every job of a run has reported. Name the run as its uploads did."""
    refuse_unknown_parameters(request)
    metadata = job.metadata()
    if not metadata.run:
        raise uploads.BadUpload("The parameter run is missing: say which run has finished.")
    submit_finish(repository_of(request), metadata)
    return Status(202, Accepted(files=0))
