"""A progress bar on standard error."""

import threading
from typing import Any


class Bar:
    def __init__(self, title: str) -> None:
        self._title = title
        self._bar: Any = None

    def __call__(self, done: int, total: int) -> None:
        if self._bar is None or done < self._bar.n:
            from tqdm import tqdm

            class Quiet(tqdm):
                # Its watchdog thread would outlive the job, and keep the next from forking.
                monitor_interval = 0

            self.close()
            # tqdm's own lock is a semaphore, which an interrupted run would leak.
            Quiet.set_lock(threading.RLock())
            self._bar = Quiet(total=total, desc=self._title, unit=" shapes", leave=False)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
