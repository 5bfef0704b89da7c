"""The examples in the docs run, and print what the docs say."""

import doctest
import re
import shlex

import pytest
from click.testing import CliRunner

from fastroc.cli.main import main
from tests.helpers import FRAUD, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(pycon|console)\n(.*?)^```", re.M | re.S)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_examples(page, tmp_path, monkeypatch, store):
    store.fs.create_dir("dumps")
    with store.fs.open_output_stream("dumps/2026-03-01/0.parquet") as stream:
        stream.write(FRAUD.read_bytes())
    monkeypatch.setenv("S3_ENDPOINT", f"http://{store.endpoint}")
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in BLOCK.findall(page.read_text()):
        if language == "pycon":
            test = doctest.DocTestParser().get_doctest(block, names, page.name, None, None)
            assert (
                not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
                .run(test, clear_globs=False)
                .failed
            )
            names = test.globs
            continue
        for command, expected in re.findall(r"^\$ fastroc (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            printed = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False).output
            assert doctest.OutputChecker().check_output(expected, printed, doctest.ELLIPSIS), (
                printed
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
