"""Wakes threads one after another.

A thousand threads that were woken at once would spend most of their time contending for the
interpreter's lock. So each thread that wakes up wakes the next.
"""

import threading
from collections import deque
from collections.abc import Generator


class ThreadWaiter:
    __slots__ = ("_interrupted", "_turns", "gate", "takes_turns")

    def __init__(self, turns: "Turns") -> None:
        self._turns, self._interrupted, self.takes_turns = turns, False, False
        self.gate = threading.Lock()
        self.gate.acquire()

    def get_ready(self) -> None:
        """Promises that the thread does nothing else before it waits. Until then no other may depend on it."""
        # A signal's handler may raise anywhere in the main thread, so that one can promise nothing.
        self.takes_turns = threading.current_thread() is not threading.main_thread()

    def __await__(self) -> Generator[None, None, None]:
        self.get_ready()
        try:
            self.gate.acquire()
        except BaseException:
            self._interrupted = True
            raise
        finally:
            if self.takes_turns:
                self._turns.wake_next()
        yield from ()

    def cancelled(self) -> bool:
        return self._interrupted


class Turns:
    def __init__(self) -> None:
        self._line: deque[ThreadWaiter] = deque()
        self._joining = threading.Lock()

    def wake(self, waiters: list[ThreadWaiter]) -> None:
        joining = []
        for waiter in waiters:
            if waiter.takes_turns:
                joining.append(waiter)
            else:
                waiter.gate.release()
        with self._joining:
            self._line.extend(joining)
            # If earlier ones are still in line, a thread is about to wake the next.
            moving = len(self._line) > len(joining)
        if joining and not moving:
            self.wake_next()

    def wake_next(self) -> None:
        while True:
            try:
                waiter = self._line.popleft()
            except IndexError:
                return
            waiter.gate.release()
            if not waiter.cancelled():
                return
