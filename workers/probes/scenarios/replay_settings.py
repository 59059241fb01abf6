"""What makes `rollouts` replay a job."""

from pydantic import Field

from measurements.jobs.recording import Recording
from workers.probes.scenarios.harbor_task import HarborTask
from workers.probes.suites.settings import TomlTable


class ReplaySettings(TomlTable):
    """A run is public, so of these it stores only the first two."""

    digest: str
    speed: float
    recording: Recording | None = Field(None, exclude=True, repr=False)
    """None once the job has been deleted."""
    tasks: list[HarborTask] = Field([], exclude=True, repr=False)
    """The recording's rounds take them in turn. Empty where they run on the run's image."""
