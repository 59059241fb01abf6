"""The spans CSV of a job that has run, in the ways that real logs differ."""

import csv
from dataclasses import dataclass
from random import Random

HEADER = "rollout,phase,start,end,iteration,group,task,reward,command,exit_code,failed"
ORDERS = ("launch", "rollout's end", "start", "end", "shuffled")


@dataclass(frozen=True)
class Log:
    queue_rows: bool = False
    train_rows: bool = False
    # A rollout's step is the one that took it, or else the one that it was launched for.
    by_taker: bool = False
    order: str = "launch"
    decimals: int = 6
    epoch: float = 0
    # The log is read at this moment, while the job goes on.
    cut: float = float("inf")

    def write(self, loop, path, part=slice(None)):
        attempts = loop.attempts[part]
        if self.order == "rollout's end":
            attempts.sort(key=lambda attempt: attempt.ended)
        rows = [row for row in self._rows(loop, attempts) if row[3] <= self.cut]
        if self.order == "shuffled":
            Random(0).shuffle(rows)
        elif self.order in ("start", "end"):
            rows.sort(key=lambda row: row[2 if self.order == "start" else 3])
        epoch, digits = self.epoch, f".{self.decimals}f"
        with path.open("w", newline="") as file:
            print(HEADER, file=file)
            csv.writer(file, lineterminator="\n").writerows(
                (name, phase, format(epoch + start, digits), format(epoch + end, digits), *rest)
                for name, phase, start, end, *rest in rows
            )
        return path

    def _rows(self, loop, attempts):
        for attempt in attempts:
            rollout = attempt.rollout
            step = attempt.taken_by if self.by_taker else attempt.launched_for
            labels = (None if loop.setup.kind == "evaluation" else step, f"g{attempt.group}", rollout.task)
            if self.queue_rows and attempt.began > attempt.queued:
                yield rollout.name, "queue", attempt.queued, attempt.began, *labels, None, "", None, ""
            for span, start, end in attempt.spans:
                reward = rollout.reward if span.phase == "verify" else None
                outcome = (reward, span.command, span.exit_code, "true" if span.failed else "")
                yield rollout.name, span.phase, start, end, *labels, *outcome
        for step, (start, end) in enumerate(loop.trainings if self.train_rows else ()):
            yield "", "train", start, end, step, "", "", None, "", None, ""
