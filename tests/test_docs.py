import inspect
import re
import runpy
import shlex
from pathlib import Path

import pytest

import fmridecode
from fmridecode import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# These need a download or a cluster.
NOT_RUN = ("ibc.md", "cluster.md")


def text(page):
    return page.read_text(encoding="utf-8")


def commands(page):
    lines = re.findall(r"^ *fmridecode (\w.*)$", text(page).replace("\\\n", " "), re.M)
    return [shlex.split(line, comments=True) for line in lines]


def snippets(page):
    return re.findall(r"^```python\n(.*?)^```", text(page), re.M | re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_parse(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", text(page)):
        assert (page.parent / target).exists(), target
    for arguments in commands(page):
        cli.app.parse_args(arguments, exit_on_error=False)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if snippets(p) and p.name not in NOT_RUN], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name == "tutorial.md":
        for arguments in commands(page):
            cli.main(arguments)
        assert (tmp_path / "newcomer/predictions.tsv").exists()
    for snippet in snippets(page):
        exec(snippet, {})


def test_public_docstrings_describe_every_parameter():
    for name in set(fmridecode.__all__) - {"InputError", "Result"}:
        thing = getattr(fmridecode, name)
        described = set(re.findall(r"^(\w+) : ", inspect.getdoc(thing), re.M))
        assert described >= set(inspect.signature(thing).parameters), name


def test_the_reference_and_the_stub_are_current():
    for path, current in runpy.run_path(str(ROOT / "docs/make_reference.py"))["WRITERS"].items():
        assert text(path) == current(), "run python docs/make_reference.py"
