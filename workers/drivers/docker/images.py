"""The images that one backend has put into a container engine, which may also hold its user's own."""

import re
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, NotFound
from docker.utils.json_stream import json_stream

from workers.drivers.contract import Unsupported
from workers.host.engines.client import api_url, find_image, follow_progress, is_podman, require_success
from workers.images.library import Library
from workers.images.store.access import SECRET_START

# An engine may still hold a reference from before stores had a secret.
_FROM_A_STORE = re.compile(rf"127\.0\.0\.1:[0-9]+/(?:{SECRET_START}\w+/)?[^/@]+@(sha256:[0-9a-f]{{64}})")


class EngineImages:
    """Removes images by the references that we pulled, never by ID, so that a user's tag keeps its image."""

    def __init__(self, engine: docker.APIClient, library: Library, ledger: Path) -> None:
        """`ledger` lists those references. It outlives a run that died, whose store had another port."""
        self._engine = engine
        self._library = library
        self._ledger = ledger
        self._pulling: dict[str, threading.Lock] = {}
        self._keeping_ledger = threading.Lock()
        self.is_podman = is_podman(engine)

    def holds(self, reference: str) -> bool:
        return find_image(self._engine, reference) is not None

    def adopt(self, reference: str) -> None:
        """Note that the image is ours to remove. Call it before the pull."""
        with self._keeping_ledger:
            if reference not in self.adopted():
                self._ledger.parent.mkdir(parents=True, exist_ok=True)
                with self._ledger.open("a") as ledger:
                    print(reference, file=ledger)

    def pull(self, reference: str, go_on: Callable[[], None] = lambda: None) -> None:
        """Starts of one image share one pull, as on a cluster's node. `go_on` raises to abandon it."""
        with self._pulling.setdefault(reference, threading.Lock()):
            go_on()
            if self.holds(reference):
                return
            cannot = f"the engine cannot pull {reference}: "
            if not _FROM_A_STORE.fullmatch(reference):  # the SDK finds the user's credentials
                follow_progress(self._engine.pull(reference, stream=True, decode=True), go_on, cannot)
                return
            # Docker allows plain HTTP on loopback. Podman must be asked, through its own API.
            url, query = api_url(self._engine, "images/create"), {"fromImage": reference}
            if self.is_podman:
                url = f"{self._engine.base_url}/v4.0.0/libpod/images/pull"
                query = {"reference": reference, "tlsVerify": "false"}
            with self._engine.post(url, params=query, stream=True, timeout=self._engine.timeout) as response:
                require_success(response)
                follow_progress(json_stream(response.iter_content(None)), go_on, cannot)

    def evict(self, diff_ids: list[str]) -> None:
        """Leave none of these layers in the engine, whichever backend pulled them."""
        for image in self._holders(diff_ids):
            for reference in filter(self._is_ours, _references(image)):
                self._remove_reference(reference)
        for image in self._holders(diff_ids):
            name = next((each for each in _references(image) if not self._is_ours(each)), image["Id"])
            raise Unsupported(
                f"the engine also has this image's layers in {name}, which envtax will not remove"
            )

    def remove(self, *references: str) -> None:
        """One that cannot go yet stays in the ledger, for another try."""
        gone = set()
        for reference in references:
            with self._pulling.pop(reference, nullcontext()), suppress(APIError):
                self._remove_reference(reference)
                if not self.holds(reference):
                    gone.add(reference)
        with self._keeping_ledger:
            if gone.intersection(adopted := self.adopted()):
                self._ledger.write_text("".join(f"{each}\n" for each in adopted if each not in gone))

    def _remove_reference(self, reference: str) -> None:
        if self.is_podman and "@" in reference:  # it takes a digest to mean the image with all its tags
            names = (find_image(self._engine, reference) or {}).get("RepoTags") or []
            if not all(name.endswith(reference) or self._is_ours(name) for name in names):
                return
        with suppress(NotFound):
            self._engine.remove_image(reference)

    def adopted(self) -> list[str]:
        return self._ledger.read_text().split() if self._ledger.exists() else []

    def _is_ours(self, reference: str) -> bool:
        match = _FROM_A_STORE.fullmatch(reference)
        return bool(match and (self._library.blob_path(match[1]).exists() or reference in self.adopted()))

    def _holders(self, diff_ids: list[str]) -> list[dict[str, Any]]:
        images = (find_image(self._engine, image_id) for image_id in self._engine.images(quiet=True))
        return [
            image for image in images if image and set(diff_ids) & set(image["RootFS"].get("Layers") or [])
        ]


def _references(image: dict[str, Any]) -> list[str]:
    return list(dict.fromkeys((image.get("RepoTags") or []) + (image.get("RepoDigests") or [])))
