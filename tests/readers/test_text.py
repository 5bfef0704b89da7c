"""CSV and JSON Lines as people save them."""

import bz2
import contextlib
import datetime
import gzip
import json

import numpy as np
import pyarrow as pa
import pytest

import fastroc as fr
from tests.helpers import same_counts, sample, shrunk

Y, S, _ = sample(60, dtype="f8", digits=2)
ROWS, CLEAN = list(zip(Y.astype(int).tolist(), S.tolist(), strict=True)), fr.curve(Y, S)


def lines(header, row, end="\n"):
    return header + end + "".join(row(y, s) + end for y, s in ROWS)


PLAIN = lines("label,score,note", lambda y, s: f"{y},{s},café")
JSON = lines("", lambda y, s: json.dumps({"label": y, "score": s})).lstrip()

FORMS = {
    **{f"delimiter {mark!r}": PLAIN.replace(",", mark) for mark in ",;\t|"},
    **{
        name: PLAIN.encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")
    },
    "gzip": gzip.compress(PLAIN.encode()),
    "bz2": bz2.compress(PLAIN.encode()),
    "zstd": pa.compress(PLAIN.encode(), "zstd", asbytes=True),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "no last newline": PLAIN.rstrip(),
    "decimal comma": PLAIN.replace(",", ";").replace(".", ","),
    "quoted decimal comma": lines("label,score", lambda y, s: f'{y},"{str(s).replace(".", ",")}"'),
    "quoted newlines": lines('"label","score",note', lambda y, s: f'"{y}",{s},"a\n1,0.5,""b""\n"'),
    "stray quotes": PLAIN.replace("café", '5" disk'),
    "title": 'Export of "May, 2026\n\nsep=,\n,,\n' + PLAIN,
    "empty rows": PLAIN.replace("\n", '\n\n,,\n  \n"","",""\n'),
    "index column": lines(",label,score", lambda y, s: f"7,{y},{s}"),
    "spaces and case": lines(" Label , SCORE", lambda y, s: f" {['false', 'TRUE'][y]} , {s} "),
    "spellings": lines(
        "label,score", lambda y, s: f"{[y, float(y), bool(y)][int(s * 100) % 3]},{s:+e}"
    ),
    "percents": lines("label,score", lambda y, s: f"{y},{round(s * 100)}%"),
    "unused duplicates": lines("label,x,x,score", lambda y, s: f"{y},1,2,{s}"),
    "json": JSON,
    "json utf-16 crlf": JSON.replace("\n", "\r\n\r\n").encode("utf-16"),
    "json gzip": gzip.compress(JSON.encode()),
    "json mixed": lines(
        "",
        lambda y, s: json.dumps(
            {"Score": str(s), "label": bool(y)} if s > 0.5 else {"label": y, "score": s}
        ),
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(content, label="label", score="score", source=None, **options):
        (tmp_path / "dump").write_bytes(content.encode() if isinstance(content, str) else content)
        return fr.curve(label, score, data=fr.Source(tmp_path / "dump", **source or {}), **options)

    return read


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_answer(read, form, monkeypatch):
    same_counts(read(FORMS[form]), CLEAN)
    monkeypatch.setattr("fastroc.readers.formats.text.blocks.TextLayout.head.__defaults__", (300,))
    with shrunk(batch=9):  # Blocks end in every awkward place.
        same_counts(read(FORMS[form]), CLEAN)


@pytest.mark.parametrize(
    ("cells", "source", "values"),
    [
        (["inf", "-Infinity", "1E3"], {}, [np.inf, 1000, -np.inf]),
        (["1.234,5", "2,25", "1.000"], {}, [1234.5, 1000, 2.25]),
        (["1,234.5", "\u22122", "1 000"], {}, [1234.5, 1000, -2]),
        (["1,234", "5,678"], {"decimal": ","}, [5.678, 1.234]),
        (["1,234", "5,678"], {"decimal": "."}, [5678, 1234]),
        ([str(2**60), str(2**60 + 1)], {}, [2**60 + 1, 2**60]),
        (["0.7%", "33.3 %"], {}, [0.333, 0.007]),
    ],
)
def test_numbers(read, cells, source, values):
    text = "label;score\n" + "".join(f"{k % 2};{cell}\n" for k, cell in enumerate(cells))
    assert read(text, source=source).counts().thresholds.tolist() == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label;score\n1;1,234\n0;5,678\n", "--decimal"),
        ("label;score\n1;1.234\n0;5.678\n", "--decimal"),
        ("label;score\n1;0,5\n0;0.25\n", "'0.25'.*line 3.*--decimal"),
        ("label,score\n1,0,5\n0,0,25\n", "Line 2 .* 3 fields"),
        ("label,score\n1,0.5\n0,0.25\n```\n", "Line 4 .* 1 field where"),
        ("label,score, score\n1,2,3\n", "duplicate"),
        ('label,score,x\n\n1,2,"a\nb"\n0,high,c\n', "'high'.*line 5"),
        ("label,score\n1,2\n,\n0,\n", "missing value.*line 4"),
        ("label,score\n1,2\nNA,3\n", "missing value.*line 3"),
        ('label,score,x\n1,2,"open\n0,1,a\n', "line 2 .* never closed"),
        (f"label,score\n1,0.5\n0,{2**60 + 1}\n", "would round"),
        ("1,0.5\nlabel,score\n0,0.25\n", "Line 1 .* looks like data"),
        ("label,scor\n1,2\n", "Did you mean 'scor'"),
        ("label,score\n", "no rows"),
        ("", "no rows"),
        ('{"label": 1, "score": 2}\n{"label": 0, "sco\n', "Line 2"),
        ('{"label": 1, "score": 2}\n\n{"label": 0}\n', "missing value.*line 3"),
        ('{"label": 1, "score": 2, "score": 3}\n', "duplicate"),
        ('{"label": 1, "score": 2}\nnull\n', "Line 2"),
        ('[{"label": 1, "score": 2}]', "one JSON array.*--sql"),
        ("PK\x03\x04\0\0", "Excel"),
        (gzip.compress(PLAIN.encode())[:-20], "truncated"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused(read, text, message):
    with pytest.raises(fr.InputError, match=message):
        read(text)


def test_an_endless_line_is_refused(read):
    with pytest.raises(fr.InputError, match="16 MiB"):
        read("label,score\n" + "1,2\n" * 10 + "1," + "2" * (40 << 20))


def test_missing_values_are_dropped_and_counted(read):
    curve = read(PLAIN + "1,,x\n,0.5,x\n1,NaN,x\n0,#N/A,x\nnull,1,x\n", missing="drop")
    assert (curve.dropped, curve.auc()) == (5, CLEAN.auc())
    assert (
        read(
            JSON + '{"label": null, "score": 1}\n{"label": 1, "score": NaN}\n', missing="drop"
        ).dropped
        == 2
    )


def test_slices_ids_and_conditions_of_text(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(
        "y,s,country,fold,zip\nFraud,2,NA,10,01\nok,1,NA,10,01\nfraud ,1,,9,1\nOK,2,,9,1\n"
    )
    options = {"data": path, "positive": "fraud"}
    assert list(fr.evaluate("y", "s", by=["fold", "country"], **options).slices) == [
        (9, None),
        (10, "NA"),
    ]
    assert fr.grouped_auc("y", "s", "zip", **options).table()["group"].to_pylist() == ["01", "1"]
    for condition, auc in (
        (("fold", ">", "9"), 1),
        (("zip", "==", "01"), 1),
        (("country", "==", None), 0),
    ):
        assert (
            fr.curve("y", "s", data=fr.Source(path, where=[condition]), positive="fraud").auc()
            == auc
        )


def test_nested_json(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text(lines("", lambda y, s: json.dumps({"y": y, "out": {"p": [1 - s, s]}})).lstrip())
    same_counts(fr.curve("y", "out.p[1]", data=path), CLEAN)
    same_counts(fr.multiclass("y", "out.p", data=path)[1], CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('t\tlabel\tscore\n"great\t1\t0.9\nb\t0\t0.1\nsay "no\t1\t0.3\n', "line 2.*never closed"),
        ("label;score\n" + "1;2\n" * 40_000 + "0;1.250\n", "line 40002.*--decimal"),
        ("Report, March\n\nlabel,scor\n1,2\n", "Did you mean 'scor'"),
        ("label,score\n1,2\nlabel,score\n0,1\n", "header is repeated"),
        ("label,score\nTrue,2\nNone,1\n", "missing value"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_that_would_pass_unseen_are_named(read, text, message):
    with pytest.raises(fr.InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        '"label","score"\n"1",1,0.9\n"2",0,0.1\n',
        "label,score\n1,0.9,\n0,0.1,\n",
        '# label, "score"\n1,0.9\n0,0.1\n',
        "label,Score,score\n1,0,0.9\n0,1,0.1\n",
        '{"label":1,"score":0.9,"SCORE":0}\n{"label":0,"score":0.1,"SCORE":1}\n',
        b"label,score,x\n1,0.9,\x81\n0,0.1,a\n",
    ],
)
def test_headers_as_other_tools_write_them(read, text):
    assert read(text).counts().thresholds.tolist() == [0.9, 0.1]


def test_one_files_decimal_commas_put_anothers_points_in_doubt(tmp_path):
    (tmp_path / "a.tsv").write_text("y\ts\n1\t0,5\n0\t2.000\n")
    (tmp_path / "b.tsv").write_text("y\ts\n1\t1.250\n")
    with pytest.raises(fr.InputError, match="b.tsv.*--decimal"):
        fr.curve("y", "s", data=tmp_path)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        (("at", ">=", "2024-01-02T00:00:00"), 2),
        (("at", "<=", datetime.date(2024, 1, 2)), 2),
        (("at", "==", np.datetime64("2024-01-02", "ns")), 1),
        (("n", "==", 0.1), 1),
        (("n", "!=", 0.1), 1),
        (("n", "==", None), 1),
        (("at", "<", "2024-1-5"), None),
        (("n", ">", "high"), None),
    ],
)
def test_conditions_on_text_compare_dates_and_numbers(tmp_path, condition, rows):
    path = tmp_path / "a.csv"
    path.write_text("y;s;at;n\n1;1;2024-01-01;0,1\n0;2;2024-01-02 00:00;NA\n1;3;2024-01-03;2\n")
    with (
        pytest.raises(fr.InputError, match="compares") if rows is None else contextlib.nullcontext()
    ):
        assert fr.curve("y", "s", data=fr.Source(path, where=[condition])).rows == rows


def test_spark_vectors_in_json(read):
    dense, sparse = (
        '{"type":1,"values":[0.1,0.9]}',
        '{"type":0,"size":2,"indices":[0],"values":[1]}',
    )
    text = f'{{"label":1,"p":{dense}}}\n{{"label":0,"p":{sparse}}}\n'
    assert read(text, score="p[1]").counts().thresholds.tolist() == [0.9, 0]
    with pytest.raises(fr.InputError, match="no such element"):
        read(text, score="p[2]", missing="drop")


def test_accents_match_however_they_are_stored(tmp_path):
    (tmp_path / "a.csv").write_text("y,s\nné,1\nne\u0301,2\nok,0\n", encoding="utf-8")
    result = fr.evaluate("y", "s", by="y", data=tmp_path, positive="né")
    assert (result["s"].positives, list(result.slices)) == (2, [("né",), ("ok",)])


def test_a_late_accent_of_windows_1252_is_refused_where_it_matters(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes(("y,s,city\n" + "0,1,Bern\n" * 30_000 + "1,2,Zürich €\n").encode("cp1252"))
    assert fr.curve("y", "s", data=path).auc() == 1
    with pytest.raises(fr.InputError, match="a.csv.*--encoding"):
        fr.evaluate("y", "s", by="city", data=path)
    found = fr.evaluate("y", "s", by="city", data=fr.Source(path, encoding="cp1252"))
    assert list(found.slices) == [("Bern",), ("Zürich €",)]


def test_windows_1252_needs_no_flag(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes("y,s,city\n1,2,Zürich €\n0,0,x\n".encode("cp1252"))
    where = [("city", "==", "Zürich €")]
    assert fr.curve("y", "s", data=path).auc() == 1
    assert fr.curve("y", "s", data=fr.Source(path, where=where, encoding="cp1252")).rows == 1
    assert ("Zürich €",) in fr.evaluate("y", "s", by="city", data=path).slices
    assert fr.curve("y", "s", data=fr.Source(path, where=where)).rows == 1


def test_a_stray_byte_in_utf_8_is_refused_and_the_advice_works(tmp_path):
    path, where = tmp_path / "a.csv", [("city", "!=", "Zürich")]
    path.write_bytes("y,s,city,note\n1,2,Zürich,a\n0,1,Bern,".encode() + b"\xff\n")
    with pytest.raises(fr.InputError, match="--encoding utf-8"):
        fr.curve("y", "s", data=fr.Source(path, where=where))
    assert fr.curve("y", "s", data=fr.Source(path, where=where, encoding="utf-8")).rows == 1
    with pytest.raises(fr.InputError, match="--encoding"):
        fr.evaluate("y", "s", by="note", data=fr.Source(path, encoding="utf-8"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("shift", range(4))
def test_a_character_across_the_end_of_the_first_block(tmp_path, encoding, shift):
    path, name = tmp_path / "a.csv", "😀" * 50
    path.write_bytes((f"y,s,k\n0,{'0' * shift}1,a\n" + f"1,2,{name}\n" * 400).encode(encoding))
    assert list(fr.evaluate("y", "s", by="k", data=path).slices) == [("a",), (name,)]


@pytest.mark.parametrize(
    ("cells", "source", "condition", "rows"),
    [
        (["1", "1.000", "1,0"], {"decimal": ","}, ("==", 1), 2),
        (["50%", "0,5", "2"], {}, ("!=", 0.5), 1),
        (["1", "test", "1.0", "01"], {}, ("in", ["1", "test"]), 4),
        (["1.234", "2", "x"], {}, ("==", 2), 1),
        (["1,000", "2"], {}, ("==", 1), "--decimal"),
        ([str(2**60), str(2**60 + 1)], {}, ("==", 2**60), 1),
        (["2024-01-02T01:00+01:00", "2024-01-02T01:00Z", ""], {}, ("==", "2024-01-02T00:00Z"), 1),
        (["2024-01-02", "0000-00-00", "soon"], {}, ("==", "2024-01-02"), 1),
        (["2024-01-02", "2024-02-30", "2024-01-02 25:00"], {}, ("==", "2024-01-02"), 1),
        (["2024-01-02", "2024-02-30"], {}, (">", "2024-01-01"), "does not exist"),
        (["2024-01-02-09", "x", "y"], {}, ("!=", "2024-01-02-09"), 2),
        (["2024-01-02T0930", "x", "y"], {}, ("in", ["2024-01-02T0930", "x"]), 2),
        (["2024-01-01T23:30-02:00", "2024-01-02T01:30Z"], {}, ("==", "2024-01-02T01:30Z"), 2),
        (["2024-01-02T01:00Z", "2024-01-02T00:00+01:00"], {}, ("==", "2024-01-02"), 1),
        (["2024-01-02T01:00"], {}, ("==", "2024-01-02T01:00Z"), "no zone"),
        (["ant", "bee", "NA"], {}, (">=", "b"), 1),
        (["ne\u0301", "né", "ne"], {}, ("==", "né"), 2),
    ],
)
def test_conditions_read_numbers_as_score_columns_do(read, cells, source, condition, rows):
    text = "label;score;n\n" + "".join(f"1;2;{cell}\n" for cell in cells)
    refused = isinstance(rows, str)
    with pytest.raises(fr.InputError, match=rows) if refused else contextlib.nullcontext():
        assert read(text, source=source | {"where": [("n", *condition)]}).rows == rows


def test_bytes_that_windows_1252_leaves_unassigned_stay_distinct(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"y,s,k\n1,2,caf\xe9\n0,1,a\x81b\n0,1,a\x8db\n")
    found = fr.evaluate("y", "s", by="k", data=tmp_path / "a.csv")
    assert list(found.slices) == [("a\\x81b",), ("a\\x8db",), ("café",)]


@pytest.mark.parametrize("hole", ["", "NA", "null", '""'])
def test_empty_cells_and_blank_rows_are_told_apart(tmp_path, hole):
    (tmp_path / "a.csv").write_text(f"y,s,k\n1,0.5,a\n0,{hole},b\n,,\n,,c\n0,0.25,d\n")
    curve = fr.curve("y", "s", data=tmp_path / "a.csv", missing="drop")
    assert (curve.rows, curve.dropped, curve.auc()) == (2, 2, 1)


def test_a_json_null_is_missing_but_a_key_in_another_case_is_not(tmp_path):
    good = '{"y": 1, "s": 0.5}\n' * 1100 + '{"y": 0, "s": null}\n\n{"y": 0}\n'
    for last, rows in (("s", 1101), ("S", 1101), ("t", 1100)):
        (tmp_path / "a.jsonl").write_text(f'{good}{{"y": 0, "{last}": 0.25}}\n')
        curve = fr.curve("y", "s", data=tmp_path / "a.jsonl", missing="drop")
        assert (curve.rows, curve.dropped) == (rows, 1103 - rows)
