"""Finds out where a sandbox runs: its size, its user, and whether this host is in view."""

import os
import shlex
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from measurements.recorded.isolation import GVISOR, Isolation
from workers.probes.timing.trial import Trial

MIB = 1024 * 1024
# More digits than any real figure has.
LONGEST_FIGURE = 19
# Counted from the end of a process's name in its /proc/PID/stat.
_START_TIME_FIELD = 19

_SIZE = (
    "echo cpus $(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN);"
    " read _ kilobytes _ < /proc/meminfo && echo memory $((kilobytes / 1024));"
    " g=/sys/fs/cgroup; {"
    " read quota period < $g/cpu.max"
    " || { read quota < $g/cpu/cpu.cfs_quota_us && read period < $g/cpu/cpu.cfs_period_us; };"
    " read limit < $g/memory.max || read limit < $g/memory/memory.limit_in_bytes;"
    " } 2>/dev/null; echo quota $quota; echo period $period; echo limit $limit"
)
# Every container on one kernel reads the same number here, and no other kernel has it.
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_KERNEL = f'for f in {_BOOT_ID} /proc/version; do read -r k 2>/dev/null < $f && echo "kernel $k"; done'
# It starts no program, which a cold sandbox would have to fetch.
_WHO = 'while read -r key _ uid _; do [ "$key" != Uid: ] || echo "uid=$uid"; done < /proc/self/status'


@dataclass(frozen=True, slots=True)
class Survey:
    cpus_shown: int | None
    """What `nproc` says, by which tools choose how many workers to start."""
    cpus: float | None
    memory_mb: int | None
    sees_host: tuple[str, ...]
    """Of "files" and "processes"."""
    isolation: Isolation | None
    """None where the sandbox's kernel does not show it, as on another machine."""


async def take_survey(trial: Trial) -> Survey:
    # A remote system is not told where the data folder is.
    folders = [None] if trial.driver.runs_elsewhere else [None, trial.driver.site.folder]
    ours = f"/proc/{os.getpid()}/stat"
    with ExitStack() as markers:
        looks = [f'read -r stat 2>/dev/null < {ours} && echo "stat $stat"']
        for folder in folders:
            with suppress(OSError):  # a full disk
                marker = markers.enter_context(tempfile.NamedTemporaryFile(prefix="envtax-", dir=folder))
                looks.append(f"[ ! -e {shlex.quote(marker.name)} ] || echo files 1")
        output = (
            await trial.ask("; ".join([_KERNEL, _SIZE, *looks]), "the sandbox's size could not be read")
        ).output
    lines = output.decode(errors="replace").splitlines()
    seen = {
        words[0]: int(words[1])
        for words in map(str.split, lines)
        if len(words) == 2 and words[1].isascii() and words[1].isdigit() and len(words[1]) <= LONGEST_FIGURE
    }
    our_start = _start_time(Path(ours).read_text()) if Path(ours).exists() else None
    in_view = {
        "files": "files" in seen,
        "processes": any(line.startswith("stat ") and _start_time(line) == our_start for line in lines),
    }
    quota = seen["quota"] / seen["period"] if seen.get("quota") and seen.get("period") else None
    cpus, memory_mb = _plausible(seen.get("cpus")), _plausible(seen.get("memory"))
    sees_host = tuple(what for what, is_seen in in_view.items() if is_seen)
    return Survey(
        cpus_shown=cpus,
        cpus=min(filter(None, (cpus, quota)), default=None),
        memory_mb=min(filter(None, (memory_mb, _plausible(seen.get("limit", 0) // MIB))), default=None),
        sees_host=sees_host,
        isolation=Isolation.NONE if sees_host else _isolation_by_kernel(lines),
    )


async def runs_as(trial: Trial, uid: int) -> bool:
    return b"uid=%d" % uid in (await trial.ask(_WHO, "the sandbox's user could not be read")).output.split()


def _isolation_by_kernel(lines: list[str]) -> Isolation | None:
    said = [line.removeprefix("kernel ") for line in lines if line.startswith("kernel ")]
    if _BOOT_ID.exists() and _BOOT_ID.read_text().strip() in said:
        return Isolation.SHARED_KERNEL
    return Isolation.USER_SPACE_KERNEL if any(map(GVISOR.search, said)) else None


def _plausible(figure: int | None) -> int | None:
    return figure if figure and figure < 10**9 else None


def _start_time(stat: str) -> list[str]:
    return stat.rpartition(")")[2].split()[_START_TIME_FIELD : _START_TIME_FIELD + 1]
