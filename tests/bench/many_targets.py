"""A child and vmagent that run one prometheus.yml, with relabelling, against 200 targets."""

import contextlib
import gzip
import http.server
import re
import threading
from collections import Counter
from dataclasses import replace
from typing import Callable, Sequence

from bench.client import WRITE_PATH, metric_total
from bench.probes import MIB, Process, cpu_seconds, memory_bytes
from bench.scenarios import TRACE, Figures
from bench.systems.gapless import Gapless
from bench.systems.pair import Pair, peers_release
from bench.systems.victoria import Victoria
from bench.trial import Trial
from harness.peers import Vmagent
from harness.timing import wait_until

TARGETS = 200
INTERVAL_SECONDS = 5
ROUNDS = 36
DROPPED = "go_.*|node_scrape_collector_.*"
CONFIG = """
global:
  scrape_interval: {interval}s
  external_labels: {{site: bench}}
scrape_configs:
  - job_name: node
    static_configs: [{{targets: [{targets}]}}]
    relabel_configs:
      - {{source_labels: [__address__], regex: '(.+):9100', target_label: __param_host}}
      - {{source_labels: [__param_host], target_label: instance}}
      - {{source_labels: [instance], action: hashmod, modulus: 8, target_label: rack}}
      - {{target_label: __address__, replacement: '{address}'}}
    metric_relabel_configs:
      - {{source_labels: [__name__], regex: '{dropped}', action: drop}}
      - {{source_labels: [device], regex: '([a-z]+)[0-9]*', target_label: device_kind}}
      - {{regex: fstype, action: labeldrop}}
"""


class Targets(http.server.ThreadingHTTPServer):
    """Gives each scrape of a path the next page, with gzip if that is asked for."""

    request_queue_size = TARGETS

    def __init__(self, pages: Sequence[bytes]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages = [{"identity": page, "gzip": gzip.compress(page)} for page in pages]
        self.served: Counter[str] = Counter()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def total(self) -> int:
        return sum(list(self.served.values()))

    def handle_error(self, *_: object) -> None:
        """A scraper that is killed resets its connections."""

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    server: Targets
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        encoding = "gzip" if "gzip" in self.headers.get("Accept-Encoding", "") else "identity"
        page = self.server.pages[self.server.served[self.path] % len(self.server.pages)][encoding]
        self.server.served[self.path] += 1
        self.send_response_only(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.send_header("Content-Encoding", encoding)
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)


def _start(pair: Pair, config: str) -> tuple[Process, Callable[[], float]]:
    """The scraper, and a count of the samples that have reached the store behind it."""
    if isinstance(pair, Gapless):
        file = pair.trial.home / "prometheus.yml"
        file.write_text(config)
        child = pair.cluster.child(scrape_config=file)
        parent = pair.cluster.parent(child)
        return child, lambda: metric_total(parent.http_address, "gapless_replication_samples_total")
    assert isinstance(pair, Victoria)
    store = pair.start_store()
    agent = pair.trial.enter_context(
        Vmagent(pair.trial.new_path(), config, [f"-remoteWrite.url=http://{store}{WRITE_PATH}"],
                stock=True, release=peers_release()))
    return agent, lambda: metric_total(store, "vm_rows_inserted_total")


def many_targets(system: type[Pair], trial: Trial) -> Figures:
    """The CPU counts from the start of the process, and so includes meeting each series."""
    rounds = trial.scaled(ROUNDS, least=3)
    pages = list(replace(TRACE, rows=rounds * INTERVAL_SECONDS).bodies("page"))[::INTERVAL_SECONDS]
    kept = sum(not re.match(f"#|{DROPPED}", line) for line in pages[0].decode().splitlines())
    targets = trial.enter_context(contextlib.closing(Targets(pages)))
    scraper, delivered = _start(system(trial), CONFIG.format(
        interval=INTERVAL_SECONDS, address=f"127.0.0.1:{targets.server_port}", dropped=DROPPED,
        targets=", ".join(f"'host-{number:03}.example:9100'" for number in range(TARGETS))))

    def cpu_after(count: int) -> float:
        wait_until(lambda: targets.total() >= count * TARGETS, f"round {count}",
                   timeout=60 + 2 * count * INTERVAL_SECONDS)
        return cpu_seconds(scraper)

    with trial.profiled(scraper):
        early, cpu = cpu_after(rounds // 3), cpu_after(rounds)
    figures = {"cpu": cpu, "later_cpu": cpu - early, "memory": memory_bytes(scraper, "VmHWM") / MIB}
    if len(targets.served) != TARGETS:
        raise AssertionError(f"{len(targets.served)} targets were scraped")
    wait_until(lambda: delivered() >= rounds * TARGETS * kept, "the samples to arrive")
    return figures
