"""Finds the CODEOWNERS owners of tests and quarantines, across repositories."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from analysis.codeowners import CodeOwners, is_name_for, split_owners
from analysis.results import TestName
from analysis.stats.enums import State
from history.expressions import Among
from history.models import Quarantine, Repository, Test

# Stands for the owner of whatever has none. Every real owner's name has an "@".
NO_OWNER = "none"


class OwnedTest(NamedTuple):
    id: int
    repository_id: int
    state: str


class Ownership:
    """Owners are in lower case here, since GitHub ignores the case of their names."""

    def __init__(self, repositories: Sequence[Repository]) -> None:
        self._files: dict[int, CodeOwners] = {}
        self._repositories: dict[str, list[Repository]] = {NO_OWNER: list(repositories)}
        for repository in repositories:
            codeowners = CodeOwners(repository.codeowners)
            self._files[repository.pk] = codeowners
            for owner in {owner.lower() for owner in codeowners.owners}:
                self._repositories.setdefault(owner, []).append(repository)

    def repositories_of(self, owner: str) -> list[Repository]:
        """Return those whose CODEOWNERS names the owner."""
        return self._repositories.get(owner, [])

    def owners_called(self, name: str) -> list[str]:
        """Return the owner with this very name, or else those for whom it is short."""
        name = name.lower()
        if name == NO_OWNER:
            return []
        if name in self._repositories:
            return [name]
        return [owner for owner in self._repositories if is_name_for(name, owner)]

    def tests_by_owner(
        self, repositories: Sequence[Repository], flaked_ids: Iterable[int]
    ) -> defaultdict[str, list[OwnedTest]]:
        """Return the repositories' flaky and broken tests, and those with these ids, under each owner."""
        ids = [repository.pk for repository in repositories]
        unhealthy = Test.objects.filter(Among("repository", ids), state__in=[State.FLAKY, State.BROKEN])
        test_ids = {*flaked_ids, *unhealthy.values_list("pk", flat=True)}
        tests = Test.objects.filter(Among("pk", test_ids))

        by_owner = defaultdict(list)
        fields = ("pk", "repository", "state", "joined_to", *TestName._fields)
        for test_id, repository_id, state, joined_to, *name in tests.values_list(*fields):
            if joined_to:
                continue
            for owner in self._owners_of(repository_id, TestName(*name)):
                by_owner[owner].append(OwnedTest(test_id, repository_id, state))
        return by_owner

    def quarantines_by_owner(self) -> defaultdict[str, list[Quarantine]]:
        """Return those that haven't been released, the first to expire first.

        One is listed under its test's owners, and under any other owner whom it was given to.
        """
        unreleased = Quarantine.objects.filter(released_at=None).with_coverage()
        by_owner = defaultdict(list)
        # Asked for by repository, SQLite would go through all the tests.
        for quarantine in unreleased.order_by("expires_at", "pk"):
            test = quarantine.test
            if test.repository_id not in self._files:
                continue
            owners = self._owners_of(test.repository_id, test.identity)
            for name in split_owners(quarantine.owner):
                owners.update(self.owners_called(name))
            for owner in owners:
                by_owner[owner].append(quarantine)
        return by_owner

    def _owners_of(self, repository_id: int, test: TestName) -> set[str]:
        owners = self._files[repository_id].of_test(test)
        return {owner.lower() for owner in owners} or {NO_OWNER}
