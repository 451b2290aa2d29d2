import html
import re

import numpy as np
import pandas as pd
import pytest

from fmridecode.data.space import VolumeSpace
from fmridecode.evaluate.across.clusters import cluster_table
from fmridecode.evaluate.comparisons import paired_tests
from fmridecode.evaluate.result import BrainMap, Evaluation
from fmridecode.report.figures.distributions import distribution_chart
from fmridecode.report.page import render
from fmridecode.report.text.overall import lead_method
from fmridecode.report.text.summary import summary
from fmridecode.settings.commands import AcrossSettings

ACCURACY = {
    "anatomical": [0.5, 0.6, 0.7, 0.6],
    "pairwise-ot": [0.8, 0.91, 0.99, 0.9],
    "template-ot": [0.6, 0.6, 0.8, 0.8],
    "own-maps": [0.75] * 4,
}
NAMES = ["<b>face", "house", "shoe", "cat"]


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.split("<body>")[1])).split())


@pytest.fixture
def make_across(make_evaluation):
    def make(space=None, accuracy=ACCURACY, draw=None):
        draw = draw or np.random.default_rng(0).standard_normal
        settings = AcrossSettings(protocol="paper", method=tuple(accuracy)).record()
        evaluation = make_evaluation("1234", NAMES, accuracy, settings=settings)
        evaluation.command, scores = "across", evaluation.scores
        for method, values in accuracy.items():
            scores.loc[scores["method"] == method, "balanced_accuracy"] = values
        scores["score"] = scores["balanced_accuracy"]
        evaluation.maps = [
            BrainMap(None, kind, space, draw((4, len(space))), method=method)
            for kind in ("t", "weights")
            for method in ("anatomical", "template-ot")
            if space
        ]
        evaluation.tables |= {
            "comparisons": paired_tests(scores),
            "clusters": cluster_table(evaluation.maps),
            "conditions": pd.DataFrame({"condition": NAMES}),
        }
        return evaluation

    return make


def test_the_page_leads_with_the_template_though_another_method_wins(make_across, single_slice):
    report = render(make_across(single_slice))
    text = text_of(report.html)
    assert (
        "The template-ot decoder reached a mean balanced accuracy of 70.0% in 4 subjects, where "
        "chance is 25.0%. That is 10.0 points above anatomical alignment (95% CI of the gain "
        "-9.8 to +29.8; p = 0.207; 3 of 4 subjects improved and none got worse). "
        "Each subject's own alignment maps alone give 75.0%."
    ) in text
    assert "template-ot anatomical +10.0 3 of 4 0 -9.8 to +29.8 1.60 3 0.207 not needed" in text
    assert "pairwise-ot anatomical +30.0 4 of 4 0 +28.0 to +32.0 48.11 3 < 0.001 < 0.001" in text
    assert "the template includes the test subject's alignment maps" in text
    assert "3 of 4 conditions" in text
    assert "<b>" not in report.html
    assert all(mark in report.figures["scores.svg"] for mark in (b"+30.0 ***", b"+10.0 n.s."))
    assert "group_weights_template-ot_cat.svg" in report.figures
    assert len(report.figures) == 4 + 3 * 4
    assert lead_method([*ACCURACY, "template-auto"]) == "template-auto"


def test_a_loss_that_cannot_be_tested(make_across):
    evaluation = make_across(accuracy={"anatomical": [0.6] * 4, "template-ot": [0.5] * 4})
    assert (
        "10.0 points below anatomical alignment (untested; 0 of 4 subjects improved and 4 got "
        "worse)."
    ) in summary(evaluation)
    assert "template-ot anatomical -10.0 0 of 4 4 untested" in text_of(render(evaluation).html)


def test_without_the_baseline_nothing_is_compared(make_across):
    text = text_of(render(make_across(accuracy={"template-ot": [0.5] * 4})).html)
    assert "anatomical" not in text
    assert "50.0% in 4 subjects, where chance is 25.0%." in text


def test_flat_maps_of_one_voxel_have_empty_cluster_panels(make_across):
    space = VolumeSpace.from_mask(np.ones((1, 1, 1), bool), np.eye(4))
    evaluation = make_across(space, draw=np.zeros)
    assert len(render(evaluation).figures) == 16
    figure = distribution_chart(evaluation.maps, evaluation.tables["clusters"])
    assert [len(axes.lines) for axes in figure.axes] == [2, 0, 2, 0]


def test_cluster_curves_count_clusters_of_at_least_each_size(single_slice):
    maps = [BrainMap(None, "t", single_slice, np.ones((1, 800)), method="m")]
    clusters = pd.DataFrame({"method": "m", "kind": "t", "size": [1, 4, 9], "count": [5, 2, 1]})
    (line,) = distribution_chart(maps, clusters).axes[1].lines
    assert line.get_xydata()[1:-1].tolist() == [[9, 1], [4, 3], [1, 8]]


def test_a_template_shows_a_few_named_maps(single_slice):
    maps = [BrainMap(None, "template", single_slice, np.eye(1000, 800))]
    names = pd.DataFrame({"condition": [f"t{row}" for row in range(1000)]})
    report = render(Evaluation("template", {"conditions": names}, maps))
    text = text_of(report.html)
    assert "The template holds 1,000 maps of 800 voxels." in text
    assert "6 of 1,000 maps" in text
    assert "t199 peak at (117, 12, 0) mm" in text
    assert len(report.figures) == 6


def test_aligned_maps_and_other_kinds(single_slice):
    maps = [
        BrainMap("01", "aligned", single_slice, np.eye(2, 800)),
        BrainMap("01", "fit", single_slice, np.arange(800)),
    ]
    text = text_of(render(Evaluation("apply", maps=maps, failures={"02": "No maps."})).html)
    assert "2 maps of 1 subject into the template, and 1 subject could not be aligned." in text
    assert "Map 2 peak at (3, 0, 0) mm Subject 01: fit Map 1 peak at (117, 57, 0) mm" in text
