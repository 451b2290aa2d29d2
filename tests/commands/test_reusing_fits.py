"""Another test, decoder or region repeats no fit, and gives what a fresh command would."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import fmridecode
from fmridecode.evaluate.methods.ensemble import Ensemble
from fmridecode.evaluate.methods.linear import Linear
from fmridecode.pipeline import decoders

N_RUNS = 4
A, B, C = np.arange(12) // 4 == np.arange(3)[:, None]


@pytest.fixture
def fitted(monkeypatch):
    """Counts the ensemble's fits, and the calls that the linear decoder gets."""
    counts = Counter()

    def count(cls, name, label):
        original = getattr(cls, name)

        def counted(*arguments):
            counts[label] += 1
            return original(*arguments)

        monkeypatch.setattr(cls, name, counted)

    count(Ensemble, "_fit", "ensemble")
    count(Linear, "_scores", "linear")
    return counts


@pytest.fixture
def samples(rng):
    conditions = rng.permuted(np.tile(["a", "b"], (N_RUNS, 6)), axis=1).ravel()
    rows = pd.DataFrame({"condition": conditions, "run": np.arange(48) // 12})
    X = rng.normal(size=(48, 12)) + 0.9 * A * (rows[["condition"]] == "a").to_numpy()
    return X, rows


@pytest.fixture
def work(fitted, tmp_path):
    """Runs a command on the cache, compares it with a fresh one, and tells what it fitted."""

    def run(command, X, rows, **options):
        fitted.clear()
        cached = command(fmridecode.from_arrays(X, rows), cache=tmp_path, jobs=1, **options)
        counts = dict(fitted)
        fresh = command(fmridecode.from_arrays(X, rows), jobs=1, **options)
        assert cached.notes == fresh.notes and list(cached.tables) == list(fresh.tables)
        for name, table in fresh.tables.items():
            pd.testing.assert_frame_equal(cached.tables[name], table, check_exact=True)
        for own, other in zip(cached.maps, fresh.maps, strict=True):
            np.testing.assert_array_equal(own.values, other.values)
        return counts

    return run


def test_another_decoder_or_test_fits_only_what_is_new(work, samples):
    def within(decoder, permutations):
        return work(fmridecode.within, *samples, decoder=decoder, permutations=permutations)

    assert within("ensemble", 0) == {"ensemble": N_RUNS + 1}
    assert within("ensemble", None) == {"ensemble": N_RUNS - 1}  # the forward test's stages
    assert list(within(["ensemble", "linear"], None)) == ["linear"]
    assert within(["ensemble", GaussianNB()], 0) == {}
    assert within("ensemble", 19) == {"ensemble": 19 * N_RUNS}
    assert within(["ensemble", "linear"], 21) == {"ensemble": 2 * N_RUNS}


def test_another_region_fits_only_itself(work, samples):
    def within(**rois):
        return work(fmridecode.within, *samples, decoder=["ensemble", "linear"], rois=rois)

    one_region = {"ensemble": 2 * N_RUNS - 1, "linear": 2}
    assert within(a=A) == one_region
    assert within(a=A, b=B) == one_region
    assert within(b=B, a=A) == {}
    assert within(renamed=A) == {}
    assert within(a=C, b=B) == one_region


def test_people_keep_their_fits_until_the_data_change(work, samples):
    X, rows = samples[0], samples[1][["condition"]].assign(subject=range(48), age=range(48))

    def people(rows=rows, **options):
        return work(fmridecode.people, X, rows, decoder="linear", **options)

    assert people(permutations=0)
    assert people() == {"linear": 1}
    assert people() == {}
    assert people(rois={"a": A}) == people(rois={"a": A, "b": B}) == {"linear": 2}
    options = {"covariates": "age", "permutations": 0}
    assert people(**options) and people(rows.assign(age=rows["age"] % 7), **options)


def test_an_estimator_is_fitted_again(work, samples):
    work(fmridecode.within, *samples, decoder={"mine": GaussianNB()})
    work(fmridecode.within, *samples, decoder={"mine": GaussianNB(priors=[0.99, 0.01])})


def test_naming_the_default_decoders_runs_the_one_that_was_left_out(samples, tmp_path, monkeypatch):
    monkeypatch.setattr(decoders, "_MOST_DEFAULT_SECONDS", -1)
    options = {"cache": tmp_path, "permutations": 0, "evaluations": 4, "jobs": 1}
    for decoder, n_scores in (None, 2), (["ensemble", "svm", "linear"], 3):
        result = fmridecode.within(fmridecode.from_arrays(*samples), decoder=decoder, **options)
        assert len(result.scores) == n_scores
