"""`dsec-style` behind a pool of sandboxes made ahead of time, as DSec's FnCall is."""

import secrets
from collections import deque
from dataclasses import replace

from pydantic import Field

from workers.drivers.contract import Description, DriverError, ExecResult, Image, Options, Site, Treatment
from workers.drivers.reference.dsec_style import MECHANISM, DsecStyleDriver
from workers.drivers.reference.namespaces.sandbox import Sandbox


class PoolOptions(Options):
    size: int = Field(default=8, ge=1, le=1024, description="How many sandboxes are kept ready.")


class DsecStylePoolDriver(DsecStyleDriver):
    """Hands out `dsec-style` sandboxes from a pool made ahead of time.

    The node makes them, so refilling takes no thread here. The pool is empty after `drop_cache` and for a
    new image, and fills only once a start has answered, so that it cannot warm the cache for that start.
    """

    options_type = PoolOptions
    options: PoolOptions
    mechanism = replace(
        MECHANISM,
        shares=("Sandboxes are made ahead of time, and each is handed out once", *MECHANISM.shares),
        lacks=(*MECHANISM.lacks, "A pool that grows with demand: a burst larger than ours drains it"),
    )

    def __init__(self, options: PoolOptions, site: Site) -> None:
        super().__init__(options, site)
        self._pool: deque[Sandbox] = deque()
        self._made_at_size = self._size()
        self._claimed_as: dict[str, str] = {}
        self._refill_due = False

    def prepare(self, image: Image) -> None:
        if image != self._image:
            self._empty_pool()
        super().prepare(image)

    def describe(self) -> Description:
        plain = super().describe()
        return replace(plain, treatments=(*plain.treatments, Treatment.SPARE_PROCESS))

    def exec(self, name: str, command: str) -> ExecResult:
        result = super().exec(name, command)
        self._refill()
        return result

    def settle(self) -> None:
        self._refill()
        with self._lock:
            try:
                for sandbox in self._pool:
                    sandbox.shell.wait_ready()
            except DriverError:  # the next start meets the same fault, and reports it as its own
                self._empty_pool()

    def leftovers(self) -> list[str]:
        """The kernel knows a sandbox by the name that it had in the pool."""
        with self._lock:
            live = set(super().leftovers())
            held = {sandbox.name for sandbox in self._sandboxes.copy().values()}
            self._claimed_as = {made: name for made, name in self._claimed_as.items() if made in live | held}
            unclaimed = {sandbox.name for sandbox in self._pool}
            return sorted(self._claimed_as.get(made, made) for made in live - unclaimed)

    def _obtain(self, name: str) -> Sandbox:
        if self._made_at_size != self._size():
            self._empty_pool()
        self._refill_due = True
        if not self._pool or name in self._cold_copies:
            return self._request(name)
        sandbox = self._pool.popleft()
        self._claimed_as[sandbox.name] = name
        return sandbox

    def _refill(self) -> None:
        with self._lock:
            if self._refill_due:
                self._refill_due, self._made_at_size = False, self._size()
                while len(self._pool) < self.options.size:
                    self._pool.append(self._request(f"{self.site.prefix}pool-{secrets.token_hex(6)}"))

    def _empty_pool(self) -> None:
        with self._lock:
            self._refill_due = False
            while self._pool:
                self._pool.pop().destroy()

    def _stop_node(self) -> None:
        self._empty_pool()
        super()._stop_node()
