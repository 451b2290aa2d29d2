import html
import re
from xml.etree import ElementTree

import pandas as pd

from fmridecode.evaluate.regions import COLUMNS
from fmridecode.evaluate.result import Evaluation
from fmridecode.report.page import render
from fmridecode.report.sections import subjects
from fmridecode.settings.commands import WithinSettings


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.split("<body>")[1])).split())


def test_the_page_holds_the_results(make_evaluation, single_slice):
    settings = WithinSettings(seed=7).record()
    evaluation = make_evaluation(space=single_slice, notes=["2 were dropped."], settings=settings)
    report = render(evaluation)
    text = text_of(report.html)
    assert "ensemble 87.5% 33.9% to 99.0% 50.0% 87.5% 90.0% 87.3%" in text
    assert "face 3 1 75.0% 4 house 0 4 100.0% 4 Specificity 100.0% 75.0%" in text
    assert "Held-out run C n_facets 1 12.75 18 2 12.75 18" in text
    assert f"face peak z {evaluation.maps[1].values.max():.1f}" in text
    assert "2 were dropped. Methods" in text
    assert "seed 7 samples auto" in text
    assert re.search("Not given .*task, space", text)
    assert not re.search("[Ss]imulated(?! annealing)", text)
    assert "inflated" not in text
    assert list(report.figures) == [
        "scores.svg",
        "confusion.svg",
        "sub-01_selection_ensemble.svg",
        "sub-01_z_face.svg",
        "sub-01_z_house.svg",
        "sub-01_search_ensemble.svg",
    ]
    assert all(ElementTree.fromstring(svg).tag.endswith("svg") for svg in report.figures.values())
    links = re.findall(r'(?:src|href)="([^"]*)"', report.html)
    assert all(link.startswith(("data:", "#")) for link in links)
    assert render(evaluation) == report


def test_names_stay_text(make_evaluation, single_slice):
    names = ["<b>x</b>", "$a$", "a", "A", "=1+1", "顔 é", "../up", '"><script>', "長" * 300]
    evaluation = make_evaluation(
        ["<i>"], names, space=single_slice, notes=["<u>"], failures={"<s>": "<em>"}
    )
    report = render(evaluation)
    assert all(f"{name} peak z" in text_of(report.html) for name in names)
    assert not re.search("<(b|i|u|s|em|script)>", report.html)
    assert len({name.casefold() for name in report.figures}) == len(names) + 4
    assert all(re.fullmatch(r"[\w-]+\.svg", name) for name in report.figures)
    assert max(len(name.encode()) for name in report.figures) < 255


def test_the_saved_confusions_are_shares_of_each_true_condition(make_evaluation):
    svg = ElementTree.fromstring(render(make_evaluation()).figures["confusion.svg"])
    texts = sorted(svg.iterfind("{*}text"), key=lambda text: [float(text.get(at)) for at in "yx"])
    words = " ".join(text.text for text in texts if text.text != "True")
    assert words.startswith("face 75 25 house 0 100 face house Predicted")


def test_circular_scores_are_marked(make_evaluation):
    methods = ("ensemble-circular", "ensemble-circular-permuted", "ensemble-paper")
    text = text_of(render(make_evaluation(methods=methods)).html)
    assert "ensemble-circular inflated 100.0%" in text
    assert "ensemble-circular-permuted inflated 100.0%" in text
    assert "ensemble-paper 87.5%" in text
    assert "inflated by construction" in text
    assert "face 3 1 75.0%" in text


def test_a_simulation_is_marked_on_the_page_and_in_each_figure(make_evaluation, single_slice):
    report = render(make_evaluation(space=single_slice, simulated=True))
    assert "Simulated data." in text_of(report.html)
    assert all(b"simulated" in svg for svg in report.figures.values())


def test_a_large_study_is_bounded_and_says_so(make_evaluation, single_slice, monkeypatch):
    monkeypatch.setattr(subjects, "MAX_CONDITION_MAPS", 2)
    report = render(make_evaluation([f"{n:02}" for n in range(49)], space=single_slice))
    text = text_of(report.html)
    assert "the first 6 of 49 subjects" in text
    assert text.count("1 of 3 maps are drawn") == 5
    assert "48 ensemble 87.5%" in text
    assert "face 147 49 75.0% 196" in text
    assert len(report.figures) == 3 + 6 + 2 + 6 + 1


def test_many_conditions_show_their_commonest_errors(make_evaluation):
    page = render(make_evaluation(conditions=[f"c{number}" for number in range(500)])).html
    assert "True Predicted Samples c0 c1 1 of 4 Dropped" in text_of(page)
    assert len(page) < 50_000


def test_notes_are_merged_and_every_subject_stays_named(make_evaluation):
    notes = [f"{name}: Usual." for name in "abcde"] + [f"{name}: Common." for name in "abcd"]
    notes += ["a: Rare.", "c: Rare.", "Of all: one.", "b: Own: x."]
    assert (
        "All subjects: Usual. All subjects but e: Common. a, c: Rare. Of all: one. b: Own: x."
    ) in text_of(render(make_evaluation("abcde", notes=notes)).html)


def test_regions_are_averaged_only_where_an_atlas_makes_them_correspond(make_evaluation):
    evaluation = make_evaluation("ab")
    regions = {"subject": list("aabb"), "label": [1, 2, 2, 1], "region": ["V1", "V2", "V2", "V1"]}
    regions |= {"method": "ensemble", "n_voxels": 5, "information": [0.3, 0.2, 0.6, 0.1]}
    evaluation.tables["regions"] = pd.DataFrame(regions).reindex(columns=COLUMNS)
    assert "V2" not in text_of(render(evaluation).html)
    evaluation.settings = WithinSettings(atlas="talairach").record()
    assert "Information (nats) V2 5 0.400 V1 5 0.200" in text_of(render(evaluation).html)


def test_a_condition_that_is_only_predicted(make_evaluation):
    evaluation = make_evaluation()
    evaluation.predictions.loc[0, "predicted"] = "shoe"
    evaluation.tables["search"] = pd.DataFrame()
    assert "shoe 0 0 0 \N{EN DASH} 0" in text_of(render(evaluation).html)


def test_every_subject_failed():
    report = render(Evaluation("within", failures={"01": "It has one run."}))
    assert "01 : It has one run." in text_of(report.html)
    assert report.figures == {}
