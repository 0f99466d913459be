from datetime import date
from typing import Annotated, Literal

from ninja import Field, Schema
from ninja.errors import HttpError

from history.models import Repository
from history.queries import period
from history.queries.list_filters import LONGEST_PERIOD, LONGEST_SEARCH, PAGE_SIZE
from history.queries.scope import CHANGES, DEFAULT_DAYS, RunScope

# PostgreSQL refuses text with a NUL character in it.
Text = Annotated[str, Field(max_length=LONGEST_SEARCH, pattern=r"^[^\x00]*$")]


class Days(Schema):
    days: Annotated[int, Field(ge=1, le=LONGEST_PERIOD)] | Literal["all"] = DEFAULT_DAYS
    since: date | None = Field(None, description="The first day, in UTC. With `until`, it replaces `days`.")
    until: date | None = Field(None, description="The last day, which is included.")

    def as_period(self) -> period.Period:
        if self.since or self.until:
            try:
                return period.Period.from_request(self.since, self.until)
            except period.BadDates as error:
                raise HttpError(400, str(error)) from error
        return period.Period(None if self.days == "all" else self.days)


class Period(Days):
    branch: Text = Field("", description=f"A tracked branch, or `{CHANGES}` for all other branches.")
    workflow: Text = Field("", description="A workflow's file name, such as `ci.yml`.")

    def of(self, repository: Repository) -> RunScope:
        """Return the runs of the repository that these parameters select."""
        return RunScope(repository, branch=self.branch, workflow=self.workflow).during(self.as_period())


class Paging(Schema):
    limit: int = Field(PAGE_SIZE, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10**9)


class Search(Schema):
    q: Text = Field("", description="Words that must all appear.")
