"""Adds the claims that ship with envtax and the curators' group, and updates shipped claims on an upgrade."""

import hashlib
import json
import sys
import tomllib
from importlib.resources import files
from typing import Any

from django.contrib.auth.models import Group, Permission
from django.db import models, transaction
from pydantic import ValidationError

from measurements.claims.assessing import reassess
from measurements.claims.history import PARTS, SHIPPED, content_as_shipped, content_of
from measurements.claims.models import Assessment, Claim, ClaimTest, Installed, Source

CURATORS = "Curators"


def install_claims() -> None:
    """Add each thing once in an installation's life, and never undo an edit, retraction or deletion."""
    installed = dict(Installed.objects.values_list("name", "digest"))
    if "curators" not in installed:
        with transaction.atomic():
            # Of several processes that start at once, only one creates the row.
            if Installed.objects.get_or_create(name="curators")[1]:
                _add_curators()
    for entry in shipped_claims():
        name = f"claim {entry['slug']}"
        digest = hashlib.sha256(json.dumps(entry, sort_keys=True).encode()).hexdigest()
        if installed.get(name) == digest:
            continue
        with transaction.atomic():
            is_new = Installed.objects.get_or_create(name=name)[1]
            if Installed.objects.filter(name=name).exclude(digest=digest).update(digest=digest):
                _install(is_new, **entry)


def shipped_claims() -> list[dict[str, Any]]:
    """A file holds one system. A claim's source names one of the file's documents, and adds to it."""
    claims = []
    for file in sorted((files(__package__) / "shipped").iterdir(), key=lambda file: file.name):
        shipped = tomllib.loads(file.read_text(encoding="utf-8"))
        for claim in shipped["claims"]:
            sources = [shipped["documents"][source.pop("of")] | source for source in claim["sources"]]
            claims.append(claim | shipped["about"] | {"sources": sources})
    return claims


def _install(
    is_new: bool, sources: list[dict[str, Any]], tests: list[dict[str, Any]] | None = None, **fields: Any
) -> None:
    stored = Claim.objects.select_for_update().filter(slug=fields["slug"]).first()
    if is_new == (stored is not None):
        return  # a curator took the slug first, or has since deleted or renamed the claim
    claim = Claim(status=Claim.Status.PUBLISHED, **fields)
    parts: list[Source | ClaimTest] = [Source(**each) for each in sources]
    parts += [ClaimTest(**each) for each in tests or []]
    for part in parts:
        part.full_clean(exclude=["claim"])  # also converts values, so that they compare with stored ones
    if stored:
        before, wanted = content_as_shipped(stored), content_of([claim, *parts])
        if not before or before == wanted:
            return
        stored_parts = [row for model in PARTS for row in model.objects.filter(claim=stored)]
        if content_of([stored, *stored_parts]) != before:
            print(f"Claim {claim.slug} was not updated, because a curator has changed it.", file=sys.stderr)
            return
        claim.pk, claim._state.adding = stored.pk, False
        for row in stored_parts:
            if before[type(row)] != wanted.get(type(row)):
                _as_shipped(row).delete()
        parts = [part for part in parts if before.get(type(part)) != wanted[type(part)]]
    claim.full_clean()
    _as_shipped(claim).save()
    for part in parts:
        part.claim = claim
        _as_shipped(part).save()
    try:
        reassess(claim.pk)
    except (KeyError, ValidationError):
        # Every command waits for this, so a damaged run must not stop it. The gate names the missing verdict.
        Assessment.objects.filter(claim=claim).delete()


def _as_shipped(row: models.Model) -> models.Model:
    row._change_reason = SHIPPED  # type: ignore[attr-defined]  # simple_history reads it
    return row


def _add_curators() -> None:
    group, is_new = Group.objects.get_or_create(name=CURATORS)
    if is_new:
        names = [model._meta.model_name for model in (Claim, *PARTS)]
        group.permissions.set(
            Permission.objects.filter(content_type__app_label="claims", content_type__model__in=names)
        )
