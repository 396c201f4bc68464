"""A progress bar on standard error."""

import threading
from typing import Any


class Bar:
    """A progress callback that draws a bar. It starts a new bar whenever the count goes back."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._bar: Any = None

    def __call__(self, done: int, total: int) -> None:
        if self._bar is None or done < self._bar.n:
            self.close()
            self._bar = _new_bar(self._title, total)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        """Take the bar off the screen."""
        if self._bar is not None:
            self._bar.close()


def _new_bar(title: str, total: int) -> Any:
    from tqdm import tqdm

    class UnwatchedBar(tqdm):
        # tqdm's watchdog thread would outlive the job, and keep the next job from forking.
        monitor_interval = 0

    # tqdm's own lock is a semaphore, which an interrupted run would leak.
    UnwatchedBar.set_lock(threading.RLock())
    return UnwatchedBar(total=total, desc=title, unit=" shapes", leave=False)
