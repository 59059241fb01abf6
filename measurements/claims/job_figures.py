"""Figures from audited jobs, to show beside a publisher's.

They are read for each request and never stored, so a job that is unpublished or deleted is gone at once.
"""

from collections.abc import Iterator
from uuid import UUID

from pydantic import BaseModel, Field

from measurements.claims.models import ClaimTest
from measurements.claims.rules import claimed_by
from measurements.claims.verdicts import Amount, Claimed
from measurements.claims.wording import label_of
from measurements.jobs.models import Job

# Enough to show how jobs vary, and few enough for a cell of the list.
MOST_JOBS = 5


class JobFigure(BaseModel):
    """A figure from one published job. It gives no verdict."""

    job: UUID
    name: str
    label: str
    claimed: Claimed
    ours: Amount = Field(description="A fraction of 1.")
    at_most: float = Field(
        description="The figure if all the time that the log does not explain counted too."
    )


def job_figures(test: ClaimTest) -> Iterator[JobFigure]:
    """The latest first. The example is a scripted agent, so neither it nor a copy of it is evidence."""
    examples = Job.objects.filter(is_example=True)
    jobs = Job.objects.published().filter(is_example=False).exclude(digest__in=examples.values("digest"))
    needed = "stored_audit__tax__tax" if test.measure == "tax" else "stored_audit__shares__model"
    rows = jobs.filter(**{f"{needed}__isnull": False}).values_list(
        "pk", "name", "stored_audit__tax", "stored_audit__shares"
    )
    for job, name, tax, shares in rows[:MOST_JOBS]:
        if test.measure == "tax":
            ours, at_most = Amount(value=tax["tax"], low=tax["low"], high=tax["high"]), tax["tax_high"]
        else:
            ours, at_most = Amount(value=shares["model"]), shares["model"] + shares.get("unknown", 0)
        yield JobFigure(
            job=job, name=name, label=label_of(test), claimed=claimed_by(test), ours=ours, at_most=at_most
        )
