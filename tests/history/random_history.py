"""Seeded random histories, written straight to the tables so that they can be long."""

import random
from datetime import UTC, datetime, timedelta

from history import store
from history.models import Attempt, Cluster, Failure, Fingerprint, Job, PendingUpdate, Test, TestSet, Variant
from history.packing import IdSet


class RandomHistory:
    """Runs overlap, are re-run late, sit on old bases, skip tests, and leave their logs unread."""

    def __init__(self, seed, shards=1):
        self.random = random.Random(seed)
        self.repository = store.add_repository(f"acme/random-{seed}-{shards}")
        self.now = datetime.now(UTC) - timedelta(days=300)
        self.tests = [Test.objects.create(repository=self.repository, key=key, name=key).pk for key in "abcd"]
        self._shards = shards
        self._variants = [self._variant(name) for name in ("linux", "windows", "macos")]
        self._fingerprints = [self._fingerprint(key) for key in "xy"]
        self._commits = {"main": [], "release": []}
        self._flake_rates = {}
        self._broken = set()
        self._attempts = []
        self._number = 0
        store.record_pull(self.repository, 100, base_branch="release")

    def grow(self, runs):
        for _ in range(runs):
            self.now += timedelta(seconds=self.random.uniform(1, 1500))
            if self._chance(0.08):
                self.now += timedelta(days=self.random.choice([1, 1, 1, 3, 15]))
            if self._chance(0.04) or not self._flake_rates:
                self._change_luck()
            if self._attempts and self._chance(0.2):
                self._rerun()
            else:
                self._attempt(self._run(), 1, self._variants)
            if self._chance(0.05):
                self.tell_commits(self.random.choice(["main", "release"]))

    def tell_commits(self, branch):
        """Until now, the branch's newest commits stood where their first runs did."""
        if self._commits[branch]:
            store.record_commits(
                self.repository, branch, self._commits[branch][-1].sha, self._commits[branch]
            )

    def _chance(self, share):
        return self.random.random() < share

    def _variant(self, name):
        known = IdSet.of(self.tests).pack()
        return Variant.objects.create(
            repository=self.repository, workflow="ci.yml", name=name, known_tests=known
        )

    def _fingerprint(self, key):
        cluster = Cluster.objects.create(repository=self.repository)
        return Fingerprint.objects.create(repository=self.repository, key=key, version=1, cluster=cluster)

    def _change_luck(self):
        if self._chance(0.2):
            self._variants = [*self._variants[1:], self._variant(f"renamed-{self.now}")]
        for test in [*self.tests, None]:
            for variant in self._variants:
                self._flake_rates[test, variant.pk] = self.random.choice([0, 0, 0, 0, 0.05, 0.4])

    def _run(self):
        self._number += 1
        branch = "release" if self._chance(0.15) else "main"
        commits = self._commits[branch]
        fields = {"branch": branch, "sha": f"{self._number:040x}"}
        if commits and self._chance(0.45):
            number = self.random.randrange(1, 6) + (10 if branch == "release" else 0)
            pull = store.record_pull(
                self.repository, number, head_branch=f"change-{number}", base_branch=branch
            )
            base = commits[-1] if self._chance(0.8) else self.random.choice(commits)
            fields |= {"branch": pull.head_branch, "base_sha": base.sha}
            if self._chance(0.8):
                fields |= {"event": "pull_request", "pull": pull}
        elif commits and self._chance(0.15):
            fields["sha"] = self.random.choice(commits[-3:]).sha
        else:
            self._land(commits, fields["sha"])
        return store.record_run(
            self.repository, str(self._number), created_at=self.now, workflow="ci.yml", **fields
        )

    def _land(self, commits, sha):
        parent = commits[-1].sha if commits else ""
        title = "Revert it" if self._chance(0.05) else "Change it"
        commits.append(store.CommitFacts(sha, parent, self.now - timedelta(seconds=1), title))
        if self._chance(0.3):
            self._broken = set()
        if self._chance(0.1):
            self._broken = {self.random.choice(self.tests)}

    def _rerun(self):
        run = self.random.choice(self._attempts[-3:] if self._chance(0.8) else self._attempts).run
        self._attempt(run, run.attempts.count() + 1, self._variants)

    def _attempt(self, run, number, variants):
        attempt = Attempt.objects.create(run=run, number=number, started_at=self.now)
        self._attempts.append(attempt)
        finished = [self.now]
        for variant in variants:
            if self._chance(0.85):
                dealt = self.random.sample(self.tests, len(self.tests))
                for shard in range(self._shards):
                    finished.append(
                        self._job(attempt, variant, shard, dealt[shard :: self._shards]).finished_at
                    )
        Attempt.objects.filter(pk=attempt.pk).update(finished_at=max(finished))
        PendingUpdate.objects.create(repository=self.repository, run=run, since=self.now)

    def _job(self, attempt, variant, shard, tests):
        skipped = [test for test in tests if self._chance(0.05)]
        ran = [test for test in tests if test not in skipped]
        failed = []
        for test in [*ran, None]:
            if test in self._broken or self._chance(self._flake_rates.get((test, variant.pk), 0)):
                failed.append(test)
        implied = Job.ImpliedPasses.NAMED_ONLY
        if self._chance(0.3):
            ran = [test for test in failed if test]
            implied = Job.ImpliedPasses.OTHERS_PASSED
            if not failed and self._chance(0.6):
                implied = Job.ImpliedPasses.OTHERS_ASSUMED
        job = Job.objects.create(
            attempt=attempt,
            key=f"{variant.name} {shard}",
            name=f"{variant.name} {shard}",
            variant=variant,
            started_at=self.now,
            finished_at=self.now + timedelta(seconds=self.random.uniform(60, 1800)),
            test_set=self._test_set(ran, skipped),
            implied_passes=implied,
            is_incident=self._chance(0.03),
            is_red=bool(failed),
        )
        for test in failed:
            Failure.objects.create(
                repository=self.repository,
                job=job,
                test_id=test,
                fingerprint=self._fingerprints[1 if self._chance(0.15) else 0],
                cause="test",
                passed_on_retry=self._chance(0.1),
                failed_tries=2 if self._chance(0.1) else 1,
                at=job.finished_at,
                is_counted=True,
            )
        return job

    def _test_set(self, ran, skipped):
        packed = {"ran": IdSet.of(ran).pack(), "skipped": IdSet.of(skipped).pack()}
        digest = (
            f"{sorted(self.tests.index(test) for test in ran)}{[self.tests.index(test) for test in skipped]}"
        )
        return TestSet.objects.get_or_create(repository=self.repository, digest=digest, defaults=packed)[0]
