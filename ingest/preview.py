"""What `flakeboard parse` shows: files read and grouped, with nothing stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from analysis.files import FileResult, link_retries, read_file, walk
from analysis.grouping import Grouped, Signature, compute_signature, group
from analysis.results import Cases, Cause, Failure, Unreadable
from analysis.wording import count, printable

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
    unnamed_passes: int = 0  # at least so many
    unnamed_retries: int = 0
    failures: list[PreviewedFailure] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def read(names: Sequence[str]) -> list[Preview]:
    """Read each named file or folder, and group the failures of all of them together."""
    results_by_argument = [list(_read_files(Path(name))) for name in names]
    link_retries(chain.from_iterable(results_by_argument))
    previews = []
    failures = []
    for name, results in zip(names, results_by_argument, strict=True):
        preview = _preview_argument(name, results)
        previews.append(preview)
        failures.extend(preview.failures)
    groups = group([previewed.signature for previewed in failures])
    for previewed, grouped in zip(failures, groups, strict=True):
        previewed.grouped = grouped
    return previews


def _preview_argument(name: str, results: list[FileResult]) -> Preview:
    preview = Preview(name)
    for result in results:
        if result.reading:
            preview.files_read += 1
            preview.cases = _add_cases(preview.cases, result.reading.cases)
            if result.reading.log:
                preview.unnamed_passes += result.reading.log.unnamed_passes
                preview.unnamed_retries += result.reading.log.unnamed_retries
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
        "unnamed_passes": preview.unnamed_passes,
        "unnamed_retries": preview.unnamed_retries,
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
    if preview.unnamed_retries:
        retries = count(preview.unnamed_retries, "time")
        lines.append(f"  FLAKY   pytest ran a test again {retries}, but names it only with -rR or -v")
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
    for outcome, number in preview.cases._asdict().items():
        if number:
            counts.append(f"{number:,} {outcome}")
    if preview.unnamed_passes:
        counts.append(f"at least {preview.unnamed_passes:,} passed without being named")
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
