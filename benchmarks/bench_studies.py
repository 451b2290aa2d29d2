"""The four studies behind docs/studies.md, and continuous information beside scikit-learn's."""

import tempfile
from functools import partial

import numpy as np
from sklearn.feature_selection import mutual_info_classif

from benchmarks.measure import real_data, row, timed
from fmridecode import study
from fmridecode.evaluate.replicate.studies import DESIGNS
from fmridecode.kernels.information import continuous_information
from fmridecode.pipeline.simulate import simulate_study

GROUP = {"n_subjects": 12, "signal": 0.4, "shape": (16, 18, 14)}


def _studies(title, folder, names=DESIGNS, evaluations=60):
    for name in names:
        cost, result = timed(partial(study, name, folder, evaluations=evaluations, jobs=1))
        scores = [
            f"{r.method} {r.balanced_accuracy:.1%} (search error {r.search_error:.1%})"
            for r in result.tables["study"].itertuples()
        ]
        tests = result.tables["tests"].dropna(subset="p_corrected")
        tests = tests.assign(pair=(tests["method"] + " - " + tests["against"]).fillna("all"))
        found = [f"{r.quantity}, {r.pair}: p {r.p_corrected:.2g}" for r in tests.itertuples()]
        yield row(
            f"{name}, {title}, {evaluations} evaluations", cost, remarks="; ".join(scores + found)
        )


def haxby():
    yield from _studies("haxby-slice", real_data() / "haxby-slice")


def simulated():
    with tempfile.TemporaryDirectory() as folder:
        yield from _studies("12 subjects (simulated)", simulate_study(folder, **GROUP))


def papers_budget():
    with tempfile.TemporaryDirectory() as folder:
        simulate_study(folder, **GROUP)
        yield from _studies("12 subjects (simulated)", folder, ["optimisers"], 1000)


def information():
    labels = np.repeat(range(8), 11)
    features = np.random.default_rng(0).normal(size=(200, len(labels)))
    ours, found = timed(lambda: continuous_information(features, 11 * np.arange(9)), 3)
    peer, expected = timed(lambda: mutual_info_classif(features.T, labels, random_state=0))
    remarks = f"mutual_info_classif; largest difference {abs(found - expected).max():.0e} nats"
    yield row("continuous information, 88 x 200 (simulated)", ours, peer, remarks)


CASES = [haxby, simulated, papers_budget, information]
