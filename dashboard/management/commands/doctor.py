import json
from importlib.metadata import version
from typing import Any

from django.conf import settings
from django.db import DatabaseError, connection
from typer import Exit

from dashboard.installation.database_tls import database_fault
from dashboard.installation.health import broker_problem
from dashboard.installation.readiness import ensure_ready
from dashboard.management.base import EnvtaxCommand
from dashboard.management.options import JsonOption
from dashboard.presentation.table import Table
from dashboard.presentation.terminal import as_text
from dashboard.presentation.text import cannot_run
from measurements.models import Backend
from workers.probes.host import describe_host
from workers.runs.backends import check_here, record_check

BROKEN = "Fix the database or the broker first, as described above."


class Command(EnvtaxCommand):
    help = (
        "Show which backends can run on this host, and how to fix the others. "
        "Exits with status 1 if the database or the broker is unavailable."
    )

    def handle(self, as_json: JsonOption = False) -> None:
        report = _examine()
        self.stdout.write(json.dumps(report, indent=2) if as_json else described(report))
        if not _works(report):
            raise Exit(1)


def _works(report: dict[str, Any]) -> bool:
    return not (report["database"]["problem"] or report["broker"]["problem"])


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


def described(report: dict[str, Any]) -> str:
    services = [
        f"{part.capitalize()}: {report[part]['kind']}, {report[part]['problem'] or 'working'}"
        for part in ("database", "broker")
    ]
    backends = [
        (each["backend"], "can run" if each["can_run"] else cannot_run(each["reason"], each["remedy"]))
        for each in report["backends"]
    ]
    able = sum(each["can_run"] for each in report["backends"])
    return as_text(
        [
            f"envtax {report['version']} in {report['home']}",
            "Host: {name}, {cores} cores of {cpu}, {memory_mb} MiB, {kernel}".format(**report["host"]),
            *services,
            Table.of_text("", ["backend", "on this host"], backends),
            "",
            f"{able} of {len(backends)} backends can run on this host." if _works(report) else BROKEN,
        ]
    )
