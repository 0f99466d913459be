"""A list of test names that takes little memory, for reports with up to a million cases."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress, starmap
from typing import overload

from analysis.identity import MAX_CACHED_CASES, NameParts, from_cases, identify_case
from analysis.results import TestName

_SEPARATOR = "\0"  # XML can't hold it, so no name does


class LazyTestNames(Sequence[TestName]):
    """Holds the parts of each name in columns, and makes a `TestName` only when one is asked for.

    A `TestName` takes four times the memory of its parts.
    """

    def __init__(self, classnames: list[str], names: list[str], files: list[str], runners: list[str]) -> None:
        self.classnames = classnames
        self.names = names
        self.files = files
        self.runners = runners

    def __len__(self) -> int:
        return len(self.classnames)

    @overload
    def __getitem__(self, index: int) -> TestName: ...
    @overload
    def __getitem__(self, index: slice) -> "LazyTestNames": ...
    def __getitem__(self, index: int | slice) -> "TestName | LazyTestNames":
        if isinstance(index, slice):
            return LazyTestNames(
                self.classnames[index], self.names[index], self.files[index], self.runners[index]
            )
        classname, name, file, runner = self.parts_at(index)
        return identify_case(classname, name, file, runner)

    def __iter__(self) -> Iterator[TestName]:
        return starmap(identify_case, self.parts())

    def parts(self) -> Iterator[NameParts]:
        return zip(self.classnames, self.names, self.files, self.runners, strict=True)

    def parts_at(self, index: int) -> NameParts:
        return self.classnames[index], self.names[index], self.files[index], self.runners[index]

    def has_repeated_names(self) -> bool:
        """Returns whether two tests have the same name, even if their classes differ."""
        return len(set(self.names)) < len(self)

    def append(self, parts: NameParts) -> None:
        classname, name, file, runner = parts
        self.classnames.append(classname)
        self.names.append(name)
        self.files.append(file)
        self.runners.append(runner)

    def extend(self, other: "LazyTestNames", start: int, stop: int) -> None:
        """Appends `other[start:stop]`."""
        self.classnames += other.classnames[start:stop]
        self.names += other.names[start:stop]
        self.files += other.files[start:stop]
        self.runners += other.runners[start:stop]

    def filtered(self, keep: list[bool]) -> "LazyTestNames":
        """Returns the tests at whose index `keep` is true."""
        return LazyTestNames(
            list(compress(self.classnames, keep)),
            list(compress(self.names, keep)),
            list(compress(self.files, keep)),
            list(compress(self.runners, keep)),
        )

    def to_list_if_small(self) -> Sequence[TestName]:
        """Returns an ordinary list, or this object if it has more names than the cache can hold."""
        if len(self) > MAX_CACHED_CASES:
            return self
        if len(self) == 0:
            return []
        cached = _identify_all(
            _SEPARATOR.join(self.classnames),
            _SEPARATOR.join(self.names),
            _SEPARATOR.join(self.files),
            _SEPARATOR.join(self.runners),
        )
        return list(cached)


@lru_cache(16)
def _identify_all(classnames: str, names: str, files: str, runners: str) -> list[TestName]:
    """Makes the names of a whole report. Each column comes joined into one string, to be the cache's key.

    A job's report nearly always lists the same tests as its last one, and one look-up beats thousands.
    """
    cases = zip(
        classnames.split(_SEPARATOR),
        names.split(_SEPARATOR),
        files.split(_SEPARATOR),
        runners.split(_SEPARATOR),
        strict=True,
    )
    return from_cases(cases)
