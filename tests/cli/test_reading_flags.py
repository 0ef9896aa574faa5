"""What was assumed about a file is printed, and each flag that a warning names changes the reading."""

import pytest

from tests.support.processes import as_json, onnxscope

SAME = "g (float[n, m] x) => (float[n, m] y) { y = Identity (x) }"


def test_the_assumptions_and_the_warning_are_printed(model_file, tmp_path):
    (tmp_path / "ids.csv").write_text("0,1,2\n101,2023,102\n")
    command = "run", model_file(SAME), "--input", f"x={tmp_path / 'ids.csv'}"
    origin = as_json(*command, status=0)["inputs"][0]["origin"]
    assert origin.startswith("ids.csv (utf-8, comma-separated, no header). Warning: ")
    assert origin.endswith("(--header yes).")
    assert origin in onnxscope(*command).stdout


@pytest.mark.parametrize(
    ("content", "flags", "shape"),
    [
        ("1,5\n2,25\n", "--separator none", [2, 1]),
        ("id,a,b\n7,1.5,\n8,2.5,3.5\n", "--row-labels yes --missing nan", [2, 2]),
    ],
)
def test_a_flag_settles_it(model_file, tmp_path, content, flags, shape):
    (tmp_path / "a.csv").write_text(content)
    outcome = as_json("run", model_file(SAME), "--input", f"x={tmp_path / 'a.csv'}", *flags.split(), status=0)
    assert outcome["inputs"][0]["shape"] == shape
    assert "Warning" not in outcome["inputs"][0]["origin"]
