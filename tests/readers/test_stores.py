"""Object stores, against a real S3 server."""

import json
import traceback

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

import fastroc as fr
from fastroc import _output
from tests.helpers import cli, cli_json, sample, shrunk
from tests.store import KEY

LABELS, SCORES, _ = sample(6000)
TABLE = pa.table({"label": LABELS, "score": SCORES, "row": np.arange(6000)})
AUC = pytest.approx(roc_auc_score(LABELS, SCORES), abs=1e-12)
COLUMNS = ("--label", "label", "--score", "score")


def put(store, path, table=TABLE, **options):
    with store.fs.open_output_stream(f"{store.bucket}/{path}") as stream:
        if ".csv" in path:
            pyarrow.csv.write_csv(table, stream)
        else:
            pq.write_table(table, stream, **options)


def put_days(store, folder="night run", suffix="parquet"):
    for k in range(6):
        put(store, f"{folder}/day={k // 2}/p{k % 2}.{suffix}", TABLE.slice(1000 * k, 1000))


def get(store, path):
    return store.fs.open_input_stream(f"{store.bucket}/{path}", compression=None).read()


def curve(store, path, engine=None, **options):
    data = fr.Source(store.uri(f"{store.bucket}/{path}".rstrip("/")), **options)
    return fr.curve("label", "score", data=data, engine=engine)


@pytest.mark.parametrize("suffix", ["parquet", "csv", "csv.gz"])
def test_folders_and_globs_give_the_answer_of_their_rows(store, suffix):
    put_days(store, suffix=suffix)
    for path in ("", "night run", "night%20run/", "night run/day=[0-2]/p?.*", f"**/*.{suffix}"):
        assert curve(store, path).auc() == AUC
    assert curve(store, "night run/day=[!1]/*").rows == 4000
    assert curve(store, f"night run/day=1/p0.{suffix}").rows == 1000
    assert {request.path.split("/")[1] for request in store.requests} == {store.bucket}
    source = fr.Source(f"{store.bucket}/night run", filesystem=store.fs)
    with shrunk(batch=300, slab=100):
        assert fr.curve("label", "score", data=source).auc() == AUC


def test_small_files_take_a_few_requests_each(store):
    put_days(store)
    store.requests.clear()
    curve(store, "night run")
    assert len(store.requests) <= 2 + 4 * 6  # Open, footer, columns, and a last look.


def test_where_fetches_only_what_can_match(store):
    random = np.random.default_rng(0)
    rows = {"label": random.random(400_000) < 0.5, "row": np.arange(400_000)}
    table = pa.table(rows | {name: random.random(400_000) for name in ("score", "unused")})
    for day in (1, 2):
        put(store, f"d/day={day}/0.parquet", table, row_group_size=40_000, use_dictionary=False)
    size = len(get(store, "d/day=1/0.parquet"))
    store.requests.clear()
    assert curve(store, "d", where=[("day", "==", 1), ("row", "<", 50)]).rows == 50
    assert not any("day=2/0" in request.path for request in store.requests)
    assert sum(request.size for request in store.requests) < size / 9


def test_rights_to_one_prefix_are_enough(store):
    put_days(store, "team/a")
    store.fault = lambda r: None if "team/a/" in r.path + r.query else 403
    for path in ("team/a", "team/a/*/*.parquet"):
        assert curve(store, path).auc() == AUC
    store.fault = lambda r: 403 if "list-type" in r.query else None
    assert curve(store, "team/a/day=0/p0.parquet").rows == 1000


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize("status", [403, 503])
@pytest.mark.parametrize("when", ["listing", "reading"])
def test_a_lasting_refusal_is_the_fault_of_the_store(store, suffix, status, when):
    put_days(store, suffix=suffix)
    store.fault = lambda r: status if when == "listing" or r.size else None
    said = cli("eval", store.uri(f"{store.bucket}/night run"), *COLUMNS, code=3).output
    assert "the store refused" in said and "damaged" not in said


def test_a_passing_fault_changes_nothing(store):
    put_days(store)
    failed = set()
    store.fault = lambda r: 503 if r.size and not failed and not failed.add(r) else None
    assert curve(store, "night run").auc() == AUC and failed


def test_an_object_that_is_replaced_meanwhile_is_refused(store):
    put(store, "a.parquet")

    def replace_once(request):
        if request.size:
            store.fault = lambda request: None
            put(store, "a.parquet", TABLE.slice(10))

    store.fault = replace_once
    with pytest.raises(fr.InputError, match="changed while it was being read"):
        curve(store, "a.parquet")


def test_no_output_holds_a_credential(store, tmp_path):
    put(store, "a.parquet")
    with store.fs.open_output_stream(f"{store.bucket}/bad.parquet") as stream:
        stream.write(b"PAR1 and no more")

    def uri(path):
        return store.uri(path) + "&session_token=Token9" * path.startswith("odd")

    good, said = uri(f"{store.bucket}/a.parquet"), []
    for path in ("odd/a", "absent/a", *(f"{store.bucket}/{n}" for n in ("x", "x*", "bad.parquet"))):
        said.append(cli("eval", uri(path), *COLUMNS, code=2).output)
        with pytest.raises(fr.InputError) as caught:
            fr.curve("label", "score", data=uri(path))
        said += traceback.format_exception(caught.value)
    for odd in ("Secret'x", "Secret x@y"):
        said.append(cli("eval", uri("absent/a").replace("Secret", odd), *COLUMNS, code=2).output)
    outputs = ["--report", tmp_path / "r.html", "--save", uri(f"{store.bucket}/t.tally")]
    said += [
        cli("eval", good, *COLUMNS, *outputs, "--join", good, "--on", "row", code=2).output,
        cli("eval", good, *COLUMNS, *outputs).output,
        cli("eval", good, code=2).output,
        cli("eval", good, "--label", "lable", "--score", "score", code=2).output,
        cli("eval", good, *COLUMNS, "--save", good, code=2).output,
        cli("check", good, *COLUMNS, "--require", "auc>0", "--junit", tmp_path / "j.xml").output,
        json.dumps(cli_json("eval", good, *COLUMNS)),
        repr(fr.Source(good)),
        get(store, "t.tally").decode("latin-1"),
        *(file.read_text() for file in tmp_path.iterdir()),
    ]
    for text in said:
        assert not any(secret in text for secret in (KEY, "Secret", "Token9")), text[:2000]
    assert f"s3://{store.bucket}/a.parquet" in (tmp_path / "r.html").read_text()


def test_every_output_can_go_to_a_store(store, tmp_path):
    put(store, "a.parquet")

    def uri(name):
        return store.uri(f"{store.bucket}/{name}")

    names = {"--save": "t.tally", "--curve": "c.csv", "--report": "r.html", "--plot": "p.png"}
    cli("eval", uri("a.parquet"), *COLUMNS, *(x for k, v in names.items() for x in (k, uri(v))))
    cli("check", uri("t.tally"), "--require", "auc>0.5", "--junit", uri("j.xml"))
    cli("threshold", uri("t.tally"), "--max-fpr", 0.1, "--output", uri("rule.json"))
    cli("merge", uri("t.tally"), "--output", uri("all.tally"))
    assert fr.load(uri("all.tally")).auc() == AUC
    threshold = fr.curve(LABELS, SCORES).best(max_fpr=0.1).threshold
    assert fr.Rule.load(uri("rule.json")).predict(SCORES).tolist() == list(threshold <= SCORES)
    starts = {"c.csv": b"thresh", "r.html": b"<!", "p.png": b"\x89PNG", "j.xml": b"<"}
    for name, start in starts.items():
        assert get(store, name).startswith(start), name


@pytest.mark.parametrize("piece", [1000, 1 << 24])
@pytest.mark.parametrize("step", ["partNumber", "uploadId", ""])
def test_a_failed_upload_leaves_the_old_object_whole(store, monkeypatch, piece, step):
    monkeypatch.setattr(_output, "_UPLOAD_BYTES", piece)
    uri, new = store.uri(f"{store.bucket}/t.tally"), fr.curve(LABELS, SCORES)
    fr.curve([0, 1], [1, 2]).save(uri)
    store.fault = lambda r: 403 if r.method in ("PUT", "POST") and step in r.query else None
    with pytest.raises(OSError, match="the store refused"):
        new.save(uri)
    store.fault = lambda request: None
    with pytest.raises(KeyError), _output.replacing(uri) as file:
        file.write(b"half")
        raise KeyError
    assert fr.load(uri).rows == 2
    new.save(uri)
    assert fr.load(uri).auc() == AUC
    assert len(store.fs.get_file_info(pa.fs.FileSelector(store.bucket))) == 1
