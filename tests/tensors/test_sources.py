import contextlib
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from onnx import numpy_helper
from PIL import Image

from onnxscope.base.errors import UserError
from onnxscope.model.graph import Graph
from onnxscope.model.values import Value
from onnxscope.tensors.fit import fit
from onnxscope.tensors.save import save
from onnxscope.tensors.sources import sets
from onnxscope.tensors.sources.files import read_file
from onnxscope.tensors.sources.generators import parse_fill
from onnxscope.tensors.sources.literal import read_text
from onnxscope.tensors.sources.source import ReadOptions

CLEAN = np.array([[1.5, -2, 3], [4, 5.25, 6]], np.float32)


def typed(text, dtype="float32", shape=("n", 3), **options):
    declared = Value("x", dtype, shape)
    return fit(read_text(text, declared, ReadOptions(**options)), declared)


def read(path, dtype="float32", shape=("n", 3), **options):
    declared = Value("x", dtype, shape)
    return fit(read_file(path, declared, ReadOptions(**options), {}, None)[0], declared)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b"\xef\xbb\xbf1.5,-2,3\r\n4,5.25,6\r\n"),
        ("a.CSV", "1,5;-2;3\n4;5,25;6\n".encode("utf-16")),
        ("a.txt", b"Readings, March 2024\n\na\tb\tc\n1.5\t-2\t3\n\n4\t5.25\t6\n\n"),
        ("a.csv", b'sep=,\n"1,5",-2,3,,\n4,"5,25",6,,\n,,,,\n'),
        ("a.csv", b",0,1,2\n0,1.5,-2.0,3.0\n1,4.0,5.25,6.0\n"),
        ("a.dat", "# from savetxt\n 1.5e+00  \N{MINUS SIGN}2.0   3\n 4.0e+00   5.25  6\n".encode()),
        ("a.json", b'{"x": [[1.5, -2, 3], [4, 5.25, 6]], "other": 1}'),
        ("a.json", b'{"shape": [2, 3], "data": [1.5, -2, 3, 4, 5.25, 6]}'),
        ("a.NPY", npy(np.asfortranarray(CLEAN.astype(">f8")))),
        ("a.pb", numpy_helper.from_array(CLEAN).SerializeToString()),
        ("a.bin", CLEAN.tobytes()),
    ],
    ids=range(11),
)
def test_a_file_as_people_save_it_gives_the_clean_tensor(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    tensor = read(tmp_path / name)
    assert (tensor.dtype, tensor.flags.c_contiguous, tensor.tolist()) == (CLEAN.dtype, True, CLEAN.tolist())


def test_strings_are_read_in_the_detected_or_the_named_encoding(tmp_path):
    path, sentences = tmp_path / "a.txt", ["今天天气很好。", "请输入一段文字。"]
    path.write_text("\n".join(sentences), "gbk")
    assert read(path, "string", ("n",)).tolist() == sentences
    path.write_text("кот\nёж\n", "cp1251")
    assert read(path, "string", ("n",), encoding="cp1251").tolist() == ["кот", "ёж"]
    with pytest.raises(UserError, match=r"a\.txt is not utf-8 text"):
        read(path, "string", ("n",), encoding="utf-8")


@pytest.mark.parametrize("text", [str(CLEAN), repr(CLEAN), str(CLEAN.tolist()), "tensor([[1.5,-2,3,],(4,5.25,6)])"])
def test_what_programs_print_can_be_pasted(text):
    assert typed(text).tolist() == CLEAN.tolist()


@pytest.mark.parametrize(
    ("text", "dtype", "shape", "expected"),
    [
        ("1 2 3", "int64", ("batch", "length"), [[1, 2, 3]]),
        ("0,5\n1,25\n", "float32", ("n",), [0.5, 1.25]),
        ("0,5\n1,25\n", "float32", ("n", "m"), [[0, 5], [1, 25]]),
        ('"","a","b"\n"5",1,2\n"9",3,4', "int64", ("n", "m"), [[1, 2], [3, 4]]),
        ("2024 results\n1st,2nd\n1,2", "int64", ("n", "m"), [[1, 2]]),
        ('"Hello," he said\n"open\n"a, b"', "string", ("n",), ['"Hello," he said', '"open', "a, b"]),
        ("['caf\\xe9']", "string", ("n",), ["café"]),
        ("[CLS] hi", "string", ("n",), ["[CLS] hi"]),
        ("16000", "int64", (), 16000),
        ("9007199254740993.0", "int64", (1,), [9007199254740993]),
        ("[18446744073709551615]", "uint64", (1,), [2**64 - 1]),
        ("[True, false]", "bool", (2,), [True, False]),
        ("hello, world", "string", (1, 1), [["hello, world"]]),
        ("[]", "float32", ("n", 3), []),
    ],
)
def test_literals(text, dtype, shape, expected):
    assert typed(text, dtype, shape).tolist() == expected


@pytest.mark.parametrize(
    ("text", "dtype", "words"),
    [
        ("[[1, 2, 3], [4]]", "float32", "ragged"),
        ("1,2,3\n4,5", "float32", "line 2 has 2"),
        ("[1, 2, 3]", "float32", "rank 2, not 1"),
        ("[[1, 2]]", "float32", "axis 1 must be 3, not 2"),
        ("[[1.5, 2, 3]]", "int64", "1.5 at .0, 0. is not a whole number"),
        ("[[300, 2, 3]]", "uint8", "out of its range"),
        ("[[-1, 2, 3]]", "uint64", "out of its range"),
        ("[[2, 0, 1]]", "bool", "out of its range"),
        ("[[70000, 2, 3]]", "float16", "out of its range"),
        ("[[1e400, 2, 3]]", "float64", "out of its range"),
        ("[[8, 2, 3]]", "int4", "out of its range"),
        ("[[1000, 2, 3]]", "float8_e4m3fn", "out of its range"),
        ("1,,3\n4,5,6", "float32", "empty cell at line 1, column 2"),
        ("1,x,3\n4,5,6", "float32", "'x', which is not a number"),
        ("1,2,3\n#NAME?,5,6\n7,8,9", "float32", "#NAME"),
        ("setosa,1,2,3\n4,5,6", "float32", "ragged"),
        ("1,000", "float32", "decimals or thousands"),
        ("NA,NA,NA\n4,5,6", "float32", "'NA', which is not a number"),
        ("1,234\t2\t3", "float32", "decimals or thousands"),
        ("1,5;2.5;3", "float32", "one decimal mark"),
        ("0,1,2\n1.5,2.5,3.5", "float32", "header or data"),
        ("[[1, ..., 3]]", "float32", "shortened"),
        ("[[1, 2, 3]", "float32", "never closed"),
        ("[" * 5000, "float32", "nests"),
    ],
    ids=range(24),
)
def test_what_is_ambiguous_or_would_change_is_refused(text, dtype, words):
    with pytest.raises(UserError, match=words):
        typed(text, dtype)


def test_an_option_settles_what_is_ambiguous():
    assert typed("1,234\t2\t3", decimal="point")[0, 0] == 1234
    assert typed("1,250\t2\t3", decimal="comma")[0, 0] == 1.25
    assert len(typed("0,1,2\n1.5,2.5,3.5", header="yes")) == 1


@pytest.mark.parametrize("text", ["uniform(3)", "uniform(5, 1)", "constant(1.5)", "constant(300)", "normal(0, -1)"])
def test_a_generator_that_cannot_fill_the_type(text):
    with pytest.raises(UserError, match="Input 'x'"):
        parse_fill(text, Value("x", "uint8", (3,)))


def test_pickles_and_lying_headers_are_refused(tmp_path):
    (tmp_path / "a.npy").write_bytes(npy(np.array([{}])))
    with pytest.raises(UserError, match="pickled"):
        read(tmp_path / "a.npy")
    (tmp_path / "a.npy").write_bytes(npy(CLEAN).replace(b"(2, 3), }" + b" " * 12, b"(2000000000000, 3), }"))
    with pytest.raises(UserError, match="header claims"):
        read(tmp_path / "a.npy")


@given(
    arrays.arrays(
        st.sampled_from(["float32", "int64", "uint8", "float16"]), arrays.array_shapes(max_dims=3, max_side=3)
    ),
    st.sampled_from([".npy", ".npz", ".pb", ".json", ".csv"]),
)
def test_what_we_save_we_read_back(tmp_path, array, suffix):
    save(tmp_path / f"out{suffix}", {"x": array})
    np.testing.assert_array_equal(read(tmp_path / f"out{suffix}", array.dtype.name, array.shape), array)


@given(
    st.text("[]{}(),;:.\"'\\\n\t -e01259naé#", max_size=30),
    st.sampled_from(["float32", "int8", "string", "bool"]),
    st.sampled_from([(), ("n",), ("n", 2), None]),
)
def test_any_text_gives_a_tensor_of_the_declared_rank_or_a_message(text, dtype, shape):
    with contextlib.suppress(UserError):
        tensor = typed(text, dtype, shape)
        assert shape is None or tensor.ndim == len(shape)


def test_a_formula_stays_text_and_nan_stays_json(tmp_path):
    save(tmp_path / "a.csv", {"x": np.array(["=1+1", "@x", "plain"], object)})
    assert (tmp_path / "a.csv").read_text().split() == ["'=1+1", "'@x", "plain"]
    save(tmp_path / "a.json", {"x": np.array([np.nan, -1.0])})
    assert json.loads((tmp_path / "a.json").read_text()) == {"x": ["nan", -1]}


def test_images(tmp_path):
    path = tmp_path / "a.PNG"
    Image.new("RGB", (40, 20), (255, 0, 51)).save(path)
    assert read(path, shape=("n", 3, "h", "w")).shape == (1, 3, 20, 40)
    assert read(path, shape=(1, 3, 8, 8))[0, :, 0, 0] == pytest.approx([1, 0, 0.2])
    assert read(path, "uint8", (1, 8, 8, 3), image_channels="bgr")[0, 0, 0].tolist() == [51, 0, 255]
    assert read(path, shape=(3, 8, 8), image_normalize="imagenet")[0, 0, 0] == pytest.approx((1 - 0.485) / 0.229)
    assert read(path, shape=(1, 3, 8, 8), image_fit="pad")[0, 0, :, 0].tolist() == [0, 0, 1, 1, 1, 1, 0, 0]
    Image.fromarray(np.full((4, 4), 32896, np.uint16)).save(path)
    assert read(path, "uint8", (1, 1, 4, 4))[0, 0, 0, 0] == 128
    path.write_bytes(path.read_bytes()[:30])
    with pytest.raises(UserError, match="cannot use the image"):
        read(path, shape=(1, 3, 8, 8))


def test_audio_is_mixed_down_and_resampled(tmp_path):
    tone = np.sin(2 * np.pi * 440 * np.arange(44100) / 44100) * 0.8
    soundfile.write(tmp_path / "a.wav", np.stack([tone, 0 * tone], 1), 44100)
    mono = read(tmp_path / "a.wav", shape=("n", "t"), sample_rate=16000)
    assert (mono.shape, np.abs(np.fft.rfft(mono[0])).argmax(), round(mono.max(), 1)) == (
        (1, 16000),
        440,
        np.float32(0.4),
    )
    assert read(tmp_path / "a.wav", shape=(1, 2, "t"), keep_channels=True).shape == (1, 2, 44100)
    assert read(tmp_path / "a.wav", shape=(1, 512), trim_audio=True).shape == (1, 512)
    with pytest.raises(UserError, match="44,100 samples"):
        read(tmp_path / "a.wav", shape=(1, 512))


def test_an_input_set_of_format_1_opens(tmp_path):
    path = Path(shutil.copy(Path(__file__).parents[1] / "stored" / "inputs-1.json", tmp_path))
    inputs = sets.open_set(path, Graph(""))
    assert (inputs.dims, inputs.seed, inputs.sources["image"].options.image_size) == ({"batch": 2}, 7, (64, 48))
    assert [source.kind for source in inputs.sources.values()] == ["file", "generator", "text", "output"]
