import re

import numpy as np
import pandas as pd
import pytest

from fmridecode import FacetEnsemble, InputError, check, from_arrays, within
from fmridecode.evaluate.analysis import Analysis
from fmridecode.pipeline.decoders import decoders_for
from fmridecode.settings.commands import WithinSettings, resolve


def trials(n_samples, n_runs, n_classes):
    numbers = np.arange(n_samples)
    conditions = [f"c{number % n_classes}" for number in numbers]
    runs = (numbers * n_runs // n_samples).astype(str)
    return pd.DataFrame({"condition": conditions, "run": runs, "source": ""})


def chosen(rows, **options):
    notes = []
    names = decoders_for(Analysis().split(rows, []), resolve(WithinSettings, options), notes)
    return list(names), " ".join(notes)


def test_svm_leaves_the_defaults_where_it_would_be_slow_or_too_large():
    assert chosen(trials(96, 12, 8)) == (["ensemble", "svm", "linear"], "")
    names, told = chosen(trials(4800, 60, 100))
    assert names == ["ensemble", "linear"] and "many minutes" in told
    assert chosen(trials(4800, 60, 100), decoder=["svm"]) == (["svm"], "")
    names, told = chosen(trials(5002, 2, 2))
    assert names == ["ensemble", "linear"] and "at most 5,000" in told


@pytest.mark.parametrize(
    "options",
    [{"decoder": ["linear", "svm"]}, {"protocol": "paper"}, {"decoder": FacetEnsemble()}],
)
def test_kernel_decoders_are_refused_before_any_voxel_is_read(options):
    unreadable = from_arrays(np.full((5002, 3), np.nan), trials(5002, 2, 2).drop(columns="source"))
    with pytest.raises(InputError, match="at most 5,000"):
        within(unreadable, **options)
    assert "at most 5,000" in check(unreadable, **options).obstacles["within"]["sub-01"][0]


def test_linear_decodes_past_the_limit_of_kernels(rng):
    rows = trials(6000, 4, 2).drop(columns="source").assign(condition=rng.choice(["a", "b"], 6000))
    X = rng.normal(size=(6000, 20))
    X[:, 0] += 2 * (rows["condition"] == "a")
    scores = within(from_arrays(X, rows), decoder="linear", jobs=1).scores
    # Means two deviations apart are told apart in 84% of samples.
    assert scores["accuracy"][0] == pytest.approx(0.84, abs=0.02) and scores["p_value"][0] < 0.01


def seconds_told(study, **options):
    number, unit = re.search(r"within, .*: ([\d.]+) (\w+)", str(check(study, **options))).groups()
    return float(number) * {"s": 1, "min": 60, "h": 3600}[unit]


def test_the_estimate_counts_regions_and_refits():
    study = from_arrays(np.zeros((400, 200)), trials(400, 10, 4).drop(columns="source"))
    one = seconds_told(study, decoder="svm", rois=np.ones(200))
    assert 20 * one < seconds_told(study, decoder="svm", rois=np.arange(200) // 2 + 1) < 150 * one
    assert 20 * one < seconds_told(study, decoder="svm", permutations=100) < 150 * one


def test_a_subject_without_svm_joins_those_with_it(rng, tmp_path, monkeypatch):
    monkeypatch.setattr("fmridecode.pipeline.decoders.MAX_KERNEL_SAMPLES", 24)
    sizes = {"a": 24, "b": 24, "c": 32}
    rows = {name: trials(n, 4, 2).drop(columns="source") for name, n in sizes.items()}
    X = {name: rng.normal(size=(n, 12)) for name, n in sizes.items()}
    result = within(from_arrays(X, rows), tmp_path / "out", evaluations=4, jobs=1)
    counts = result.scores.groupby("method")["subject"].nunique().to_dict()
    assert counts == {"ensemble": 3, "svm": 2, "linear": 3}
    assert "svm was left out" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
