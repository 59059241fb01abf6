"""Files in and out of envtax, as text."""

import csv
import io
import json

from measurements.formats.files import ImportOptions, import_file, read_file
from measurements.formats.samples_export import samples_csv
from measurements.formats.scope import Scope
from measurements.formats.summary_export import summary_csv


def as_file(content):
    if isinstance(content, dict):
        content = json.dumps(content)
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def read(content, **options):
    return read_file(as_file(content), ImportOptions(**options))


def samples_in(content, **options):
    """Those of a file with one run, backend and case."""
    [document] = read(content, **options)
    [participant] = document.participants
    [series] = participant.series
    return series.samples


def store(content, **options):
    return import_file("results", as_file(content), ImportOptions(**options))


def exported(summary=False, **filters):
    scope = Scope.parse({name: [str(value)] for name, value in filters.items()})
    return b"".join((summary_csv if summary else samples_csv)(scope))


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))
