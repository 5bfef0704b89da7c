import contextlib
import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import fastroc as fr
from tests.helpers import DIGITS, FRAUD, cli, cli_json, needs_posix, python, write_parquet

TABLE = pq.read_table(FRAUD).to_pandas()
NEW = [FRAUD, "--label", "label", "--score", "new_model"]
BOTH = [*NEW, "--score", "old_model"]


def test_import_and_help_load_neither_numba_nor_pyarrow():
    python("""
import sys, fastroc
from fastroc.cli.main import main
for args in (["--help"], ["--version"], *([name, "--help"] for name in main.commands)):
    main(args, standalone_mode=False)
assert not {"numba", "pyarrow", "matplotlib"} & set(sys.modules)
""")


def test_eval_loads_no_data_frame_library():
    code = """
import sys
from fastroc.cli.main import main
main(sys.argv[1:], standalone_mode=False)
assert not {"pandas", "polars", "matplotlib", "distributed"} & set(sys.modules)
"""
    python(code, "eval", *NEW, "--by", "country", "--where", "country != DE")


def test_eval_json_has_the_documented_shape():
    (result,) = cli_json("eval", *NEW)["results"]
    assert list(result) == [
        "score",
        "slice",
        "rows",
        "dropped",
        "positives",
        "negatives",
        "auc",
        "average_precision",
        "hull_auc",
        "undefined",
        "optimum",
    ]
    assert result["auc"] == pytest.approx(metrics.roc_auc_score(TABLE.label, TABLE.new_model))
    flags = TABLE.new_model.to_numpy("f8") >= result["optimum"].pop("threshold")
    tn, fp, fn, tp = metrics.confusion_matrix(TABLE.label, flags).flat
    assert result["optimum"] == {"tp": tp, "fp": fp, "fn": fn, "tn": tn}
    (chosen,) = cli_json("eval", *NEW, "--metric", "ks", "--metric", "auc", "--level", 0.9)[
        "results"
    ]
    assert "optimum" not in chosen and chosen["ks_low"] < chosen["ks"] < chosen["ks_high"]


def test_eval_with_slices_groups_weights_and_files(tmp_path):
    flags = [
        "--by",
        "country",
        "--group",
        "user_id",
        "--weight",
        "weight",
        "--where",
        "country in DE,NA",
    ]
    results = cli_json("eval", *BOTH, *flags, "--curve", tmp_path / "c.parquet")["results"]
    assert [r["slice"] for r in results] == [{}, {"country": "DE"}, {"country": "NA"}] * 2
    part = TABLE[TABLE.country == "NA"]
    assert results[5]["auc"] == pytest.approx(
        metrics.roc_auc_score(part.label, part.old_model, sample_weight=part.weight)
    )
    grouped = fr.grouped_auc(part.label, part.old_model, part.user_id, weight=part.weight)
    assert results[5]["grouped_auc"]["value"] == pytest.approx(grouped.value)
    curve = (
        pq.read_table(tmp_path / "c.parquet")
        .to_pandas()
        .query("score == 'old_model' and country == 'NA'")
    )
    assert curve.threshold.tolist() == sorted(set(part.old_model), reverse=True)
    assert "weighting: rows" in cli("eval", *BOTH, *flags).stdout


def test_undefined_and_infinite_values_in_json(tmp_path):
    path = write_parquet(
        tmp_path / "a.parquet", y=[1, 0, 0, 1], s=[np.inf, 1, 2, None], k=list("aabb")
    )
    flags = ["eval", path, "--label", "y", "--score", "s", "--by", "k", "--drop-missing"]
    whole, _, lone = cli_json(*flags)["results"]
    assert (whole["optimum"]["threshold"], whole["dropped"], lone["dropped"]) == ("inf", 1, 1)
    assert (lone["auc"], lone["optimum"], lone["undefined"]["auc"]) == (
        None,
        None,
        "there are no positives",
    )
    assert "k=b" in cli(*flags).stderr and not cli(*flags, "--quiet").stderr
    assert "Dropped 1 row" in cli(*flags).stdout


def test_shards_merge_to_the_whole(tmp_path):
    for name, test in (("a", "user_id < 3000"), ("b", "user_id >= 3000")):
        cli("eval", *NEW, "--where", test, "--save", tmp_path / f"{name}.tally")
    expected = cli_json("eval", *NEW)["results"][0]
    expected["average_precision"] = pytest.approx(expected["average_precision"], abs=1e-12)
    assert cli_json("eval", tmp_path)["results"] == [expected]
    assert cli_json("merge", tmp_path / "*.tally", "--output", tmp_path / "all")["rows"] == 80_000
    assert cli_json("threshold", tmp_path / "all")["tp"] == expected["optimum"]["tp"]
    assert "saved tally" in cli("eval", tmp_path / "all", "--weight", "w", code=2).stderr


def test_a_printed_threshold_and_a_saved_rule_reproduce_the_counts(tmp_path):
    flags = ["threshold", *BOTH, "--cost-fn", 20, "--output", tmp_path / "rule.json"]
    text, point = cli(*flags).stdout, cli_json(*flags)
    pasted = float(text.split("Rule: flag new_model >= ")[1].split()[0])
    for flagged in (TABLE.new_model >= pasted, fr.Rule.load(tmp_path / "rule.json").predict(TABLE)):
        assert (flagged[TABLE.label == 1].sum(), flagged[TABLE.label == 0].sum()) == (
            point["tp"],
            point["fp"],
        )
    assert point["cost"]["expected"] == pytest.approx((point["fp"] + 20 * point["fn"]) / 80_000)
    assert point["cost"]["flag_nothing"] == pytest.approx(20 * TABLE.label.mean())


@pytest.mark.parametrize(
    ("flag", "limit"),
    [("--max-fpr", 0.01), ("--min-tpr", 0.6), ("--max-flagged", 900), ("--min-precision", 0.5)],
)
def test_mix_meets_a_limit_exactly(flag, limit):
    mixed, single = (cli_json("threshold", *BOTH, flag, limit, *more) for more in (["--mix"], []))
    tp, fp = mixed["tpr"] * TABLE.label.sum(), mixed["fpr"] * (TABLE.label == 0).sum()
    reached = {
        "--max-fpr": mixed["fpr"],
        "--min-tpr": mixed["tpr"],
        "--max-flagged": tp + fp,
        "--min-precision": tp / (tp + fp),
    }
    assert reached[flag] == pytest.approx(limit, rel=1e-12)
    assert fp <= single["fp"] if flag == "--min-tpr" else tp >= single["tp"]


def test_compare_and_check(tmp_path):
    flags = [*NEW, "--baseline", "old_model", "--cluster", "user_id"]
    compared = cli_json("compare", *flags)
    assert "better than old_model" in cli("compare", *flags).stdout
    gate = [
        "check",
        *flags,
        "--by",
        "country",
        "--min-positives",
        100,
        "--junit",
        tmp_path / "j.xml",
    ]
    gate += ["--require", "delta.auc.low >= 0", "--require", "recall@fpr=0.01>0.4"]
    result = cli_json(*gate, code=1)
    assert result["checks"][0]["value"] == pytest.approx(compared["difference"]["low"])
    assert [c["slice"] for c in result["checks"] if not c["passed"]] == [{"country": "BR"}]
    assert [s["slice"]["country"] for s in result["skipped"]] == ["NA", None]
    suite = ElementTree.parse(tmp_path / "j.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["12", "1", "2"]
    assert "Passed: 1 of 1" in cli("check", *NEW, "--require", "auc.low >= 0.9").stdout
    one_class = cli("check", *NEW, "--where", "label == 1", "--require", "auc >= 0", code=1)
    assert "no negatives" in one_class.stdout


@pytest.mark.parametrize(
    "text", ["auc", "auc == 1", "auk >= 1", "auc >= high", "__import__('os') > 0", "delta.auc >= 0"]
)
def test_requirements_are_checked_before_any_data_is_read(text):
    error = cli(
        "check", "absent.parquet", "--label", "y", "--score", "s", "--require", text, code=2
    ).stderr
    assert "absent.parquet" not in error


def test_commands_for_classes(tmp_path):
    digits = pq.read_table(DIGITS).to_pandas()
    base, scores = [DIGITS, "--label", "label"], np.stack(digits.probability)
    scored = cli_json("multiclass", *base, "--score", "probability")
    assert scored["auc_ovo"]["macro"] == pytest.approx(
        metrics.roc_auc_score(digits.label, scores, multi_class="ovo")
    )
    hard = cli_json("multiclass", *base, "--predicted", "predicted")
    assert (
        hard["matrix"]
        == scored["confusion_matrix"]["matrix"]
        == metrics.confusion_matrix(digits.label, digits.predicted).tolist()
    )
    assert (
        cli_json("multioutput", *base, "--predicted", "predicted")["exact_match"]
        == hard["accuracy"]
    )
    path = write_parquet(
        tmp_path / "a.parquet",
        tags=[["a"], ["b"], []],
        p=[[0.9, 0.6], [0.2, 0.7], [0.1, 0.1]],
        y=[1, 0, 1],
        z=[1, 1, 0],
    )
    tags = ["multilabel", path, "--label", "tags", "--score", "p", "--classes", "a,b"]
    assert (
        cli_json(*tags)["hamming_loss"],
        cli_json(*tags, "--threshold", "0.5,0.7")["subset_accuracy"],
    ) == (1 / 6, 1)
    binary = ["confusion", path, "--label", "y", "--predicted", "z"]
    assert (cli_json(*binary)["precision"], cli_json(*binary[:4], "--score", "p[0]")["tp"]) == (
        0.5,
        1,
    )
    for args in (
        tags,
        binary,
        ["multiclass", *base, "--score", "probability"],
        ["multioutput", *base, "--predicted", "predicted"],
    ):
        assert "precision" in cli(*args).stdout


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["eval", FRAUD], "new_model  float"),
        (["eval", *NEW[:4], "new_modle"], "Did you mean 'new_model'"),
        (["eval", "absent.parquet", *NEW[1:]], "does not exist"),
        (["eval", *NEW, "--where", "country"], "Cannot read --where"),
        (["eval", *NEW, "--where", "label == 1 and country == DE"], "several tests"),
        (["eval", *NEW, "--where", "country != 'DE' and country != 'US'"], "several tests"),
        (["eval", *NEW, "--where", "country != DE,US"], "comma"),
        (["threshold", *NEW, "--min-precision", 0.8, "--prevalence", 0.01], "these rows"),
        (["eval", *NEW, "--memory", "1MB"], "minimum"),
        (["eval", *NEW, "--curve", FRAUD], "also an input"),
        (["eval", *BOTH, "--save", "a.tally"], "one model"),
        (["eval", *NEW, "--plot", "a.gif"], ".png"),
        (["eval", *NEW, "--label", "weight"], "only one"),
        (["threshold", *NEW, "--mix"], "exactly one limit"),
        (["threshold", *NEW, "--min-tpr", 1, "--max-fpr", 0], "nearest"),
    ],
)
def test_bad_input_exits_with_2(args, message):
    result = cli(*args, code=2)
    assert message in result.stderr and not result.stdout


@pytest.mark.parametrize("data", [TABLE[:500].to_csv().encode(), TABLE[:500].to_parquet()])
def test_standard_input(data):
    done = python(None, "-m", "fastroc", "eval", "-", *NEW[1:], "--json", input=data)
    assert (
        json.loads(done.stdout)["results"][0]["auc"]
        == fr.curve(TABLE.label[:500], TABLE.new_model[:500]).auc()
    )


@needs_posix
def test_a_terminal_gets_a_progress_bar():
    leader, follower = os.openpty()
    command = [sys.executable, "-m", "fastroc", "eval", *NEW, "--json"]
    env, shown = os.environ | {"TERM": "xterm"}, b""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=follower, env=env) as job:
        os.close(follower)
        with contextlib.suppress(OSError):  # Read as it goes, or a full terminal would stop it.
            while more := os.read(leader, 1 << 16):
                shown += more
        assert b"Reading" in shown and json.loads(job.stdout.read())
    os.close(leader)


def test_users_text_stays_text(tmp_path):
    names = ["[bold red]x[/]", "\x1b[31mred\x07", "=cmd()", "<&]]>"]
    path = write_parquet(
        tmp_path / "a.parquet", y=[0, 1] * 4, k=np.repeat(names, 2), **{"@s": [0, 1] * 4}
    )
    flags = [path, "--label", "y", "--score", "@s", "--by", "k"]
    shown = cli("eval", *flags, "--curve", tmp_path / "c.csv", color=True).stdout
    assert names[0] in shown and r"\x1b[31mred\x07" in shown and "\x1b[31m" not in shown
    written = (tmp_path / "c.csv").read_text()
    assert '"\'=cmd()"' in written and '"@s"' not in written
    cli("check", *flags, "--require", "auc > 0", "--junit", tmp_path / "j.xml")
    assert "auc > 0 [k=<&]]>]" in [
        case.get("name") for case in ElementTree.parse(tmp_path / "j.xml").iter("testcase")
    ]


@pytest.mark.parametrize("flag", ["--plot", "--report"])
def test_a_missing_extra_is_explained_before_any_data_is_read(flag, tmp_path):
    code = "import sys; sys.modules['matplotlib'] = None; from fastroc.__main__ import run; run()"
    done = python(code, "eval", "absent.parquet", *NEW[1:], flag, tmp_path / "a.png", check=False)
    assert done.returncode == 2 and b'pip install ".[plot]"' in done.stderr


def test_a_crash_does_not_read_as_a_failed_check(monkeypatch):
    monkeypatch.setattr(fr, "check", lambda *_, **__: 1 / 0)
    flags = "check", FRAUD, "--label", "label", "--score", "new_model", "--require", "auc > 0"
    assert "ZeroDivisionError" in cli(*flags, code=3).stderr
    broken = "import sys; sys.modules['click'] = None; from fastroc.__main__ import run; run()"
    assert python(broken, check=False).returncode == 3


@pytest.mark.parametrize(
    "fault", [("--score", "absent"), ("--level", "high"), ("--unknown",), ("--require", "auc ?")]
)
def test_a_green_junit_file_does_not_outlive_an_error(tmp_path, fault):
    path, score = tmp_path / "gate.xml", ("--score", "new_model")
    flags = "check", FRAUD, "--label", "label", "--require", "auc > 0", "--junit", path
    cli(*flags, *score)
    cli(*flags, "--help")
    assert path.exists()
    cli(*flags, *score * (fault[0] != "--score"), *fault, code=2)
    assert not path.exists()


def test_ppv_is_precision():
    flags = "eval", FRAUD, "--label", "label", "--score", "new_model", "--metric"
    (found,) = cli_json(*flags, "ppv@threshold=0.5", "--metric", "precision@threshold=0.5")[
        "results"
    ]
    assert found["ppv@threshold=0.5"] == found["precision@threshold=0.5"]
    assert "ppv@threshold=0.5" in cli(*flags, "ppv", code=2).stderr
