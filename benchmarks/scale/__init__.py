"""Pages, export, import and many readers, on PostgreSQL with a year of generated runs.

ENVTAX_SCALE_SAMPLES sets the smaller database's size, and ENVTAX_SCALE_PARTS chooses among
pages,export,import,readers. The targets are for the default size.
"""

import os
import time

from benchmarks.scale import files, pages
from benchmarks.workplace import home
from tests.support.installation import Installation
from tests.support.servers import Postgres

SAMPLES = 1_000_000
GROWTH = 10


def main() -> None:
    samples = int(os.environ.get("ENVTAX_SCALE_SAMPLES", SAMPLES))
    parts = os.environ.get("ENVTAX_SCALE_PARTS", "pages,export,import,readers").split(",")
    # PostgreSQL's own defaults, with fsync on.
    with Postgres(settings=()) as server:

        def on(database_url: str) -> Installation:
            return Installation(home() / "scale", DATABASE_URL=database_url, CELERY_BROKER_URL="")

        small = on(server.new_database())
        _generate(small, samples)
        if "export" in parts:
            files.export(small)
        if "import" in parts:
            files.import_(small, lambda: on(server.new_database()), samples // GROWTH, GROWTH)
        if "pages" in parts or "readers" in parts:
            large = on(server.new_database())
            _generate(large, GROWTH * samples)
            if "pages" in parts:
                pages.latencies(small, large)
            if "readers" in parts:
                pages.readers(large, seconds=max(5, 60 * min(1, samples / SAMPLES)))


def _generate(installation: Installation, samples: int) -> None:
    began = time.monotonic()
    stored = files.run([files.PYTHON, "-m", "benchmarks.scale.year", str(samples)], installation)
    print(f"  generated {stored} in {time.monotonic() - began:.0f} s", flush=True)
