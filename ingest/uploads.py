"""Turns an HTTP request into what `ingest.files.submit` takes. No body is ever held whole in memory."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, BinaryIO, NamedTuple, cast

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, QueryDict, UnreadablePostError
from django.http.multipartparser import MultiPartParserError
from django.utils.datastructures import MultiValueDict

from analysis.limits import MB, UPLOAD_BYTES
from ingest.upload_metadata import UploadMetadata

Files = list[tuple[str, BinaryIO]]

TOO_LARGE = f"An upload may be at most {UPLOAD_BYTES // MB} MB as sent: zip the files, or send them apart."
CUT_SHORT = "The upload was cut short: send it again."
NO_FILE = "There is no file in this request: use curl's `--data-binary @FILE`, or `-F file=@FILE`."
DIFF_PART = "diff"  # the name of the part that says what changed; all others hold reports and logs


class Upload(NamedTuple):
    files: Files
    diff: BinaryIO | None
    parameters: dict[str, str]  # the parts that are text, and no file


class BadUpload(Exception):
    """An upload that we refuse. The message is for its sender, and `status` is the HTTP status."""

    def __init__(self, reason: str, status: int = 400) -> None:
        super().__init__(reason)
        self.status = status


def parse_metadata(parameters: Mapping[str, str]) -> UploadMetadata:
    """Build an upload's metadata from its query parameters. Raises BadUpload if one is invalid."""
    given: dict[str, Any] = {}
    for name, value in parameters.items():
        # CI variables are empty where they don't apply, so an empty parameter counts as not given.
        if value.strip():
            given[name] = value.strip()
    if given.get("pr") == "false":  # Travis CI and Buildkite, outside a pull request
        del given["pr"]
    for name in ("attempt", "pr"):
        if name in given:
            given[name] = _parse_number(given[name])
    if "commit" in given:
        given["commit"] = given["commit"].lower()
    if "branch" in given:
        given["branch"] = given["branch"].removeprefix("refs/heads/")
    try:
        return UploadMetadata(**given, is_live=True)
    except ValueError as error:
        raise BadUpload(f"The parameter {error}") from None


def _parse_number(text: str) -> int:
    """Return the number, or 0 for anything else, which UploadMetadata then refuses with its usual message."""
    if text.isdecimal() and len(text) < 20:
        return int(text)
    return 0


@contextmanager
def receive_upload(request: HttpRequest) -> Iterator[Upload]:
    """Yield a request's files: the parts of a multipart body, or else the body itself, of any type.

    The whole body has arrived before this yields, so a slow sender never holds a transaction open.
    """
    length = _content_length(request)
    with ExitStack() as open_files:
        memory_limit = settings.FILE_UPLOAD_MAX_MEMORY_SIZE
        body = cast(BinaryIO, open_files.enter_context(tempfile.SpooledTemporaryFile(memory_limit)))
        # Django's multipart parser would quietly drop a last part that was cut short.
        with suppress(UnreadablePostError):
            shutil.copyfileobj(request, body)
        if body.tell() < length:
            raise BadUpload(CUT_SHORT)
        body.seek(0)
        if request.content_type == "multipart/form-data":
            texts, fields = _parse_multipart(request, body)
            yield _sort_parts(texts, fields, open_files)
        else:
            yield Upload([("upload", body)], diff=None, parameters={})


def _sort_parts(texts: QueryDict, fields: MultiValueDict[str, UploadedFile], open_files: ExitStack) -> Upload:
    files = []
    diffs = []
    for name, parts in fields.lists():
        for part in parts:
            open_files.enter_context(part)
        if name == DIFF_PART:
            diffs = with_names(parts)
        else:
            files += with_names(parts)
    if not files:
        raise BadUpload(NO_FILE)
    if len(diffs) > 1:
        raise BadUpload("An upload may have only one diff.")
    parameters = {name: values[-1] for name, values in texts.lists()}
    return Upload(files, diffs[0][1] if diffs else None, parameters)


def with_names(parts: Iterable[UploadedFile]) -> Files:
    """Turn Django's uploaded files into pairs of a name and a stream."""
    return [(part.name or "upload", cast(BinaryIO, part.file)) for part in parts]


def _content_length(request: HttpRequest) -> int:
    """Return the checked Content-Length. Django reads no further than it, so this enforces the limit."""
    header = str(request.META.get("CONTENT_LENGTH") or "")
    if not header and "Transfer-Encoding" in request.headers:
        raise BadUpload("The upload has no Content-Length: send a file, not a pipe.", 411)
    if not header.isdecimal() or not int(header):
        raise BadUpload(NO_FILE)
    if int(header) > UPLOAD_BYTES:
        raise BadUpload(TOO_LARGE, 413)
    return int(header)


def _parse_multipart(
    request: HttpRequest, body: BinaryIO
) -> tuple[QueryDict, MultiValueDict[str, UploadedFile]]:
    try:
        return request.parse_file_upload(request.META, body)
    except TooManyFilesSent:
        limit = settings.DATA_UPLOAD_MAX_NUMBER_FILES
        raise BadUpload(
            f"An upload may have at most {limit} parts: send the files as one zip.", 413
        ) from None
    except (MultiPartParserError, RequestDataTooBig, TooManyFieldsSent):
        raise BadUpload("The multipart body can't be read: send each file with `-F file=@FILE`.") from None
