"""A real child, and a real or scripted parent, whose messages pass when a test lets them."""

import contextlib
import itertools
import queue
from typing import Any, Callable, Iterable, Iterator, Optional

from harness.cluster import Cluster
from harness.replication.mock_peer import Fields, Outbox, hello, replicate
from harness.replication.stream_proxy import StreamProxy
from harness.replication.transcript import Transcript
from harness.rpc import Message, message_type
from harness.service import Service
from harness.timing import now, wait_until
from harness.writer import Writer

BUFFER_BYTES = 2 << 20
FLAGS: dict[str, Any] = {"compression": "off", "buffer_size": BUFFER_BYTES}
# A write of these is one live batch, and about 2% of the buffer.
BULK_ROWS, BULK_DIMENSIONS = 100, range(64)


class Stage:
    """A real child, whose rows are named by their milliseconds after the epoch."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.child = cluster.child(**FLAGS)
        self.writer = Writer(self.child)
        self.epoch = now()
        self.transcript = Transcript(self.epoch)
        self._bulk_rows = itertools.count(self.epoch + 1)

    def write(self, chart: str, rows: Iterable[int]) -> None:
        self.writer.write([self.epoch + row for row in rows], [chart], [0])

    def collect(self, row: int) -> None:
        self.transcript.note(f"The child collects row {row}.")
        self.write("a", [row])

    def write_bulk(self) -> None:
        times = list(itertools.islice(self._bulk_rows, BULK_ROWS))
        self.writer.write(times, ["bulk"], BULK_DIMENSIONS)


class RealPair:
    def __init__(self, stage: Stage, wire: StreamProxy, parent: Service) -> None:
        self.wire = wire
        self.parent = parent
        self._stage = stage
        self._held: set[int] = set()

    def parent_speaks(self) -> Message:
        return self._stage.transcript.hear("parent", self.wire.from_parent)

    def child_speaks(self) -> Message:
        return self._stage.transcript.hear("child", self.wire.from_child)

    def child_delivers(self) -> None:
        """Also notes the rows that the parent gains, which shows what a live frame holds."""
        def gained() -> set[int]:
            held = {time for points in self.parent.export().values() for time in points}
            return held - self._held

        self.child_speaks()
        times = wait_until(gained, "the parent to commit the batch")
        self._held |= times
        first, last = (time - self._stage.epoch for time in (min(times), max(times)))
        assert len(times) == last - first + 1
        rows = f"row {first}" if first == last else f"rows {first} to {last}"
        self._stage.transcript.note(f"The parent gains {rows}.")

    def samples_by_path(self) -> dict[str, Optional[float]]:
        return {path: self.parent.replication("samples_total", path=path)
                for path in ("backfill", "live")}


@contextlib.contextmanager
def real_pair(stage: Stage, prepare: Callable[[Service], object] = lambda parent: None,
              **flags: Any) -> Iterator[RealPair]:
    """Up to the parent's subscription."""
    with StreamProxy(stage.child) as wire:
        parent = stage.cluster.parent(wire, start=False, **FLAGS, **flags)
        prepare(parent)
        parent.start()
        pair = RealPair(stage, wire, parent)
        for speak in (pair.parent_speaks, pair.child_speaks, pair.child_speaks, pair.parent_speaks):
            speak()
        yield pair


class ScriptedParent:
    """Acknowledges nothing until it is told to."""

    def __init__(self, stage: Stage, outgoing: Outbox, incoming: Iterable[Message]) -> None:
        self._stage = stage
        self._outgoing = outgoing
        self._incoming = self._counting(incoming)
        self._batches = 0
        self._acknowledged = 0
        self.unacknowledged_bytes = 0

    def _counting(self, messages: Iterable[Message]) -> Iterator[Message]:
        for message in messages:
            if message.HasField("batch"):
                self._batches += 1
                self.unacknowledged_bytes += message.ByteSize()
            yield message

    def say(self, body: Fields) -> None:
        message = message_type("ReplicationMessage")(**body)
        self._stage.transcript.add("parent", message)
        self._outgoing.put(message)

    def ask(self, *requests: tuple[Any, ...]) -> None:
        """Each is a chart, the two ends of a range, and perhaps start_streaming."""
        epoch, ids = self._stage.epoch, self._stage.transcript.part_ids
        fields = [{"part": ids[chart], "span": {"after": epoch + after, "before": epoch + before},
                   "start_streaming": bool(streams)} for chart, after, before, *streams in requests]
        self.say({"feedback": {"acknowledged": self._acknowledged,
                               "channels": [{"requests": fields}]}})

    def acknowledge(self) -> None:
        self._stage.transcript.note("The parent acknowledges everything.")
        self._acknowledged, self.unacknowledged_bytes = self._batches, 0
        self.ask()

    def child_speaks(self) -> Message:
        return self._stage.transcript.hear("child", self._incoming)

    def let_fill_to(self, ratio: float) -> None:
        while self.unacknowledged_bytes < ratio * BUFFER_BYTES:
            self._stage.write_bulk()
            next(message for message in self._incoming if message.batch.frame)


@contextlib.contextmanager
def scripted_parent(stage: Stage, start_streaming: bool) -> Iterator[ScriptedParent]:
    """Up to the child's announcements."""
    outgoing: Outbox = queue.Queue()
    with replicate(stage.child, outgoing) as incoming:
        parent = ScriptedParent(stage, outgoing, incoming)
        parent.say(hello("mock"))
        parent.child_speaks()
        parent.child_speaks()
        parent.say({"subscribe": {"step": 3_600_000, "start_streaming": start_streaming}})
        parent.child_speaks()
        yield parent
