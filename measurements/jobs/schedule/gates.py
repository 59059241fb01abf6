"""The slots and the start limit. Each is a heap of the moments at which its places come free."""

from heapq import heapreplace

import numpy as np

from measurements.jobs.schedule.schedule import JobSchedule


class Gates:
    def __init__(self, schedule: JobSchedule) -> None:
        self._schedule, self._starting = schedule, schedule.seconds["startup"]
        others = sum(its for phase, its in schedule.seconds.items() if phase != "startup")
        self._lead = np.minimum(schedule.columns.lead[schedule.rows], others)
        self._rest = others - self._lead
        self._slots: list[float] = []
        self._starts: list[float] = []
        self.begins, self.ends = np.empty((2, len(schedule.rows)))
        self.served = np.empty(len(schedule.rows))
        """When each start got its turn."""

    def reset(self, rollouts: int) -> None:
        """All slots are free at time 0. With a place for each rollout, none ever waits."""
        limits = self._schedule.limits
        self._slots = [0.0] * min(limits.slots or rollouts, rollouts)
        self._starts = [-np.inf] * min(limits.starts or rollouts, rollouts)

    def admit(self, first: int, last: int, asked: float, head_start: float = 0) -> None:
        """Runs these rollouts, first come first served. The first is launched at `asked`, and a pool
        begins to fill `head_start` before that. Between steps, it gets only the starts begun by then."""
        schedule, part, slots, starts = self._schedule, slice(first, last), self._slots, self._starts
        launch, pool, filled = schedule.launch_seconds, schedule.pool, asked - head_start
        is_refilled, opens = not schedule.has_barrier, asked
        leads, startups, rests = self._lead[part], self._starting[part], self._rest[part]
        times = leads.tolist(), startups.tolist(), (rests + schedule.handover_seconds).tolist()
        begins: list[float] = self.begins[max(0, first - pool) : first].tolist() if schedule.overlap else []
        earlier, served = len(begins), []
        for lead, starting, holding in zip(*times, strict=True):
            if (begin := slots[0]) < asked:
                begin = asked
            turn = ready = begin + lead
            if starting:
                if pool:
                    if len(begins) < pool and (is_refilled or starts[0] < opens):
                        turn = filled
                    elif is_refilled:
                        turn = begins[-pool]
                if starts[0] > turn:
                    turn = starts[0]
                heapreplace(starts, started := turn + starting)
                if started > ready:
                    ready = started
            heapreplace(slots, ready + holding)
            begins.append(begin)
            served.append(turn)
            asked += launch
        self.begins[part], self.served[part] = begins[earlier:], served
        self.ends[part] = np.maximum(self.begins[part] + leads, self.served[part] + startups) + rests
