"""The environment tax: the share of an RL iteration that a free environment would save. See docs/tax.md."""

from measurements.tax.estimate import Tax, environment_tax, startup_share_interval, tax_curve
from measurements.tax.overhead import Overhead, overhead_of
from measurements.tax.profile import DEFAULT_PROFILE, Profile
from measurements.tax.savings import (
    Candidate,
    Estimate,
    Fleet,
    Saving,
    TimeSaved,
    sandboxes_needed,
    saving,
    time_saved,
)
from measurements.tax.work import Work, lowest_work

__all__ = [
    "DEFAULT_PROFILE",
    "Candidate",
    "Estimate",
    "Fleet",
    "Overhead",
    "Profile",
    "Saving",
    "Tax",
    "TimeSaved",
    "Work",
    "environment_tax",
    "lowest_work",
    "overhead_of",
    "sandboxes_needed",
    "saving",
    "startup_share_interval",
    "tax_curve",
    "time_saved",
]
