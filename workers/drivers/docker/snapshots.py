"""Commits of containers: their files, without their processes."""

import docker


class Snapshots:
    """Each lasts as long as any sandbox keeps it: its source, or one that was restored from it."""

    def __init__(self) -> None:
        self._keepers: dict[str, set[str]] = {}

    def take(self, engine: docker.APIClient, name: str) -> str:
        snapshot = str(engine.commit(name)["Id"])
        self._keepers[snapshot] = {name}
        return snapshot

    def keep(self, snapshot: str, name: str) -> None:
        self._keepers[snapshot].add(name)

    def release(self, engine: docker.APIClient, name: str) -> None:
        for snapshot, keepers in list(self._keepers.items()):
            keepers.discard(name)
            if not keepers and self._keepers.pop(snapshot, None) is not None:
                engine.remove_image(snapshot)
