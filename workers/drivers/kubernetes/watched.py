"""Objects of one kind as the cluster last told of them, kept current by a single watch."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress

import urllib3
from kubernetes.watch.watch import iter_resp_lines

from workers.drivers.contract import DriverError
from workers.drivers.kubernetes.api import api_errors
from workers.drivers.kubernetes.pods import Json

# The server then ends the watch, and we start the next, before any proxy takes it for dead.
WATCH_SECONDS = 300
RECONNECT_SECONDS = 0.5


class Watched:
    def __init__(
        self, request: Callable[..., urllib3.BaseHTTPResponse], key_of: Callable[[Json], str]
    ) -> None:
        """`request` lists or watches. An object whose key is blank is not kept."""
        self._request, self._key_of = request, key_of
        self._changed = threading.Condition()
        self._objects: dict[str, Json] = {}
        self._version = 0
        self._stream: urllib3.BaseHTTPResponse | None = None
        self._closed = threading.Event()
        self.outage = ""
        """Why the watch is broken, while it is."""
        self._list()
        threading.Thread(target=self._follow, daemon=True).start()

    def get(self, key: str) -> Json | None:
        return self._objects.get(key)

    def wait(
        self,
        key: str,
        until: Callable[[Json | None], object],
        after: Json | None = None,
        seconds: float | None = None,
    ) -> Json | None:
        """The object, once `until` holds for it. The watch first catches up with the reply `after`."""
        version = _version_of(after) if after else 0

        def is_over() -> bool:
            return self._closed.is_set() or (self._version >= version and bool(until(self.get(key))))

        with self._changed:
            self._changed.wait_for(is_over, seconds)
            if self._closed.is_set():
                raise DriverError("the backend was closed")
            return self.get(key)

    def close(self) -> None:
        self._closed.set()
        with self._changed:
            self._changed.notify_all()
        with suppress(ValueError, RuntimeError, OSError):  # it has ended already
            if self._stream:
                self._stream.shutdown()

    def _list(self) -> None:
        with api_errors():
            listing = self._request().json()
        with self._changed:
            self._objects = {key: each for each in listing["items"] if (key := self._key_of(each))}
            self._version = _version_of(listing)
            self._changed.notify_all()

    def _follow(self) -> None:
        while not self._closed.is_set():
            try:
                if self.outage:
                    self._list()
                    self.outage = ""
                self._watch()
            except (DriverError, ValueError) as error:
                self.outage = str(error)
                self._closed.wait(RECONNECT_SECONDS)

    def _watch(self) -> None:
        self._stream = self._request(
            watch=True,
            resource_version=str(self._version),
            allow_watch_bookmarks=True,
            timeout_seconds=WATCH_SECONDS,
        )
        with api_errors(), self._stream:
            for line in () if self._closed.is_set() else iter_resp_lines(self._stream):
                event = json.loads(line)
                self._apply(event["type"], event["object"])

    def _apply(self, change: str, subject: Json) -> None:
        if change == "ERROR":  # such as a version that is too old, which a new list puts right
            raise DriverError(f"the API server ended a watch: {subject.get('message')}")
        with self._changed:
            self._version = _version_of(subject)
            if change == "DELETED":
                self._objects.pop(self._key_of(subject), None)
            elif change != "BOOKMARK" and (key := self._key_of(subject)):
                self._objects[key] = subject
            self._changed.notify_all()


def _version_of(subject: Json) -> int:
    return int(subject["metadata"].get("resourceVersion", 0))
