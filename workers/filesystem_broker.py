"""Kombu's filesystem transport, made to survive a message file that is empty or cut short."""

from json import JSONDecodeError
from queue import Empty
from typing import Any

from kombu.transport import filesystem


class Channel(filesystem.Channel):
    def _get(self, queue: str, *args: Any, **kwargs: Any) -> Any:
        try:
            return super()._get(queue, *args, **kwargs)
        except JSONDecodeError:
            # A writer was caught halfway, or the disk was full. Workers find queued runs without messages.
            raise Empty from None


class Transport(filesystem.Transport):
    Channel = Channel
