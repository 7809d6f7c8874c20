"""Takes the manual's picture of the status page, from a real fleet that is catching up.

Usage: screenshot.py FILE.png
"""

import math
import random
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness.browser import Browser  # noqa: E402
from harness.cluster import Cluster, wait_complete  # noqa: E402
from harness.samples import Samples, to_bits  # noqa: E402
from harness.service import Service  # noqa: E402
from harness.timing import MINUTE, SECOND, now, wait_until  # noqa: E402

SITES = {"berlin-1": "eu", "lagos-2": "af", "lima-1": "sa", "osaka-3": "ap", "oslo-1": "eu"}
CHARTS = ("line_power_watts", "line_speed_rpm", "oven_temperature_celsius", "pump_pressure_bar")
OUTAGE_MINUTES = 150


def readings(from_minutes_ago: int, to_minutes_ago: int, end: int) -> Samples:
    """Made up: three slow waves with noise in each chart."""
    times = range(end - from_minutes_ago * MINUTE + SECOND, end - to_minutes_ago * MINUTE + 1,
                  SECOND)
    return {f'{chart}{{line="{line}"}}': dict(zip(times, to_bits(
        150 + 25 * line + 9 * math.sin(time / (9 + 4 * line) / MINUTE) + random.gauss(0, 0.7)
        for time in times))) for chart in CHARTS for line in (1, 2, 3)}


def stage(cluster: Cluster) -> Service:
    """Gives a parent that is partway through the catch-up after an outage."""
    end = now()
    berlin, lagos, lima, osaka, oslo = children = [
        cluster.child(name, label=f"region={region}", host_metrics="on")
        for name, region in SITES.items()]
    for child in (lagos, lima, osaka):
        child.import_samples(readings(360, OUTAGE_MINUTES, end))
    parent = cluster.parent(*children)
    for child in children:
        wait_complete(parent, child)

    # One child loses its disk before the parent has fetched what it announced.
    parent.admin("Pause", child=osaka.name)
    osaka.import_samples(readings(OUTAGE_MINUTES, OUTAGE_MINUTES - 12, end))
    wait_until(lambda: not parent.metrics().is_complete(child=osaka.name), "the announcement")
    osaka.stop()
    osaka.replace_data(None)
    osaka.start()
    parent.admin("Resume", child=osaka.name)
    wait_complete(parent, osaka)

    parent.stop()
    lagos.import_samples(readings(OUTAGE_MINUTES, 0, end))
    lima.import_samples(readings(OUTAGE_MINUTES, OUTAGE_MINUTES - 100, end))
    parent.start(max_backfill_rate="24KiB", replication_step="10m")
    for child in (berlin, oslo):
        wait_complete(parent, child)
    return parent


def main(picture: Path) -> None:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        browser = stack.enter_context(Browser(directory / "browser"))
        parent = stage(stack.enter_context(closing(Cluster(directory))))

        browser.emulate(1100, 660)
        browser.open(parent)
        browser.wait_for("#children tbody tr:first-child .progress", r"[3-9]\d%")
        fleet = browser.driver.get_screenshot_as_base64()

        browser.emulate(1100, 1200)
        browser.open(parent, child="lagos-2", query=CHARTS[0], last="6h")
        browser.wait_for("#legend li")
        top, charts = browser.find("#timeline").rect["y"], browser.find(".charts").rect
        bottom = charts["y"] + charts["height"]
        child = browser.driver.execute_cdp_cmd("Page.captureScreenshot", {"clip": {
            "x": 0, "y": top - 4, "width": 1100, "height": bottom - top + 20, "scale": 1}})["data"]

        both = directory / "both.html"
        both.write_text('<body style="margin: 0; display: grid">' + "".join(
            f'<img src="data:image/png;base64,{part}">' for part in (fleet, child)))
        browser.driver.get(both.as_uri())
        browser.emulate(1100, browser.run("return document.body.offsetHeight"))
        picture.write_bytes(browser.driver.get_screenshot_as_png())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
