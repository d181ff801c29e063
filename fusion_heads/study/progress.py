"""Progress through a study's training runs, with an estimate of the time left."""

import sys
import time


class Progress:
    """Work is counted in any unit that is roughly in proportion to time."""

    def __init__(self, every_s: float = 15) -> None:
        self.left = 0.0
        self._done = self._spent_s = 0.0
        self._every_s, self._shown = every_s, time.monotonic()

    def say(self, line: str) -> None:
        print(line, file=sys.stderr, flush=True)

    def advance(self, work: float, seconds: float, where: str) -> None:
        self.left -= work
        self._done += work
        self._spent_s += seconds
        if time.monotonic() - self._shown >= self._every_s:
            self._shown = time.monotonic()
            minutes = max(self.left, 0) * self._spent_s / self._done / 60
            self.say(f"  {where}; about {minutes:.1f} min of training left in the study")
