import re
from dataclasses import dataclass

from analysis.roots import root_of_prefix

_LARGEST_NUMBER = 2**31 - 1  # what an integer column holds


@dataclass(frozen=True)
class UploadMetadata:
    """What the sender of an upload says about the job that made the files."""

    run: str = ""  # if empty, the run is identified by the files' content
    attempt: int = 1
    job: str = "tests"
    workflow: str = ""
    commit: str = ""
    branch: str = ""  # if empty and there is no `pr`, the default branch
    pr: int | None = None
    runner: str = ""
    label: str = ""  # a readable start for the run's key, when there is no `run`
    is_live: bool = False  # sent as the job ends, and not imported later, so the bot may comment on it
    dated: float | None = None  # seconds since the epoch, for files that hold no date
    path_prefix: str = ""  # in a monorepo, the folder in which the tests ran

    def __post_init__(self) -> None:
        """Raise ValueError if a field is invalid. Its message begins with the field's name."""
        if not self.run.isprintable() or len(self.run) > 200:
            raise ValueError("run must be one line of at most 200 characters.")
        if "/" in self.run or self.run in (".", ".."):  # it is one segment of its page's path
            raise ValueError("run can't hold a slash. In an address, %2F stands for one: write %252F.")
        if not re.fullmatch(r"([0-9a-f]{7,64})?", self.commit):
            raise ValueError("commit must be a commit's SHA, as `git rev-parse HEAD` prints it.")
        for name in ("attempt", "pr"):
            number = getattr(self, name)
            if number is not None and not 1 <= number <= _LARGEST_NUMBER:
                raise ValueError(f"{name} must be a number from 1 up.")
        for name in ("job", "workflow", "branch", "runner"):
            text = getattr(self, name)
            if not text.isprintable() or len(text) > 300:
                raise ValueError(f"{name} must be one line of at most 300 characters.")
        try:
            root_of_prefix(self.path_prefix)
        except ValueError as error:
            raise ValueError(f"path_prefix {error}") from None
