"""Prediction files as people publish them."""

import io
import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics

import fastroc as fr
from tests.helpers import (
    REFERENCE,
    classes_sample,
    cli,
    cli_json,
    needs_reference,
    sample,
    shrunk,
    write_parquet,
)

LABELS, SCORES, _ = sample(60, dtype="f8", digits=3)
AUC = pytest.approx(metrics.roc_auc_score(LABELS, SCORES))
REPORTS = REFERENCE / "reports"
CASES = json.loads((REPORTS / "expected.json").read_text()) if REPORTS.is_dir() else []


def lines(form, end="\n"):
    return "".join(
        form.format(k=k + 1, y=int(y), s=s) + end
        for k, (y, s) in enumerate(zip(LABELS, SCORES, strict=True))
    )


def auc_of(folder, text, score="score", **source):
    (folder / "d.txt").write_text(text, newline="")
    return fr.curve("label", score, data=fr.Source(folder / "d.txt", **source)).auc()


@needs_reference
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["command"][8:50])
def test_the_reference_reports(case, monkeypatch):
    monkeypatch.chdir(REPORTS)
    words = shlex.split(case["command"])[1:]
    if case.get("or_refuse"):  # Ambiguous, so the error gives a flag that settles it.
        words += shlex.split(re.search("--columns '.*?'", cli(*words, code=2).stderr)[0])
    found = cli_json(*words)
    found = found.get("results", [found])[0]
    found = {
        k: found[k]["macro"] if isinstance(found[k], dict) else found[k] for k in case["expected"]
    }
    assert found == pytest.approx(case["expected"], abs=1e-12)


def printed(write):
    write(text := io.StringIO())
    return text.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "label score\n" + lines("{y} {s}"),
        "  id   label \t score \r\n" + lines("{k:5}  {y:5} \t {s:<9}", "\r\n"),
        '"label" "score" "note"\n' + lines('"{k}" {y} {s} "a  b, c"'),
        "label score\n" + lines("{k} {y} {s}"),
        "Each label and score of run 7\n\nlabel score note\n" + lines("{y} {s} a,b;c"),
        pd.DataFrame({"label": LABELS, "score": SCORES}).to_string(),
        printed(lambda f: np.savetxt(f, np.c_[LABELS, SCORES], header="label score")),
        "## a label, and a score\n" * 9000 + "#x\tlabel\tscore\n" + lines("{k}\t{y}\t{s}"),
        "a title, of sorts\n" * 990 + "label,score\n" + lines("{y},{s}"),
    ],
    ids=range(9),
)
def test_spaces_and_preambles(tmp_path, text):
    assert auc_of(tmp_path, text) == AUC
    with shrunk():
        assert auc_of(tmp_path, text) == AUC


def test_a_missing_field_between_spaces_and_the_limit_on_titles_are_named(tmp_path):
    with pytest.raises(fr.InputError, match="Line 62 .* 2 fields"):
        auc_of(tmp_path, "id label score\n" + lines("{k} {y} {s}") + "61  0.5\n")
    with pytest.raises(fr.InputError, match="at most 1,000 lines.*--comment"):
        auc_of(tmp_path, "% title\n" * 1001 + "label,score\n" + lines("{y},{s}"))


@pytest.mark.parametrize("mark", [",", "|", "\t", "  ", "\x01"])
def test_files_without_a_header(tmp_path, mark):
    text, given = (
        lines(mark.join(["u{k}", "{s}", "{y}"])),
        {"delimiter": mark} if mark == "\x01" else {},
    )
    assert auc_of(tmp_path, text, columns=["id", "score", "label"], **given) == AUC
    with pytest.raises(fr.InputError, match="--columns a,b,c"):
        auc_of(tmp_path, text)
    with pytest.raises(fr.InputError, match="has 2 names"):
        auc_of(tmp_path, text, columns=["score", "label"], **given)


def test_columns_are_refused_where_there_are_names(tmp_path):
    with pytest.raises(fr.InputError, match="has that header already"):
        auc_of(tmp_path, "label,score\n1,1\n", columns=["label", "score"])
    source = fr.Source(write_parquet(tmp_path / "d.parquet", a=[1], b=[1]), columns=["b", "a"])
    with pytest.raises(fr.InputError, match="names its own columns"):
        fr.curve("a", "b", data=source)


@pytest.mark.parametrize("batch", [3, 7, 10_000])
def test_comments_anywhere(tmp_path, batch):
    table = (
        "# label,score,note\nlabel,score,note\n"
        + lines('{y},{s},"a\n# b"\n # 5" of,"rain')
        + "# end"
    )
    objects = lines('// 1\n{{"label": {y}, "score": {s}}}')
    with shrunk(batch=batch):
        assert auc_of(tmp_path, table, comment="#") == AUC
        assert auc_of(tmp_path, objects, comment="//", format="jsonl") == AUC
        with pytest.raises(fr.InputError, match="'x', which is not a number, at line 4"):
            auc_of(tmp_path, "label,score\n1,1\n#\n0,x\n", comment="#")
    with pytest.raises(fr.InputError, match="--comment '#'"):
        auc_of(tmp_path, "label,score\n" + lines("{y},{s}\n# done"))


def test_a_lone_point_is_missing_and_proves_no_decimal_mark(tmp_path):
    (tmp_path / "d.csv").write_text("y;s\n1;.\n.;0,9\n0;0,25\n1;0,5\n")
    curve = fr.curve("y", "s", data=tmp_path / "d.csv", missing="drop")
    assert (curve.counts().thresholds.tolist(), curve.dropped) == ([0.5, 0.25], 2)


@pytest.mark.parametrize(
    "show",
    [
        np.ndarray.tolist,
        list,
        tuple,
        str,
        repr,
        lambda row: "{" + ",".join(map(str, row)) + "}",
        lambda row: f"tensor({row.tolist()}, device='cuda:0')",
    ],
)
def test_lists_printed_into_cells(tmp_path, show):
    truth, chances, marks = classes_sample(300, 20)
    names = [f"class {k}" for k in range(20)]
    sets = [[name for name, mark in zip(names, row, strict=True) if mark] for row in marks]
    columns = {"p": map(show, chances), "marks": map(show, marks * 1), "sets": sets}
    pd.DataFrame({"y": truth, **{k: list(v) for k, v in columns.items()}}).to_csv(
        path := tmp_path / "d.csv"
    )
    assert fr.multiclass("y", "p", data=path).to_dict() == fr.multiclass(truth, chances).to_dict()
    want = pytest.approx(metrics.roc_auc_score(marks, chances))
    assert fr.multilabel("marks", "p", data=path).auc() == want
    assert fr.multilabel("sets", "p", data=path, classes=names).auc() == want
    source = fr.Source(path, where=[("p[0]", ">", 0)])
    kept = chances[:, 0] > 0
    want = pytest.approx(metrics.roc_auc_score(marks[kept, 19], chances[kept, 19]))
    assert fr.curve("marks[19]", "p[19]", data=source).auc() == want


@pytest.mark.parametrize(
    ("cell", "score", "message"),
    [
        ("[0.1 ... 0.3]", "p[1]", "NumPy left values out"),
        ("0.5", "p[1]", "not a list, at line 3"),
        ("[0.5]", "p[1]", "no element 1, at line 3"),
        ("", "p[1]", "missing value .* at line 3"),
        ("[1 2]", "p", r"as in 'p\[1\]'"),
    ],
)
def test_broken_lists_are_refused(tmp_path, cell, score, message):
    with pytest.raises(fr.InputError, match=message):
        auc_of(tmp_path, f"label,p\n1,[0.1 0.9]\n0,{cell}\n", score)


@pytest.mark.parametrize("names", [[0, 1, 2], ["0", "1", "2"], ["cat", "sea lion", "ant"]])
@pytest.mark.parametrize("form", ["map", "struct", "jsonl", "odd jsonl", "dicts"])
def test_probabilities_by_class_name(tmp_path, names, form):
    truth, chances, _ = classes_sample(90)
    labels, random = [names[k] for k in truth], np.random.default_rng(0)
    rows = [{names[k]: float(row[k]) for k in random.permutation(3)} for row in chances]
    want = {names[k]: metrics.roc_auc_score(truth == k, chances[:, k]) for k in range(3)}
    if form == "dicts":
        result = fr.multiclass(labels, rows)
    else:
        if "jsonl" in form:
            objects = (json.dumps({"y": y, "p": p}) for y, p in zip(labels, rows, strict=True))
            (data := tmp_path / "d.jsonl").write_text(
                ("\n " if "odd" in form else "\n").join(objects)
            )
        else:
            as_map = pa.array(
                [list(r.items()) for r in rows], pa.map_(pa.scalar(names[0]).type, pa.float64())
            )
            as_struct = [{str(key): value for key, value in row.items()} for row in rows]
            data = write_parquet(
                tmp_path / "d.parquet", y=labels, p=as_map if form == "map" else as_struct
            )
        with shrunk(batch=20):
            result = fr.multiclass("y", "p", data=data)
            for score in (f"p[{names[1]}]", f"p['{names[1]}']", f"p.{names[1]}"):
                one = fr.curve("y", score, data=data, positive=names[1], rest=True)
                assert one.auc() == pytest.approx(want[names[1]])
    found = {str(name): curve.auc() for name, curve in result.items()}
    assert found == pytest.approx({str(name): auc for name, auc in want.items()})


def test_a_map_that_lacks_a_key_is_not_filled_in():
    maps = pa.array([[(0, 0.1), (1, 0.9)], [(0, 0.8)], None], pa.map_(pa.int8(), pa.float32()))
    data = pa.table({"y": [1, 0, 0], "p": maps})
    assert fr.curve("y", "p[1]", data=data, missing="drop").dropped == 2
    with pytest.raises(fr.InputError, match="each of the keys 0, 1 once at row 1"):
        fr.multiclass("y", "p", data=data)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(tmp_path, save):
    truth, chances, _ = classes_sample(60)
    arrays = {
        "y": LABELS,
        "s": SCORES.astype(">f8")[:, None],
        "t": truth,
        "k": np.array(["a", "é"] * 30),
    }
    arrays |= {"p": chances, "f": np.asfortranarray(chances), "step": 7, "o": np.array([{}] * 60)}
    save(
        path := tmp_path / "d.npz",
        **arrays,
        masks=LABELS.reshape(3, 4, 5),
        maps=SCORES.reshape(3, 4, 5),
    )
    with shrunk():
        result = fr.evaluate("y", "s", by="k", data=path)
        assert result["s"].auc() == AUC and list(result.slices) == [("a",), ("é",)]
        assert fr.curve("masks", "maps", data=path).auc() == AUC
        for name in "pf":
            assert (
                fr.multiclass("t", name, data=path).to_dict()
                == fr.multiclass(truth, chances).to_dict()
            )
    piped = cli_json("eval", "-", "--label", "y", "--score", "s", input=path.read_bytes())
    assert piped["results"][0]["auc"] == AUC
    for score, message in (
        ("o", "nothing is unpickled"),
        ("step", "one length"),
        ("maps", "one length"),
    ):
        with pytest.raises(fr.InputError, match=message):
            fr.curve("y", score, data=path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(fr.InputError, match="truncated"):
        fr.curve("y", "s", data=path)


def test_what_warehouses_leave_beside_the_data(tmp_path):
    for folder in ("redshift", "athena"):
        (tmp_path / folder).mkdir()
    for k in range(3):  # The last is from an earlier, larger export.
        (tmp_path / "redshift" / f"run_000{k}_part_00").write_text(lines("{y}|{s}"))
    entries = [{"url": f"s3://bucket/run_000{k}_part_00"} for k in range(2)]
    (tmp_path / "redshift" / "run_manifest").write_text(json.dumps({"entries": entries}))
    source = fr.Source(tmp_path / "redshift", columns=["y", "s"])
    assert fr.curve("y", "s", data=source).rows == 120
    (tmp_path / "athena" / "q.csv").write_text('"y","s"\n' + lines('"{y}","{s}"'))
    (tmp_path / "athena" / "q.csv.metadata").write_bytes(b"\n\x1b2026\x00\x04hive")
    for data in (tmp_path / "athena", tmp_path / "athena" / "*"):
        assert fr.curve("y", "s", data=data).auc() == AUC


def test_a_key_that_first_appears_late(tmp_path):
    text = '{"score": 0.5}\n' * 30_000 + lines('{{"Label": {y}, "score": {s}}}')
    (tmp_path / "d.jsonl").write_text(text)
    for path, piped in ((tmp_path / "d.jsonl", None), ("-", text)):
        flags = "eval", path, "--score", "score", "--drop-missing", "--label"
        (found,) = cli_json(*flags, "label", input=piped)["results"]
        assert (found["auc"], found["dropped"]) == (AUC, 30_000)
    assert "first 16 MiB" in cli(*flags, "truth", input=text, code=2).stderr


def test_the_command_for_a_json_array_works(tmp_path):
    frame = pd.DataFrame({"label": LABELS, "score": SCORES})
    frame.to_json(path := tmp_path / "Ann's dump.json", orient="records", indent=1)
    flags = "--label", "label", "--score", "score"
    offered = cli("eval", path, *flags, code=2).stderr.partition("give: ")[2]
    assert cli_json("eval", *shlex.split(offered), *flags)["results"][0]["auc"] == AUC


def test_the_command_for_a_workbook_works(tmp_path):
    pd.DataFrame({"label": LABELS, "score": SCORES}).to_excel(path := tmp_path / "a dump.xlsx")
    flags = "--label", "label", "--score", "score"
    offered = cli("eval", path, *flags, code=2).stderr.partition("Convert it: python")[2]
    subprocess.run(f'"{sys.executable}"{offered}', shell=True, cwd=tmp_path, check=True)
    assert cli_json("eval", tmp_path / "rows.csv", *flags)["results"][0]["auc"] == AUC
