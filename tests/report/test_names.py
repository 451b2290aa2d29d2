"""Users' names stay text in the page, the figures and the tables of every analysis."""

import html
import re
from xml.etree import ElementTree

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import fmridecode
from fmridecode.pipeline.simulate import simulate_study

NAMES = ["<b>x</b>", "$a^2$", "=1+1", "a&b"]
SHAPE = (4, 4, 4)
TARGET, SIDE = "$n^2$<b>", "=<b>side"
CHEAP = {"decoder": "linear", "jobs": 1}


@pytest.fixture
def atlas(tmp_path):
    labels = np.indices(SHAPE, np.int16)[0] + 1
    affine = nib.affines.from_matvec(3 * np.eye(3), [-4.5] * 3)
    nib.Nifti1Image(labels, affine).to_filename(tmp_path / "atlas.nii")
    names = pd.DataFrame({"index": [1, 2, 3, 4], "name": NAMES})
    names.to_csv(tmp_path / "atlas.tsv", sep="\t", index=False)
    return tmp_path / "atlas.nii"


@pytest.fixture
def maps(atlas, rng):
    """Two subjects, each with three runs of every condition on both sides."""
    levels = {"subject": NAMES[:2], "run": [1, 2, 3], SIDE: NAMES[2:], "condition": NAMES}
    table = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    codes = pd.factorize(table["condition"])[0]
    values = rng.normal(size=(*SHAPE, len(table))) + 2 * rng.normal(size=(*SHAPE, 4))[..., codes]
    path = atlas.with_name("maps.nii")
    nib.Nifti1Image(values.astype(np.float32), nib.load(atlas).affine).to_filename(path)
    return table.assign(path=str(path), volume=table.index, **{TARGET: codes})


def check(result, **drawn):
    """`drawn` gives the texts that each of these figures must hold whole."""
    page, out = result.report.read_text(encoding="utf-8"), result.report.parent
    assert not result.failures
    assert "<b>" not in page
    assert "a&b" not in page
    assert html.escape(NAMES[0]) in page
    texts = {
        path.stem: set(ElementTree.parse(path).getroot().itertext()) for path in out.rglob("*.svg")
    }
    for figure, names in drawn.items():
        assert set(names) <= texts[figure]
    for path in out.rglob("*.tsv"):
        assert not re.search('(^|[\t\n])"?=', path.read_text(encoding="utf-8"))


def test_regions_pairs_and_cross_decoding(maps, atlas, tmp_path):
    sides = {"train": {SIDE: NAMES[2]}, "test": {SIDE: NAMES[3]}}
    result = fmridecode.within(maps, tmp_path / "out", rois=atlas, **sides, **CHEAP)
    check(result, regions_linear=NAMES, confusion=NAMES, pairs=NAMES)


def test_numbers(maps, tmp_path):
    result = fmridecode.within(maps, tmp_path / "out", target=TARGET, continuous=True, **CHEAP)
    check(result, predicted=[f"True {TARGET}", f"Predicted {TARGET}"])


def test_people(maps, tmp_path):
    people = maps.assign(subject=maps["subject"] + maps.index.astype(str)).drop(columns="run")
    result = fmridecode.people(people, tmp_path / "out", permutations=0, **CHEAP)
    check(result, people=NAMES, confusion=NAMES)


def test_times(atlas, tmp_path):
    study = simulate_study(tmp_path / "study", n_subjects=1, conditions=NAMES, shape=SHAPE)
    result = fmridecode.within(study, tmp_path / "out", times=[6], rois=atlas, **CHEAP)
    check(result, times_linear=NAMES, confusion=NAMES)


def test_a_searchlights_peaks(maps, atlas, tmp_path):
    result = fmridecode.searchlight(maps, tmp_path / "out", atlas=atlas, permutations=19, **CHEAP)
    check(result)
    assert set(result.tables["peaks"]["region"]) <= set(NAMES)
    assert result.tables["searchlight"]["region"].iloc[-1] in NAMES
