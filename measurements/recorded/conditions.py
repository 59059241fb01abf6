"""What a result depends on besides the backend. A blank or None means "not known"."""

import hashlib
import json
import math
from enum import StrEnum

from pydantic import BaseModel, ConfigDict

from measurements.recorded.capacity import Search
from measurements.recorded.isolation import Isolation

LONGEST_SETTING = 40
# A guest's kernel keeps up to a fifth of a small sandbox's memory for itself.
LIMIT_TOLERANCE = 0.25
TASK_IMAGE = ".task-"
"""In the name of a Harbor task's image, between the task's name and a digest."""
NO_WARM_UP = {"warm_up": "0"}
"""Among each scenario's settings, where the suite has no warm-up."""


class Treatment(StrEnum):
    """Something that sets a backend's figures apart from those of others. It is marked beside them."""

    RESIDENT_SHELL = "resident shell"
    """Commands go to a shell that stays in the sandbox, with no call to an engine or server for each."""
    WRITES_IN_MEMORY = "writes in memory"
    """The sandbox's files are written to memory, not to a disk."""
    SPARE_PROCESS = "spare process"
    """A part of the sandbox is started ahead of the request, outside the timer."""
    TEARDOWN_ACKNOWLEDGED = "teardown acknowledged"
    """`destroy` returns when a server has accepted the request, which may be before the sandbox is gone."""
    THROUGH_HARBOR = "through Harbor"
    """Harbor made the calls. It retries inside them, and a start may include a build."""
    USER_IGNORED = "USER ignored"
    """An agent's commands did not run as the image's USER. The probe finds this out; no driver reports it."""
    NO_NETWORK = "no network"
    """A task that Harbor would have given a network ran without one."""
    LIMITS_NOT_APPLIED = "limits not applied"
    """A task's sandbox lacked the task's size. For any other run, its conditions tell."""
    NO_ISOLATION = "no isolation"
    """A sandbox could see the host's files or processes. The probe finds this out too."""


def misses_limit(seen: float | None, asked: float | None) -> bool:
    return bool(seen and asked and not math.isclose(seen, asked, rel_tol=LIMIT_TOLERANCE))


def setting_text(value: object) -> str:
    """A scenario's setting as conditions keep it. A long one, such as an episode's steps, is a digest."""
    text = json.dumps(value, ensure_ascii=False, sort_keys=True)
    return (
        text if len(text) <= LONGEST_SETTING else f"digest {hashlib.sha256(text.encode()).hexdigest()[:12]}"
    )


class _Facts(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Host(_Facts):
    name: str = ""
    cpu: str = ""
    cores: int | None = None
    memory_mb: int | None = None
    kernel: str = ""


class Conditions(_Facts):
    """What all backends of a run had in common."""

    host: Host = Host()
    load_before: float | None = None
    load_after: float | None = None
    envtax_version: str = ""
    suite: str = ""
    suite_digest: str = ""
    image: str = ""
    image_digest: str = ""
    link: str = ""
    """The store's simulated limit, such as "1Gbit/s", or "unlimited". Blank where no backend used it."""
    cpus_asked: float | None = None
    memory_mb_asked: int | None = None
    seed: int | None = None
    overhead_us: float | None = None
    """The harness's own cost inside one timed operation, on a call that does nothing."""
    scenario_settings: dict[str, dict[str, str]] | None = None
    """By scenario, the settings that shape its results and are not at their defaults, as `setting_text`.

    Leaving defaults out lets a run agree with one from before a setting existed.
    """
    tasks: int | None = None
    """How many Harbor tasks its episodes were. Each has an image of its own, named after it."""
    capacity_search: Search | None = None
    """Where the run is one. It is kept here so that it outlives the samples and travels with an upload."""


class Preparation(_Facts):
    """What it cost, untimed, to make one image ready for one backend."""

    image: str
    digest: str
    unpacked_bytes: int
    seconds: float
    bytes_fetched: int
    first: bool = False
    """The backend's first in the run, so the time includes starting the backend itself."""


class HostCpu(_Facts):
    """The whole host's CPU time during one backend's windows, with its engine's and envtax's own."""

    busy_seconds: float = 0
    available_seconds: float = 0

    @property
    def busy_share(self) -> float | None:
        # On a saturated host, rounding in the two sums can put it just over 1.
        return min(1, self.busy_seconds / self.available_seconds) if self.available_seconds else None


class Check(StrEnum):
    """What the probe checks without the trial's own help, and so may be unable to."""

    TEARDOWN = "teardown"
    """The sandbox is no longer listed, and the backend's background work has ended."""
    MEMORY = "memory"
    """No process was killed for lack of it."""
    REWARD = "reward"
    """The verifier gives none before any step."""


class Unverified(_Facts):
    """A check that could not be made, on trials that did not fail."""

    check: Check
    trials: int
    error: str
    """Why not, the first time."""


class BackendFacts(_Facts):
    """What one backend was like during one run."""

    version: str = ""
    emulated_cpu: bool = False
    own_image: bool = False
    """It did not start from the run's image, and so did not use the store's link either."""
    remote: bool = False
    first_use: bool = False
    """Its cache could not be dropped, so each cold trial used an image that was new to it."""
    cpus_seen: float | None = None
    memory_mb_seen: int | None = None
    round_trip_ms: float | None = None
    hardware: str = ""
    """As its owner declared it."""
    preparations: tuple[Preparation, ...] = ()
    treatments: tuple[Treatment, ...] | None = None
    """None where they were not recorded."""
    isolation: Isolation | None = None
    """As a sandbox was seen to have it, or else as the driver says."""
    leaked_sandboxes: int = 0
    """Of this run, warm-ups included: those that could not be removed before it ended."""
    leaked_names: tuple[str, ...] = ()
    """The first few of them."""
    unverified: tuple[Unverified, ...] = ()
    commands_take_turns: bool | None = None
    """It ran one command at a time across all of its sandboxes. Tried before `rollouts`."""
    refusals: dict[str, str] = {}
    """By case: why the backend gave it up after some rounds, or why it was stopped."""
    unsupported_tasks: dict[str, str] = {}
    """By Harbor task: what it needs that envtax or this backend lacks."""
    host_cpu: dict[str, HostCpu] = {}
    """By case of `rollouts`, on a backend whose sandboxes run on this host."""
    disk_bytes_before: int | None = None
    """What it held on this host's disks before a run with `rollouts`."""
    disk_bytes_after: int | None = None

    @property
    def has_unverified_teardowns(self) -> bool:
        return any(each.check is Check.TEARDOWN for each in self.unverified)
