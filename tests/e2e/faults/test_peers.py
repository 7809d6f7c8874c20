"""Peers that send what no sound one would."""

import ctypes

import pytest

from harness.cluster import wait_for_copy
from harness.replication.mock_peer import STREAM_TIMEOUT_SECONDS, MockChild, mock_parent
from harness.rpc import enum_name
from harness.samples import count
from harness.timing import DAY, past, wait_until

INT64_MAX = 2**63 - 1
DEFINITION = {"labels": b"__name__\xffup\xff", "dimensions": [b""]}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def block(after, length, rows, values_size=0):
    """One evenly spaced column with a sound checksum, as in docs/block-format.md."""
    body = b"".join(map(varint, [1, after % 2**64, length, 1, rows, 0, 0, values_size]))
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype = ctypes.c_uint64
    return body + xxh3(body, ctypes.c_size_t(len(body))).to_bytes(8, "little")[:4]


def announcing(after, before):
    return {"announcements": [{"part": 0, "definition": DEFINITION,
                               "extent": {"after": after, "before": before}}]}


def answering(time, data):
    """Announces a sample at `time`, and answers the request for it with the block `data`."""
    def script(batch, incoming):
        yield {"batch": batch | announcing(time - 1, time)}
        request = next(request for message in incoming for channel in message.feedback.channels
                       for request in channel.requests)
        yield {"batch": {"channel": 1, "revision": 1,
                         "answers": [{"part": 0, "covered": request.span, "blocks": [data]}]}}

    return script


def sending(fields):
    return lambda batch, incoming: [{"batch": batch | fields}]


LIES = {
    "time-0": lambda time: sending(announcing(-1, 0)),
    "time-minus-1": lambda time: sending(announcing(-2, -1)),
    "time-int64-max": lambda time: sending(announcing(time, INT64_MAX)),
    "block-at-time-0": lambda time: answering(time, block(-1, 1, 1)),
    "block-at-int64-max": lambda time: answering(time, block(INT64_MAX - 1, 1, 1)),
    "block-outside-its-range": lambda time: answering(time, block(time + DAY, 1, 1)),
    "block-of-2^40-rows": lambda time: answering(time, block(time - 1, 1, 2**40)),
    "block-of-2^40-bytes": lambda time: answering(time, block(time - 1, 1, 1, 2**40)),
    "block-cut-short": lambda time: answering(time, block(time - 1, 1, 1)[:-1]),
    "frame-of-noise": lambda time: sending({"frame": b"\xff" * 64}),
}


def test_the_mock_child_is_believed_when_it_tells_the_truth(cluster):
    (time,) = past(1)
    with MockChild(answering(time, block(time - 1, 1, 1))) as mock:
        wait_for_copy(cluster.parent(mock), mock, {"up": {time: 0}})


@pytest.mark.parametrize("lie", LIES)
def test_a_peer_sends_impossible_times_or_a_block_that_lies(cluster, child, writer, lie):
    writer.write(past(100))
    with MockChild(LIES[lie](past(1)[0])) as mock, writer.live():
        parent = cluster.parent(mock, child)
        goodbye = mock.goodbyes.get(timeout=STREAM_TIMEOUT_SECONDS)
    assert goodbye.reason == "protocol" and goodbye.detail
    wait_for_copy(parent, child, writer.confirmed)
    assert list(parent.export_all()) == [child.name]
    assert parent.replication("disconnects_total", child=child.name) == 0
    assert parent.proc_status("VmHWM") < 128 * 1024


@pytest.mark.parametrize("unknown, first, last, is_expired", [
    (0, -DAY, -DAY, False), (0, -30 * DAY, -20 * DAY, False), (0, -3 * DAY, -DAY, True),
    (0, DAY, 2 * DAY, False), (999, -DAY, 0, False),
], ids=["empty", "never-collected", "expired", "ahead-of-the-child", "unknown-chart"])
def test_a_range_without_samples_gets_its_answer(child, writer, unknown, first, last, is_expired):
    times = past(10)
    writer.write([times[0] - 2 * DAY, *times])
    child.restart(retention="1h")
    child.admin("Purge")
    wait_until(lambda: count(child.export()) == 40, "the oldest row to expire")
    with mock_parent(child) as (channel, send, batches):
        chart = next(one.part for batch in batches for one in batch.announcements) + unknown
        span = {"after": times[0] + first, "before": times[0] + last}
        send({"feedback": {"channels": [{"channel": channel,
                                         "requests": [{"part": chart, "span": span}]}]}})
        answer = next(answer for batch in batches for answer in batch.answers)
    assert answer.part == chart and not answer.blocks
    assert answer.rest or answer.covered.before >= span["before"]
    reasons = [enum_name(absence, "reason") for absence in answer.absences]
    assert reasons == ["GAP_REASON_EXPIRED"] * is_expired
