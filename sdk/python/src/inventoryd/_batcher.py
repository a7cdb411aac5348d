"""When concurrent calls are sent, and with which others."""

import threading
import time
from collections import deque
from functools import partial

from . import _batches
from ._batches import Job, Outcome
from ._replicas import Replicas
from ._retry import Failure
from ._runtime import Runtime

MAX_IN_FLIGHT = 2
#: So many batches that have had no answer for so long do not count as in flight. Their replica may hang.
MAX_OVERDUE, OVERDUE_AFTER = 16, 0.1
MAX_KNOWN_CATALOGS, MAX_CATALOG_NAME = 100_000, 64
EVERY_CATALOG = "*"

#: The type of the entries, and either a shard or a catalog.
Key = tuple[type, str | None, str | None]


class Sender:
    """Has one batch of a queue in flight at a time."""

    __slots__ = ("since",)

    def __init__(self) -> None:
        self.since = time.monotonic()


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

    async def attempt(self, job: Job, *, share: bool) -> Outcome:
        """Sends a job with any others that are waiting. Only with `share` may those be of other catalogs."""
        shard = (self._only_shard or self._shards.get(job.catalog)) if share else None
        key = (type(job.entry), shard, None) if shard else (type(job.entry), None, job.catalog)
        sender, needs_watcher = None, False
        with self._lock:
            queue = self._queues.get(key)
            alone = queue is None
            if queue is None:
                queue = self._queues[key] = Queue(key)
            else:
                job.waiter = self._runtime.waiter()
                queue.waiting.append(job)
            if len(queue.senders) < MAX_IN_FLIGHT:
                sender = queue.add_sender()
            elif not queue.watched:
                needs_watcher = queue.watched = True
        if sender and alone:
            # The only caller sends its own job, which saves two handovers.
            try:
                await self._send([job])
            finally:
                self._retire(queue, sender)
            return job.outcome
        if sender:
            self._start(queue, sender)
        if needs_watcher:
            self._runtime.spawn(partial(self._watch, queue))
        await job.waiter.wait()
        return job.outcome

    def _start(self, queue: Queue, sender: Sender) -> None:
        self._runtime.spawn(partial(self._drain, queue, sender))

    async def _drain(self, queue: Queue, sender: Sender) -> None:
        try:
            while True:
                with self._lock:
                    # A sender whose batch was overdue has been replaced.
                    sender.since = time.monotonic()
                    jobs = _batches.take(queue.waiting) if queue.in_flight() <= MAX_IN_FLIGHT else []
                if not jobs:
                    return
                try:
                    await self._send(jobs)
                finally:
                    for job in jobs:
                        job.waiter.wake()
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
            self._start(queue, sender)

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
