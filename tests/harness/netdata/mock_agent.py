"""A mock of a Netdata 2 agent's side of streaming, and a child that listens for it."""

import contextlib
import socket
import ssl
import struct
import threading
import uuid
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Optional, Self

from harness.cluster import Cluster
from harness.credentials import SECRET, save
from harness.ports import Port
from harness.samples import Samples, series_name, to_bits
from harness.service import Service
from harness.timing import SECOND, now, wait_until

KEY = f"{SECRET}-5c1e-4f0a-9d3b-0123456789ab"
WELCOME = "Hit me baby, push them over with the version="
EVERY_CAPABILITY = (1 << 29) - 8
_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"


class _PortFlag(Port):
    """Among a service's flags, it keeps the port for as long as the service."""

    def __str__(self) -> str:
        return self.address


def listening_child(cluster: Cluster, name: str = "edge", start: bool = True,
                    **flags: object) -> Service:
    """Its flag `netdata_listen` has the address."""
    child = cluster.child(name, start=False, netdata_listen=_PortFlag(),
                          netdata_key_file=save(cluster.directory, f"{KEY}\n"), **flags)
    if start:
        child.start()
    return child


def connect(child: Service) -> socket.socket:
    port = int(str(child.flags["netdata_listen"]).rpartition(":")[2])
    return socket.create_connection(("127.0.0.1", port), timeout=60)


def seconds_now() -> int:
    return now() // SECOND


def _base64(number: int) -> str:
    return (_base64(number >> 6) if number >> 6 else "") + _DIGITS[number & 63]


def _integer(number: int) -> str:
    return "-" * (number < 0) + "#" + _base64(abs(number))


def _double(value: float) -> str:
    return "@" + _base64(struct.unpack("<Q", struct.pack("<d", value))[0])


def stored(value: float) -> Decimal:
    """What an agent keeps of a value below 2 ** 24: up to 7 decimals, and 24 bits of digits."""
    places = max(n for n in range(8) if abs(value) * 10 ** n < 2 ** 24)
    return round(Decimal(value), places)


def _as_read(value: float) -> float:
    """With the noise of the agent's multiplication."""
    kept = stored(value)
    places = -int(kept.as_tuple().exponent)
    return float(kept.scaleb(places)) * (1 / float(10 ** places))


@dataclass
class Chart:
    dimensions: list[str]
    labels: dict[str, str] = field(default_factory=dict)
    rows: dict[int, dict[str, float]] = field(default_factory=dict)  # By time, in order.
    is_streaming: bool = False

    def extent(self) -> tuple[int, int]:
        return (next(iter(self.rows)), next(reversed(self.rows))) if self.rows else (0, 0)


class MockAgent:
    """Keeps its charts across connections. A chart's id is also its context."""

    def __init__(self, hostname: str = "web", guid: Optional[str] = None, key: str = KEY) -> None:
        self.hostname = hostname
        self.guid = guid or str(uuid.uuid4())
        self.key = key
        self.charts: dict[str, Chart] = {}
        self.requests: list[tuple[str, int, int]] = []
        self.is_mute = False
        self.is_connected = False
        self._lock = threading.RLock()
        self._socket: Optional[socket.socket] = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def connect(self, child: Service, tls: Optional[ssl.SSLContext] = None,
                capabilities: int = EVERY_CAPABILITY) -> str:
        """Returns the answer to the handshake."""
        self.close()
        link = connect(child)
        if tls:
            link = tls.wrap_socket(link, server_hostname="127.0.0.1")
        link.sendall(f"STREAM key={self.key}&hostname={self.hostname}&machine_guid={self.guid}"
                     f"&update_every=1&hops=1&ver={capabilities} HTTP/1.1\r\n"
                     "User-Agent: netdata/v2.11.0\r\nAccept: */*\r\n\r\n".encode())
        answer = link.recv(4096).decode()
        if not answer.startswith(WELCOME):
            link.close()
            return answer
        link.settimeout(None)
        self._socket, self.is_connected = link, True
        for name in self.charts:
            self.define(name)
        self._thread = threading.Thread(target=self._serve, args=(link,), daemon=True)
        self._thread.start()
        return answer

    def close(self) -> None:
        if link := self._socket:
            self._socket = None
            with contextlib.suppress(OSError):
                socket.socket.shutdown(link, socket.SHUT_RDWR)
            self._thread.join()
            link.close()

    def send(self, text: str) -> None:
        with self._lock, contextlib.suppress(OSError):
            if self._socket and not self.is_mute:
                self._socket.sendall(text.encode())

    def define(self, name: str, options: str = "") -> None:
        with self._lock:
            chart = self.charts[name]
            chart.is_streaming = False
            lines = [f'CHART "{name}" "" "A title" "things" "all" "{name}" "line" 1 1 '
                     f'"{options}  " "mock" ""']
            lines += [f'CLABEL "{key}" "{value}" 1' for key, value in chart.labels.items()]
            lines += ["CLABEL_COMMIT"] * bool(chart.labels)
            lines += [f'DIMENSION "{one}" "{one}" "absolute" 1 1 "   type=int"'
                      for one in chart.dimensions]
            first, last = chart.extent()
            self.send("\n".join([*lines, f"CHART_DEFINITION_END {first} {last} {seconds_now()}\n"]))

    def collect(self, name: str, time: int, **values: float) -> None:
        with self._lock:
            chart = self.charts[name]
            chart.rows[time] = values
            if chart.is_streaming and values:
                sets = "".join(
                    f"SET2 '{key}' {_integer(int(value))} "
                    f"{'#' if value == int(value) else _double(value)} A\n"
                    for key, value in values.items())
                self.send(f"BEGIN2 '{name}' #B {_integer(time)} #\n{sets}END2\n")

    def wait_streaming(self) -> None:
        wait_until(lambda: all(chart.is_streaming for chart in self.charts.values()),
                   f"{self.hostname} to be asked for live rows")

    def series(self, name: str, dimension: str) -> str:
        labels = {key: text for key, text in self.charts[name].labels.items() if key[0] != "_"}
        return series_name({
            "__name__": f"netdata_{name.replace('.', '_')}_things_average", "chart": name,
            "dimension": dimension, "family": "all", "instance": self.hostname, **labels})

    def samples(self) -> Samples:
        """What it has stored."""
        samples: Samples = {}
        for name, chart in self.charts.items():
            for dimension in chart.dimensions:
                if points := {time * SECOND: to_bits([float(stored(row[dimension]))])[0]
                              for time, row in chart.rows.items() if dimension in row}:
                    samples[self.series(name, dimension)] = points
        return samples

    def _serve(self, link: socket.socket) -> None:
        with contextlib.suppress(OSError), link.makefile() as lines:
            for line in lines:
                keyword, name, to_the_end, after, before = line.replace('"', "").split()
                assert keyword == "REPLAY_CHART"
                with self._lock:
                    self.requests.append((name, int(after), int(before)))
                    self._replay(name, to_the_end == "true", int(after), int(before))
        self.is_connected = False

    def _replay(self, name: str, to_the_end: bool, after: int, before: int) -> None:
        chart, clock = self.charts[name], seconds_now()
        first, last = chart.extent()
        if not after or not before or after > clock:
            after, before, to_the_end = 0, 0, True
        else:
            to_the_end |= before >= clock - 100
            after, before = sorted((max(after, first), last if to_the_end else min(before, last)))
            if to_the_end or before >= last:
                before, to_the_end = last, True
        lines = [f"RBEGIN '{name}'"]
        for time in range(after + 1, before + 1):
            if (row := chart.rows.get(time)) is not None:
                lines.append(f"RBEGIN '' {_integer(time - 1)} {_integer(time)} {_integer(clock)}")
                lines += [f'RSET "{key}" {_double(_as_read(value))} A'
                          for key, value in row.items() if key in chart.dimensions]
        lines += ["RSSTATE #A #A"] * to_the_end
        lines.append(f"REND #B {_integer(first)} {_integer(last)} {str(to_the_end).lower()}  "
                     f"{_integer(after)} {_integer(before)} {_integer(clock)}\n")
        self.send("\n".join(lines))
        chart.is_streaming |= to_the_end
