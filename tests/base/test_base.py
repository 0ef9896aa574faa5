import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onnxscope.base import settings, text
from onnxscope.base.errors import UserError
from onnxscope.base.files import writing
from onnxscope.base.units import format_duration, format_size, parse_size

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize(("written", "size"), [("2G", 2 << 30), ("512m", 512 << 20), ("1.5 GiB", 3 << 29), ("7", 7)])
def test_sizes_are_read_as_people_write_them(written, size):
    assert parse_size(written) == size


@pytest.mark.parametrize("written", ["", "0", "-1G", "lots", "2X", "1,5G"])
def test_what_is_no_size_is_refused(written):
    with pytest.raises(UserError, match="like 2G"):
        parse_size(written)


def test_figures_never_round_into_an_exponent():
    assert [format_size(size) for size in (999, 1023, 1023 << 10)] == ["999 B", "0.999 KB", "0.999 MB"]
    assert [format_duration(seconds) for seconds in (0.0009999, 0.9999, 99.99)] == ["1 ms", "1 s", "100 s"]


@given(
    st.text(st.characters(min_codepoint=32, exclude_categories=["Cs", "Cf"]), max_size=5),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_text_reads_the_same_however_it_was_saved(word, encoding, line_end):
    clean = f"a first line that is long enough to tell the encoding\n{word}\n"
    if "\0" not in word.encode("utf-16-le").decode("latin-1")[::2]:
        assert text.decode(clean.replace("\n", line_end).encode(encoding)) == clean


@pytest.mark.parametrize(
    ("written", "encoding"),
    [
        *[
            (word, encoding)
            for word in ("café\n", "año\n", "°C\n", "BMI,x\n")
            for encoding in ("utf-8", "utf-16", "cp1252")
        ],
        ("今天天气很好。\n我们去公园散步。\n", "gbk"),
        ("こんにちは世界\n", "cp932"),
        ("1e+10 +AGE- ~{ab~}\n", "ascii"),
    ],
)
def test_the_encoding_of_a_short_file_is_detected(written, encoding):
    assert text.decode(written.encode(encoding)) == written


def test_a_named_encoding_is_used_and_checked():
    assert text.decode("gęś\r\n".encode("cp1250"), "cp1250") == "gęś\n"
    assert text.decode("é".encode("utf-8-sig"), "utf-8") == "é"
    with pytest.raises(UserError, match=r"a\.csv is not utf-8 text"):
        text.decode("café".encode("cp1252"), "utf-8", "a.csv")


@pytest.mark.parametrize("name", ["utf-9", "base64", "rot13", "undefined", "a\0"])
def test_what_is_no_encoding_is_refused(name):
    with pytest.raises(UserError, match="is not an encoding"):
        text.decode(b"", name)


def test_a_character_and_a_line_end_may_be_cut_between_chunks():
    assert "".join(text.decode_chunks([b"an ASCII head\r", b"\n\xc3", b"\xa9"])) == "an ASCII head\né"


def test_a_name_cannot_steer_the_terminal():
    assert text.printable("a\x1b[2Jb\u202e") == "a\\x1b[2Jb\\u202e"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "kept"
    path.write_text("old")
    with pytest.raises(UserError, match="disk is full"), writing(path) as file:
        file.write(b"new")
        raise OSError(28, "No space left on device")
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["old"]


def test_settings_of_format_1_open(home):
    (home / "settings.json").write_bytes((STORED / "settings-1.json").read_bytes())
    assert (settings.load().theme, settings.load().recent) == ("dark", ("/models/voice.onnx",))


def test_damaged_settings_are_set_aside(home):
    (home / "settings.json").write_text("{broken")
    settings.update(theme="dark")
    assert settings.load().theme == "dark"
    assert (home / "settings.damaged.json").read_text() == "{broken"


def test_settings_of_a_later_release_are_left_alone(home):
    (home / "settings.json").write_text('{"format_version": 99}')
    settings.update(theme="dark")
    assert (home / "settings.json").read_text() == '{"format_version": 99}'


def test_a_scratch_folder_left_by_a_power_cut_is_swept_by_the_next_process(tmp_path):
    gone = int(subprocess.check_output([sys.executable, "-c", "import os; print(os.getpid())"]))
    (tmp_path / f"onnxscope-scratch-{gone}-left" / "inner").mkdir(parents=True)
    use = "from onnxscope.base import scratch; scratch.new_folder()"
    subprocess.run([sys.executable, "-c", use], env=os.environ | {"TMPDIR": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())


def test_scratch_files_go_away_with_the_next_process_after_a_kill(tmp_path):
    use = "import os; from onnxscope.base.scratch import *; print(new_folder(), flush=True)"
    variables = os.environ | {"TMPDIR": str(tmp_path)}
    killed = subprocess.run(
        [sys.executable, "-c", f"{use}; os.kill(os.getpid(), 9)"], env=variables, capture_output=True
    )
    assert killed.stdout.startswith(bytes(tmp_path))
    assert list(tmp_path.iterdir())
    subprocess.run([sys.executable, "-c", use], env=variables, check=True)
    assert not list(tmp_path.iterdir())


def test_settings_that_are_changed_at_once_all_last_and_a_stale_lock_is_taken_over(home):
    files = [home / f"{number}.onnx" for number in range(8)]
    for file in files:
        file.touch()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda file: settings.remember_recent([file]), files))
    (home / "settings.lock").touch()
    settings.update(theme="dark")
    assert (len(settings.load().recent), settings.load().theme) == (8, "dark")
