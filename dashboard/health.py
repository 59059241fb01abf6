"""Whether the database and the broker answer right now."""

from kombu.exceptions import KombuError

from dashboard.celery import app

PATIENCE_SECONDS = 2


def broker_problem() -> str:
    try:
        with app.connection_for_write(connect_timeout=PATIENCE_SECONDS) as broker:
            broker.ensure_connection(max_retries=0, timeout=PATIENCE_SECONDS)
    except (KombuError, OSError, KeyError) as error:
        return str(error) or type(error).__name__
    return ""
