"""The Django admin. Importing a module registers its models."""
# ruff: noqa: F401

from django.apps import apps
from django.contrib import admin
from django.contrib.auth import admin as accounts

from dashboard.admin import backends, claims, profiles, runs, schedules, submissions, tokens, workers
from dashboard.admin.stale_forms import VersionedAdmin
from dashboard.repeated_forms import stored_once

admin.site.site_header = admin.site.site_title = "envtax admin"

# Here and not in a base class, so that Django's own forms for users and groups are covered too.
for _model in filter(admin.site.is_registered, apps.get_models()):
    _own = type(admin.site.get_model_admin(_model))
    admin.site.unregister(_model)
    admin.site.register(_model, type(_own.__name__, (_own, VersionedAdmin), {}))
    _admin = admin.site.get_model_admin(_model)
    _admin.changeform_view = stored_once(_admin.changeform_view)  # type: ignore[method-assign]
