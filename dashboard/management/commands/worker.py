import os
import warnings

from celery.exceptions import SecurityWarning
from celery.signals import worker_shutting_down
from django.conf import settings

from dashboard.installation.children import end_with_supervisor
from dashboard.installation.health import require_trusted_broker
from dashboard.management.base import EnvtaxCommand
from dashboard.management.terminal.interruption import exit_on_next_ctrl_c
from workers.celery import app


class Command(EnvtaxCommand):
    help = "Run a Celery worker, which measures queued runs on this host."

    def handle(self) -> None:
        end_with_supervisor()
        require_trusted_broker()
        # Most reference backends need root, and messages are JSON that holds only IDs.
        os.environ["C_FORCE_ROOT"] = "1"
        warnings.simplefilter("ignore", SecurityWarning)
        worker_shutting_down.connect(exit_on_next_ctrl_c)
        name = f"envtax@{settings.ENVTAX_HOST}"
        app.start(["--quiet", "worker", "--hostname", name, "--without-mingle", "--without-gossip"])
