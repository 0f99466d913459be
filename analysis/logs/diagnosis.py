"""Why a step failed, as the modules that look for a cause return it."""

from typing import NamedTuple

from analysis.results import Cause


class Diagnosis(NamedTuple):
    cause: Cause
    line_number: int  # of the line to point to
    message: str
    text: str = ""
    is_certain: bool = False  # a tool said so in words that mean nothing else
