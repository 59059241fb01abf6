"""Whether the database and the broker answer right now. A problem is blank if there is none."""

import tempfile

from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection
from kombu.exceptions import KombuError

from dashboard.installation.broker_tls import certificate_refusal
from dashboard.installation.database_tls import database_fault
from measurements.errors import InputError
from measurements.models import Run
from workers.celery import app

PATIENCE_SECONDS = 2

Faults = tuple[type[BaseException], ...]


def database_problem() -> str:
    try:
        Run.objects.exists()
    except (DatabaseError, InterfaceError) as error:
        connection.close()
        return database_fault(error)
    return ""


def broker_problem() -> str:
    if (error := _broker_error()) is None:
        return ""
    return certificate_refusal(error) or str(error) or type(error).__name__


def require_trusted_broker() -> None:
    """Celery waits for a broker that is down, but waiting cannot fix a certificate."""
    if refusal := certificate_refusal(_broker_error()):
        raise InputError(f"the broker cannot be used: {refusal}")


def _broker_error() -> BaseException | None:
    broker = app.connection_for_write(connect_timeout=PATIENCE_SECONDS)
    faults: Faults = (KombuError, OSError, *broker.connection_errors, *broker.channel_errors)
    try:
        with broker:
            broker.ensure_connection(max_retries=0, timeout=PATIENCE_SECONDS)
        # Connecting to a folder proves nothing.
        if folder := getattr(settings, "CELERY_BROKER_TRANSPORT_OPTIONS", {}).get("data_folder_out"):
            with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
                file.write(b"?")
    except faults as error:
        return error
    return None
