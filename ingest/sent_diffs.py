"""The diff that may come with an upload. It is read at once, so that its source text is never stored."""

import base64
import json
import re
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, Self

from analysis.diffs import Diff, NotADiff, read_comparison, read_diff
from analysis.diffs.packing import pack_files, unpack_files
from analysis.limits import DIFF_BYTES, MB
from history import store
from history.merge_queue import parent_sha_in
from history.models import Run

SHA = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


@dataclass(frozen=True)
class SentDiff:
    diff: Diff
    base_sha: str = ""  # where it starts, if we know
    covers: str = ""  # "change", "push", or empty for whichever suits the run
    problem: str = ""  # why it couldn't be read

    def as_json(self) -> dict[str, Any]:
        files = base64.b64encode(pack_files(self.diff.files)).decode()
        return vars(self) | {"diff": [files, self.diff.is_complete]}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        files, is_complete = fields["diff"]
        diff = Diff(unpack_files(base64.b64decode(files)), is_complete)
        return cls(diff, fields["base_sha"], fields["covers"], fields["problem"])


def read_sent_diff(stream: BinaryIO, base_sha: str, covers: str) -> SentDiff:
    """Read a unified diff, or GitHub's comparison of two commits. A bad one must not cost the reports."""
    content = stream.read(DIFF_BYTES + 1)
    try:
        if len(content) > DIFF_BYTES:
            raise NotADiff(f"It is over {DIFF_BYTES // MB} MB.")
        if not content.lstrip().startswith(b"{"):
            return SentDiff(read_diff(content), base_sha, covers)
        diff, merge_base = _read_comparison(content)
    except NotADiff as error:
        return SentDiff(Diff(), problem=f"{error} So we don't know what changed.")
    if covers == "push" and base_sha not in ("", merge_base):
        diff = replace(diff, is_complete=False)  # a forced push also undid something
    return SentDiff(diff, merge_base, covers)


def _read_comparison(content: bytes) -> tuple[Diff, str]:
    try:
        diff, merge_base = read_comparison(json.loads(content))
        if SHA.fullmatch(merge_base):
            return diff, merge_base
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    raise NotADiff("It is neither a unified diff nor GitHub's comparison of two commits.")


def record_sent_diff(run: Run, sent: SentDiff) -> None:
    if sent.diff.is_unknown:
        return
    if run.is_tracked and run.sha and sent.covers != "change":
        store.record_commit_diffs(run.repository, [store.CommitDiffFacts(run.sha, sent.base_sha, sent.diff)])
    elif sent.covers == "push" and not run.is_tracked:
        # The change's earlier pushes touched files too.
        store.record_run_diff(run, replace(sent.diff, is_complete=False))
    elif _may_lack_pulls_ahead(run, sent):
        store.record_run_diff(run, replace(sent.diff, is_complete=False), sent.base_sha)
    else:
        store.record_run_diff(run, sent.diff, sent.base_sha)


def _may_lack_pulls_ahead(run: Run, sent: SentDiff) -> bool:
    """True if a merge queue's commit may hold more than the diff, since it was built on another one."""
    parent_sha = parent_sha_in(run.branch)
    if not run.is_in_merge_queue or sent.base_sha not in ("", parent_sha):
        return False
    repository = run.repository
    if repository.commits.filter(sha=parent_sha, branch=run.base_branch).exists():
        return False
    return not repository.runs.filter(sha=parent_sha, is_tracked=True).exists()
