"""A `command` backend that a test can hold in mid-trial, and whose every start is logged."""

from tests.support.probing import folder_commands
from tests.support.servers import wait_until

SAMPLES_PER_TRIAL = 8
WARM_UP_TRIALS = 1


def add_command_backend(installation, name, folder, **changes):
    pairs = [f"--set={key}={value}" for key, value in folder_commands(folder, **changes).items()]
    installation.run("backend", "add", name, "--driver", "command", *pairs)


class GatedBackend:
    """Its third stored trial waits, with its sandbox alive, until `release`."""

    ROUNDS_BEFORE_GATE = 2

    def __init__(self, installation, folder, name="gated"):
        folder.mkdir()
        self.name, self._folder = name, folder
        start = (
            'mkdir "$1"; echo "$1" >> ../starts;'
            f" [ $(wc -l < ../starts) -le {WARM_UP_TRIALS + self.ROUNDS_BEFORE_GATE} ] ||"
            ' while [ ! -e ../open ] && [ -d "$1" ]; do : > ../waiting; sleep 0.05; done'
        )
        add_command_backend(installation, name, folder / "sandboxes", start=start)

    def wait_at_gate(self):
        wait_until((self._folder / "waiting").exists, "a trial to reach the gate", seconds=300)

    def release(self):
        (self._folder / "open").touch()

    @property
    def starts(self):
        return (self._folder / "starts").read_text().split()

    @property
    def sandboxes(self):
        return list((self._folder / "sandboxes").iterdir())
