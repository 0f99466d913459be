"""A run's artifacts: which are worth fetching, and which job each came from."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from analysis.files import FileResult, read_file
from analysis.limits import UPLOAD_BYTES
from analysis.results import Unreadable
from github_api.client import Client
from github_api.errors import BadCredential, NotFound, Refused
from history.models import Attempt, Failure, Job, Run
from history.store.adoption import CLOCKS_DIFFER_BY
from ingest.github.jobs import is_sampled
from ingest.github.work import moment, text
from ingest.models import FetchedArtifact

MOST_BYTES = UPLOAD_BYTES
TRIES_OF_A_NAME = 5  # after this many without a report, it is taken to hold none


@dataclass(frozen=True)
class Artifact:
    id: int
    name: str
    size: int
    created_at: datetime | None

    @property
    def family(self) -> str:
        return re.sub(r"[0-9a-f]{7,}|\d+", "#", self.name.lower())[:200]


class Shelf:
    """The artifacts of a run that we have yet to fetch. GitHub is asked only when somebody looks."""

    def __init__(self, client: Client, run: Run, attempts: Sequence[Attempt]) -> None:
        self.client, self.run, self.attempts = client, run, attempts
        self.listing_error = ""  # why GitHub wouldn't list them

    @cached_property
    def waiting(self) -> dict[int, Artifact]:
        """By id, since one name may be listed twice."""
        fetched = set(FetchedArtifact.objects.filter(run=self.run).values_list("github_id", flat=True))
        try:
            listed = list(self.client.pages(f"actions/runs/{self.run.key}/artifacts", "artifacts"))
        except Refused as error:
            self.listing_error = explain_refusal(self.client, error)
            return {}
        return {
            each["id"]: Artifact(
                each["id"], text(each["name"]), each["size_in_bytes"], moment(each["created_at"])
            )
            for each in listed
            if each["id"] not in fetched and not each.get("expired")
        }

    def attempt_of(self, artifact: Artifact) -> Attempt | None:
        if artifact.created_at is None:
            return self.attempts[0] if len(self.attempts) == 1 else None
        begun = [attempt for attempt in self.attempts if attempt.started_at <= artifact.created_at]
        return begun[-1] if begun else self.attempts[0]

    def take(self, artifact: Artifact) -> list[FileResult] | None:
        """Its reports. None if it is gone, or isn't worth a request. `Unreadable` if we can't have it."""
        del self.waiting[artifact.id]
        family = FetchedArtifact.objects.filter(repository=self.run.repository_id, family=artifact.family)
        if not family.filter(held_report=True).exists():
            is_barren = family[:TRIES_OF_A_NAME].count() == TRIES_OF_A_NAME and not is_sampled(artifact.id)
            if is_barren or artifact.size > MOST_BYTES:
                return None
        if artifact.size > MOST_BYTES:
            raise Unreadable(f"The artifact is larger than the limit of {MOST_BYTES >> 20} MB.")
        try:
            with self.client.download(f"actions/artifacts/{artifact.id}/zip", MOST_BYTES) as file:
                return list(read_file(artifact.name, file, reports_only=True))
        except NotFound:
            return None
        except Refused as error:
            raise Unreadable(explain_refusal(self.client, error)) from None

    def note_refused(self, artifact: Artifact) -> None:
        """Don't ask for it again. It gets no family, since we haven't seen whether it holds a report."""
        row = FetchedArtifact(
            run=self.run, github_id=artifact.id, repository_id=self.run.repository_id, held_report=False
        )
        FetchedArtifact.objects.bulk_create([row], ignore_conflicts=True)

    def note_fetched(self, artifact: Artifact, files: list[FileResult]) -> None:
        row = FetchedArtifact(
            run=self.run,
            github_id=artifact.id,
            repository_id=self.run.repository_id,
            family=artifact.family,
            held_report=any(file.reading for file in files),
        )
        FetchedArtifact.objects.bulk_create([row], ignore_conflicts=True)


def explain_refusal(client: Client, error: Refused) -> str:
    """Return why GitHub refused one file. Raises if it refuses us all of the repository's runs."""
    if isinstance(error, BadCredential):
        raise error
    client.get("actions/runs", per_page=1)
    return str(error)


def maker(artifact: Artifact, files: list[FileResult], jobs: list[Job]) -> Job | None:
    """Of an attempt's stored jobs, the one that uploaded it. None unless just one fits."""
    if named := [job for job in jobs if artifact.id in job.artifact_ids]:
        return named[0] if len(named) == 1 else None
    # Old versions of the upload action date an artifact by the end of the run.
    fitting = [job for job in jobs if _was_running(job, artifact.created_at)] or jobs
    if len(fitting) > 1:
        fitting = _best(fitting, lambda job: _words_in_common(artifact, job))
    if len(fitting) > 1:
        failed = {
            each.test.key for file in files if file.reading for each in file.reading.failures if each.test
        }
        fitting = _best(fitting, lambda job: bool(failed) and failed == _failed_in_log(job))
    return fitting[0] if len(fitting) == 1 else None


def _was_running(job: Job, at: datetime | None) -> bool:
    return bool(at and job.started_at - CLOCKS_DIFFER_BY <= at <= job.finished_at + CLOCKS_DIFFER_BY)


def _best(jobs: list[Job], score: Callable[[Job], int]) -> list[Job]:
    scores = [score(job) for job in jobs]
    return [job for job, own in zip(jobs, scores, strict=True) if own == max(scores)]


def _words_in_common(artifact: Artifact, job: Job) -> int:
    # Nearly every report's name says "test", whichever job made it.
    return len(_words(artifact.name) & _words(f"{job.name} {job.os}") - {"test", "tests"})


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+|\d+(?:\.\d+)*", name.lower()))


def _failed_in_log(job: Job) -> set[str]:
    failures = Failure.objects.filter(job=job, report__is_log=True, test__isnull=False)
    return set(failures.values_list("test__key", flat=True))
