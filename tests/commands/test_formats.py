"""The same simulated data as NIfTI, GIFTI and CIFTI."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel import cifti2, gifti
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from pandas.testing import assert_frame_equal

import fmridecode
from fmridecode.data.archive import read_archive
from fmridecode.errors import InputError
from fmridecode.pipeline.cache.archives import unpack

N_VERTICES = 642  # fsaverage3
USED = np.arange(0, 600, 10)  # in each hemisphere
PARCELS = 1 + np.arange(120) // 30
MODELS = sum(
    [cifti2.BrainModelAxis.from_surface(USED, N_VERTICES, "CortexRight")],
    cifti2.BrainModelAxis.from_surface(USED, N_VERTICES, "CortexLeft"),
)
FORMATS = "nifti", "gifti", "cifti"
# These use no coordinates, which differ between a volume and a surface.
METHODS = ["anatomical", "pairwise-ot", "template-procrustes"]


def halves(values):
    whole = np.zeros((2, *values.shape[:-1], N_VERTICES), values.dtype)
    whole[..., USED] = np.split(values, 2, axis=-1)
    return zip("LR", whole, strict=True)


def save(kind, stem, values, suffix="maps"):
    """Write (n_maps, 120) values, and return the file to name."""
    values = np.float32(values)
    stem.parent.mkdir(parents=True, exist_ok=True)
    if kind == "nifti":
        image = nib.Nifti1Image(values.T.reshape(6, 5, 4, -1, order="F"), np.diag([3, 3, 3, 1]))
        nib.save(image, path := f"{stem}_space-MNI152Lin_{suffix}.nii.gz")
    elif kind == "gifti":
        for side, own in halves(values):
            image = gifti.GiftiImage(darrays=[gifti.GiftiDataArray(row) for row in own])
            nib.save(image, path := f"{stem}_hemi-{side}_space-fsaverage3_{suffix}.func.gii")
    else:
        image = cifti2.Cifti2Image(values, (cifti2.SeriesAxis(0, 2, len(values)), MODELS))
        nib.save(image, path := f"{stem}_space-fsLR_den-1k_{suffix}.dtseries.nii")
    return path


def atlas(kind, folder):
    if kind == "nifti":
        return save(kind, folder / "atlas", PARCELS[None])
    if kind == "gifti":
        colours = np.arange(12).reshape(3, 4)
        for side, own in halves((PARCELS - 1) % 2 + 1):
            path = folder / f"{side.lower()}h.atlas.annot"
            nib.freesurfer.write_annot(path, own, colours, ["unknown", "front", "back"])
        return path
    table = {label: (f"parcel {label}", (0, 0, 0, 1)) for label in range(5)}
    image = cifti2.Cifti2Image(np.float32([PARCELS]), (cifti2.LabelAxis(["a"], table), MODELS))
    nib.save(image, path := folder / "atlas.dlabel.nii")
    return path


def read(kind, stem):
    if kind == "nifti":
        return nib.load(f"{stem}.nii.gz").get_fdata().reshape(120, -1, order="F").T
    if kind == "gifti":
        files = (nib.load(f"{stem}_hemi-{side}.func.gii") for side in "LR")
        return np.hstack([[array.data[USED] for array in file.darrays] for file in files])
    image = nib.load(f"{stem}.dscalar.nii")
    assert image.header.get_axis(1) == MODELS
    assert image.nifti_header["intent_code"] == 3006
    return image.get_fdata()


def table(kind, cohort):
    folder = cohort.folder / kind
    paths = {f"s{n}": save(kind, folder / f"s{n}", own) for n, own in enumerate(cohort.values)}
    rows = cohort.rows.assign(path=cohort.rows["subject"].map(paths))
    rows.to_csv(folder / "maps.tsv", sep="\t", index=False)
    return folder / "maps.tsv"


def derivative(kind, folder, n_subjects):
    rng = np.random.default_rng(0)
    patterns = rng.normal(size=(3, 120))
    for subject in range(n_subjects):
        for run in range(3):
            order = rng.permutation(np.arange(6) % 3)
            signal = rng.normal(100, 1, (72, 120))
            for block, condition in enumerate(order):
                signal[12 * block + 2 : 12 * block + 8] += 0.3 * patterns[condition]
            stem = folder / f"sub-{subject}/func/sub-{subject}_task-a_run-{run}"
            save(kind, stem, signal, "bold")
            events = {"onset": 24 * np.arange(6), "duration": 12, "trial_type": order}
            pd.DataFrame(events).to_csv(f"{stem}_events.tsv", sep="\t", index=False)
    (folder / "task-a_bold.json").write_text(json.dumps({"RepetitionTime": 2}))
    return folder


def assert_same(results):
    for other in results[1:]:
        assert_frame_equal(other.scores, results[0].scores)
        assert_array_equal(other.predictions["predicted"], results[0].predictions["predicted"])


def test_within_from_bids(tmp_path):
    results, z = [], []
    for kind in FORMATS:
        folder, out = derivative(kind, tmp_path / kind, 1), tmp_path / f"{kind}-out"
        parcels = atlas(kind, tmp_path)
        assert not fmridecode.check(folder, atlas=parcels).problems
        results.append(fmridecode.within(folder, out, atlas=parcels, evaluations=5, jobs=1))
        z.append(read(kind, out / "sub-0/maps/condition-1_z"))
        pieces = [unpack(read_archive(entry)) for entry in (out / "cache").iterdir()]
        (cached,) = [piece.maps[0] for piece in pieces if hasattr(piece, "maps")]
        fresh = results[-1].maps[0]
        assert_equal(cached.space.to_archive(), fresh.space.to_archive())
    assert_same(results)
    assert results[0].scores["accuracy"].max() > 0.5
    assert_allclose(z[1:], [z[0]] * 2, atol=1e-4)
    assert " of the left cortex" in results[1].report.read_text().replace("right", "left")


def test_across_from_bids(tmp_path):
    folders = [(derivative(k, tmp_path / k, 3), atlas(k, tmp_path)) for k in FORMATS]
    assert_same([fmridecode.across(f, atlas=a, method=METHODS, jobs=1) for f, a in folders])


def test_across_from_tables(cohort, rng):
    cohort.values += 1.5 * rng.normal(size=cohort.values.shape)
    inputs = [(table(kind, cohort), atlas(kind, cohort.folder)) for kind in FORMATS]
    results = [fmridecode.across(t, atlas=a, method=METHODS, jobs=1) for t, a in inputs]
    assert_same(results)
    assert 0.3 < results[0].scores["accuracy"].mean() < 0.95


@pytest.mark.parametrize("kind", ["gifti", "cifti"])
def test_the_defaults_need_neither_atlas_nor_mesh(cohort, kind):
    result = fmridecode.across(table(kind, cohort), cohort.folder / "out", jobs=1)
    meshless = any("shape is not known" in note for note in result.notes)
    assert meshless == result.tables["clusters"].empty == (kind == "cifti")
    assert result.scores.groupby("method")["accuracy"].mean().max() > 0.8


def test_a_saved_template_aligns_alike_in_each_format(cohort):
    aligned = []
    for kind in FORMATS:
        maps, out = table(kind, cohort), cohort.folder / f"{kind}-template"
        parcels = atlas(kind, cohort.folder)
        fmridecode.template(maps, out, atlas=parcels, method="template-ot", jobs=1)
        assert read(kind, out / "maps/template").shape == (16, 120)
        new = cohort.folder / f"{kind}-new"
        fmridecode.apply(out / "template.npz", maps, new, participant_label="s0", jobs=1)
        aligned.append(read(kind, new / "sub-s0/maps/aligned"))
    assert_allclose(aligned[1:], [aligned[0]] * 2, atol=1e-4)

    with pytest.raises(InputError, match="the template"):
        fmridecode.apply(out / "template.npz", cohort.folder / "nifti/maps.tsv")
    archive = read_archive(cohort.folder / "gifti-template/template.npz")
    archive.arrays["space_0_faces"] = archive.arrays["space_0_faces"] + 1
    archive.save(cohort.folder / "damaged.npz")
    with pytest.raises(InputError, match=r"damaged.*mesh"):
        fmridecode.load(cohort.folder / "damaged.npz")
