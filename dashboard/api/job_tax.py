"""`GET tax?job=`. As for a workload, a backend's share is the `tax` key of its `tax` object."""

from typing import Any

from pydantic import model_validator

from dashboard.api.schemas import Reply
from dashboard.presentation.jobs.plan_tax_figures import JobOnBackend, JobTaxReport


class JobShare(Reply):
    tax: float
    tax_high: float
    low: float | None
    high: float | None
    iteration_seconds: float | None


class JobBackendReply(JobOnBackend):
    tax: JobShare | None  # type: ignore[assignment]

    @model_validator(mode="before")
    @classmethod
    def _with_a_tax_object(cls, values: Any) -> Any:
        is_flat = isinstance(values, dict) and isinstance(values["tax"], int | float)
        return values | {"tax": values} if is_flat else values


class JobTaxReply(JobTaxReport):
    backends: list[JobBackendReply]  # type: ignore[assignment]
