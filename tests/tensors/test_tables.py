"""Tables as spreadsheets, pandas, R, MATLAB and numpy save them: the right tensor, a warning, or a refusal."""

import csv
import io
import re
from math import nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onnxscope.base.errors import UserError
from tests.support.reading import read_with_notes

N, N1, NM = ("n",), ("n", 1), ("n", "m")
FRAME = [[1.5, 2.5], [3.5, 4.5]]
SENTENCES = ["今天天气很好，我们去公园散步。", "这个模型可以识别语音。", "请输入一段文字。"]  # noqa: RUF001


@pytest.fixture
def read(tmp_path):
    def read(content, shape=NM, dtype="float64", **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_with_notes(path, dtype, shape, **options)

    return read


def flag_of(option):
    (name,) = option
    return f"--{name.replace('_', '-')}"


def flags(words):
    return re.findall(r"\((--[a-z-]+)", " ".join(words))


@pytest.mark.parametrize(
    ("content", "shape", "expected"),
    [
        pytest.param("     a    b\n0  1.5  2.5\n1  3.5  4.5\n", NM, FRAME, id="print(df)"),
        pytest.param("     0    1\n7  1.5  2.5\n3  3.5  4.5\n", NM, FRAME, id="print(df) without names"),
        pytest.param("    a b    c\nid          \n0   1.5  2.5\n1   3.5  4.5\n", NM, FRAME, id="a named index"),
        pytest.param(",,a,b\nx,0,1.5,2.5\nx,1,3.5,4.5\n", NM, FRAME, id="two levels of index"),
        pytest.param('"a" "b"\n"1" 1.5 2.5\n"2" 3.5 4.5\n', NM, FRAME, id="write.table"),
        pytest.param('"";"a";"b"\n"1";1,5;2,5\n"2";3,5;4,5\n', NM, FRAME, id="write.csv2"),
        pytest.param("\nA =\n\n    1.5000    2.5000\n    3.5000    4.5000\n", NM, FRAME, id="MATLAB"),
        pytest.param("#a,b\n1.5,2.5\n# 9,9\n#9,9\n3.5,4.5\n# end\n", NM, FRAME, id="comments"),
        pytest.param(",a,b,\n,0,1,\n,3,4,\n", NM, [[0, 1], [3, 4]], id="margins"),
        pytest.param("#X,Y\n1.5,2.5\n3.5,4.5\n", NM, FRAME, id="a header in capitals"),
        pytest.param("a,b\n1.5,2.5\n,\n3.5,4.5\n", (2, 2), FRAME, id="a gap that the shape settles"),
        pytest.param("0\n1.5\n2.5\n", (2,), [1.5, 2.5], id="a header that the shape settles"),
        pytest.param("0\n1.5\n2.5\n", (3,), [0, 1.5, 2.5], id="data that the shape settles"),
        pytest.param("Wert\n1,5\n2,25\n", N, [1.5, 2.25], id="decimal commas that the shape settles"),
        pytest.param("Title\n1,5\n2,25\n", ("n", 2), [[1, 5], [2, 25]], id="columns that the shape settles"),
        pytest.param("1 234,5\n2 500,0\n", N1, [[1234.5], [2500]], id="spaces between thousands"),
        pytest.param("1,234.5\n2,500.0\n", N, [1234.5, 2500], id="commas between thousands"),
    ],
)
def test_numbers_that_leave_no_doubt(read, content, shape, expected):
    values, notes = read(content, shape)
    assert (values.tolist(), notes.warnings) == (expected, [])


@pytest.mark.parametrize(
    ("content", "dtype", "expected", "option", "otherwise"),
    [
        ("Wert\n1,5\n2,25\n", "float64", [[1.5], [2.25]], {"separator": "comma"}, [[1, 5], [2, 25]]),
        ("1 234,5\n2 500,0\n", "float64", [[1234.5], [2500]], {"separator": "space"}, [[1, 234.5], [2, 500]]),
        ("1\xa0234,5\n2\xa0500,0\n", "float64", [[1234.5], [2500]], {"separator": "comma"}, [[1234, 5], [2500, 0]]),
        ("1,5\n2,25\n", "float64", [[1, 5], [2, 25]], {"separator": "none"}, [[1.5], [2.25]]),
        ("1 234\n2 500\n", "int64", [[1, 234], [2, 500]], {"separator": "none"}, [[1234], [2500]]),
        ("0,1,2\n101,2023,102\n", "int64", [[0, 1, 2], [101, 2023, 102]], {"header": "yes"}, [[101, 2023, 102]]),
        ("0,1\n7,2.5\n", "float64", [[0, 1], [7, 2.5]], {"header": "yes"}, [[7, 2.5]]),
        ("a\n1\t5.5\n2\t6.5\n", "float64", [[1, 5.5], [2, 6.5]], {"row_labels": "yes"}, [[5.5], [6.5]]),
        ("id,a\n0,5\n1,6\n2,7\n", "int64", [[0, 5], [1, 6], [2, 7]], {"row_labels": "yes"}, [[5], [6], [7]]),
        ("a,b\n1.5,2.5\n,\n", "float64", [[1.5, 2.5]], {"missing": "nan"}, [[1.5, 2.5], [nan, nan]]),
        ("a,b\n1.5,\n2.5,\n", "float64", [[1.5], [2.5]], {"missing": "nan"}, [[1.5, nan], [2.5, nan]]),
        ("1.250;2.500\n", "float64", [[1.25, 2.5]], {"decimal": "comma"}, [[1250, 2500]]),
        ("a, b\nc, d\n", "string", [["a", "b"], ["c", "d"]], {"separator": "none"}, [["a, b"], ["c, d"]]),
        ("text\na b\nc d\n", "string", [["text"], ["a b"], ["c d"]], {"header": "yes"}, [["a b"], ["c d"]]),
    ],
)
def test_a_likely_reading_warns_with_the_flag_that_gives_the_other(read, content, dtype, expected, option, otherwise):
    values, notes = read(content, NM, dtype)
    assert values.tolist() == expected
    assert flags(notes.warnings) == [flag_of(option)]
    values, notes = read(content, NM, dtype, **option)
    np.testing.assert_equal(values.tolist(), otherwise)
    assert flag_of(option) not in flags(notes.warnings)


THOUSANDS = "price\n1,234\n2,500\n12,000\n"
NAN_ROW = "a,b\n1.5,2.5\n,\n3.5,4.5\n"
ERRORS = "1,5;2\n#¡DIV/0!;4\n#\N{CYRILLIC CAPITAL LETTER EN}/Д;5\n2,5;4\n"


@pytest.mark.parametrize(
    ("content", "shape", "cause", "option", "expected"),
    [
        (THOUSANDS, N1, "'1,234' at line 2", {"decimal": "point"}, [[1234], [2500], [12000]]),
        (THOUSANDS, NM, "decimals or thousands", {"decimal": "point"}, [[1234], [2500], [12000]]),
        (THOUSANDS, N, "decimals or thousands", {"decimal": "comma"}, [1.234, 2.5, 12]),
        ("1,000", N1, "decimals or thousands", {"decimal": "point"}, [[1000]]),
        ("1 234\n2 500\n", N, "2 values a line", {"separator": "none"}, [1234, 2500]),
        (ERRORS, ("n", 2), "'#¡DIV/0!', which is not a number, at line 2", {"missing": "skip"}, [[1.5, 2], [2.5, 4]]),
        ("#DIV/0!\n1.5\n", N, "#DIV/0!", {"missing": "nan"}, [nan, 1.5]),
        ("1.5\n#NV\n", N, "#NV", {"missing": "nan"}, [1.5, nan]),
        (NAN_ROW, ("n", 2), "empty cells at line 3", {"missing": "nan"}, [[1.5, 2.5], [nan, nan], [3.5, 4.5]]),
        (NAN_ROW, NM, "empty cells at line 3", {"missing": "skip"}, FRAME),
        ("a,b\n,\n1.5,2.5\n", NM, "empty cells at line 2", {"missing": "nan"}, [[nan, nan], [1.5, 2.5]]),
        ("a,b\n1,\n2,5\n", NM, "empty cell at line 2", {"missing": "nan"}, [[1, nan], [2, 5]]),
        ('a\n""\n1.5\n', N, "empty cell at line 2", {"missing": "nan"}, [nan, 1.5]),
        ('"","a"\n"1",NA\n"2",1.5\n', N, "'NA'", {"missing": "nan"}, [nan, 1.5]),
        ("0\n1.5\n2.5\n", N, "header or data", {"header": "yes"}, [1.5, 2.5]),
        ("0\n1.5\n2.5\n", N, "header or data", {"header": "no"}, [0, 1.5, 2.5]),
        ("0,1,2\n5.1,1e-05,7.2\n", ("n", 3), "header or data", {"header": "yes"}, [[5.1, 1e-5, 7.2]]),
        ("Title\n0,1\n1.5,2.5\n", NM, "header or data", {"header": "yes"}, [[1.5, 2.5]]),
        ("day,a,b\nMon,1.5,2.5\nTue,3.5,4.5\n", NM, "'Mon'", {"row_labels": "yes"}, FRAME),
    ],
)
def test_a_refusal_names_the_cause_and_the_flag_that_settles_it(read, content, shape, cause, option, expected):
    with pytest.raises(UserError, match=cause) as refusal:
        read(content, shape)
    assert flags([str(refusal.value)]) == [flag_of(option)]
    np.testing.assert_equal(read(content, shape, **option)[0].tolist(), expected)


@pytest.mark.parametrize("content", ["[1,000, 2,000]", '["1,234"]'])
def test_a_doubtful_comma_between_brackets_is_refused(read, content):
    with pytest.raises(UserError, match="decimals or thousands"):
        read(content, N)


@pytest.mark.parametrize(
    ("content", "shape", "expected"),
    [
        ("hello, world\nbye, now\n", N1, [["hello, world"], ["bye, now"]]),
        ("hello, world\nbye, now\n", (1, "m"), [["hello, world", "bye, now"]]),
        ("a,b,\nc,d,\n", ("n", 2), [["a", "b"], ["c", "d"]]),
        (',text\n0,"a, b"\n1,"two\nlines"\n', N, ["a, b", "two\nlines"]),
        ('"","x"\n"1","say ""x"""\n', NM, [['say "x"']]),
        ('"a, b"\n"two\nlines"\n', N1, [["a, b"], ["two\nlines"]]),
    ],
)
def test_strings(read, content, shape, expected):
    values, notes = read(content, shape, "string")
    assert (values.tolist(), notes.warnings) == (expected, [])


def test_cells_that_the_input_has_no_room_for_stay_together(read):
    values, notes = read("a;b\nc;d\n", N1, "string")
    assert (values.tolist(), flags(notes.warnings)) == ([["a;b"], ["c;d"]], ["--separator"])


def test_a_quote_across_lines_joins_them_only_in_a_csv(read):
    values, notes = read('a\n"b\nc"\n', N, "string")
    assert (values.tolist(), flags(notes.warnings)) == (["a", '"b', 'c"'], ["--separator"])
    assert read('a\n"b\nc"\n', N, "string", separator="comma")[0].tolist() == ["a", "b\nc"]


def test_what_was_assumed_is_said(read):
    assert read("Größe;Maß\n1,5;2\n".encode("utf-16"))[1].describe("a.csv") == (
        "a.csv (utf-16, semicolon-separated, decimal comma, header)"
    )
    assert read("1.5\n\n2.5\n")[1].facts == ["utf-8", "one column", "no header", "blank lines skipped"]


def test_a_guessed_code_page_is_named_and_warned_of(read):
    values, notes = read("\n".join(SENTENCES).encode("gbk"), N, "string")
    assert (values.tolist(), notes.facts[0], flags(notes.warnings)) == (SENTENCES, "gb18030", ["--encoding"])
    short = "año\nniño\n".encode("cp1252")
    assert flags(read(short, N, "string")[1].warnings) == ["--encoding"]
    values, notes = read(short, N, "string", encoding="cp1252")
    assert (values.tolist(), notes.facts[0], notes.warnings) == (["año", "niño"], "cp1252", [])


@pytest.mark.parametrize(
    ("row", "dtype", "words"),
    [
        ("1,2,3", "float32", "line 1 has 2 values, and line 50001 has 3"),
        ("1,x", "float32", "'x', which is not a number, at line 50001, column 2"),
        ('7,"1\n1"', "float32", "not a number"),
        (",", "float32", "empty cells at line 50001"),
        ("#N/A,2", "float32", "line 50001"),
        ('"1,234",2', "float32", "decimals or thousands"),
        ("1e400,2", "float64", "out of its range"),
        ("300,2", "uint8", r"value 300 at \[50000, 0\] is out of its range"),
        ("1.5,2", "int64", "not a whole number"),
    ],
)
def test_a_fault_deep_in_a_large_table_is_found(read, row, dtype, words):
    rows = "7,-0\n" * 50_000
    with pytest.raises(UserError, match=words):
        read(f"{rows}{row}\n{rows}", ("n", 2), dtype)


@pytest.mark.parametrize(("dtype", "large"), [("int64", 2**53 + 1), ("uint64", 2**64 - 1)])
def test_a_large_table_keeps_every_digit(read, dtype, large):
    rows = "7;8\n" * 50_000
    assert read(f"{rows}{large};1\n{rows}", NM, dtype)[0][49_999:50_001].tolist() == [[7, 8], [large, 1]]


def test_a_comment_deep_in_a_labelled_table_is_no_row(read):
    assert read(",a\n" + "x,1.5\n" * 1000 + "#x,2.5\n")[0].tolist() == [[1.5]] * 1000


def test_a_late_decimal_comma_decides_for_the_whole_table(read):
    assert read("7\t1,250\n" * 50_000 + "7\t0,5\n")[0][[0, -1], 1].tolist() == [1.25, 0.5]


@given(
    table=st.integers(1, 4).flatmap(
        lambda width: st.lists(
            st.lists(st.integers(-(10**6), 10**6).map(lambda n: n / 8), min_size=width, max_size=width),
            min_size=1,
            max_size=4,
        )
    ),
    repeats=st.sampled_from([1, 1, 400]),
    separator=st.sampled_from(",;\t| "),
    number=st.sampled_from(["{!r}", "{:.4f}", "{:.12e}", "{:.12g}"]),
    mark=st.sampled_from(".,"),
    heading=st.sampled_from(["", "header", "title and header", "index", "comment"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    fixed_width=st.booleans(),
)
def test_a_table_is_read_right_or_a_flag_is_named(
    read, table, repeats, separator, number, mark, heading, quoting, line_end, encoding, fixed_width
):
    table, width = table * repeats, len(table[0])
    rows = [[number.format(value).replace(".", mark) for value in row] for row in table]
    names = [f"größe{column}" for column in range(width)]
    if heading == "index":
        rows = [["", *names], *([str(index), *row] for index, row in enumerate(rows))]
    elif "header" in heading:
        rows = [names, *rows]
    text = io.StringIO()
    text.write({"title and header": "Readings\n\n", "comment": "# a, b; c\n"}.get(heading, ""))
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_end).writerows(rows)
    content, shape = text.getvalue().encode(encoding), ("n", width) if fixed_width else NM
    stated = {
        "separator": {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}[separator],
        "decimal": "comma" if mark == "," else "point",
        "header": "no" if heading in ("", "comment") else "yes",
        "row_labels": "yes" if heading == "index" else "no",
    }
    assert read(content, shape, **stated)[0].tolist() == table
    try:
        values, notes = read(content, shape)
    except UserError as error:
        doubts = [str(error)]
    else:
        doubts = None if values.tolist() == table else notes.warnings
    assert doubts is None or flags(doubts)
