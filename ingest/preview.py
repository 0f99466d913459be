"""What `flakeboard parse` shows: files read and grouped, with nothing stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from analysis.files import FileResult, read_file, walk
from analysis.grouping import Grouped, Signature, compute_signature, group
from analysis.results import Cases, Cause, Failure, Unreadable
from analysis.wording import printable

_LONGEST_LINE = 200


@dataclass(slots=True)
class PreviewedFailure:
    """A failure, with the file it was read from and how it would be grouped."""

    file: str
    failure: Failure
    signature: Signature
    grouped: Grouped = field(init=False)  # known once every file is read


@dataclass(slots=True)
class Preview:
    """What was read from one argument of the command. An archive or a folder adds up its files."""

    file: str
    files_read: int = 0
    cases: Cases = field(default_factory=Cases)
    failures: list[PreviewedFailure] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def read(names: Sequence[str]) -> list[Preview]:
    """Read each named file or folder, and group the failures of all of them together."""
    previews = []
    failures = []
    for name in names:
        preview = _read_argument(name)
        previews.append(preview)
        failures.extend(preview.failures)
    groups = group([previewed.signature for previewed in failures])
    for previewed, grouped in zip(failures, groups, strict=True):
        previewed.grouped = grouped
    return previews


def _read_argument(name: str) -> Preview:
    preview = Preview(name)
    for result in _read_files(Path(name)):
        if result.reading:
            preview.files_read += 1
            preview.cases = _add_cases(preview.cases, result.reading.cases)
            for failure in result.reading.failures:
                preview.failures.append(PreviewedFailure(result.name, failure, compute_signature(failure)))
        elif Path(result.name) == Path(name):
            preview.errors.append(str(result.error))
        else:
            preview.errors.append(f"{result.name}: {result.error}")
    if not preview.files_read and not preview.errors:
        preview.errors.append("The folder holds no report and no log.")
    preview.failures.sort(key=lambda previewed: previewed.failure.passed_on_retry)
    return preview


def _add_cases(first: Cases, second: Cases) -> Cases:
    return Cases._make(a + b for a, b in zip(first, second, strict=True))


def _read_files(argument: Path) -> Iterator[FileResult]:
    for path in walk([argument]):
        try:
            with path.open("rb") as stream:
                yield from read_file(str(path), stream, in_folder=path != argument)
        except OSError as error:
            yield FileResult(str(path), "", None, Unreadable(f"The file can't be read: {error.strerror}."))


def as_json(preview: Preview) -> dict[str, Any]:
    return {
        "file": preview.file,
        "error": " ".join(preview.errors) or None,
        "cases": preview.cases._asdict(),
        "failures": [_failure_as_json(previewed) for previewed in preview.failures],
    }


def _failure_as_json(previewed: PreviewedFailure) -> dict[str, Any]:
    failure = previewed.failure
    return {
        "test": failure.test.name if failure.test else None,
        "passed_on_retry": failure.passed_on_retry,
        "failed_tries": failure.failed_tries,
        "exception": previewed.signature.exception,
        "message": previewed.signature.message,
        "cause": failure.cause.value,
        "step": failure.step,
        "file": previewed.file,
        "fingerprint": previewed.signature.fingerprint,
        "cluster": previewed.grouped.cluster,
        "similar": previewed.grouped.similar,
    }


def as_text(preview: Preview) -> str:
    lines = [f"{preview.file}: {_summary(preview)}"]
    for error in preview.errors:
        lines.append(f"  ERROR   {error}")
    for previewed in preview.failures:
        lines.append(_heading(previewed.failure))
        for detail in _details(previewed, show_file=preview.files_read > 1):
            lines.append(f"          {detail}")
    return "\n".join(printable(line).rstrip() for line in lines)


def _summary(preview: Preview) -> str:
    """Return the counts of an argument's tests, such as "12 passed, 1 failed in 3 files"."""
    if not preview.files_read:
        return "not read"
    counts = []
    for outcome, count in preview.cases._asdict().items():
        if count:
            counts.append(f"{count:,} {outcome}")
    summary = ", ".join(counts) or "no tests"
    if preview.files_read > 1:
        summary += f" in {preview.files_read} files"
    return summary


def _heading(failure: Failure) -> str:
    """Return a failure's first line, such as "FLAKY   test_pay (passed on try 2)"."""
    if failure.test:
        subject = failure.test.name
    else:
        subject = failure.step or "the job"

    label = "FAILED"
    notes = []
    if failure.cause is not Cause.TEST:
        notes.append(failure.cause.value)
    if failure.passed_on_retry:
        label = "FLAKY "
        notes.append(f"passed on try {failure.failed_tries + 1}")
    elif failure.failed_tries > 1:
        notes.append(f"failed {failure.failed_tries} times")

    if notes:
        return f"  {label}  {subject} ({', '.join(notes)})"
    return f"  {label}  {subject}"


def _details(previewed: PreviewedFailure, *, show_file: bool) -> list[str]:
    """Return the lines under a failure's heading: its error, its file, and how it is grouped."""
    signature = previewed.signature
    first_line = signature.message.strip().partition("\n")[0]
    if signature.exception and first_line:
        error = f"{signature.exception}: {first_line}"
    else:
        error = signature.exception or first_line

    details = []
    if error:
        details.append(error[:_LONGEST_LINE])
    if show_file:
        details.append(f"in {previewed.file}")
    details.append(f"fingerprint {signature.fingerprint[:12]}, cluster {previewed.grouped.cluster[:12]}")
    return details
