from html import escape
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from fmridecode.evaluate.result import BrainMap
from fmridecode.evaluate.significance import add_group_tests
from fmridecode.pipeline.result import Result
from fmridecode.report.page import render
from fmridecode.report.text.summary import summary


def with_regions(names, n_subjects, method="linear"):
    """Only the second region is informative, and only it predicts without error."""
    rng = np.random.default_rng(0)
    levels = [[f"s{n}" for n in range(n_subjects)], [method], names]
    keys = pd.MultiIndex.from_product(levels, names=["subject", "method", "roi"]).to_frame(False)
    good = keys["roi"] == names[1]
    score = rng.binomial(60, np.where(good, 0.9, 0.5)) / 60
    means = ["score", "accuracy", "balanced_accuracy", "auc", "precision", "recall", "f1"]
    scores = keys.assign(**dict.fromkeys(means, score), metric="balanced_accuracy", chance=0.5)
    scores = scores.assign(n_voxels=50, ci_low=score - 0.1, ci_high=score + 0.1)
    scores["p_value"] = np.where(good, 0.001, 0.04)
    scores["p_corrected"] = np.where(good, 0.003, 0.3)
    predictions = keys.merge(pd.DataFrame({"condition": ["a", "b"]}), how="cross")
    predictions["predicted"] = predictions["condition"].where(predictions["roi"] == names[1], "a")
    result = Result("within", {"scores": scores, "predictions": predictions})
    add_group_tests(result, {})
    return result


def test_the_answer_quotes_only_corrected_tests():
    text = summary(with_regions(["v1", "v2", "v3"], 8))
    assert "above chance in 1 of 3 regions in 8 subjects (corrected p ≤ 0.05)" in text
    assert "The best region is v2" in text
    assert "optimistic" in text
    assert "own corrected test in 8 of 8 subjects, so at least 70%" in text


def test_one_subject_has_their_own_correction():
    text = summary(with_regions(["v1", "v2", "v3"], 1))
    assert "in 1 of 3 regions in 1 subject" in text
    assert "(corrected p = 0.003)" in text


def test_too_few_subjects_are_not_reported_as_no_effect():
    text = summary(with_regions(["v1", "v2", "v3"], 4))
    assert "4 subjects are too few" in text
    assert "0 of 3" not in text


def test_the_page_leads_with_regions_and_never_mixes_them(single_slice):
    result = with_regions(["v1", "v2"], 6)
    values = np.repeat([0.5, 0.9, np.nan, np.nan], 200)
    result.maps.append(BrainMap(None, "score", single_slice, values, method="linear"))
    report = render(result)
    assert list(report.figures) == [
        "regions_linear.svg",
        "regions_linear_brain.svg",
        "confusion.svg",
    ]
    assert report.html.split('<section id="')[1].startswith("region_scores")
    confusions = report.html.split('<section id="conditions">')[1].split("</section>")[0]
    assert "<strong>v2</strong>" in confusions
    assert confusions.count('class="zero"') == 2


def test_one_subjects_own_regions_are_not_painted_as_the_groups(single_slice):
    result = with_regions(["v1", "v2"], 6)
    result.maps.append(BrainMap("s0", "score", single_slice, np.ones(800), method="linear"))
    assert list(render(result).figures) == ["regions_linear.svg", "confusion.svg"]


def test_names_stay_text():
    names = ["<b>&x</b>", r"$\nope{$", "海馬\x07", "long " * 40]
    report = render(with_regions(names, 2, method="$<i>_^$"))
    assert "<b>" not in report.html
    assert "<i>" not in report.html
    assert escape(names[0]) in report.html
    figure = next(svg for name, svg in report.figures.items() if name.startswith("regions"))
    assert set(names[:2]) <= set(ElementTree.fromstring(figure).itertext())


def test_many_regions_are_ranked_on_the_page_and_the_console():
    result = with_regions([f"r{n}" for n in range(100)], 10)
    html, lines = render(result).html, str(result).splitlines()
    assert "The best 15 of 100 regions" in html
    assert all(f">r{n}</td>" in html for n in range(100))
    assert lines[1].split()[:2] == ["linear", "r1"]
    assert lines[19] == "... and 82 more rows in the tables."
