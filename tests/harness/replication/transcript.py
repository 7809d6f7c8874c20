"""Renders what crosses a replication stream as lines of text."""

import textwrap
from typing import Iterable, Iterator

from harness.rpc import Message


def varints(data: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            yield number
            number = shift = 0


def samples_in(block: bytes) -> int:
    """From its header, as in docs/block-format.md."""
    _, _, _, dimensions, rows, absent, *_ = varints(block[:64])
    return rows * dimensions.bit_count() - absent


class Transcript:
    """Times are milliseconds after `epoch`.

    A message that only reports progress has no line, since how many there are depends on timing.
    """

    def __init__(self, epoch: int) -> None:
        self.lines: list[str] = []
        self.part_ids: dict[str, int] = {}
        self._epoch = epoch
        self._names: dict[int, str] = {}

    def note(self, text: str) -> None:
        self.lines.append(f"# {text}")

    def add(self, speaker: str, message: Message) -> bool:
        """Returns whether the message has any line."""
        items = list(self._items(message))
        if items:
            self.lines += [f"{speaker}: {items[0]}",
                           *(f"{' ' * len(speaker)}  {item}" for item in items[1:])]
        return bool(items)

    def hear(self, speaker: str, messages: Iterable[Message]) -> Message:
        """Takes messages up to the first that has a line, and returns that one."""
        return next(message for message in messages if self.add(speaker, message))

    def assert_is(self, expected: str) -> None:
        assert self.lines == textwrap.dedent(expected).strip().splitlines(), "\n".join(self.lines)

    def _span(self, part: int, span: Message) -> str:
        return f"{self._names[part]} ({span.after - self._epoch},{span.before - self._epoch}]"

    def _items(self, message: Message) -> Iterator[str]:
        kind = message.WhichOneof("body")
        if kind == "batch":
            yield from self._batch(message.batch)
        elif kind == "feedback":
            for request in (one for entry in message.feedback.channels for one in entry.requests):
                yield (f"request {self._span(request.part, request.span)}"
                       + " start_streaming" * request.start_streaming)
        elif kind == "subscribe":
            yield "subscribe" + " start_streaming" * message.subscribe.start_streaming
        elif kind != "heartbeat":
            yield kind

    def _batch(self, batch: Message) -> Iterator[str]:
        for announcement in batch.announcements:
            if labels := announcement.definition.labels:
                name = labels.split(b"\xff")[1].decode()
                self._names[announcement.part] = name
                self.part_ids[name] = announcement.part
            yield (f"announce {self._span(announcement.part, announcement.extent)}"
                   + " streaming" * announcement.streaming)
        if batch.frame:
            yield "live rows"
        for answer in batch.answers:
            yield (f"answer {self._span(answer.part, answer.covered)} "
                   f"samples={sum(map(samples_in, answer.blocks))}")
