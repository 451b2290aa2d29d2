"""SPM models, FEAT folders and AFNI datasets as inputs."""

import gzip
import shutil
from itertools import count
from pathlib import Path

import h5py
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.affines import apply_affine, from_matvec
from scipy.io import savemat

import fmridecode
from fmridecode.errors import InputError
from fmridecode.io.images.files import open_image
from fmridecode.io.selection import Selection
from fmridecode.sources.first_level import first_level_maps
from fmridecode.sources.table import TableSource

SHAPE = (6, 5, 4)
AFFINE = np.diag([-3.0, 3, 3, 1])
CONDITIONS = ["face", "two\nlines\t(é)*", "facexage^1"]
QUICK = {"decoder": "linear", "permutations": 0, "jobs": 1}


def save(path, values, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(np.asarray(values, np.float32), affine), path)


def read(pattern, subject="sub-01", **choices):
    source = TableSource(first_level_maps(Path(pattern), Selection(**choices)), Selection())
    return source.load(subject, source.space([subject], []), [])


def values_in(path, space):
    return nib.load(path).get_fdata()[tuple(space.voxels.T)].astype(np.float32)


def as_version_5(value):
    """A list of dicts is a structure array, and a tuple a cell array."""
    if isinstance(value, list):
        array = np.empty((1, len(value)), [(name, object) for name in value[0]])
        for place, item in enumerate(value):
            array[0, place] = tuple(map(as_version_5, item.values()))
        return array
    return np.array([value], object) if isinstance(value, tuple) else value


def save_version_73(path, model):
    numbers = count()

    def references(group, name, items):
        stored = [put(group.file["#refs#"], str(next(numbers)), item).ref for item in items]
        return group.create_dataset(name, data=np.array(stored, h5py.ref_dtype)[:, None])

    def put(group, name, value):
        if isinstance(value, list):
            node, kind = group.create_group(name), "struct"
            for field in value[0]:
                if len(value) == 1:
                    put(node, field, value[0][field])
                else:
                    references(node, field, [item[field] for item in value])
        elif isinstance(value, tuple):
            node, kind = references(group, name, value), "cell"
        elif isinstance(value, str):
            codes = np.frombuffer(value.encode("utf-16-le"), "<u2")
            node, kind = group.create_dataset(name, data=codes[:, None]), "char"
        else:
            node, kind = group.create_dataset(name, data=np.atleast_2d(value)), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_group("#refs#")
        put(file, "SPM", model)
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def spm_study(root, rng, version="5", extension=".nii", basis="hrf (with time derivative)"):
    """Three subjects of three sessions, with derivatives, a modulator, motion and constants."""
    patterns, rows = rng.normal(size=(3, *SHAPE)), []
    for subject in ("sub-01", "sub-02", "sub-03"):
        names, sessions, wanted = [], [], {}
        for session in (1, 2, 3):
            causes = []
            for code in rng.permutation(3):
                own = (CONDITIONS[code], *(["facexrt^1"] if code == 0 else []))
                causes.append({"name": own, "ons": np.array([1.0, 9]), "dur": np.zeros(2)})
                wanted[len(names)] = session, code
                names += [f"Sn({session}) {name}*bf({k})" for name in own for k in (1, 2)]
            names += [f"Sn({session}) R1", f"Sn({session}) seed*bf(1)"]
            sessions.append({"U": causes})
        names += [f"Sn({session}) constant" for session in (1, 2, 3)]
        files = [f"beta_{column + 1:04}{extension}" for column in range(len(names))]
        for column, file in enumerate(files):
            values = rng.normal(size=SHAPE)
            if column in wanted:
                session, code = wanted[column]
                values += 0.4 * patterns[code]
                rows.append([subject, str(root / subject / file), CONDITIONS[code], session])
            values[0] = np.nan
            save(root / subject / file, values)
        model = {
            "xBF": [{"name": basis, "order": 2.0, "UNITS": "secs"}],
            "Sess": sessions,
            "xX": [{"name": tuple(names)}],
            "Vbeta": [{"fname": f"D:\\elsewhere\\{file}"} for file in files],
        }
        if version == "5":
            savemat(root / subject / "SPM.mat", {"SPM": as_version_5([model])})
        else:
            save_version_73(root / subject / "SPM.mat", [model])
    return pd.DataFrame(rows, columns=["subject", "path", "condition", "run"])


def feat_run(folder, evs, maps, affine=AFFINE, matrix=None):
    """`evs` are (title, shape, convolution, basis functions, derivative)."""
    lines = [f"set fmri(evs_orig) {len(evs)}", f"set fmri(evs_real) {len(maps)}"]
    for number, (title, *codes) in enumerate(evs, 1):
        lines.append(f'set fmri(evtitle{number}) "{title}"')
        for name, code in zip(("shape", "convolve", "basisfnum", "deriv_yn"), codes, strict=True):
            lines.append(f"set fmri({name}{number}) {code}")
    for number, values in enumerate(maps, 1):
        save(folder / f"stats/pe{number}.nii.gz", values, affine)
    (folder / "design.fsf").write_text("\n".join(lines))
    if matrix is not None:
        (folder / "reg").mkdir()
        np.savetxt(folder / "reg/example_func2standard.mat", matrix)


TWO_EVS = [("a", 3, 3, 1, 0), ("b", 3, 3, 1, 0)]


def feat_study(root, rng):
    for subject in ("s1", "s2", "s3"):
        for run in (1, 2, 3):
            folder, shift = root / subject / f"run{run}.feat", from_matvec(np.eye(3), [run, 0, 0])
            feat_run(folder, TWO_EVS, rng.normal(size=(2, *SHAPE)), matrix=shift)
            save(folder / "reg/standard.nii.gz", np.ones((7, 5, 4)))
    return root / "{subject}/run{run}.feat"


@pytest.mark.parametrize(("version", "extension"), [("5", ".img"), ("7.3", ".nii")])
def test_an_spm_study_scores_as_its_table_does(tmp_path, rng, version, extension):
    table = spm_study(tmp_path / "glm [1]", rng, version, extension)
    pattern = tmp_path / "glm [1]/{subject}/SPM.mat"
    found, listed = fmridecode.within(pattern, **QUICK), fmridecode.within(table, **QUICK)
    pd.testing.assert_frame_equal(found.scores, listed.scores)
    assert found.scores["score"].mean() > 0.6
    samples, own = read(pattern), table[table["subject"] == "sub-01"]
    assert list(samples.rows["condition"]) == list(own["condition"])
    np.testing.assert_array_equal(samples.values, [values_in(p, samples.space) for p in own.path])


def test_spm_faults_name_the_file_and_stop_one_subject(tmp_path, rng):
    spm_study(tmp_path, rng)
    (tmp_path / "sub-02/beta_0001.nii").unlink()
    (tmp_path / "sub-03/SPM.mat").write_bytes((tmp_path / "sub-03/SPM.mat").read_bytes()[:900])
    for command, options in ((fmridecode.check, {}), (fmridecode.within, QUICK)):
        failures = command(tmp_path / "{subject}/SPM.mat", **options).failures
        assert list(failures) == ["sub-02", "sub-03"]
        assert "beta_0001.nii does not exist" in failures["sub-02"]
        assert "SPM.mat is truncated" in failures["sub-03"]


def test_a_basis_set_without_a_canonical_response_is_refused(tmp_path, rng):
    spm_study(tmp_path, rng, basis="Finite Impulse Response")
    with pytest.raises(InputError, match="Finite Impulse Response"):
        read(tmp_path / "sub-01")


def test_evs_find_their_own_estimates(tmp_path, rng):
    evs = [("a", 3, 3, 3, 1), ("motion", 2, 0, 1, 0), ("fir", 3, 6, 3, 0), ("b c", 3, 7, 3, 0)]
    evs += [("none", 10, 3, 1, 1), ("rt", 3, 3, 1, 0), ("d", 3, 2, 1, 0)]
    maps = rng.normal(size=(13, *SHAPE)).astype(np.float32)
    feat_run(tmp_path / "x.feat", evs, maps)
    (tmp_path / "x.feat/custom_timing_files").mkdir()
    (tmp_path / "x.feat/custom_timing_files/ev6.txt").write_text("0 1 -0.5\n9 1 0.5\n")
    samples = read(tmp_path / "x.feat")
    assert list(samples.rows["condition"]) == ["a", "b c", "d"]
    np.testing.assert_array_equal(samples.values, maps[[0, 6, 12]][:, *samples.space.voxels.T])


@pytest.mark.parametrize("space", [None, "standard"])
def test_runs_meet_through_their_registration(tmp_path, space):
    """Each map is a ramp in standard space, which trilinear interpolation keeps exactly."""
    shape, slopes = (12, 12, 12), np.array([[1, 2, 3], [-2, 1, 0.5]])
    voxels = np.moveaxis(np.indices(shape), 0, -1)
    turn = nib.eulerangles.euler2mat(0.05, -0.03, 0.04)
    # The second run is stored left to right, so FLIRT counts from the far end of its first axis.
    runs = [
        (np.diag([-3, 3, 3, 1]), 3.0 * voxels, from_matvec(np.eye(3), [1, 2, 0])),
        (
            np.diag([4, 4, 4, 1]),
            4.0 * (voxels * [-1, 1, 1] + [11, 0, 0]),
            from_matvec(turn, [-5] * 3),
        ),
    ]
    for run, (affine, millimetres, matrix) in enumerate(runs):
        maps = np.moveaxis(apply_affine(matrix, millimetres) @ slopes.T, -1, 0) + 500
        feat_run(tmp_path / f"{run}.feat", TWO_EVS, maps, affine.astype(float), matrix)
    save(tmp_path / "0.feat/reg/standard.nii.gz", np.ones((16, 16, 16)), np.diag([-2.0, 2, 2, 1]))
    samples = read(tmp_path / "{run}.feat", space=space)
    places = 2 * samples.space.voxels if space else 3 * samples.space.voxels + [1, 2, 0]
    inner = ((places > 3) & (places < 30)).all(axis=1)
    assert inner.sum() > 500
    expected = np.tile(slopes @ places[inner].T + 500, (2, 1))
    np.testing.assert_allclose(samples.values[:, inner], expected, atol=1e-3)

    shutil.rmtree(tmp_path / "1.feat/reg")
    with pytest.raises(InputError, match=r"1\.feat.reg.example_func2standard\.mat"):
        read(tmp_path / "{run}.feat", space=space)


def test_feat_faults_name_the_file_and_stop_one_subject(tmp_path, rng):
    pattern = feat_study(tmp_path, rng)
    shutil.rmtree(tmp_path / "s1/run2.feat/stats")
    shutil.copytree(tmp_path / "s2/run1.feat", tmp_path / "s2/run1+.feat")
    result = fmridecode.within(pattern, **QUICK)
    assert list(result.scores["subject"]) == ["s3"]
    assert str(tmp_path / "s1/run2.feat/stats") in result.failures["s1"]
    assert "two analyses of one run" in result.failures["s2"]


def test_a_group_of_feat_runs_is_read_in_standard_space(tmp_path, rng):
    result = fmridecode.across(feat_study(tmp_path, rng), method="anatomical", jobs=1)
    assert set(result.scores["subject"]) == {"s1", "s2", "s3"}
    assert any("resampled to standard space" in note for note in result.notes)


def test_the_cache_notices_a_beta_and_a_registration(tmp_path, rng):
    pattern = feat_study(tmp_path / "feat", rng)
    fmridecode.within(pattern, cache=tmp_path / "cache", **QUICK)
    save(tmp_path / "feat/s1/run2.feat/stats/pe1.nii.gz", rng.normal(size=SHAPE))
    matrix = from_matvec(np.eye(3), [0, 1, 0])
    np.savetxt(tmp_path / "feat/s2/run2.feat/reg/example_func2standard.mat", matrix)
    fmridecode.within(pattern, cache=tmp_path / "cache", **QUICK)
    assert len(list((tmp_path / "cache/results").glob("*.npz"))) == 2 * (3 + 2)  # and fits


def test_numbered_trials_pool_by_their_stem(tmp_path, rng):
    evs = [(f"{name}_{trial:02}", 3, 3, 1, 0) for name in ("face", "v1_b") for trial in (1, 2)]
    for run in (1, 2):
        feat_run(tmp_path / f"{run}.feat", evs, rng.normal(size=(4, *SHAPE)))
    pattern = tmp_path / "{run}.feat"
    assert any("--target stem" in note for note in fmridecode.check(pattern).notes)
    counts = fmridecode.check(pattern, target="stem").counts
    assert counts.loc["sub-01"].to_dict() == {"face": 4, "v1_b": 4}


def test_the_output_stays_out_of_a_feat_folder(tmp_path, rng):
    with pytest.raises(InputError, match="lies inside it"):
        fmridecode.within(feat_study(tmp_path, rng), tmp_path / "s2/run3.feat/stats", **QUICK)


@pytest.mark.parametrize("name", ["b+tlrc.HEAD", "b+tlrc.BRIK.gz", "b+tlrc"])
def test_afni_volumes_have_their_own_scale_factors(tmp_path, rng, name):
    stored = rng.integers(-99, 99, (*SHAPE, 3)).astype(">i2")
    attributes = [
        ("integer", "DATASET_RANK", "3 3"),
        ("integer", "DATASET_DIMENSIONS", "6 5 4"),
        ("integer", "BRICK_TYPES", "1 1 1"),
        ("float", "BRICK_FLOAT_FACS", "0.5 0 2"),
        ("float", "DELTA", "3 -3 3"),
        ("float", "IJK_TO_DICOM_REAL", "3 0 0 0 0 -3 0 0 0 0 3 0"),
        ("string", "BYTEORDER_STRING", "'MSB_FIRST~"),
    ]
    entry = "\ntype = {}-attribute\nname = {}\ncount = 0\n{}\n"
    (tmp_path / "b+tlrc.HEAD").write_text("".join(entry.format(*each) for each in attributes))
    (tmp_path / "b+tlrc.BRIK.gz").write_bytes(gzip.compress(stored.tobytes(order="F")))
    (tmp_path / "maps.tsv").write_text(
        f"subject,path,volume,condition\ns,{name},2,a\ns,{name},1,b\ns,{name},0,c\n"
    )
    source = TableSource(tmp_path / "maps.tsv", Selection())
    samples = source.load("s", source.space(["s"], []), [])
    expected = (stored * [0.5, 1, 2])[*samples.space.voxels.T].T[::-1]
    np.testing.assert_array_equal(samples.values, expected)
    np.testing.assert_array_equal(open_image(tmp_path / name).affine, AFFINE)
    assert [file.name for file in source.files("s")] == ["b+tlrc.BRIK.gz", "b+tlrc.HEAD"]


TRIALS = {
    f"{name}_000{trial}": f"stats/cope{first + trial}.nii.gz"
    for name, first in (("actie", 0), ("interoception", 20), ("situation", 40))
    for trial in (1, 2, 3)
}
REAL = {
    "spm25": {"tapping": "beta_0001.nii"},
    "spm12-derivatives": {"to": "beta_0001.nii", "task001 co": "beta_0003.nii"},
    "flanker.feat": {"cong": "stats/pe1.nii.gz", "incong": "stats/pe2.nii.gz"},
    "trials/run{run}.feat": TRIALS,
}


@pytest.mark.parametrize("name", REAL)
def test_real_folders_give_what_their_files_state(real_data, name):
    pattern = real_data / "first-level" / name
    source = TableSource(first_level_maps(pattern, Selection()), Selection())
    grid = source.first_image("sub-01").grid()
    samples = source.load("sub-01", grid, [], every_column=True)
    runs = "12" if "{run}" in name else "1"
    assert list(samples.rows["condition"]) == list(REAL[name]) * len(runs)
    files = [Path(str(pattern).format(run=r), file) for r in runs for file in REAL[name].values()]
    stated = [values_in(file, grid) for file in files]
    np.testing.assert_array_equal(np.nan_to_num(samples.values), np.nan_to_num(stated))
