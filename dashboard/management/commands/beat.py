from dashboard.installation.children import end_with_supervisor
from dashboard.installation.health import require_trusted_broker
from dashboard.management.base import EnvtaxCommand
from workers.celery import app


class Command(EnvtaxCommand):
    help = "Run Celery beat, which queues scheduled runs. An installation needs only one."

    def handle(self) -> None:
        end_with_supervisor()
        require_trusted_broker()
        # Schedules are in the database, so beat needs no file of its own.
        app.start(["--quiet", "beat", "--scheduler", "celery.beat:Scheduler"])
