"""When concurrent calls are sent, and with which others."""

import threading
import time
from collections import deque
from collections.abc import Awaitable
from functools import partial

from . import _batches
from ._batches import Job
from ._replicas import Replicas
from ._retry import INTERRUPTED, Failure
from ._runtime import Runtime

MAX_IN_FLIGHT = 2
#: A smaller batch would cost more as a call than splitting gains.
WORTH_SPLITTING = 256
#: So many batches that have had no answer for so long do not count as in flight. Their replica may hang.
MAX_OVERDUE, OVERDUE_AFTER = 16, 0.1
MAX_KNOWN_CATALOGS, MAX_CATALOG_NAME = 100_000, 64
EVERY_CATALOG = "*"

#: Whether the jobs are orders, and either their shard or their catalog.
Key = tuple[bool, str | None, str | None]


class Sender:
    """Has one batch of a queue in flight at a time."""

    __slots__ = ("jobs", "since")

    def __init__(self) -> None:
        self.since, self.jobs = time.monotonic(), 0


class Queue:
    """The jobs that may share a batch. Each has a caller who waits for it, which bounds their number."""

    __slots__ = ("key", "senders", "waiting", "watched")

    def __init__(self, key: Key) -> None:
        self.key = key
        self.waiting: deque[Job] = deque()
        self.senders: list[Sender] = []
        self.watched = False

    def add_sender(self) -> Sender:
        self.senders.append(sender := Sender())
        return sender

    def next_batch(self, sender: Sender) -> list[Job]:
        sender.since, sender.jobs = time.monotonic(), 0
        if self.in_flight() > MAX_IN_FLIGHT:  # This sender's last batch was overdue, and it has been replaced.
            return []
        # A crowd goes in parts, so that the server works on one while this process works on another.
        callers = len(self.waiting) + sum(other.jobs for other in self.senders)
        jobs = _batches.take(self.waiting, max(WORTH_SPLITTING, callers // MAX_IN_FLIGHT + 1))
        sender.jobs = len(jobs)
        return jobs

    def in_flight(self) -> int:
        limit = time.monotonic() - OVERDUE_AFTER
        return len(self.senders) - min(sum(sender.since < limit for sender in self.senders), MAX_OVERDUE)


class Batcher:
    def __init__(self, runtime: Runtime, replicas: Replicas, attempt_timeout: float) -> None:
        self._runtime, self._replicas, self._attempt_timeout = runtime, replicas, attempt_timeout
        self._lock = threading.Lock()  # It guards the queues, and is never held across an await.
        self._queues: dict[Key, Queue] = {}
        self._shards: dict[str, str] = {}
        self._only_shard: str | None = None

    def attempt(self, job: Job, share: bool) -> Awaitable[None]:
        """Sends a job with any others that are waiting. Only with `share` may those be of other catalogs.

        The job has its outcome once the result has been awaited, which the caller must do at once.
        """
        shard = (self._only_shard or self._shards.get(job.catalog)) if share else None
        key = (job.is_order, shard, None) if shard else (job.is_order, None, job.catalog)
        job.outcome = INTERRUPTED
        with self._lock:
            queue = self._queues.get(key)
            if queue is None:
                queue = self._queues[key] = Queue(key)
                return self._send_alone(queue, queue.add_sender(), job)
            job.waiter = self._runtime.waiter()
            queue.waiting.append(job)
            if len(queue.senders) < MAX_IN_FLIGHT:
                work = partial(self._drain, queue, queue.add_sender())
            elif queue.watched:
                return job.waiter
            else:
                queue.watched, work = True, partial(self._watch, queue)
        self._runtime.spawn(work)
        return job.waiter

    async def _send_alone(self, queue: Queue, sender: Sender, job: Job) -> None:
        """The only caller sends its own job, which saves two handovers."""
        try:
            await self._send([job])
        finally:
            self._retire(queue, sender)

    async def _drain(self, queue: Queue, sender: Sender) -> None:
        try:
            while True:
                await self._runtime.give_way()
                with self._lock:
                    jobs = queue.next_batch(sender)
                if not jobs:
                    return
                try:
                    await self._send(jobs)
                finally:
                    self._runtime.wake([job.waiter for job in jobs])
        finally:
            self._retire(queue, sender)

    def _retire(self, queue: Queue, sender: Sender) -> None:
        with self._lock:
            queue.senders.remove(sender)
            if not queue.senders and not queue.waiting:
                del self._queues[queue.key]
                return
        self._reinforce(queue)

    def _reinforce(self, queue: Queue) -> None:
        with self._lock:
            sender = queue.add_sender() if queue.waiting and queue.in_flight() < MAX_IN_FLIGHT else None
        if sender:
            self._runtime.spawn(partial(self._drain, queue, sender))

    async def _watch(self, queue: Queue) -> None:
        """Starts further senders while jobs wait behind overdue batches."""
        while True:
            await self._runtime.sleep(OVERDUE_AFTER / 4)
            self._reinforce(queue)
            with self._lock:
                if not queue.waiting:
                    queue.watched = False
                    return

    async def _send(self, jobs: list[Job]) -> None:
        request, replica = _batches.request_for(jobs), self._replicas.pick()
        shard = _batches.settle(jobs, request, await self._replicas.unary(replica, request, self._attempt_timeout))
        # A replica that has lost Redis answers with OK, and fails every entry.
        replica.note(next((job.outcome for job in jobs if not isinstance(job.outcome, Failure)), jobs[0].outcome))
        if shard is not None:
            self._note_shard(jobs, shard)

    def _note_shard(self, jobs: list[Job], shard: str) -> None:
        self._only_shard = shard if shard == EVERY_CATALOG else None
        if self._only_shard is None:
            if len(self._shards) > MAX_KNOWN_CATALOGS:
                self._shards = {}
            self._shards.update((job.catalog, shard) for job in jobs if len(job.catalog) <= MAX_CATALOG_NAME)
