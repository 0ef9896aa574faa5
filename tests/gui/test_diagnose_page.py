from tests.support.models import CRASHING
from tests.support.processes import as_json
from tests.support.widgets import cells, pick, press, wait


def test_one_click_from_the_banner_to_a_repaired_model_and_the_node(qtbot, window, opened, tmp_path):
    opened(CRASHING)
    press(window.banner, "Diagnose")
    page = wait(qtbot, lambda: window.page.inner)
    wait(qtbot, lambda: page.state.running and cells(page.evidence))
    wait(qtbot, lambda: not page.state.running)
    assert "crashes (SIGSEGV) in SkipLayerNormFusion" in page.summary.text()
    press(page, "Save repaired model…")
    pick(qtbot, window, tmp_path / "fixed.onnx")
    wait(qtbot, (tmp_path / "fixed.onnx").exists)
    assert as_json("run", tmp_path / "fixed.onnx")["status"] == "ok"
    press(page, "Show node")
    wait(qtbot, lambda: window.is_drawn and window.page.inner.state.selected)
