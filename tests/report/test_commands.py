"""Pages of real commands, on conditions whose names are markup and a formula."""

import html
import re

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import fmridecode
from fmridecode.pipeline.simulate import simulate_study
from fmridecode.report.figures.gallery import Gallery
from fmridecode.report.sections import nulls
from fmridecode.report.text.methods import methods
from fmridecode.report.text.references import REFERENCES

NAMES = ["<b>x</b>", "=1+1"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = simulate_study(tmp_path_factory.mktemp("study"), n_subjects=3, shape=(6, 7, 5))
    for path in root.rglob("*_events.tsv"):
        events = pd.read_csv(path, sep="\t")
        names = dict(zip(sorted(set(events["trial_type"])), NAMES, strict=False))
        events.replace({"trial_type": names}).to_csv(path, sep="\t", index=False)
    for path in root.rglob("*_bold.nii.gz"):
        name = path.name.split("_desc")[0] + "_desc-confounds_timeseries.tsv"
        motion = np.random.default_rng(0).normal(size=nib.load(path).shape[3])
        pd.DataFrame({"trans_x": motion}).to_csv(path.with_name(name), sep="\t", index=False)
    return root


@pytest.fixture(scope="module")
def within(study, tmp_path_factory):
    options = {"evaluations": 8, "high_pass": 300, "window": 7, "participant_label": ["01", "02"]}
    return fmridecode.within(study, tmp_path_factory.mktemp("within"), jobs=1, **options)


@pytest.fixture(scope="module")
def across(study, tmp_path_factory):
    options = {"method": ["anatomical", "template-auto"], "permutations": 19, "classifier": "svm"}
    return fmridecode.across(study, tmp_path_factory.mktemp("across"), jobs=1, **options)


@pytest.mark.parametrize("command", ["within", "across"])
def test_markup_and_formulas_stay_text(command, request):
    result = request.getfixturevalue(command)
    page = result.report.read_text(encoding="utf-8")
    assert "<b>" not in page
    assert all(f">{html.escape(name)}<" in page for name in NAMES)
    assert "&lt;b&gt;" not in result._repr_html_()  # it is escaped once more, for the frame
    assert set(NAMES) < set(result.predictions["condition"])
    cells = set()
    for path in result.report.parent.rglob("*.tsv"):
        cells.update(re.split("[\t\n]", path.read_text(encoding="utf-8")))
    assert {"<b>x</b>", "'=1+1"} < cells
    assert not any(cell.startswith("=") for cell in cells)


def test_the_console_and_the_page_give_one_answer(within):
    page = within.report.read_text(encoding="utf-8")
    answer = html.unescape(re.search('class="answer">(.*?)<', page)[1])
    assert answer in str(within).splitlines()
    figures = {path.name for path in (within.report.parent / "figures").iterdir()}
    kinds = ["information_ensemble", "facet_ensemble", "pattern_1-1", "weights_1-1"]
    assert {"null.svg", "subjects.svg", *(f"sub-02_{kind}.svg" for kind in kinds)} < figures


def test_the_methods_tell_what_within_did(within):
    content = methods(within, Gallery(True)).content
    for phrase in [
        "The data were simulated.",
        "(cut-off 300 s)",
        "had them (trans_x)",
        "A sample was one block",
        "In 2 subjects, 4 conditions were decoded, leaving one of 4 runs out",
        "tuned by annealing (2 evaluations)",
        "over 7 volumes",
        '"linear" was tested one-sidedly against 1,000 relabellings',
    ]:
        assert phrase in content["text"]
    assert re.search(r"cut into \d+ compact parts", content["text"])
    assert content["references"] == [
        REFERENCES[key][1] for key in ("gong", "haufe", "ince", "wilson")
    ]


def test_the_methods_tell_what_across_did(across):
    text = methods(across, Gallery(True)).content["text"]
    for phrase in [
        "one beta map per condition",
        "their first run",
        "% regression",
        "up to 19 rela",
    ]:
        assert phrase in text
    assert not re.search("Procrustes|Pairwise|discriminant", text)


def test_a_null_is_drawn_beside_scores_of_its_own_kind(across, monkeypatch):
    drawn = []
    monkeypatch.setattr(Gallery, "add", lambda self, figure, name: drawn.append(figure))
    nulls.nulls(across, Gallery(True))
    marks = [[line[0, 0] for line in c.get_segments()] for c in drawn[0].axes[0].collections]
    by_method = across.scores.groupby("method")["balanced_accuracy"]
    group = across.tables["group_null"].query("method == 'anatomical'")
    assert marks[0] == group["balanced_accuracy"].tolist()
    assert marks[1] == [pytest.approx(by_method.mean()["anatomical"])]
    assert marks[5] == by_method.get_group("own-maps").tolist()  # which has no group test
