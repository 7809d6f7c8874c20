"""Sets of samples, exact to the bit, and Prometheus's text format."""

import re
import struct
from array import array
from typing import Iterable, Iterator, Mapping, Sequence

# A series in the form of series_name(), then a time, then the 64 bits of the value.
Samples = dict[str, dict[int, int]]

# The bits of the NaN with which Prometheus ends a series.
STALE_MARKER = 0x7FF0000000000002

_QUOTED = r'"((?:[^"\\]|\\.)*)"'
_LABEL = re.compile(rf'(?:{_QUOTED}|(\w+))(?:={_QUOTED})?')


def to_bits(values: Iterable[float]) -> Sequence[int]:
    return array("Q", array("d", values).tobytes())


def from_bits(bits: int) -> float:
    return float(struct.unpack("<d", struct.pack("<Q", bits))[0])


def ones(series: str, times: Iterable[int]) -> Samples:
    return {series: dict.fromkeys(times, to_bits([1.0])[0])}


def _escape(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


def _unescape(text: str) -> str:
    return re.sub(r"\\(.)", lambda found: "\n" if found[1] == "n" else found[1], text)


def series_name(labels: Mapping[str, str]) -> str:
    """Such as up{a="1",b="2"}. An empty label is an absent one."""
    pairs = [f'{name}="{_escape(value)}"' for name, value in sorted(labels.items())
             if value and name != "__name__"]
    return labels["__name__"] + ("{" + ",".join(pairs) + "}" if pairs else "")


def parse_series(text: str) -> dict[str, str]:
    name, _, rest = text.partition("{")
    labels = {"__name__": name}
    for found in _LABEL.finditer(rest):
        key = found[2] or _unescape(found[1])
        if found[3] is None:
            labels["__name__"] = key
        else:
            labels[key] = _unescape(found[3])
    return labels


def parse_export(lines: Iterable[bytes]) -> dict[str, Samples]:
    """Each child's samples, without the label `child`. A sample that comes twice is an error."""
    columns: dict[bytes, tuple[list[int], list[float]]] = {}
    for line in lines:
        if line.startswith(b"#"):
            continue
        series, value, time = line.rsplit(b" ", 2)
        times, values = columns.get(series) or columns.setdefault(series, ([], []))
        times.append(int(time))
        values.append(float(value))
    children: dict[str, Samples] = {}
    for series, (times, values) in columns.items():
        labels = parse_series(series.decode())
        samples = children.setdefault(labels.pop("child"), {})
        points = samples[series_name(labels)] = dict(zip(times, to_bits(values)))
        if len(points) != len(times):
            raise AssertionError(f"{series.decode()} has {len(times) - len(points)} samples twice")
    return children


def to_text(samples: Samples) -> Iterator[bytes]:
    """A body for /api/v1/import, one series at a time."""
    for series, points in samples.items():
        values = array("d", array("Q", points.values()).tobytes())
        text = "".join([f"{series} {value!r} {time}\n" for time, value in zip(points, values)])
        yield text.encode()


def count(samples: Samples) -> int:
    return sum(map(len, samples.values()))


def between(samples: Samples, first: int = 0, last: int = 2**63) -> Samples:
    kept = {series: {time: bits for time, bits in points.items() if first <= time <= last}
            for series, points in samples.items()}
    return {series: points for series, points in kept.items() if points}


def without(samples: Samples, others: Samples) -> Samples:
    """Those that `others` lacks, or has with another value."""
    result: Samples = {}
    for series, points in samples.items():
        other = others.get(series, {})
        if rest := {time: bits for time, bits in points.items() if other.get(time) != bits}:
            result[series] = rest
    return result


def merged(*parts: Samples) -> Samples:
    result: Samples = {}
    for part in parts:
        for series, points in part.items():
            result.setdefault(series, {}).update(points)
    return result


def difference(actual: Samples, expected: Samples) -> str:
    """A short account, which is empty when the two are equal."""
    if actual == expected:
        return ""
    accounts = []
    for kind, samples in (("missing", without(expected, actual)),
                          ("unexpected", without(actual, expected))):
        if samples:
            series, points = next(iter(samples.items()))
            accounts.append(f"{count(samples)} {kind} samples in {len(samples)} series, such as "
                            f"{len(points)} of {series} from {min(points)} to {max(points)}")
    return "; ".join(accounts)


def assert_same(actual: Samples, expected: Samples) -> None:
    if account := difference(actual, expected):
        raise AssertionError(account)
