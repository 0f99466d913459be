from history.models import Failure


def paths(repository):
    """Every page of a repository, about its newest failure of a test in a pull request."""
    failures = Failure.objects.counted().filter(repository=repository, test__isnull=False)
    failure = failures.exclude(job__attempt__run__pull=None).order_by("-at", "pk").first()
    test, cluster, run = failure.test_id, failure.fingerprint.cluster_id, failure.job.attempt.run
    pages = [
        *(
            "",
            "/tests",
            f"/tests/{test}",
            f"/tests/{test}/triage/quarantine",
            "/clusters",
            f"/clusters/{cluster}",
            f"/clusters/{cluster}/tests",
        ),
        *("/runs", f"/runs/{run.key}", f"/pulls/{run.pull.number}", f"/failures/{failure.pk}"),
        *("/lookup", "/quarantine"),
    ]
    return ["/", "/owners/none", *(f"/r/{repository.full_name}{page}" for page in pages)]
