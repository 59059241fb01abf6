"""The Django admin. Importing a module registers its models."""

from dashboard.admin import backends, claims, profiles, runs, schedules, submissions, tokens, workers

__all__ = ["backends", "claims", "profiles", "runs", "schedules", "submissions", "tokens", "workers"]
