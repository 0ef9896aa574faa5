"""The Graph page against Netron in Chromium. Needs `pip install netron playwright`, and `chromium` on the PATH."""

import os
import shutil
import time
from pathlib import Path

from tests.benchmarks.drawing import all_open, launch
from tests.benchmarks.measure import Result, side_by_side
from tests.support.downloads import real_model

_DRAWN, _QUESTION = "body.default .graph-node", "#message-button:visible"


def netron_seconds(model, screenshot=None):
    """From page navigation, in a browser that is already up, until the graph is drawn."""
    import netron
    from playwright.sync_api import sync_playwright

    # Netron's server does not follow a link, and tells the format by the extension.
    copy = shutil.copy(model, Path(os.environ["ONNXSCOPE_HOME"], "for-netron.onnx"))
    host, port = netron.start(str(copy), address=("127.0.0.1", 0), browse=False)
    try:
        with sync_playwright() as playwright:
            flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
            page = browser.new_page(viewport={"width": 1000, "height": 700})
            page.on("dialog", lambda dialog: dialog.accept())
            start = time.perf_counter()
            page.goto(f"http://{host}:{port}")
            while not page.locator(_DRAWN).count():
                # Its other button, shown during a long layout, would cancel it.
                if page.locator(_QUESTION).count() and "cookies" in page.locator("#message-text").inner_text():
                    page.locator(_QUESTION).click()
                assert time.perf_counter() - start < 300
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
