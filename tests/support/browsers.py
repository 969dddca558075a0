"""One interface to a tab of Chromium, through Playwright, and of a stock Firefox, through Marionette."""

import gc
import json
import shutil
import time
from contextlib import contextmanager

import pytest

_QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
_SOFTWARE = ["--enable-unsafe-swiftshader", "--disable-gpu-compositing"]  # only WebGL needs the slow emulated GPU


class Tab:
    """`faults` are the page's errors, and its requests beyond its own file."""

    def js(self, function, *arguments):
        """Call a JavaScript function in the page, where its top-level names can be seen."""
        return self._evaluate(f"({function})(...{json.dumps(arguments)})")

    def wait_for(self, expression):
        end = time.monotonic() + 60
        while not self._evaluate(f"Boolean({expression})"):
            assert time.monotonic() < end, expression
            time.sleep(0.05)

    def open(self, path):
        self._go(path.as_uri())
        self.wait_for("document.body.dataset.ready")

    def leave_and_come_back(self, other):
        self.js("() => { delete document.body.dataset.ready; }")
        self._go(other.as_uri())
        self._back()
        self.wait_for("document.body?.dataset.ready")

    def resize(self, width, height):
        self._resize(width, height)
        self.wait_for(f"innerWidth === {width} && innerHeight === {height}")
        self.wait_for("map.svg.viewBox.baseVal.width === map.svg.clientWidth")

    def centre(self, selector):
        """Of the first such element, which is scrolled into view."""
        return self.js(
            """selector => {
                const node = document.querySelector(selector);
                (node.closest("svg") ?? node).scrollIntoView({ block: "end" });
                const box = node.getBoundingClientRect();
                return [box.left + box.width / 2, box.top + box.height / 2];
            }""",
            selector,
        )

    def choose(self, menu, text):
        self.js(
            """(id, text) => {
                const menu = document.getElementById(id);
                menu.selectedIndex = [...menu.options].findIndex(option => option.text === text);
                menu.dispatchEvent(new Event("change"));
            }""",
            menu,
            text,
        )

    def text(self, selector):
        return self.js("selector => document.querySelector(selector).innerText", selector)


class Chromium(Tab):
    def __init__(self, page):
        self.page, self.faults = page, []
        self._evaluate, self._go, self._back = page.evaluate, page.goto, page.go_back
        page.on("request", lambda asked: asked.url.startswith(("file:", "data:", "blob:")) or self.faults.append(asked))
        page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(error))

    def _resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def point_at(self, spot):
        self.page.mouse.move(*spot)

    def drag(self, start, end):
        self.point_at(start)
        self.page.mouse.down()
        self.point_at(end)
        self.page.mouse.up()

    def set_printing(self, printing):
        self.page.emulate_media(media="print" if printing else "screen")


class Firefox(Tab):
    def __init__(self, client, log):
        self.client, self._log, self._go, self._back = client, log, client.navigate, client.go_back
        client.set_window_rect(width=1400, height=1000)

    @property
    def faults(self):
        return [line for line in self._log.read_text().splitlines() if line.startswith("JavaScript error: file:")]

    def _evaluate(self, expression):
        return self.client.execute_script("return window.eval(arguments[0])", [expression], sandbox=None)

    def _on_browser(self, script):
        with self.client.using_context("chrome"):
            self.client.execute_script(f"const browser = gBrowser.selectedBrowser; {script}")

    def _resize(self, width, height):
        """A window is at least 500 pixels wide, so the page's part of it is narrowed."""
        self._on_browser(f"browser.style.cssText = 'max-width: {width}px; max-height: {height}px'")

    def _mouse(self, spot):
        return self.client.actions.sequence("pointer", "mouse", {"pointerType": "mouse"}).pointer_move(
            *map(round, spot)
        )

    def point_at(self, spot):
        self._mouse(spot).perform()

    def drag(self, start, end):
        self._mouse(start).pointer_down().pointer_move(*map(round, end)).pointer_up().perform()

    def set_printing(self, printing):
        self._on_browser(f"browser.browsingContext.mediumOverride = '{'print' * printing}'")


@contextmanager
def chromium(folder):
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as session:
        browser = session.chromium.launch(executable_path=program, args=[*_QUIET, *_SOFTWARE])
        yield Chromium(browser.new_context(offline=True).new_page())
        browser.close()


@contextmanager
def firefox(folder):
    marionette = pytest.importorskip("marionette_driver.marionette")
    program = shutil.which("firefox-esr") or shutil.which("firefox") or pytest.skip("firefox is not on PATH")
    log, preferences = folder / "gecko.log", {"ui.useOverlayScrollbars": 1, "webgl.disabled": True}
    client = marionette.Marionette(bin=program, headless=True, port=0, gecko_log=str(log), prefs=preferences)
    try:
        client.start_session()
        yield Firefox(client, log)
    finally:
        client.cleanup()
        client.instance = None
        gc.collect()  # its profile cleans up after itself, which fails once Python is exiting
