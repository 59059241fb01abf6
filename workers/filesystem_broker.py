"""Kombu's filesystem transport, made to survive a file that is empty or cut short."""

from json import JSONDecodeError
from queue import Empty
from typing import Any

from kombu.transport import filesystem, virtual


class Channel(filesystem.Channel):
    # Only broadcasts need the bindings on disk, where one empty file would stop every later start.
    supports_fanout = False
    get_table = virtual.Channel.get_table  # type: ignore[assignment]

    def _get(self, queue: str, *args: Any, **kwargs: Any) -> Any:
        try:
            return super()._get(queue, *args, **kwargs)
        except JSONDecodeError:
            # A writer was caught halfway, or the disk was full. Workers find queued runs without messages.
            raise Empty from None


class Transport(filesystem.Transport):
    Channel = Channel
