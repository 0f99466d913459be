"""Lists and downloads a run's artifacts, skipping those that never hold a report."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property

from analysis.files import FileResult, link_retries, read_file
from analysis.limits import MB, UPLOAD_BYTES
from analysis.results import Unreadable
from github_api.client import Client
from github_api.errors import BadCredential, NotFound, Refused
from history.models import Attempt, Run
from history.store.job_matching import Artifact
from ingest.github.jobs import is_sampled
from ingest.github.payloads import clean_text, parse_time
from ingest.models import FetchedArtifact

MOST_BYTES = UPLOAD_BYTES
TRIES_OF_A_NAME = 5  # after this many downloads without a report, we assume that a name never holds one


class PendingArtifacts:
    """The artifacts of a run that we have yet to fetch."""

    def __init__(
        self, client: Client, run: Run, attempts: Sequence[Attempt], refetched_names: Collection[str] = ()
    ) -> None:
        self.client = client
        self.run = run
        self.attempts = attempts  # the oldest first
        self.refetched_names = refetched_names  # of refused files that somebody has asked for again
        self.listing_error = ""  # why GitHub wouldn't list them

    @cached_property
    def by_id(self) -> dict[int, Artifact]:
        """The first use asks GitHub. The key is the id because one name may be listed twice."""
        fetched_ids = set(FetchedArtifact.objects.filter(run=self.run).values_list("github_id", flat=True))
        try:
            listed = list(self.client.pages(f"actions/runs/{self.run.key}/artifacts", "artifacts"))
        except Refused as error:
            self.listing_error = explain_refusal(self.client, error)
            return {}
        pending = {}
        for entry in listed:
            if entry["id"] in fetched_ids or entry.get("expired"):
                continue
            pending[entry["id"]] = Artifact(
                id=entry["id"],
                name=clean_text(entry["name"]),
                size=entry["size_in_bytes"],
                created_at=parse_time(entry["created_at"]),
            )
        return pending

    def attempt_of(self, artifact: Artifact) -> Attempt | None:
        """Return the attempt during which the artifact was made, or None if we can't tell."""
        if len(self.attempts) == 1:
            return self.attempts[0]
        if artifact.created_at is None:
            return None
        for attempt in reversed(self.attempts):
            if attempt.started_at <= artifact.created_at:
                return attempt
        return self.attempts[0]

    def download(self, artifact: Artifact) -> list[FileResult] | None:
        """Return the artifact's reports, or None if it is gone or isn't worth a request.

        Raises `Unreadable` if it is too large, or if GitHub refuses it.
        """
        del self.by_id[artifact.id]
        if not self.is_asked_for(artifact) and not self._may_hold_reports(artifact):
            return None
        if artifact.size > MOST_BYTES:
            raise Unreadable(f"The artifact is larger than the limit of {MOST_BYTES // MB} MB.")
        try:
            with self.client.download(f"actions/artifacts/{artifact.id}/zip", MOST_BYTES) as file:
                files = list(read_file(artifact.name, file, reports_only=True))
        except NotFound:
            return None
        except Refused as error:
            raise Unreadable(explain_refusal(self.client, error)) from None
        link_retries(files)
        return files

    def record_fetched(self, artifact: Artifact, files: list[FileResult]) -> None:
        """Remember that we have this artifact, and whether its name is one that holds reports."""
        self._record(artifact, _family(artifact), held_report=any(file.reading for file in files))

    def record_refused(self, artifact: Artifact) -> None:
        """Don't ask for it again. It gets no family, since we haven't seen whether it holds a report."""
        self._record(artifact, family="", held_report=False)

    def _record(self, artifact: Artifact, family: str, held_report: bool) -> None:
        row = FetchedArtifact(
            run=self.run,
            github_id=artifact.id,
            repository_id=self.run.repository_id,
            family=family,
            held_report=held_report,
        )
        FetchedArtifact.objects.bulk_create([row], ignore_conflicts=True)

    def is_asked_for(self, artifact: Artifact) -> bool:
        """True if it, or a file in it, was refused, and somebody has asked for it again."""
        return any(name.partition("/")[0] == artifact.name for name in self.refetched_names)

    def _may_hold_reports(self, artifact: Artifact) -> bool:
        """Judge by the earlier artifacts that had such a name."""
        earlier = FetchedArtifact.objects.filter(repository=self.run.repository_id, family=_family(artifact))
        if earlier.filter(held_report=True).exists():
            return True
        if artifact.size > MOST_BYTES:
            return False
        return is_sampled(artifact.id) or earlier[:TRIES_OF_A_NAME].count() < TRIES_OF_A_NAME


def _family(artifact: Artifact) -> str:
    """Return its name with numbers and hashes masked: "wheel-3-1a2b3c4" becomes "wheel-#-#"."""
    return re.sub(r"[0-9a-f]{7,}|\d+", "#", artifact.name.lower())[:200]


def explain_refusal(client: Client, error: Refused) -> str:
    """Return why GitHub refused one file. Raises if it refuses us all of the repository's runs."""
    if isinstance(error, BadCredential):
        raise error
    client.get("actions/runs", per_page=1)
    return str(error)
