"""Splits the log of a whole run into its jobs. `gh run view --log` prints them one after another:

    test (linux)<TAB>Run pytest<TAB>2026-01-06T08:12:35.0000000Z 1 failed, 3 passed in 0.12s
    test (macos)<TAB>Run pytest<TAB>2026-01-06T08:12:41.0000000Z 4 passed in 0.15s

Read as one job, that would be a test that failed and then passed on a retry.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter

from analysis.limits import LOG_JOBS
from analysis.logs.decoding import STAMP, remove_escape_sequences
from analysis.results import Unreadable

# What follows the newline before a line of a job. A job's first line may have a byte-order mark.
_COLUMNS = rf"(?P<job>[^\t\n]{{1,1000}}+)\t[^\t\n]++\t\ufeff?{STAMP}"
_LINE_OF_ANY_JOB = re.compile(rf"\n{_COLUMNS}")
_LINE_OF_A_SINGLE_LOG = re.compile(rf"\n\ufeff?{STAMP}")


def split_into_jobs(blocks: Iterable[str]) -> Iterator[tuple[str, Iterator[str]]]:
    """Yields each job's name with its blocks. Any other log is a single job, with "" for its name.

    Read a job's blocks before asking for the next job.
    """
    blocks = iter(blocks)
    first_block = next(blocks, "")
    blocks = chain([first_block], blocks)
    first_job = _find_first_job(first_block)
    if not first_job:
        yield "", blocks
        return
    jobs = groupby(_label_blocks(blocks, first_job), key=itemgetter(0))
    for number, (job, labelled_blocks) in enumerate(jobs, start=1):
        if number > LOG_JOBS:
            raise Unreadable(f"The log holds more than the limit of {LOG_JOBS:,} jobs.")
        yield job, (block for _, block in labelled_blocks)


def _find_first_job(block: str) -> str:
    line = _LINE_OF_ANY_JOB.search(block)
    # Below a line with no columns, it is one job's step that prints the log of another run.
    if line is None or _LINE_OF_A_SINGLE_LOG.search(block, 0, line.end()):
        return ""
    return line["job"]


def _label_blocks(blocks: Iterable[str], job: str) -> Iterator[tuple[str, str]]:
    """Yields each block with the name of its job. A block in which another job starts is cut there."""
    for block in blocks:
        start = 0
        while True:
            next_job = _line_of_another_job(job).search(block, start)
            if next_job is None:
                break
            if next_job.start() > start:
                yield _clean_name(job), block[start : next_job.start()]
            job = next_job["job"]
            start = next_job.start()
        yield _clean_name(job), block[start:]


def _clean_name(job: str) -> str:
    """Drops the colours, byte-order marks and no-break spaces that some of a job's lines may have."""
    return " ".join(remove_escape_sequences(job).replace("\ufeff", "").split())


def _line_of_another_job(job: str) -> re.Pattern[str]:
    return re.compile(rf"\n(?!{re.escape(job)}\t){_COLUMNS}")
