import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fmridecode
from fmridecode import InputError
from fmridecode.data import archive


@pytest.fixture
def model(cohort):
    """A template of all subjects but s0."""
    table, others = cohort.write(code="mni"), ["s1", "s2", "s3", "s4"]
    built = fmridecode.template(table, atlas=cohort.atlas, participant_label=others, jobs=1)
    built.model.save(cohort.folder / "model.npz")
    return cohort.folder / "model.npz"


def likeness(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_a_saved_template_aligns_a_new_subject_in_a_new_process(cohort):
    built, out = cohort.folder / "built", cohort.folder / "out"
    fmridecode.template(
        cohort.write(cohort.rows.query("subject != 's0'")),
        built,
        atlas=cohort.atlas,
    )
    template = cohort.read(built / "maps/template.nii.gz")
    np.testing.assert_allclose(
        template, fmridecode.load(built / "template.npz").template_[:, order(built)]
    )
    assert str(cohort.folder).encode() not in (built / "template.npz").read_bytes()

    table = cohort.write(cohort.rows.query("subject == 's0'")[::-1])
    with pytest.raises(InputError, match="is an input"):
        fmridecode.apply(built / "template.npz", table, built, overwrite=True)
    command = [sys.executable, "-m", "fmridecode", "apply", built / "template.npz", table, out]
    subprocess.run(command, check=True, capture_output=True)
    volumes = pd.read_csv(out / "volumes.tsv", sep="\t").query("use == 'align'")
    conditions = pd.read_csv(built / "conditions.tsv", sep="\t")["condition"]
    paired = volumes.set_index("condition")["volume"][conditions]
    aligned, back = (cohort.read(out / f"sub-s0/maps/{n}.nii.gz") for n in ("aligned", "template"))
    own = cohort.values[0, :16]
    assert likeness(aligned[paired], template) > 0.7 > 0.3 > likeness(own, template)
    assert likeness(back, own) > 0.7


def order(built):
    """The template's column of each voxel, in the order of the cohort's arrays."""
    space = fmridecode.load(built / "template.npz").space_
    return np.argsort(np.ravel_multi_index(space.voxels.T, space.shape))


def test_lacking_maps_and_other_units_change_little(cohort, model):
    whole = fmridecode.apply(model, cohort.write(), participant_label="s0")
    cohort.values[0] = 1000 * cohort.values[0] + 5000
    rows = cohort.rows.query("subject == 's0' and condition != 'a3'")
    part = fmridecode.apply(model, cohort.write(rows))
    assert "s0: Lacks the template's 'a3'." in part.notes
    first, second = (result.maps[0].values[-8:] for result in (whole, part))
    assert np.linalg.norm(first - second) < 0.4 * np.linalg.norm(first)


@pytest.mark.parametrize(
    ("header", "cause"), [({"voxel_mm": 2}, "another grid"), ({"code": "talairach"}, "the space")]
)
def test_another_grid_or_space_is_refused(cohort, model, header, cause):
    with pytest.raises(InputError, match=cause):
        fmridecode.apply(model, cohort.write(**header))


def test_other_conditions_and_leaks_are_refused(cohort, model):
    rows = cohort.rows.assign(condition=lambda rows: rows["condition"].str.upper())
    with pytest.raises(InputError, match="the template's show 'a0'"):
        fmridecode.apply(model, cohort.write(rows))
    cohort.values[:, 0] = cohort.values[:, -1]
    with pytest.raises(InputError, match="is a copy"):
        fmridecode.apply(model, cohort.write())


def test_a_faulty_model_is_refused_by_its_cause(cohort, model, monkeypatch):
    good = archive.read_archive(model)
    faults = {
        "damaged": good.to_bytes()[:-200],
        "'parcels' is missing": replace(good, arrays={}).to_bytes(),
        "differ in size": replace(good, arrays=good.arrays | {"gains": np.ones(3)}).to_bytes(),
        "kind 'oracle'": replace(good, kind="oracle").to_bytes(),
        "fitted on arrays": replace(good, fields=good.fields | {"conditions": None}).to_bytes(),
    }
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", archive.FORMAT_VERSION + 1)
        faults["newer"] = good.to_bytes()
    for cause, content in faults.items():
        model.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            fmridecode.apply(model, cohort.folder / "maps.tsv")
