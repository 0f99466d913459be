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
class Finding:
    file: str
    failure: Failure
    signature: Signature
    grouped: Grouped = field(init=False)  # known once every file is read


@dataclass(slots=True)
class Preview:
    """One argument. An archive or a folder is the sum of the files in it."""

    file: str
    files_read: int = 0
    cases: Cases = field(default_factory=Cases)
    findings: list[Finding] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def read(names: Sequence[str]) -> list[Preview]:
    previews = [_preview(name) for name in names]
    findings = [finding for preview in previews for finding in preview.findings]
    for finding, grouped in zip(findings, group([finding.signature for finding in findings]), strict=True):
        finding.grouped = grouped
    return previews


def _preview(name: str) -> Preview:
    preview = Preview(name)
    for result in _results(Path(name)):
        if result.reading:
            preview.files_read += 1
            preview.cases = Cases(*map(sum, zip(preview.cases, result.reading.cases, strict=True)))
            preview.findings += [
                Finding(result.name, found, compute_signature(found)) for found in result.reading.failures
            ]
        else:
            is_whole = Path(result.name) == Path(name)
            preview.errors.append(str(result.error) if is_whole else f"{result.name}: {result.error}")
    if not preview.files_read and not preview.errors:
        preview.errors.append("The folder holds no report and no log.")
    preview.findings.sort(key=lambda finding: finding.failure.passed_on_retry)
    return preview


def _results(given: Path) -> Iterator[FileResult]:
    for path in walk([given]):
        try:
            with path.open("rb") as stream:
                yield from read_file(str(path), stream, in_folder=path != given)
        except OSError as error:
            yield FileResult(str(path), "", None, Unreadable(f"The file can't be read: {error.strerror}."))


def as_json(preview: Preview) -> dict[str, Any]:
    return {
        "file": preview.file,
        "error": " ".join(preview.errors) or None,
        "cases": preview.cases._asdict(),
        "failures": [
            {
                "test": finding.failure.test.name if finding.failure.test else None,
                "passed_on_retry": finding.failure.passed_on_retry,
                "failed_tries": finding.failure.failed_tries,
                "exception": finding.signature.exception,
                "message": finding.signature.message,
                "cause": finding.failure.cause.value,
                "step": finding.failure.step,
                "file": finding.file,
                "fingerprint": finding.signature.fingerprint,
                "cluster": finding.grouped.cluster,
                "similar": finding.grouped.similar,
            }
            for finding in preview.findings
        ],
    }


def as_text(preview: Preview) -> str:
    lines = [f"{preview.file}: {_summary(preview)}"]
    lines += [f"  ERROR   {error}" for error in preview.errors]
    for finding in preview.findings:
        lines += _describe(finding, names_file=preview.files_read > 1)
    return "\n".join(printable(line).rstrip() for line in lines)


def _summary(preview: Preview) -> str:
    if not preview.files_read:
        return "not read"
    counts = ", ".join(f"{count:,} {word}" for word, count in preview.cases._asdict().items() if count)
    return (counts or "no tests") + (f" in {preview.files_read} files" if preview.files_read > 1 else "")


def _describe(finding: Finding, *, names_file: bool) -> list[str]:
    failure, signature = finding.failure, finding.signature
    subject = failure.test.name if failure.test else failure.step or "the job"
    notes = [] if failure.cause is Cause.TEST else [failure.cause.value]
    if failure.passed_on_retry:
        notes.append(f"passed on try {failure.failed_tries + 1}")
    elif failure.failed_tries > 1:
        notes.append(f"failed {failure.failed_tries} times")
    label = "FLAKY " if failure.passed_on_retry else "FAILED"
    said = ": ".join(filter(None, (signature.exception, signature.message.strip().partition("\n")[0])))
    keys = f"fingerprint {signature.fingerprint[:12]}, cluster {finding.grouped.cluster[:12]}"
    details = [said[:_LONGEST_LINE], f"in {finding.file}" if names_file else "", keys]
    heading = f"  {label}  {subject}" + (f" ({', '.join(notes)})" if notes else "")
    return [heading, *(f"          {detail}" for detail in details if detail)]
