"""A real child, and a real or scripted parent, whose messages pass when a test lets them."""

import contextlib
import itertools
import queue

from harness.replication.mock_peer import hello, replicate
from harness.replication.stream_proxy import StreamProxy
from harness.replication.transcript import Transcript
from harness.rpc import message_type
from harness.timing import now, wait_until
from harness.writer import Writer

BUFFER_BYTES = 2 << 20
FLAGS = {"compression": "off", "buffer_size": BUFFER_BYTES}
# A write of these is one live batch, and about 2% of the buffer.
BULK_ROWS, BULK_DIMENSIONS = 100, range(64)


class Stage:
    """A real child, whose rows are named by their milliseconds after the epoch."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.child = cluster.child(**FLAGS)
        self.writer = Writer(self.child)
        self.epoch = now()
        self.transcript = Transcript(self.epoch)
        self._bulk_rows = itertools.count(self.epoch + 1)

    def write(self, chart, rows):
        self.writer.write([self.epoch + row for row in rows], [chart], [0])

    def collect(self, row):
        self.transcript.note(f"The child collects row {row}.")
        self.write("a", [row])

    def write_bulk(self):
        times = list(itertools.islice(self._bulk_rows, BULK_ROWS))
        self.writer.write(times, ["bulk"], BULK_DIMENSIONS)


class RealPair:
    def __init__(self, stage, wire, parent):
        self.wire = wire
        self.parent = parent
        self._stage = stage
        self._held = set()

    def parent_speaks(self):
        return self._stage.transcript.hear("parent", self.wire.from_parent)

    def child_speaks(self):
        return self._stage.transcript.hear("child", self.wire.from_child)

    def child_delivers(self):
        """Also notes the rows that the parent gains, which shows what a live frame holds."""
        def gained():
            return set().union(*self.parent.export().values()) - self._held

        self.child_speaks()
        times = wait_until(gained, "the parent to commit the batch")
        self._held |= times
        first, last = (time - self._stage.epoch for time in (min(times), max(times)))
        assert len(times) == last - first + 1
        rows = f"row {first}" if first == last else f"rows {first} to {last}"
        self._stage.transcript.note(f"The parent gains {rows}.")

    def samples_by_path(self):
        return {path: self.parent.replication("samples_total", path=path)
                for path in ("backfill", "live")}


@contextlib.contextmanager
def real_pair(stage, prepare=lambda parent: None, **flags):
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

    def __init__(self, stage, outgoing, incoming):
        self._stage = stage
        self._outgoing = outgoing
        self._incoming = self._counting(incoming)
        self._batches = 0
        self._acknowledged = 0
        self.unacknowledged_bytes = 0

    def _counting(self, messages):
        for message in messages:
            if message.HasField("batch"):
                self._batches += 1
                self.unacknowledged_bytes += message.ByteSize()
            yield message

    def say(self, body):
        message = message_type("ReplicationMessage")(**body)
        self._stage.transcript.add("parent", message)
        self._outgoing.put(message)

    def ask(self, *requests):
        """Each is a chart, the two ends of a range, and perhaps start_streaming."""
        epoch, ids = self._stage.epoch, self._stage.transcript.chart_ids
        fields = [{"part": ids[chart], "span": {"after": epoch + after, "before": epoch + before},
                   "start_streaming": bool(streams)} for chart, after, before, *streams in requests]
        self.say({"feedback": {"acknowledged": self._acknowledged,
                               "channels": [{"requests": fields}]}})

    def acknowledge(self):
        self._stage.transcript.note("The parent acknowledges everything.")
        self._acknowledged, self.unacknowledged_bytes = self._batches, 0
        self.ask()

    def child_speaks(self):
        return self._stage.transcript.hear("child", self._incoming)

    def let_fill_to(self, ratio):
        while self.unacknowledged_bytes < ratio * BUFFER_BYTES:
            self._stage.write_bulk()
            next(message for message in self._incoming if message.batch.frame)


@contextlib.contextmanager
def scripted_parent(stage, start_streaming):
    """Up to the child's announcements."""
    outgoing = queue.Queue()
    with replicate(stage.child, outgoing) as incoming:
        parent = ScriptedParent(stage, outgoing, incoming)
        parent.say(hello("mock"))
        parent.child_speaks()
        parent.child_speaks()
        parent.say({"subscribe": {"step": 3_600_000, "start_streaming": start_streaming}})
        parent.child_speaks()
        yield parent
