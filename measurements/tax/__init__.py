"""The environment tax: the share of an RL iteration that a free environment would save."""

from measurements.tax.estimate import Tax, environment_tax, startup_share_interval, tax_curve
from measurements.tax.profile import DEFAULT_PROFILE, Profile

__all__ = ["DEFAULT_PROFILE", "Profile", "Tax", "environment_tax", "startup_share_interval", "tax_curve"]
