"""A Harbor task as an episode has it: its image, its size, its solution, its tests and its reward."""

import json
import sys

from workers.drivers.contract import DriverError
from workers.probes.suites.copied_files import CopiedFile
from workers.probes.suites.settings import TomlTable

REWARD_FILES = ("/logs/verifier/reward.json", "/logs/verifier/reward.txt")
"""As in Harbor, the first that exists counts."""
_BEGIN, _END = "envtax-reward<", ">envtax-reward"
# Far more than a file of rewards holds.
MOST_REWARD_BYTES = 10_000
READ_REWARD = (
    f'for f in {" ".join(REWARD_FILES)}; do if [ -e $f ]; then echo "{_BEGIN}$f";'
    f" head -c {MOST_REWARD_BYTES} $f; echo '{_END}'; break; fi; done"
)


class HarborTask(TomlTable):
    name: str
    unsupported: str = ""
    """What it needs that envtax lacks. Such a task has nothing else."""
    image: str = ""
    """In the library. No other task has it."""
    cpus: float | None = None
    memory_mb: int | None = None
    network: bool | None = None
    """None where the task does not say. Harbor would give it one."""
    deadline_seconds: float | None = None
    solution: str = ""
    verifier: str = ""
    files: list[CopiedFile] = []


def reward_in(answer: bytes) -> float:
    """From the answer to READ_REWARD."""
    _, found, rest = answer.decode(errors="replace").partition(_BEGIN)
    if not found:
        raise DriverError(f"the tests wrote neither {' nor '.join(REWARD_FILES)}")
    file, _, text = rest.partition(_END)[0].partition("\n")
    try:
        reward = json.loads(text) if file.strip().endswith(".json") else float(text)
    except (ValueError, RecursionError):
        raise DriverError(f"{file.strip()} does not contain a reward: {text[:100]!r}") from None
    if isinstance(reward, dict):
        if "reward" not in reward and len(reward) != 1:
            raise DriverError(f'{file.strip()} contains {len(reward)} values, and none is called "reward"')
        reward = reward.get("reward", next(iter(reward.values())))
    if not (isinstance(reward, int | float) and abs(reward) <= sys.float_info.max):
        raise DriverError(f"{file.strip()} does not contain a finite number: {text[:100]!r}")
    return float(reward)
