"""Keeps stored judgements current, and the guard up."""

from typing import Any

from django.apps import AppConfig
from django.db.models import QuerySet
from django.db.models.signals import post_delete, post_migrate, post_save, pre_migrate
from django.dispatch import receiver

from measurements.claims import guard
from measurements.claims.assessing import reassess, reassess_after
from measurements.claims.history import SHIPPED
from measurements.claims.models import Claim, ClaimTest, Pin
from measurements.models import Run
from measurements.models.signals import runs_ended


@receiver(runs_ended)
def _runs_ended(runs: list[Run], **_: Any) -> None:
    reassess_after(runs)


def _is_being_installed(row: object) -> bool:
    """A shipped claim is judged once, when all its rows are in place."""
    return getattr(row, "_change_reason", None) == SHIPPED


@receiver(post_save, sender=Claim)
def _claim_saved(instance: Claim, raw: bool, **_: Any) -> None:
    if not raw and not _is_being_installed(instance):  # `loaddata` brings the stored judgement with it
        reassess(instance.pk)


@receiver([post_save, post_delete], sender=ClaimTest)
@receiver([post_save, post_delete], sender=Pin)
def _part_changed(instance: ClaimTest | Pin, raw: bool = False, origin: Any = None, **_: Any) -> None:
    goes_with_its_claim = (origin.model if isinstance(origin, QuerySet) else type(origin)) is Claim
    if not (raw or goes_with_its_claim or _is_being_installed(instance)):
        reassess(instance.claim_id)


@receiver(pre_migrate)
def _before_migrating(app_config: AppConfig, using: str, plan: Any = None, **_: Any) -> None:
    if app_config.label == "claims" and plan:
        guard.lower_guard(using)


@receiver(post_migrate)
def _after_migrating(app_config: AppConfig, using: str, **_: Any) -> None:
    if app_config.label == "claims":
        guard.raise_guard(using)
