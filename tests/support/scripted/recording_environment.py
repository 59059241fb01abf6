"""Runs under Harbor's Python. It is defined as GKE's environment is, but starts nothing."""

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities
from harbor.environments.gke import GKEEnvironment


class Recording(BaseEnvironment):
    _compose_mode = False
    _environment_definition_path = GKEEnvironment._environment_definition_path
    _validate_definition = GKEEnvironment._validate_definition
    capabilities = EnvironmentCapabilities()

    @staticmethod
    def type():
        return "recording"

    async def exec(self, command, **_):
        """Gives the name by which Runloop would look for a blueprint, and what GKE would build."""
        said = f"{self.environment_name} {self._environment_definition_path.read_text()}"
        return ExecResult(stdout=said, return_code=0)

    async def _nothing(self, *_, **__):
        pass

    start = stop = upload_file = upload_dir = download_file = download_dir = _nothing
