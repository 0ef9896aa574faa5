"""The Graph page against Netron in Chromium. Needs `pip install netron playwright`, and `chromium` on the PATH."""

import shutil
import time

from tests.benchmarks.drawing import all_open, launch
from tests.benchmarks.measure import Result, side_by_side
from tests.support.downloads import real_model

_DRAWN = "document.body.classList.contains('default') && document.querySelectorAll('#nodes .node').length > 0"


def netron_seconds(model, screenshot=None):
    """From page navigation, in a browser that is already up, until the graph is drawn."""
    import netron
    from playwright.sync_api import sync_playwright

    host, port = netron.start(str(model), address=("127.0.0.1", 0), browse=False)
    try:
        with sync_playwright() as playwright:
            flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
            page = browser.new_page(viewport={"width": 1000, "height": 700})
            page.on("dialog", lambda dialog: dialog.accept())
            start = time.perf_counter()
            page.goto(f"http://{host}:{port}")
            while not page.evaluate(_DRAWN):
                # It asks for consent, and before it draws a large graph.
                page.evaluate(
                    "document.querySelector('.alert #message-button, .notification #message-button')?.click()"
                )
                assert time.perf_counter() - start < 120
                time.sleep(0.05)
            seconds = time.perf_counter() - start
            if screenshot:
                page.screenshot(path=screenshot)
            return seconds
    finally:
        netron.stop()


def results():
    piper = real_model("piper")
    theirs = netron_seconds(piper)
    yield Result("launch to Piper drawn, against Netron", side_by_side(launch(piper))[0].seconds, theirs, 1 / 10)
    yield Result("Piper with every group open, against Netron", all_open(piper)[0], theirs, 1 / 5)
