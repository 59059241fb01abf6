"""Adds the claims that ship with envtax, and the curators' group."""

import tomllib
from importlib.resources import files
from typing import Any

from django.contrib.auth.models import Group, Permission
from django.db import models, transaction

from measurements.claims.models import Claim, ClaimTest, Installed, Pin, Source

CURATORS = "Curators"


def install_claims() -> None:
    """Add each thing once in an installation's life, so that no edit, retraction or deletion is undone."""
    missing = {f"claim {entry['slug']}": entry for entry in shipped_claims()}
    installed = set(Installed.objects.values_list("name", flat=True))
    for name in ("curators", *missing):
        if name in installed:
            continue
        with transaction.atomic():
            # Of several processes that start at once, only one creates the row.
            if not Installed.objects.get_or_create(name=name)[1]:
                continue
            if name in missing:
                _add_claim(**missing[name])
            else:
                _add_curators()


def shipped_claims() -> list[dict[str, Any]]:
    """A file holds one system. A claim's source names one of the file's documents, and adds to it."""
    claims = []
    for file in sorted((files(__package__) / "shipped").iterdir(), key=lambda file: file.name):
        shipped = tomllib.loads(file.read_text(encoding="utf-8"))
        for claim in shipped["claims"]:
            sources = [shipped["documents"][source.pop("of")] | source for source in claim["sources"]]
            claims.append(claim | shipped["about"] | {"sources": sources})
    return claims


def _add_claim(
    sources: list[dict[str, Any]], tests: list[dict[str, Any]] | None = None, **fields: Any
) -> None:
    if Claim.objects.filter(slug=fields["slug"]).exists():
        return
    claim = Claim(status=Claim.Status.PUBLISHED, **fields)
    _save(claim)
    for source in sources:
        _save(Source(claim=claim, **source))
    for test in tests or []:
        _save(ClaimTest(claim=claim, **test))


def _save(row: models.Model) -> None:
    row.full_clean()
    row._change_reason = "Shipped with envtax"  # type: ignore[attr-defined]  # simple_history reads it
    row.save()


def _add_curators() -> None:
    group, is_new = Group.objects.get_or_create(name=CURATORS)
    if is_new:
        names = [model._meta.model_name for model in (Claim, Source, ClaimTest, Pin)]
        group.permissions.set(
            Permission.objects.filter(content_type__app_label="claims", content_type__model__in=names)
        )
