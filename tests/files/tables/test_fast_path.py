"""The fast path must give the same result as the general path."""

import numpy as np
import pandas as pd
import pytest

from boundnet.files.tables import fast_path, read_with_notes, reader

rng = np.random.default_rng(0)
ROWS = [
    f"{['a', 'b c'][row % 2]};{value!r};{row % 50};{10_000 + row}\n"
    for row, value in enumerate(rng.normal(size=900).tolist())
]


def read_or_get_error(path, like=None):
    try:
        return read_with_notes(path, like=like)
    except ValueError as error:
        return str(error)


@pytest.fixture
def compare_paths(write_file, monkeypatch):
    def read_both_paths(text, like=None):
        path = write_file(text.encode() if isinstance(text, str) else text)
        monkeypatch.setattr(fast_path, "MIN_BYTES", 10**9)
        expected = read_or_get_error(path, like)
        monkeypatch.setattr(fast_path, "MIN_BYTES", 1000)
        actual = read_or_get_error(path, like)
        if isinstance(expected, str):
            assert actual == expected
            return actual
        pd.testing.assert_frame_equal(actual.frame, expected.frame, check_exact=True)
        assert sorted(actual.notes) == sorted(expected.notes)
        assert np.array_equal(actual.line_numbers, expected.line_numbers)
        assert actual.layout(actual.frame) == expected.layout(actual.frame)
        return actual

    return read_both_paths


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.replace(".", ","),
        lambda text: text.replace(";", ",").replace("b c", '"b,c"').replace("\n", "\r\n"),
        lambda text: "\ufeffTitle\n" + text + "\n\n",
        lambda text: text.split("\n", 1)[1].strip(),
        lambda text: text.replace(";7;", ";NA;").replace("b c", " é "),
    ],
)
def test_regular_file_uses_fast_path(compare_paths, write_file, monkeypatch, change):
    text = change("k;x;n;zip\n" + "".join(ROWS))
    table = compare_paths(text)
    compare_paths(text, table.layout(table.frame.columns[:2], table.frame.columns[2]))
    monkeypatch.setattr(reader, "read_bytes", None)
    frame = read_with_notes(write_file(text)).frame
    frame.iloc[0, 1] = 0.0
    assert len(frame) == len(ROWS)


@pytest.mark.parametrize("position", [600, len(ROWS)])
@pytest.mark.parametrize(
    "row",
    [
        *(
            b"a;%s;1;10000" % cell
            for cell in b"|?|nan|inf|1e999|1,5|1.234|True| 2 |1_0|0x1|+1|1d2|1.5e|-|.".split(b"|")
        ),
        *(b"a;0.5;%s;10000" % cell for cell in b"|1.234|1,234|007|2.5|12345678901234567|-0".split(b"|")),
        *(b"%s;0.5;1;10000" % cell for cell in b'|NA|"x\ny"|"open| "q;r"|a\0b|\xe9|a\rb|Total'.split(b"|")),
        *b"a;0.5;1;02134|a;0.5|a;0.5;1;2;3|a;0.5;1;2;|;;;||  |# note|k;x;n;zip|;;22050;9404550".split(b"|"),
    ],
)
def test_irregular_row_gives_same_result_on_both_paths(compare_paths, row, position):
    compare_paths(
        "".join(["k;x;n;zip\n", *ROWS[:position]]).encode() + row + b"\n" + "".join(ROWS[position:]).encode()
    )
