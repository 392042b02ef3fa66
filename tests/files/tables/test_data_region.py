"""Separators, headers, and preambles and footers."""

import pytest

from boundnet.files.tables import read_table, read_with_notes

HEADER = "city,price,count\n"
ROWS = "New York,1.5,10\nParis,2.25,20\nParis,-3,35\nRome,4,40\n"
TABLE = {
    "city": ["New York", "Paris", "Paris", "Rome"],
    "price": [1.5, 2.25, -3, 4],
    "count": [10, 20, 35, 40],
}
CLEAN = HEADER + ROWS
SPACED = CLEAN.replace(",", " ").replace("New York", '"New York"')

VARIANTS = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": SPACED,
    "uneven spaces": SPACED.replace("Paris ", "  Paris \t ").replace("0\n", "0  \n"),
    "spaces and decimal commas": SPACED.replace(".", ","),
    "aligned": CLEAN.replace(",", "   "),
    "runs of tabs": CLEAN.replace(",", "\t").replace("Rome\t", "Rome\t\t"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "quotes after spaces": CLEAN.replace("city,price", '"city", "price"').replace(",1.5", ', "1.5"'),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "semicolons padded with commas": CLEAN.replace(",", ";").replace("\n", ",,\n"),
    "semicolons saved again with commas": "city;price;count,\nNew York;1,5;10\nParis;2,25;20\n"
    "Paris;-3;35,\nRome;4;40,\n",
    "semicolon then padding": "city;price;count;,\nNew York;1,5;10;\nParis;2,25;20;\n"
    "Paris;-3;35;,\nRome;4;40;,\n",
    "padding on some rows": CLEAN.replace(",", ";").replace("0\n", "0;,,\n"),
    "padding under a title with a comma": ("Sales, 2024\n" + CLEAN.replace(",", ";")).replace("\n", ",\n"),
    "trailing separators on rows only": HEADER + ROWS.replace("\n", ",\n"),
    "trailing separator on header only": "city,price,count,\n" + ROWS,
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "empty rows": "\n" + HEADER + "\n" + ROWS.replace("Rome", ",,\n  \nRome") + "\n\n",
    "title": "Sales\n" + CLEAN,
    "title with a comma": "Sales, 2024\n\n" + CLEAN.replace(",", ";"),
    "title over spaces": "Sales of the year 2024\n" + SPACED,
    "title as wide as spaces": "Sales by city\n" + SPACED,
    "details": "Report,Sales\nRows,4\nExported,2024-01-31\nBy,me\nUnit,EUR\nVersion,2\n" + CLEAN,
    "captions": ",Sales,Sales\n" + CLEAN,
    "comments": "# made by a logger, v2, today\n# more\n" + CLEAN.replace("Rome", "# restart\nRome"),
    "comments among spaces": "# a logger\n" + SPACED.replace("Rome", "# restart now\nRome"),
    "commented header": "# " + CLEAN,
    "commented header among spaces": "# " + SPACED,
    "units": HEADER + ",EUR,pcs\n" + ROWS,
    "full units": HEADER + "[-],[EUR],[pcs]\n" + ROWS,
    "no units": HEADER + ",-,-\n" + ROWS,
    "total": CLEAN + "Total,4.75,105\n",
    "unlabelled total": CLEAN + ",4.75,105\n",
    "notes": CLEAN + "\nAverage,1.2,26\nSource: our own survey\n",
    "database": "city | price | count\n-----+-------+------\n" + ROWS.replace(",", " | ") + "(4 rows)\n",
    "markdown": "|city|price|count|\n|---|--:|---|\n"
    + "".join(f"|{row}|\n" for row in ROWS.replace(",", "|").splitlines()),
    "joined files": "North\n" + CLEAN.replace("Paris,-3", "\nSouth\n" + HEADER + "Paris,-3"),
    "end-of-file mark": CLEAN + "\x1a",
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_file_variants_give_same_frame(write_file, to_lists, text):
    assert to_lists(read_table(write_file(text))) == TABLE


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (ROWS, "1 2 3", 4),
        ("A title\n\n" + ROWS, "1 2 3", 4),
        ("1,2,3\n4,5,6\n7,8,9\n", "1 2 3", 3),
        ("1,2,3\n5,1,7\n9,8,2\n", "1 2 3", 3),
        ("?,1,a\n2,3,b\n4,5,a\n", "1 2 3", 3),
        ("1,5;2,5\n3,5;4,5\n", "1 2", 2),
        ("1,5 2,5\n3,5 4,5\n", "1 2", 2),
        ("2024-01-01 10:00,5\n2024-01-01 11:00,6\n", "1 2", 2),
        ("low,red\nlow,blue\nhigh,red\nhigh,blue\n", "1 2", 4),
        ("size,colour\nlow,red\nlow,blue\nhigh,red\n", "size colour", 3),
        ("Survey\nsize,colour\nlow,red\nhigh,blue\n", "size colour", 2),
        ("land,1990,1991\nA,5.5,4\nB,7,8.5\nC,3,1\n", "land 1990 1991", 3),
        ("land,1990,1991,1992\nA,1,2,3\nB,4,5,6\nC,7,8,9\n", "land 1990 1991 1992", 3),
        ("0,1,2\n0.5,0.1,0.7\n0.9,0.2,0.4\n", "0 1 2", 2),
        ("400,402,404,y\n0.5,0.1,0.7,1\n0.9,0.2,0.4,2\n", "400 402 404 y", 2),
        ("land,1/22/20,1/23/20\nA,5,4\nB,7,8\n", "land 1/22/20 1/23/20", 2),
        ("Report,Sales\nRows,2\n\nx,y\n1,2\n3,4\n", "x y", 2),
        ("Report,Sales\nx,y\n1,2\n3,4\n", "x y", 2),
        ("a,a,a.1, b \n1,2,3,4\n", "a a.2 a.1 b", 1),
        ("#,x\n1,5\n2,7\n", "# x", 2),
        ("x,y\n1,2\n", "x y", 1),
        ("x,y\noops,a\n1,a\n2,b\n3,b\n", "x y", 4),
        ("x,y\noops,c\n1,a\n2,b\n3,b\n", "x y", 4),
        ("x,y,z\n?,?,?\n1,2,3\n4,5,6\n", "x y z", 3),
        ("x,y,z\n1,,\n,2,\n,,3\n4,,\n", "x y z", 4),
        ("x,y,z\na,1,2\nb,3,4\nc,,\n", "x y z", 3),
        ("q,y\ngood,1\nbad,2\naverage,3\n", "q y", 3),
        ("firm,y\nShell,1\nTotal,2\nEni,5\nTotal,3\n", "firm y", 4),
        ("x,y,z\na,1,2\n\nb,3,4\nc,,\n", "x y z", 3),
        ("x,y,z\na,1,2\nb,3,4\nc,5,6\n,9,1\n", "x y z", 4),
        ("sign,y\n+,1\n---,2\n+,3\n", "sign y", 3),
        ("class,y\na,1\nclass,2\nb,3\na,4\n", "class y", 4),
        ("x,y\n1,oops\n2,3\n4,5\n6,7\n", "x y", 4),
        ("low,5more,small\nlow,2,med\nhigh,3,small\nhigh,4,med\nlow,5more,med\nlow,2,med\n", "1 2 3", 6),
        ("LOG,A,A,12,v2,p,5\nt,n,v,c\nTS,RN,Volts,Deg C\n" + "10:00,1,12.5,3\n" * 9, "t n v c", 9),
        ("Sales for 2024\np\tno.of\tT\n" + "1,5\tx;y\t2,5\n" * 4, "p no.of T", 4),
        ("\n" * 400 + "x,y\n1,2\n", "x y", 1),
        ("price\n1,5\n2,5\n", "price", 2),
        ("city\nNew York\nParis\nSan Jose\n", "city", 3),
        ("text,y\na;b,1\nc;d,2\n", "text y", 2),
        ("id,tags,y\n1,a;b,\n2,c;d,\n3,a;d,\n4,b;d,\n5,a;c,\n", "id tags y", 5),
        ("name;y\nSmith, J;1\nDoe, J;2\n", "name y", 2),
    ],
)
def test_header_is_distinguished_from_data(write_file, text, names, rows):
    frame = read_table(write_file(text))
    assert (list(frame), len(frame)) == (names.split(), rows)


@pytest.mark.parametrize(
    "text", [",x,y\n0,5,a\n1,7,b\n", '"x" "y"\n"0" 5 "a"\n"1" 7 "b"\n'], ids=["pandas", "R"]
)
def test_index_without_a_name(write_file, to_lists, text):
    assert to_lists(read_table(write_file(text))) == {"unnamed 1": [0, 1], "x": [5, 7], "y": ["a", "b"]}


def test_header_option(write_file):
    path = write_file("Title\n7;9\n1;2\n3;4\n")
    assert list(read_table(path)) == ["1", "2"]
    for header in (True, 2, "2", "yes"):
        assert list(read_table(path, header=header)) == ["7", "9"]
    assert len(read_table(write_file("a,b\nc,d\n"), header="no")) == 2


def test_every_skipped_row_is_noted_with_its_line(write_file):
    table = read_with_notes(write_file('Sales\nx,y,z\n(m),(s),\n1,2,"two\nlines"\n\n3,?,b\n5,6\nTotal,8,\n'))
    assert list(table.line_numbers) == [4, 7, 8]
    notes = "\n".join(table.notes)
    for part in (
        'line 1 ("Sales")',
        "header is line 2",
        "header: line 3",
        "empty row: line 6",
        "table: line 9",
    ):
        assert part in notes
    assert '"?" taken as missing, on line 7' in notes
    assert "Too few cells on line 8" in notes


@pytest.mark.parametrize("valid_row_count", [3, 500], ids=["short", "long"])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,Smith, J,2\n", "has 4 cells where 3"),
        ('1,"12 inch,2\n', "opens a quote"),
        ('1,"12 inch,2\n3,"b",4\n', "opens a quote"),
        ('1,a,"2', "opens a quote"),
    ],
)
def test_malformed_row_error_names_line(write_file, valid_row_count, row, message):
    with pytest.raises(ValueError, match=f"line {valid_row_count + 2} {message}"):
        read_table(write_file("x,y,z\n" + "1,a,2\n" * valid_row_count + row))


def test_short_row_with_space_separator_raises(write_file):
    with pytest.raises(ValueError, match="line 4 has 2 cells"):
        read_table(write_file("x y z\n1 2 3\n4 5 6\n7 9\n1 2 4\n"))


def test_unquoted_decimal_commas_raise(write_file):
    with pytest.raises(ValueError, match="line 2 has 3 cells"):
        read_table(write_file("name,price\na,1,5\nb,2,5\n"))


def test_irregular_rows_after_sample_are_parsed(write_file, to_lists):
    frame = read_table(write_file("x,y\n" + "1,a\n" * 1200 + '2, "b,c"\n\n3,"d\ne"\n'))
    assert to_lists(frame[-2:]) == {"x": [2, 3], "y": ["b,c", "d\ne"]}


def test_consecutive_tabs_in_last_row_are_one_separator(write_file):
    assert read_table(write_file("1\t2\t5\n" * 20 + "3\t\t4\t7\n")).iloc[-1].tolist() == [3, 4, 7]
