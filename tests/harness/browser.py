"""Headless Chromium on the status page. It can resolve no name, so it stays on loopback."""

import os
import re
import shutil
import urllib.parse
from pathlib import Path
from typing import Any, Protocol, Self

from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.chrome.service import Service as Driver

from harness.paths import clean_environment
from harness.timing import wait_until

FLAGS = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
    "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--hide-scrollbars", "--lang=en-US")


class Site(Protocol):
    http_address: str


def _program(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise FileNotFoundError(f"{name} is not on PATH")
    return path


class Browser:
    """Selectors are CSS. `profile` is a new directory."""

    def __init__(self, profile: Path) -> None:
        options: Any = webdriver.ChromeOptions()
        options.binary_location = _program("chromium")
        # Chromium does not start as root with its sandbox.
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        for flag in (*FLAGS, *as_root, f"--user-data-dir={profile}"):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        options.ignore_local_proxy_environment_variables()
        self.driver: Any = webdriver.Chrome(
            options=options, service=Driver(_program("chromedriver"), env=clean_environment()))
        self.emulate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.driver.quit()

    def emulate(self, width: int = 1280, height: int = 900, scheme: str = "light") -> None:
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def open(self, parent: Site, **place: object) -> None:
        self.driver.get(f"http://{parent.http_address}/#{urllib.parse.urlencode(place)}")

    def place(self) -> dict[str, str]:
        """The state that the URL holds."""
        return dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.driver.current_url).fragment))

    def run(self, script: str, *arguments: object) -> Any:
        return self.driver.execute_script(script, *arguments)

    def find(self, selector: str) -> Any:
        return self.driver.find_element("css selector", selector)

    def texts(self, selector: str) -> list[str]:
        """Of the elements that are on view, with each run of white space as one space."""
        return [" ".join(text.split()) for text in self.run(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter((e) => e.checkVisibility()).map((e) => e.innerText ?? e.textContent)",
            selector)]

    def wait_for(self, selector: str, pattern: str = "", timeout: float = 60) -> str:
        """Until the text of an element that is on view matches. Returns that text."""
        try:
            return wait_until(
                lambda: [text for text in self.texts(selector) if re.search(pattern, text)],
                f"{selector} to match {pattern!r}", timeout)[0]
        except TimeoutError as error:
            raise AssertionError(f"{error}, on a page that reads {self.texts('body')}") from None

    def wait_for_texts(self, selector: str, texts: list[str]) -> None:
        try:
            wait_until(lambda: self.texts(selector) == texts, f"{selector} to read {texts}")
        except TimeoutError as error:
            raise AssertionError(f"{error}, but it reads {self.texts(selector)}") from None

    def retype(self, selector: str, text: str) -> None:
        self.find(selector).send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, text)

    def press(self, *keys: str) -> None:
        """Wherever the focus is."""
        self.driver.switch_to.active_element.send_keys(*keys)

    def has_focus(self, selector: str) -> bool:
        return bool(self.run("return document.activeElement.matches(arguments[0])", selector))

    def is_in_view(self, selector: str) -> bool:
        """Whether all of the element is within the window."""
        return bool(self.run(
            "const {top, bottom} = document.querySelector(arguments[0]).getBoundingClientRect();"
            "return top >= 0 && top < bottom && bottom <= innerHeight", selector))

    def runs_of_lines(self) -> int:
        """The unbroken pieces of the plot's lines."""
        return int(self.run("return [...document.querySelectorAll('#plot .line')]"
                            ".flatMap((line) => line.getAttribute('d').match(/M/g)).length"))

    def share_of_timeline(self, kind: str) -> float:
        """How much of the drawing has this fill, by a grid of points."""
        return float(self.run("""
            const path = document.querySelector(`#timeline .frame .${arguments[0]}`);
            const {width, height} = document.querySelector("#timeline .frame .track").getBBox();
            let hits = 0;
            for (let i = 0; i < 1000; ++i) {
              const point = new DOMPoint((i % 100 + 0.37) / 100 * width, (i + 0.5) / 1000 * height);
              hits += path?.isPointInFill(point) ?? 0;
            }
            return hits / 1000""", kind))

    def picture(self, name: str) -> None:
        """Leaves one in the directory that SCREENSHOTS names, if any."""
        if directory := os.environ.get("SCREENSHOTS"):
            self.driver.save_screenshot(str(Path(directory) / f"{name}.png"))

    def look(self, name: str) -> None:
        """Nothing may stick out sideways, whatever the width."""
        for variant, width, scheme in (("phone", 360, "light"), ("dark", 1280, "dark"),
                                       ("light", 1280, "light")):
            self.emulate(width, 1900 if variant == "phone" else 1100, scheme)
            wait_until(
                lambda: int(self.run("return document.documentElement.scrollWidth")) <= width,
                f"the page to fit {width} pixels", timeout=10)
            self.picture(f"{name}-{variant}")

    def complaints(self) -> list[str]:
        """Errors of scripts and of the security policy since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE" and entry["source"] != "network"]
