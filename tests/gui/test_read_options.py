"""The window shows what was assumed about a file, and lets the user say otherwise."""

from onnxscope.gui.pages.run.read_options import ReadOptionsDialog
from onnxscope.tensors.views import View
from tests.support.widgets import cells, dialog, drop, press, wait, words

SHORT = "año\nniño\n".encode("cp1252")


def test_the_card_warns_of_a_guessed_encoding_until_it_is_named(qtbot, window, opened, model_file, tmp_path):
    (tmp_path / "words.txt").write_bytes(SHORT)
    window.show_page("run")
    opened(model_file("g (string[n] x) => (string[n] y) { y = Identity (x) }"))
    page = window.page.inner
    card = page.inputs.cards["x"]
    drop(card, tmp_path / "words.txt")
    wait(qtbot, lambda: "one column, no header). Warning: Its encoding is a guess" in card.note.text())
    card.read_options.click()
    options = dialog(qtbot, window, ReadOptionsDialog)
    options.boxes["encoding"].setCurrentText("cp1252")
    press(options, "Apply")
    wait(qtbot, lambda: card.note.text().endswith("words.txt (cp1252, one column, no header)"))
    page.run.click()
    wait(qtbot, lambda: page.run_state.document.last_run)
    assert page.run_state.document.last_run.outputs["y"].tolist() == ["año", "niño"]


def test_labels_show_how_they_were_read_and_take_an_encoding(qtbot, window, opened, model_file, tmp_path):
    (tmp_path / "labels.csv").write_bytes(b"label\n" + SHORT)
    window.show_page("run")
    opened(model_file("g (float[2] x) => (float[2] scores) { scores = Constant <value_floats = [0.1, 0.9]> () }"))
    page = window.page.inner
    page.run.click()
    wait(qtbot, lambda: page.run_state.document.last_run and window.is_drawn)
    page.results.viewer.choose(View.TOP)
    top = page.results.viewer.view
    top.use_labels(tmp_path / "labels.csv")
    wait(qtbot, top.encoding.isVisible)
    top.encoding.setCurrentIndex(top.encoding.findText("cp1252"))
    top.encoding.activated.emit(top.encoding.currentIndex())
    wait(qtbot, lambda: "labels.csv (cp1252, header)" in words(top))
    assert [row[1] for row in cells(top.table)] == ["niño", "año"]
