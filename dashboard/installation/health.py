"""Whether the database and the broker answer right now. Each gives the problem, or a blank."""

import tempfile

from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection
from kombu.exceptions import KombuError

from measurements.models import Run
from workers.celery import app

PATIENCE_SECONDS = 2


def database_problem() -> str:
    try:
        Run.objects.exists()
    except (DatabaseError, InterfaceError) as error:
        connection.close()
        return " ".join(str(error).split())
    return ""


def broker_problem() -> str:
    try:
        with app.connection_for_write(connect_timeout=PATIENCE_SECONDS) as broker:
            broker.ensure_connection(max_retries=0, timeout=PATIENCE_SECONDS)
        # Connecting to a folder proves nothing.
        if folder := getattr(settings, "CELERY_BROKER_TRANSPORT_OPTIONS", {}).get("data_folder_out"):
            with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
                file.write(b"?")
    except (KombuError, OSError) as error:
        return str(error) or type(error).__name__
    return ""
