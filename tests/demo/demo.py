"""Shows a parent catching up on this machine's metrics after it was killed."""

import argparse
import contextlib
import signal
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness.cluster import Cluster, wait_complete  # noqa: E402
from harness.data.trace import load_trace  # noqa: E402
from harness.paths import bin_directory  # noqa: E402
from harness.samples import between, count, difference  # noqa: E402
from harness.service import Service  # noqa: E402
from harness.timing import HOUR, millis, now, wait_until  # noqa: E402

OUTAGE_SECONDS = 5
# Unthrottled, the gap would fill before the bar could be drawn.
BACKFILL_RATE = "64KiB"
BAR_WIDTH = 30
IS_TERMINAL = sys.stdout.isatty()


def step(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if IS_TERMINAL else f"\n{text}", flush=True)


def say(text: str) -> None:
    print(f"  {text}", flush=True)


class ProgressBar:
    """Redraws one line on a terminal. Elsewhere it prints a line for each fifth."""

    def __init__(self) -> None:
        self._fifth = -1

    def show(self, completion: float, note: str) -> None:
        filled = "#" * int(completion * BAR_WIDTH)
        line = f"[{filled:.<{BAR_WIDTH}}] {int(completion * 100):3}%  {note}"
        if IS_TERMINAL:
            print(f"\r  {line}\033[K", end="\n" if completion == 1 else "", flush=True)
        elif int(completion * 5) > self._fifth:
            self._fifth = int(completion * 5)
            say(line)


def watch_catch_up(parent: Service) -> None:
    bar = ProgressBar()

    def is_done() -> bool:
        (status,) = parent.status().children
        if status.HasField("completion"):
            note = f"{int(parent.replication('samples_total') or 0):,} samples"
            if status.HasField("time_left"):
                note += f", {millis(status.time_left) / 1000:.0f} s left"
            bar.show(status.completion, note)
        return bool(status.completion == 1)

    wait_until(is_done, "the parent to catch up", timeout=120)


def compare(child: Service, parent: Service, outage: tuple[int, int]) -> bool:
    # The child is still collecting, so the copies are compared up to a time that both have passed.
    original, copy = (service.export(end=outage[1] / 1000) for service in (child, parent))
    for service, samples in ((child, original), (parent, copy)):
        say(f"{service.role:6}  {count(samples):,} samples in {len(samples):,} series, "
            f"{count(between(samples, *outage)):,} of them collected during the outage")
    if account := difference(copy, original):
        say(f"The copies differ: {account}")
        return False
    say("The copies are identical, bit for bit.")
    return True


def print_things_to_try(child: Service, parent: Service) -> None:
    step("The pair stays up until Ctrl-C")
    say(f"The status page, which plots PromQL:       http://{parent.http_address}/")
    say(f"The URL for Grafana's Prometheus source:   http://{parent.http_address}")
    step("Try:")
    ctl = f"{bin_directory() / 'gaplessctl'} --server {parent.address}"
    say(f"{ctl} top")
    say(f"{ctl} verify {child.name}")
    say(f"curl -s {parent.http_address}/metrics | grep ^gapless_replication")
    say(f"curl -fsS -d 'query=count(node_cpu_seconds_total)' {parent.http_address}/api/v1/query")
    say(f"curl -sg '{parent.http_address}/api/v1/export?match[]=node_load1' | tail")
    say(f"curl --data-binary 'greetings_total 1' {child.http_address}/api/v1/import")


def run(cluster: Cluster, keep: bool) -> bool:
    step("1. Start a child that collects this machine's metrics, and a parent that copies them")
    child = cluster.child(host_metrics="on")
    parent = cluster.parent(child, max_backfill_rate=BACKFILL_RATE)
    wait_complete(parent, child)
    live = wait_until(parent.export, "the first samples")
    say(f"{len(live):,} series flow from {child.address} to {parent.address}.")

    step("2. Kill the parent with SIGKILL")
    parent.kill()
    killed = now()
    say("The child goes on collecting.")

    step("3. Load half an hour of recorded history into the child")
    trace = load_trace(end=killed - HOUR)
    child.import_samples(trace)
    say(f"{count(trace):,} samples in {len(trace):,} series, all older than what the parent has.")
    time.sleep(max(0, OUTAGE_SECONDS - (now() - killed) / 1000))

    restarted = now()
    step(f"4. Restart the parent after {(restarted - killed) / 1000:.0f} s, "
         f"with backfill slowed to {BACKFILL_RATE}/s for the eye")
    parent.start()
    watch_catch_up(parent)

    step("5. Export both copies and compare them")
    is_identical = compare(child, parent, (killed, restarted))
    if keep:
        with contextlib.suppress(KeyboardInterrupt):
            print_things_to_try(child, parent)
            signal.pause()
    return is_identical


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run demo", description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave the pair up until Ctrl-C")
    keep = parser.parse_args().keep
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="gapless-demo-") as directory, \
                contextlib.closing(Cluster(Path(directory))) as cluster:
            return 0 if run(cluster, keep) else 1
    except (KeyboardInterrupt, BrokenPipeError):
        print("\nStopped.", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
