"""Either end of a replication stream, played by a script."""

import contextlib
import queue
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Iterable, Iterator, Self

import grpc

from harness.cluster import Addressed
from harness.rpc import Message, message_type
from harness.timing import HOUR, now

STREAM_TIMEOUT_SECONDS = 30

# The fields of a message, by name.
Fields = dict[str, Any]
# Messages to send, or their fields. None ends the stream.
Outbox = queue.Queue[Message | Fields | None]


def encode(body: Message | Fields) -> bytes:
    message = message_type("ReplicationMessage")(**body) if isinstance(body, dict) else body
    return bytes(message.SerializeToString())


def decode(data: bytes) -> Message:
    return message_type("ReplicationMessage").FromString(data)


def hello(name: str) -> Fields:
    return {"hello": {"version": 1, "oldest_version": 1, "capabilities": ["CAPABILITY_BACKFILL"],
                      "name": name, "store_id": 7, "runs": [{"id": 8}], "clock": now(),
                      "buffer_bytes": 8 << 20}}


def next_of(kind: str, messages: Iterable[Message]) -> Message:
    return next(getattr(message, kind) for message in messages if message.HasField(kind))


class ReplicationServer:
    """Serves Replicate with a subclass's `_replicate`, for as long as the context lasts."""

    def __init__(self) -> None:
        self._server = grpc.server(ThreadPoolExecutor(4))
        handler = grpc.stream_stream_rpc_method_handler(self._replicate, decode, encode)
        self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(
            "gapless.v1.Replication", {"Replicate": handler})])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"

    def __enter__(self) -> Self:
        self._server.start()
        return self

    def __exit__(self, *failure: object) -> None:
        self._server.stop(None).wait()

    def _replicate(self, incoming: Iterator[Message], context: object) -> Iterator[Message]:
        raise NotImplementedError


class MockChild(ReplicationServer):
    """Offers a child, and sends what `script(batch, incoming)` yields once it is subscribed to.

    `batch` holds the fields of a valid first batch. `goodbyes` gets the parent's last words.
    """

    name = "mock"

    def __init__(self, script: Callable[[Fields, Iterator[Message]], Iterable[Fields]]) -> None:
        super().__init__()
        self._script = script
        self.goodbyes: queue.Queue[Message] = queue.Queue()

    def _replicate(self, incoming: Iterator[Message], context: object) -> Iterator[Fields]:
        yield hello(self.name)
        yield {"offer": {"channel": 1, "child": self.name, "path": [7]}}
        attempt = next_of("subscribe", incoming).attempt
        yield from self._script(
            {"channel": 1, "revision": 1, "resume": {"attempt": attempt}, "complete_behind": 0},
            incoming)
        self.goodbyes.put(next_of("goodbye", incoming))


@contextlib.contextmanager
def replicate(child: Addressed, outgoing: Outbox) -> Iterator[Iterator[Message]]:
    """Calls the child with what is put in the queue `outgoing`. Gives the child's messages."""
    with grpc.insecure_channel(child.address, [("grpc.enable_http_proxy", 0)]) as connection:
        call = connection.stream_stream("/gapless.v1.Replication/Replicate", encode, decode)
        try:
            yield call(iter(outgoing.get, None), timeout=STREAM_TIMEOUT_SECONDS)
        finally:
            outgoing.put(None)


class MockFleet(ReplicationServer):
    """Offers many children, each with an hour of every chart, and answers no request for it."""

    def __init__(self, children: int, charts: int) -> None:
        super().__init__()
        self._children = children
        self._announcements = [
            {"part": chart, "extent": {"after": now() - HOUR, "before": now()},
             "definition": {"labels": b"__name__\xffchart_%d\xff" % chart, "dimensions": [b""]}}
            for chart in range(charts)]

    def _replicate(self, incoming: Iterator[Message], context: object) -> Iterator[Fields]:
        yield hello("fleet")
        for number in range(self._children):
            yield {"offer": {"channel": number + 1, "child": f"child-{number:04}", "path": [7],
                             "labels": {"rack": str(number % 10)}}}
        for message in incoming:
            if message.HasField("subscribe"):
                yield {"batch": {"channel": message.subscribe.channel, "revision": 1,
                                 "resume": {"attempt": message.subscribe.attempt},
                                 "announcements": self._announcements, "complete_behind": 0}}
            elif message.HasField("heartbeat"):
                yield {"heartbeat": {}}


@contextlib.contextmanager
def mock_parent(child: Addressed
                ) -> Iterator[tuple[int, Callable[[Fields], None], Iterator[Message]]]:
    """Subscribes to the child. Gives the channel, a function that sends, and the batches."""
    outgoing: Outbox = queue.Queue()
    with replicate(child, outgoing) as incoming:
        outgoing.put(hello("mock"))
        channel = next_of("offer", incoming).channel
        outgoing.put({"subscribe": {"channel": channel, "attempt": 1, "step": 3_600_000}})
        yield channel, outgoing.put, (one.batch for one in incoming if one.HasField("batch"))
