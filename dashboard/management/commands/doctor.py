import json
from importlib.metadata import version
from typing import Any

from django.conf import settings
from django.db import DatabaseError, connection
from django_typer.management import TyperCommand
from typer import Exit

from dashboard.installation.database_tls import database_fault
from dashboard.installation.health import broker_problem
from dashboard.installation.readiness import ensure_ready
from dashboard.management.options import JsonOption
from dashboard.presentation.text import as_text, cannot_run, table
from measurements.models import Backend
from workers.probes.host import describe_host
from workers.runs.backends import check_here, record_check


class Command(TyperCommand):
    help = (
        "Show which backends can run on this host, and how to fix the others. "
        "Exits 1 if the database or the broker is unavailable."
    )

    def handle(self, as_json: JsonOption = False) -> None:
        report = _examine()
        self.stdout.write(json.dumps(report, indent=2) if as_json else _as_text(report))
        if report["database"]["problem"] or report["broker"]["problem"]:
            raise Exit(1)


def _examine() -> dict[str, Any]:
    checks, database_problem = [], ""
    try:
        ensure_ready()
        checks = [check_here(backend) for backend in Backend.objects.all()]
        for check in checks:
            record_check(check)
    except DatabaseError as error:
        database_problem = database_fault(error)
    return {
        "version": version("envtax"),
        "home": str(settings.ENVTAX_HOME),
        "host": describe_host(settings.ENVTAX_HOST).model_dump(),
        "database": {"kind": connection.vendor, "problem": database_problem},
        "broker": {"kind": settings.CELERY_BROKER_URL.partition(":")[0], "problem": broker_problem()},
        "backends": [
            {
                "backend": each.backend,
                "can_run": not each.problem,
                "reason": each.problem,
                "remedy": each.remedy,
            }
            for each in checks
        ],
    }


def _as_text(report: dict[str, Any]) -> str:
    services = [
        f"{part.capitalize()}: {report[part]['kind']}, {report[part]['problem'] or 'working'}"
        for part in ("database", "broker")
    ]
    backends = [
        (each["backend"], "can run" if each["can_run"] else cannot_run(each["reason"], each["remedy"]))
        for each in report["backends"]
    ]
    return as_text(
        [
            f"envtax {report['version']} in {report['home']}",
            "Host: {name}, {cores} cores of {cpu}, {memory_mb} MiB, {kernel}".format(**report["host"]),
            *services,
            "",
            *table(["backend", "on this host"], backends),
        ]
    )
