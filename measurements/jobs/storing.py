"""Audits logs into a job. Logs that have grown since their last audit update that job."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from pathlib import Path

import msgspec
from django.db import connection, transaction
from django.db.models import Q
from django.utils import timezone

from measurements.bulk import Row, write_rows
from measurements.errors import InputError
from measurements.jobs.audit import audit_of
from measurements.jobs.logs import Logs
from measurements.jobs.models import Job, StoredRollout, as_rollouts
from measurements.jobs.readers import spans
from measurements.jobs.rollout import LONGEST_LABEL, Rollout, label, taxed_seconds
from measurements.jobs.tally import Tally
from measurements.models import Token

# Each is one short transaction, so that a large audit does not lock a run out of SQLite.
ROLLOUTS_A_WRITE = 1000
# An audit that has not ended by then was killed.
ABANDONED_AFTER = timedelta(days=1)
EXAMPLE = Path(__file__).with_name("example.csv")
EXAMPLE_NAME = "Example: a scripted agent in Harbor"

_COLUMNS = ("job_id", "key", "started", "taxed_seconds", "record")
_PACKED = re.compile(r"(\.tar)?\.(gz|bz2|xz|zst|tgz|tar|zip)$")


@dataclass(frozen=True)
class Audited:
    job: Job
    added: int | None = None
    """How many rollouts are new, where the job was audited before."""


def audit_logs(
    paths: Sequence[Path], name: str = "", token: Token | None = None, shown_from: Path | None = None
) -> Audited:
    if len(name) > LONGEST_LABEL or not name.isprintable():
        raise InputError(f"a job's name must have at most {LONGEST_LABEL} characters, all printable")
    logs, source = Logs(paths, shown_from), _source_of(paths)
    Job.objects.filter(stored_audit__isnull=True, audited_at__lt=timezone.now() - ABANDONED_AFTER).delete()
    draft = Job.objects.create(name=name.strip() or source, source=source, token=token)
    try:
        tally = Tally()
        draft.digest = _write(draft, logs.rollouts(), tally)
        draft.skipped = logs.skipped.model_dump()
        with transaction.atomic():
            audited = (
                _merge(draft, earlier, tally) if (earlier := _earlier_job(draft, name)) else Audited(draft)
            )
            job = audited.job
            job.name, job.audited_at = name.strip() or job.name, timezone.now()
            job.stored_audit = audit_of(tally).model_dump(mode="json")
            job.save()
    finally:
        Job.objects.filter(pk=draft.pk, stored_audit__isnull=True).delete()
    return audited


def audit_example() -> Audited:
    """It holds nothing private, so it is published."""
    audited = audit_logs([EXAMPLE], EXAMPLE_NAME)
    audited.job.is_example = audited.job.is_published = True
    audited.job.save(update_fields=["is_example", "is_published"])
    return audited


def _source_of(paths: Sequence[Path]) -> str:
    """The same for a folder and its archive. Many files, as from a shell's *, are known by their folder."""
    named = {path.resolve() for path in paths}
    absolute = sorted(path for path in named if named.isdisjoint(path.parents))
    shares_folder = len(absolute) > 1 and len({path.parent for path in absolute}) == 1
    first = absolute[0].parent if shares_folder else absolute[0]
    others = f" and {len(absolute) - 1} more" if len(absolute) > 1 and not shares_folder else ""
    return label(f"{_PACKED.sub('', first.name) or 'logs'}{others}")


def _write(job: Job, rollouts: Iterable[Rollout], tally: Tally) -> str:
    """Returns a digest that does not depend on their order."""
    job_id, digest = Job._meta.pk.get_db_prep_value(job.pk, connection), 0

    def rows() -> Iterator[Row]:
        nonlocal digest
        for rollout in rollouts:
            record = msgspec.json.encode(rollout)
            digest += int(rollout.key, 16) * (1 + zlib.crc32(record))
            taxed = taxed_seconds(tally.add(rollout).seconds)
            yield job_id, rollout.key, rollout.started or 0.0, float(taxed), record.decode()

    remaining = rows()
    while some := list(islice(remaining, ROLLOUTS_A_WRITE)):
        write_rows(StoredRollout, _COLUMNS, some)
    return f"{digest % 2**128:032x}"


def _earlier_job(draft: Job, name: str) -> Job | None:
    """One from a log of the same name that these continue, or a copy that is given no name of its own."""
    is_copy = Q(digest=draft.digest, **{"name": name} if name else {})
    alike = Job.objects.whole().filter(is_copy | Q(source=draft.source), token=draft.token)
    candidates = sorted(alike.select_for_update(), key=lambda job: job.digest != draft.digest)
    return next((job for job in candidates if job.digest == draft.digest or _continues(draft, job)), None)


def _continues(draft: Job, earlier: Job) -> bool:
    """Most formats give a rollout an ID of its own. Two runs' spans CSVs may well share names and starts."""
    shared = earlier.rollouts.filter(key__in=draft.rollouts.values("key"))
    if spans.NAME not in earlier.audit.formats:
        return shared.exists()
    if shared.count() < earlier.rollouts.count():
        return False
    now = draft.rollouts.filter(key__in=earlier.rollouts.values("key"))
    pairs = zip(as_rollouts(shared.order_by("key")), as_rollouts(now.order_by("key")), strict=True)
    return all(new.spans[: len(old.spans)] == old.spans for old, new in pairs)


def _merge(draft: Job, earlier: Job, tally: Tally) -> Audited:
    """Rollouts that have left the log, as when old trials are cleared away, stay in the job."""
    before = earlier.rollouts.count()
    earlier.rollouts.filter(key__in=draft.rollouts.values("key")).delete()
    read = len(tally.rollouts)
    for rollout in as_rollouts(earlier.rollouts.all()):
        tally.add(rollout)
    draft.rollouts.update(job=earlier)
    job = Job.objects.get(pk=earlier.pk)
    job.digest, job.skipped = draft.digest if len(tally.rollouts) == read else "", draft.skipped
    return Audited(job, len(tally.rollouts) - before)
