"""Carries a replication stream between a real child and a real parent, a message at a time."""

import queue
import threading
from typing import Iterable, Iterator

import grpc

from harness.cluster import Addressed
from harness.replication.mock_peer import (STREAM_TIMEOUT_SECONDS, Outbox, ReplicationServer,
                                           replicate)
from harness.rpc import Message


class Direction:
    """Holds each message until it is passed. Heartbeats pass at once, and are counted."""

    def __init__(self) -> None:
        self.delivered: Outbox = queue.Queue()
        self.heartbeats = 0
        self._held: queue.Queue[Message] = queue.Queue()

    def take(self, messages: Iterable[Message]) -> None:
        try:
            for message in messages:
                is_heartbeat = message.HasField("heartbeat")
                self.heartbeats += is_heartbeat
                (self.delivered if is_heartbeat else self._held).put(message)
        except grpc.RpcError:
            pass  # The test has ended, or times out on its next message.
        self.delivered.put(None)

    def __iter__(self) -> Iterator[Message]:
        """Passes each message on as it is yielded."""
        while True:
            message = self._held.get(timeout=STREAM_TIMEOUT_SECONDS)
            self.delivered.put(message)
            yield message


class StreamProxy(ReplicationServer):
    """Takes one call from a parent."""

    def __init__(self, child: Addressed) -> None:
        super().__init__()
        self._child = child
        self.from_child = Direction()
        self.from_parent = Direction()

    def _replicate(self, incoming: Iterator[Message], context: object) -> Iterator[Message]:
        with replicate(self._child, self.from_parent.delivered) as answers:
            for direction, messages in ((self.from_parent, incoming), (self.from_child, answers)):
                threading.Thread(target=direction.take, args=[messages], daemon=True).start()
            yield from iter(self.from_child.delivered.get, None)
