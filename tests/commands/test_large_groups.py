import errno
import tempfile
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import fmridecode
from fmridecode import InputError
from fmridecode.align import group
from fmridecode.data import spill as spill


@pytest.fixture
def on_disk(monkeypatch):
    monkeypatch.setattr(spill, "HELD_BYTES", 0)


@pytest.mark.parametrize("align_on", ["maps", "connectivity"])
def test_maps_on_disk_give_the_same_results(cohort, monkeypatch, rng, align_on):
    cohort.values = np.hstack([rng.normal(size=(5, 40, 120)), cohort.values])
    cohort.n_align += 40
    cohort.values[3, :, 7] = np.nan
    table = cohort.write(cohort.rows.drop(index=70).sample(frac=1, random_state=0))
    options = {"atlas": cohort.atlas, "method": "template-ot", "align_on": align_on, "jobs": 2}
    held = fmridecode.across(table, **options)
    monkeypatch.setattr(spill, "HELD_BYTES", 30_000)  # one subject
    shelved = fmridecode.across(table, **options)
    np.testing.assert_array_equal(held.model.template_, shelved.model.template_)
    np.testing.assert_array_equal(held.maps[0].values, shelved.maps[0].values)
    pd.testing.assert_frame_equal(held.predictions, shelved.predictions)
    assert held.notes == shelved.notes


def test_maps_on_disk_are_guarded(cohort, on_disk):
    cohort.values[4, 20] = cohort.values[4, :3].mean(axis=0)
    with pytest.raises(InputError, match="of s4 is a combination"):
        fmridecode.across(cohort.write(), jobs=1)
    cohort.values[4, 2] = 3 * cohort.values[1, 5]
    with pytest.raises(InputError, match="count as two"):
        fmridecode.template(cohort.write(), jobs=1)


def test_a_template_holds_far_less_than_its_subjects(cohort, on_disk, monkeypatch, rng):
    monkeypatch.setattr(group, "_BATCH_VALUES", 2**16)
    cohort.shape, cohort.n_align = (20, 20, 10), 60
    values, peaks = rng.standard_normal((18, 60, 4000), np.float32), []
    for count in (2, 3, 18):  # the first run loads the kernels
        cohort.values = values[:count]
        table, atlas = cohort.write(), cohort.atlas
        tracemalloc.start()
        fmridecode.template(table, atlas=atlas, method="template-ridge", jobs=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < values[3:].nbytes / 4


def test_a_full_temporary_folder_is_named(cohort, on_disk, monkeypatch):
    def full(**options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(OSError, match=r"No space left.*set TMPDIR"):
        fmridecode.template(cohort.write(), jobs=1)


def test_the_report_tells_of_grouped_folds(cohort):
    out, options = cohort.folder / "out", {"method": "anatomical", "jobs": 1}
    fmridecode.across(cohort.write(), out, folds=3, **options)
    page = " ".join((out / "report.html").read_text().split())
    assert "dealt into 3 folds" in page and "leaving one subject out" not in page
    surplus = fmridecode.across(cohort.write(), folds=9, **options)
    assert any("each is left out alone" in note for note in surplus.notes)
    assert surplus.scores["fold"].tolist() == [1, 2, 3, 4, 5]


def test_a_large_group_is_told_of_folds(cohort, rng):
    assert "--folds" not in str(fmridecode.check(cohort.write()))
    cohort.values = rng.normal(size=(30, 20, 120))
    table = cohort.write()
    assert "--folds 10" in fmridecode.check(table).cost[-1]
    notes = fmridecode.across(table, method="anatomical", permutations=0, jobs=1).notes
    assert any("--folds 10" in note for note in notes)
