"""Finds the run, pull request, commit, test, cluster or failure that an address or a number names."""

import re
from dataclasses import dataclass

from analysis.pasted.addresses import ID, PULL_NUMBER, SHA, Address, Kind
from history.models import Cluster, Failure, Job, PullRequest, Repository, Run, Test
from history.queries.clusters import resolve_cluster

WHY_MISSING = "It may not have been read yet, or be older than our history."


@dataclass(frozen=True)
class Target:
    """One thing. A run may come with the attempt, the job or the commit that was asked for."""

    run: Run | None = None
    attempt: int | None = None
    job: Job | None = None
    commit: str = ""  # the start of a SHA, whose newest run is `run`
    pull: PullRequest | None = None
    test: Test | None = None
    cluster: Cluster | None = None
    failure: Failure | None = None


def find_by_address(repository: Repository, address: Address) -> Target | None:
    if not is_in_repository(address, repository):
        return None
    key = address.key
    match address.kind:
        case Kind.RUN:
            return _find_run(repository, address) or _find_job(repository, key)  # as in a check's address
        case Kind.JOB:
            return _find_job(repository, key)
        case Kind.PULL:
            return _find_pull(repository, key)
        case Kind.COMMIT:
            return _find_commit(repository, key)
        case Kind.TEST:
            test = repository.tests.resolve(int(key))
            return Target(test=test) if test else None
        case Kind.CLUSTER:
            cluster = resolve_cluster(repository, int(key))
            return Target(cluster=cluster) if cluster else None
        case Kind.FAILURE:
            failure = repository.failures.filter(pk=int(key)).first()
            return Target(failure=failure) if failure else None


def is_in_repository(address: Address, repository: Repository) -> bool:
    return address.repository.lower() in ("", repository.full_name.lower())


def why_missing(repository: Repository, address: Address) -> str:
    if not is_in_repository(address, repository):
        return f"That address is of {address.repository}, not {repository.full_name}."
    if address.kind is Kind.PULL:
        return f"We have no run of pull request {address.key}. {WHY_MISSING}"
    if address.kind is Kind.COMMIT:
        return f"We have no run of commit {address.key[:12]}. {WHY_MISSING}"
    if address.kind in (Kind.RUN, Kind.JOB):
        return f"We have no {address.kind} {address.key[:40]}. {WHY_MISSING}"
    return f"There is no {address.kind} {address.key} in {repository.full_name}."


def find_by_key(repository: Repository, key: str) -> Target | None:
    """Try the key as a run's, a pull request's, a commit's and a job's, in that order."""
    return (
        _find_run(repository, Address("", Kind.RUN, key))
        or _find_pull(repository, key)
        or _find_commit(repository, key.lower())
        or _find_job(repository, key)
    )


def _find_run(repository: Repository, address: Address) -> Target | None:
    run = repository.runs.filter(key=address.key).first()
    if run is None:
        return None
    job = None
    if address.job_id:
        job = Job.objects.filter(attempt__run=run, github_id=address.job_id).first()
    return Target(run=run, attempt=address.attempt, job=job)


def _find_job(repository: Repository, github_id: str) -> Target | None:
    if not re.fullmatch(ID, github_id):
        return None
    job = Job.objects.filter(variant__repository=repository, github_id=int(github_id)).first()
    return Target(run=job.attempt.run, job=job) if job else None


def _find_pull(repository: Repository, number: str) -> Target | None:
    if not re.fullmatch(PULL_NUMBER, number):
        return None
    pull = repository.pulls.filter(number=int(number)).first()
    return Target(pull=pull) if pull else None


def _find_commit(repository: Repository, sha: str) -> Target | None:
    if not re.fullmatch(SHA, sha):
        return None
    newest_run = repository.runs.filter(sha__startswith=sha).newest_first().first()
    if newest_run:
        return Target(run=newest_run, commit=sha)
    # A pull request's log names the merge commit that it tested, which is no run's own.
    job = Job.objects.filter(variant__repository=repository, tested_sha__startswith=sha).last()
    return Target(run=job.attempt.run) if job else None
