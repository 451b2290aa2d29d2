import inspect
import re
import runpy
from pathlib import Path

import pandas as pd
import pytest

import fmridecode
from docs.make_examples import write_examples
from docs.make_figures import commands, examples, figures
from fmridecode import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# These need a download or a cluster.
NOT_RUN = ("ibc.md", "cluster.md")
# By output folder, what its page says was found: a table, its rows, and their column under 0.05.
FINDINGS = {
    "out/first": ("scores", "method == 'ensemble'", "p_value"),
    "out/regions": ("group", "roi != 'anterior'", "p_corrected"),
    "out/cross": ("group", "roi == 'middle'", "p_corrected"),
    "out/spm": ("group", "method == 'ensemble'", "p_value"),
    "out/rating": ("group", "metric == 'r'", "p_value"),
    "out/direction": ("group", "metric == 'cosine'", "p_value"),
    "out/patients": ("scores", "method == 'ensemble'", "p_value"),
    "out/time": ("group", "time == 6", "p_corrected"),
    "out/searchlight": ("searchlight", "subject.isna()", "p_corrected"),
    "out/aligned": ("comparisons", "headline and difference > 0", "p_holm"),
}


def text(page):
    return page.read_text(encoding="utf-8")


def snippets(page):
    return re.findall(r"^```python\n(.*?)^```", text(page), re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", text(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One for all pages, as a reader has."""
    folder = tmp_path_factory.mktemp("manual")
    write_examples(folder / "examples")
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_parse(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
    for arguments in commands(page):
        cli.app.parse_args(arguments, exit_on_error=False)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if (examples(page) or snippets(page)) and page.name not in NOT_RUN],
    ids=lambda page: page.name,
)
def test_examples_draw_and_find_what_the_page_shows(page, folder, monkeypatch):
    monkeypatch.chdir(folder)
    for arguments in examples(page):
        cli.main([*arguments, "--jobs", "1"])
    for snippet in snippets(page):
        exec(snippet, {})

    for written in figures(page).values():
        assert written.exists()
    for out in FINDINGS.keys() & {word for words in examples(page) for word in words}:
        table, rows, column = FINDINGS[out]
        assert pd.read_csv(f"{out}/{table}.tsv", sep="\t").query(rows)[column].max() <= 0.05


def test_public_docstrings_describe_every_parameter():
    for name in set(fmridecode.__all__) - {"InputError", "Result"}:
        thing = getattr(fmridecode, name)
        described = set(re.findall(r"^(\w+) : ", inspect.getdoc(thing), re.M))
        assert described >= set(inspect.signature(thing).parameters), name


def test_the_reference_and_the_stub_are_current():
    for path, current in runpy.run_path(str(ROOT / "docs/make_reference.py"))["WRITERS"].items():
        assert text(path) == current(), "run python docs/make_reference.py"
