"""Goes through the window and saves what it shows.

xvfb-run -s "-screen 0 2600x1500x24" python -m tests.tour                    remakes the manual's pictures
xvfb-run -s "-screen 0 2600x1500x24" python -m tests.tour --all DIR --dark   every page and dialog, to look at

QT_SCALE_FACTOR=2 gives them at 200%.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from onnxscope.gui.state.imported_items import ProgramRequest
from tests.support.downloads import real_model
from tests.support.driver import Driver
from tests.support.failures import Case
from tests.support.logs import ARM_LOGCAT, illegal_instruction_on
from tests.support.models import HEALTHY
from tests.support.processes import onnxscope
from tests.support.runtimes import python_of
from tests.support.widgets import buttons, press

IN_THE_MANUAL = {"crash", "diagnose", "graph", "run", "compare", "log", "report"}


def tour(driver, folder):
    """Yields the name of each view while it is shown."""
    window, workspace, commands = driver.window, driver.workspace, driver.window.commands

    def page(name, start=False):
        window.show_page(name)
        driver.wait_until_idle()
        if start:
            window.start_page(name)
            driver.pause(1)
            driver.wait_until_idle()
        return window.page.inner if hasattr(window.page, "inner") else window.page

    yield "welcome"
    minilm = folder / "minilm.onnx"
    minilm.symlink_to(real_model("minilm"))
    driver.open(minilm)
    yield "overview"
    page("graph")
    yield "graph"
    page("run", start=True)
    yield "run"
    page("compare")
    yield "compare-empty"
    page("compare", start=True)
    yield "compare"
    for name in ("options", "providers", "runtimes", "explain"):
        commands.actions[name].trigger()
        driver.pause(2)
        yield f"dialog-{name}"

    acoustic = Path(shutil.copy(Case("layernorm-empty-bias-buried").model(folder), folder / "acoustic.onnx"))
    page("overview")
    driver.open(acoustic)
    yield "crash"
    page("diagnose")
    yield "diagnose-empty"
    window.start_page("diagnose")
    driver.pause(8)
    yield "diagnose-running"
    diagnose = page("diagnose")
    yield "diagnose"
    buttons(diagnose, "Code…")[0].click()
    yield "dialog-code"
    for name in ("details", "export", "history"):
        commands.actions[name].trigger()
        driver.pause(1)
        yield f"dialog-{name}"

    commands.actions["watch"].trigger()
    yield "dialog-watch"
    script = f"import onnxruntime, time\ntime.sleep(3)\nonnxruntime.InferenceSession({str(acoustic)!r})"
    (folder / "app.py").write_text(script)
    workspace.imported.watch(ProgramRequest((sys.executable, "app.py"), folder), workspace.limits)
    driver.pause(2)
    yield "program-running"
    driver.waitUntil(lambda: workspace.imported.current.report)
    driver.wait_until_idle()
    yield "program"

    onnxscope(
        "run", Case("conv-feeds-if").model(folder), "--runtime", python_of("1.22.0"), "--report", folder / "crash.zip"
    )
    onnxscope("run", HEALTHY, "--report", folder / "laptop.zip", "--include-model")
    (folder / "logcat.txt").write_text(ARM_LOGCAT)
    (folder / "old-phone.txt").write_text(illegal_instruction_on("8.1.0"))
    driver.open(folder / "logcat.txt")
    yield "log"
    driver.open(folder / "crash.zip")
    yield "report"
    driver.open(folder / "laptop.zip", folder / "old-phone.txt")
    yield "machines"
    workspace.imported.select(workspace.imported.items[-2])
    driver.wait_until_idle()
    press(window, "Replay here")
    driver.wait_until_idle()
    yield "replay"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--all", type=Path, metavar="DIR")
    parser.add_argument("--dark", action="store_true")
    options = parser.parse_args()
    out = options.all or Path(__file__).parents[1] / "docs" / "images"
    out.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"ONNXSCOPE_HOME": folder, "ORT_DISABLE_TELEMETRY": "1"}
        driver = Driver("dark" if options.dark else "light")
        for name in tour(driver, Path(folder)):
            driver.pause(0.6)
            if options.all or name in IN_THE_MANUAL:
                (driver.dialogs() or [driver.window])[-1].grab().save(str(out / f"{name}.png"))
            for dialog in driver.dialogs():
                dialog.close()
        driver.window.close()


if __name__ == "__main__":
    main()
