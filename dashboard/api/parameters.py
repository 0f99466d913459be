from typing import Annotated, Literal

from ninja import Field, Schema

from history.models import Repository
from history.queries.window import CHANGES, Scope

Text = Annotated[str, Field(max_length=300, pattern=r"^[^\x00]*$")]


class Period(Schema):
    days: Annotated[int, Field(ge=1, le=36_500)] | Literal["all"] = 30
    branch: Text = Field("", description=f"A tracked branch, or `{CHANGES}` for all other branches.")
    workflow: Text = Field("", description="A workflow's file name, such as `ci.yml`.")

    def of(self, repository: Repository) -> Scope:
        return Scope(repository, None if self.days == "all" else self.days, self.branch, self.workflow)


class Paging(Schema):
    limit: int = Field(50, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10**9)


class Search(Schema):
    q: Text = Field("", description="Words that must all appear.")
