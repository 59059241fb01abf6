"""The Django admin. Importing a module registers its models."""

from django.contrib import admin

from dashboard.admin import backends, claims, profiles, runs, schedules, submissions, tokens, workers

__all__ = ["backends", "claims", "profiles", "runs", "schedules", "submissions", "tokens", "workers"]

admin.site.site_header = admin.site.site_title = "envtax admin"
