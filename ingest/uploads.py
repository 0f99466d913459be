"""Turns an HTTP request into what `ingest.files.submit` takes. No body is ever held whole in memory."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, BinaryIO, cast

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, UnreadablePostError
from django.http.multipartparser import MultiPartParserError

from analysis.limits import MB, UPLOAD_BYTES
from ingest.files import Origin

Files = list[tuple[str, BinaryIO]]

TOO_LARGE = f"An upload may be at most {UPLOAD_BYTES // MB} MB as sent: zip the files, or send them apart."
CUT_SHORT = "The upload was cut short: send it again."
NOTHING = "There is no file in this request: use curl's `--data-binary @FILE`, or `-F file=@FILE`."


class BadUpload(Exception):
    def __init__(self, reason: str, status: int = 400) -> None:
        super().__init__(reason)
        self.status = status


def origin_from(parameters: Mapping[str, str]) -> Origin:
    """CI variables are empty where they don't apply, so an empty parameter counts as not given."""
    given: dict[str, Any] = {name: value.strip() for name, value in parameters.items() if value.strip()}
    if given.get("pr") == "false":  # Travis CI and Buildkite, outside a pull request
        del given["pr"]
    for name in ("attempt", "pr"):
        if name in given:
            given[name] = int(given[name]) if given[name].isdecimal() and len(given[name]) < 20 else 0
    if "commit" in given:
        given["commit"] = given["commit"].lower()
    if "branch" in given:
        given["branch"] = given["branch"].removeprefix("refs/heads/")
    try:
        return Origin(**given, is_live=True)
    except ValueError as mistake:
        raise BadUpload(f"The parameter {mistake}") from None


@contextmanager
def files_in(request: HttpRequest) -> Iterator[Files]:
    """The parts of a multipart body, or else the body itself, whatever type it claims.

    All has arrived before this yields, so that a slow sender never holds a transaction open.
    """
    length = _announced_length(request)
    with ExitStack() as open_files:
        in_memory = settings.FILE_UPLOAD_MAX_MEMORY_SIZE
        body = cast(BinaryIO, open_files.enter_context(tempfile.SpooledTemporaryFile(in_memory)))
        # Django's multipart parser would quietly drop a last part that was cut short.
        with suppress(UnreadablePostError):
            shutil.copyfileobj(request, body)
        if body.tell() < length:
            raise BadUpload(CUT_SHORT)
        body.seek(0)
        if request.content_type == "multipart/form-data":
            yield named(open_files.enter_context(part) for part in _parts(request, body))
        else:
            yield [("upload", body)]


def named(parts: Iterable[UploadedFile]) -> Files:
    return [(part.name or "upload", cast(BinaryIO, part.file)) for part in parts]


def _announced_length(request: HttpRequest) -> int:
    """Django reads no further than this, so checking it enforces the limit."""
    announced = str(request.META.get("CONTENT_LENGTH") or "")
    if not announced and "Transfer-Encoding" in request.headers:
        raise BadUpload("The upload has no Content-Length: send a file, not a pipe.", 411)
    if not announced.isdecimal() or not int(announced):
        raise BadUpload(NOTHING)
    if int(announced) > UPLOAD_BYTES:
        raise BadUpload(TOO_LARGE, 413)
    return int(announced)


def _parts(request: HttpRequest, body: BinaryIO) -> list[UploadedFile]:
    try:
        _, fields = request.parse_file_upload(request.META, body)
    except TooManyFilesSent:
        most = settings.DATA_UPLOAD_MAX_NUMBER_FILES
        raise BadUpload(f"An upload may have at most {most} parts: send the files as one zip.", 413) from None
    except (MultiPartParserError, RequestDataTooBig, TooManyFieldsSent):
        raise BadUpload("The multipart body can't be read: send each file with `-F file=@FILE`.") from None
    if not fields:
        raise BadUpload(NOTHING)
    return [part for _, parts in fields.lists() for part in parts]
