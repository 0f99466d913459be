"""The tests of a report's tries, held as the parts that it wrote."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress, starmap
from typing import overload

from analysis.identity import REMEMBERED_CASES, Parts, from_cases, identify_case
from analysis.results import TestName

_BETWEEN = "\0"  # XML can't hold it


class Names(Sequence[TestName]):
    """A `TestName` takes four times the memory of its parts, so each is made when it is asked for."""

    def __init__(self, classnames: list[str], names: list[str], files: list[str], runners: list[str]) -> None:
        self._columns = classnames, names, files, runners

    def __len__(self) -> int:
        return len(self._columns[0])

    @overload
    def __getitem__(self, at: int) -> TestName: ...
    @overload
    def __getitem__(self, at: slice) -> "Names": ...
    def __getitem__(self, at: int | slice) -> "TestName | Names":
        if isinstance(at, slice):
            return Names(*(column[at] for column in self._columns))
        return identify_case(*self.parts_at(at))

    def __iter__(self) -> Iterator[TestName]:
        return starmap(identify_case, self.parts())

    def parts(self) -> Iterator[Parts]:
        return zip(*self._columns, strict=True)

    def parts_at(self, at: int) -> Parts:
        classnames, names, files, runners = self._columns
        return classnames[at], names[at], files[at], runners[at]

    def may_repeat(self) -> bool:
        return len(set(self._columns[1])) < len(self)

    def append(self, parts: Parts) -> None:
        for column, part in zip(self._columns, parts, strict=True):
            column.append(part)

    def extend(self, other: "Names", start: int, stop: int) -> None:
        for column, source in zip(self._columns, other._columns, strict=True):
            column += source[start:stop]

    def only(self, kept: list[bool]) -> "Names":
        return Names(*(list(compress(column, kept)) for column in self._columns))

    def settled(self) -> Sequence[TestName]:
        """A plain list, unless there are too many to remember."""
        if len(self) > REMEMBERED_CASES:
            return self
        return list(_identify_all(*map(_BETWEEN.join, self._columns))) if self else []


@lru_cache(16)
def _identify_all(*columns: str) -> list[TestName]:
    """A job's report nearly always lists what its last one did, and one look-up beats thousands."""
    classnames, names, files, runners = (column.split(_BETWEEN) for column in columns)
    return from_cases(zip(classnames, names, files, runners, strict=True))
