"""The words that every layer shares: a sample, and the case that it was taken in."""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass, fields, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import GetCoreSchemaHandler
from pydantic_core import core_schema

from measurements.scenarios import KINDS, TOTAL, ScenarioKind
from measurements.variants import read_variant, write_variant

SCENARIOS = tuple(KINDS)
CACHES = ("warm", "cold")
CASE_FIELDS = ("scenario", "cache", "concurrency", "variant")
"""What names a case in options, links and files."""
CASE_FACTS = ("rate", "mode", "replay_speed", "synchronous", "lifecycle_only", "cold_share", "search_role")
"""What a variant is written from."""
START_PARTS = ("schedule", "pull", "container_start")
"""Where a backend can tell them apart, they add up to `create`."""
METRICS = (
    "startup",
    "create",
    "exec",
    "teardown",
    "pause",
    "resume",
    "resume_call",
    "snapshot",
    "fork",
    "step",
    "verify",
    "publish",
    "upload",
    "download",
    "small_upload",
    "small_download",
    "large_output",
    *START_PARTS,
)
SUMMARY_METRICS = (*METRICS, TOTAL)
# These are timed inside another metric, so adding them to a trial's time would count it twice.
PART_OF = {"create": "startup", "resume_call": "resume"} | dict.fromkeys(START_PARTS, "startup")
# A shell gives 0 to 255, but a remote system may give any number. These fit the database.
EXIT_CODES = range(-(2**31), 2**31)
# A suite's own command runs, and is stored, between these two, followed by the probe's proof.
BEFORE_WORK, AFTER_WORK = "(\n", "\n); status=$?;"
# Comes before a step that takes over the folder and exported variables of the step before.
CARRY_OVER = "envtax_carry_over\n"
# How the `error` of a rollout starts whose sandbox stopped answering, or answered without its state.
LOST, RESET = "lost", "reset"


class Status(StrEnum):
    OK = "ok"
    FAILED = "failed"
    TIMEOUT = "timeout"


class Origin(StrEnum):
    """Who stands behind a run."""

    MEASURED = "measured"
    UPLOADED = "uploaded"
    IMPORTED = "imported"


class Section(StrEnum):
    """The parts of the board. Results of one are never ranked with those of the other."""

    MEASURED = "measured"
    ELSEWHERE = "elsewhere"
    """Imported and uploaded."""


def in_metric_order(names: Collection[str]) -> list[str]:
    """A summary's metrics as they are shown. PostgreSQL does not keep their order."""
    return [name for name in SUMMARY_METRICS if name in names]


class Family(StrEnum):
    """Whether a backend is our small copy of a published mechanism, or somebody's real system."""

    REFERENCE = "reference"
    REAL = "real"


@dataclass(frozen=True, slots=True, order=True)
class Case:
    """One setting of a scenario. Samples are only ever pooled within a case."""

    scenario: str
    cache: str = "warm"
    concurrency: int = 1
    _: KW_ONLY
    rate: float = 0
    """Under `steady`: arrivals per second."""
    mode: str = ""
    """Under `quota` and `boot`: one of the scenario's `modes`."""
    replay_speed: float = 0
    """Under `rollouts`, like the next four: how many times faster a job's recorded waits passed."""
    synchronous: bool = False
    lifecycle_only: bool = False
    cold_share: float = 0
    """The share of starts that was asked to be cold."""
    search_role: str = ""
    """A `SearchRole`, in a capacity search."""
    label: str = ""
    """A file's own words for its variant. Blank where they are the ones that we would write."""

    def __post_init__(self) -> None:
        # So that two cases are equal exactly when files and links name them alike.
        for name in ("rate", "replay_speed", "cold_share"):
            if value := getattr(self, name):
                object.__setattr__(self, name, float(f"{value:g}"))
        if self.label and self.label == write_variant(self):
            object.__setattr__(self, "label", "")

    @classmethod
    def named(cls, scenario: str, cache: str = "warm", concurrency: int = 1, variant: str = "") -> "Case":
        """From a user's or a file's words, which it keeps."""
        return cls(scenario, cache, concurrency, **read_variant(KINDS[scenario], variant), label=variant)

    def changed(self, **facts: Any) -> "Case":
        """In our own words, whatever a file called it."""
        return replace(self, **facts, label="")

    @property
    def variant(self) -> str:
        """To show, and to match with what a user asked for."""
        return self.label or write_variant(self)

    @property
    def keys(self) -> dict[str, Any]:
        """As JSON, a CSV or a query names it."""
        return {name: getattr(self, name) for name in CASE_FIELDS}

    @classmethod
    def __get_pydantic_core_schema__(cls, _: type, __: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        """In JSON it is its `keys`."""
        text, whole = core_schema.str_schema(), core_schema.int_schema()
        types = map(core_schema.typed_dict_field, (text, text, whole, text))
        keys = core_schema.typed_dict_schema(dict(zip(CASE_FIELDS, types, strict=True)))
        return core_schema.no_info_wrap_validator_function(
            lambda given, check: given if isinstance(given, cls) else cls.named(**check(given)),
            keys,
            ref=cls.__name__,
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda case: case.keys, return_schema=keys
            ),
        )

    @property
    def kind(self) -> ScenarioKind:
        return KINDS[self.scenario]

    @property
    def has_real_commands(self) -> bool:
        """It ran an agent's own steps. A tax from any other case is "lifecycle only"."""
        return self.kind.real_commands and not self.lifecycle_only

    @property
    def is_replay(self) -> bool:
        return bool(self.replay_speed)

    @property
    def speed(self) -> float:
        """How many times faster its waits passed. Its samples hold them at their recorded length."""
        return self.replay_speed or 1

    def __str__(self) -> str:
        details = []
        if self.cache == "cold" and not self.kind.cache:
            details.append("cold")
        if self.concurrency > 1:
            details.append(f"{self.concurrency} at once")
        if self.variant:
            details.append(self.variant)
        return f"{self.scenario} ({', '.join(details)})" if details else self.scenario


@dataclass(frozen=True, slots=True)
class Sample:
    """One timed operation. A trial stops at its first failure, so its later operations have no sample."""

    trial: int
    """Unique within one backend and case."""
    metric: str
    status: Status = Status.OK
    duration_ms: float | None = None
    """Only an `ok` sample has one."""
    round: int | None = None
    """Backends of one run are paired by it. Under `burst` it also names the burst."""
    started_at: datetime | None = None
    error: str = ""
    lost_ms: float | None = None
    """What a failure cost, where that is known."""
    bytes_fetched: int | None = None
    """From the store since the trial's last sample. Under `burst`, a burst's total is on one sample."""
    bytes_published: int | None = None
    """On `publish`."""
    late_ms: float | None = None
    """On `startup` under load, and on a rollout's steps: how long after its intended time it began."""
    memory_bytes: int | None = None
    """On `startup` under `burst`: the host's memory that the sandbox held while idle."""
    reward: float | None = None
    """On `verify`."""
    image: str = ""
    command: str = ""
    output: str = ""
    exit_code: int | None = None
    """Of a command that answered. One that a signal ended has 128 plus the signal's number."""
    host_busy: float | None = None
    """On `startup`: the share of the host's CPU time in use during an idle pause before the trial's round."""
    warm_up_error: str = ""
    """Why the warm-up that this trial relied on failed."""
    age_ms: float | None = None
    """In a window: the trial's timed operations and waits up to the end of this one, without our lateness."""
    waited_ms: float | None = None
    """The part of `age_ms` that it waited as for a model."""
    batch: int | None = None
    """Under synchronous `rollouts`: which batch of its round the trial was in."""
    cache: str = ""
    """Where rollouts mix warm starts with cold ones: which this trial had."""
    host: str = ""
    """Where several hosts share the load: which ran this trial."""
    peak_memory_bytes: int | None = None
    """On a rollout's `teardown`, like the next two: what its sandbox had cost the host."""
    cpu_seconds: float | None = None
    bytes_written: int | None = None

    # Read from the text and not stored beside it, because claims pin samples by a digest of their fields.
    @property
    def work(self) -> str:
        """Its command as the suite gave it. A long one was stored without its end."""
        return self.command.split(BEFORE_WORK, 1)[-1].removeprefix(CARRY_OVER).rsplit(AFTER_WORK, 1)[0]

    @property
    def casualty(self) -> str | None:
        """LOST or RESET, if that is how its rollout ended."""
        kind = self.error.partition(":")[0]
        return kind if kind in (LOST, RESET) else None


SAMPLE_FIELDS = tuple(field.name for field in fields(Sample))
