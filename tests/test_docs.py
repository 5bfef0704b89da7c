"""The examples in the docs run, and print what the docs say.

With FASTROC_RELEASE set to a commit, so must those in the user docs of that release.
"""

import doctest
import os
import re
import shlex
import shutil
import subprocess
from importlib.util import find_spec

import pytest
from click.testing import CliRunner

from fastroc.cli.main import main
from tests.helpers import FRAUD, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(pycon|console)\n(.*?)^```", re.M | re.S)
RELEASE = os.environ.get("FASTROC_RELEASE")

# The examples of the last release that now print something else, each with the changelog's words
# for why. They must still run.
CHANGED = {
    "--baseline old_model --cluster user_id": "uses Student's t",
    "--metric calibration_ratio --level 0.95": "interval is on the logit scale",
    "--rule rule.json --by time:week": "`expected` has `precision`",
    "now.tally --baseline before.tally": "interval is on the logit scale",
    "print(rule.to_sql())": "writes another condition",
}
NEW_LINE = re.compile(r"^Rows were taken as independent.*\n", re.M)


def has_changed(example):
    reasons = [reason for text, reason in CHANGED.items() if RELEASE and text in example]
    assert all(reason in (ROOT / "CHANGELOG.md").read_text("utf-8") for reason in reasons)
    return bool(reasons)


def git(*args):
    return subprocess.check_output(["git", *args], cwd=ROOT, encoding="utf-8")


def is_out_of_reach(block):
    """Say whether a recipe needs a library that only `.ci/run` or `.ci/databases` installs."""
    if "pyspark" in block:
        return not os.environ.get("FASTROC_SPARK")
    needs = re.findall(r"import (torch|xgboost|lightgbm|mlflow)", block)
    return not os.environ.get("FASTROC_REQUIRE_ALL") and not all(map(find_spec, needs))


def pages_with_examples():
    if RELEASE:
        paths = git("ls-tree", "--name-only", RELEASE, "README.md", "docs/").split()
        for_users = [p for p in paths if p.endswith(".md") and p != "docs/architecture.md"]
        texts = {os.path.basename(path): git("show", f"{RELEASE}:{path}") for path in for_users}
    else:
        texts = {page.name: page.read_text("utf-8") for page in PAGES}
    return [pytest.param(name, text, id=name) for name, text in texts.items() if BLOCK.search(text)]


@pytest.mark.parametrize(("name", "text"), pages_with_examples())
def test_examples(name, text, tmp_path, monkeypatch, request):
    if "S3_ENDPOINT" in text:
        store = request.getfixturevalue("store")
        store.fs.create_dir("dumps")
        with store.fs.open_output_stream("dumps/2026-03-01/0.parquet") as stream:
            stream.write(FRAUD.read_bytes())
        monkeypatch.setenv("S3_ENDPOINT", f"http://{store.endpoint}")
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in BLOCK.findall(text):
        if is_out_of_reach(block):
            continue
        if language == "pycon":
            test = doctest.DocTestParser().get_doctest(block, names, name, None, None)
            for example in test.examples:
                if has_changed(example.source):
                    example.want = "...\n"
            assert (
                not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
                .run(test, clear_globs=False)
                .failed
            )
            names = test.globs
            continue
        for command, expected in re.findall(r"^\$ fastroc (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            done = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
            if has_changed(command):
                assert done.exit_code == 0, done.output
                continue
            printed = NEW_LINE.sub("", done.output) if RELEASE else done.output
            assert doctest.OutputChecker().check_output(expected, printed, doctest.ELLIPSIS), (
                printed
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]+`", "", page.read_text("utf-8"))
    for target in re.findall(r"\]\((?!http)([^)#]+)", prose):
        assert (page.parent / target).exists(), target
