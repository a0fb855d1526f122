"""The bodies of the HTTP API."""

from pydantic import BaseModel, Field

from bee.model.dead_letter import DeadLetter
from bee.model.options import Options, Text
from bee.model.schedule import Schedule
from bee.model.summary import JobSummary, ResultRow


class NewJob(Options):
    """A site, sitemap or page, and the options of `bee warm`."""

    target: Text = Field(examples=["https://example.com/"])


class NewSchedule(NewJob):
    every: float | None = Field(None, description="Seconds. Give this or `cron`.")
    cron: Text | None = Field(None, examples=["30 4 * * *"])
    timezone: Text = "UTC"


class Page(BaseModel):
    next: str | None = Field(description="Pass it as `cursor` for the next page. Null on the last.")


class Jobs(Page):
    jobs: list[JobSummary]


class Results(Page):
    results: list[ResultRow]


class DeadLetters(Page):
    dead_letters: list[DeadLetter]


class Schedules(Page):
    schedules: list[Schedule]


class Problem(BaseModel):
    error: str
    field: str | None = None
