"""What becomes of clients in a forked process.

gRPC survives a fork only if no thread is inside it. Otherwise parent and child share its poller, and a call in the
child can crash either.
"""

import os
import weakref
from typing import Protocol


class Forkable(Protocol):
    def is_inside_grpc(self) -> bool: ...

    def leave_parent(self) -> None: ...


clients: weakref.WeakSet[Forkable] = weakref.WeakSet()
grpc_is_broken = False


def _after_fork() -> None:
    global grpc_is_broken
    grpc_is_broken = grpc_is_broken or any(client.is_inside_grpc() for client in clients)
    for client in clients:
        client.leave_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
