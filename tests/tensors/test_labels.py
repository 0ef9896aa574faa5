"""Labels files, in which one line too many or too few would name every class wrongly."""

import pytest

from onnxscope.base.errors import UserError
from onnxscope.tensors.sources.notes import Notes
from onnxscope.tensors.views import read_labels


@pytest.fixture
def read(tmp_path):
    def read(content, count=None, notes=None):
        (tmp_path / "labels.txt").write_bytes(content.encode())
        return read_labels(tmp_path / "labels.txt", count=count, notes=notes)

    return read


@pytest.mark.parametrize("count", [None, 2])
@pytest.mark.parametrize(
    "content",
    [
        "index,mid,display_name\n0,/m/aaaa,cat\n1,/m/bbbb,dog\n",
        "name;colour\ncat;red\ndog;blue\n",
        ",0\n0,cat\n1,dog\n",
        '"","x"\n"1","cat"\n"2","dog"\n',
        "label\ncat\ndog\n",
        "# The classes\ncat\ndog\n\n",
        '"cat"\n"dog"\n',
        "1\tdog\n0\tcat\n",
        "0: cat\n1: dog\n",
        "names:\n  0: cat\n  1: dog\n",
        "dog 1\ncat 0\n",
        "cat,0\ndog,1\n",
        '{"labels": ["cat", "dog"]}',
        "{0: 'cat', 1: 'dog'}",
        '```json\n// The classes\n["cat", "dog"]\n```\n',
    ],
)
def test_headers_and_indexes_are_no_labels(read, content, count):
    assert read(content, count) == {0: "cat", 1: "dog"}


@pytest.mark.parametrize(
    "lines",
    [
        ["", "cat", "dog"],
        ["cat", "", "dog"],
        ["tench, Tinca tinca", "goldfish, Carassius auratus"],
        ["1 star", "2 stars"],
        ["class 0", "class 1"],
        ["20 km/h", "30 km/h"],
        ["0", "1", "2"],
        ["#", '"', ",", "//", '"."', "a", '##"'],
        ["x", "y"],
    ],
)
def test_each_line_is_a_label(read, lines):
    for count in (None, len(lines)):
        assert read("\n".join(lines) + "\n", count) == dict(enumerate(lines))


@pytest.mark.parametrize(
    ("content", "count", "expected"),
    [
        ("\ncat\ndog\n", 2, {0: "cat", 1: "dog"}),
        ("0\ncat\ndog\n", 2, {0: "cat", 1: "dog"}),
        ("name\nplace\n", 2, {0: "name", 1: "place"}),
        ("a\n \n", 2, {0: "a", 1: ""}),
        ('a\t0\n"\t1\n:\t2\nb\t3\n', 4, {0: "a", 1: '"', 2: ":", 3: "b"}),
        ("cat,dog\n", 2, {0: "cat", 1: "dog"}),
        ("1,cat\n2,dog\n", 3, {1: "cat", 2: "dog"}),
        ("1 cat\n3 dog\n", 4, {1: "cat", 3: "dog"}),
        ('{"name": 0, "place": 1}', 2, {0: "name", 1: "place"}),
    ],
)
def test_the_number_of_scores_settles_a_doubt(read, content, count, expected):
    assert read(content, count) == expected


def test_what_was_assumed_is_said(read):
    notes = Notes()
    read("label\n\ncat\n", notes=notes)
    assert notes.facts == ["utf-8", "header", "class 0 is blank"]


@pytest.mark.parametrize("content", ["", " \n", '{"hidden_size": 1.5}'])
def test_a_file_without_labels_is_refused(read, content):
    with pytest.raises(UserError, match="holds no labels"):
        read(content)
