import json
import re
import shutil
from fnmatch import fnmatch

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.affines import apply_affine

import fmridecode
from fmridecode.cli import main
from fmridecode.errors import InputError
from fmridecode.features.cleaning import nuisance_regressors
from fmridecode.io.study import Selection, open_study
from fmridecode.pipeline.cache import digests
from fmridecode.pipeline.group.subject_maps import plan_rows, read_maps
from fmridecode.pipeline.inputs import open_input
from fmridecode.pipeline.outputs.lock import locked
from fmridecode.pipeline.raw import scans as raw_scans
from fmridecode.pipeline.raw import subject as preprocess_subject
from fmridecode.settings.commands import PreprocessSettings, ReadingSettings

QUICK = {"resolution": 4, "jobs": 1}


def contents(folder, pattern="*"):
    files = (path for path in folder.rglob(pattern) if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def bolds(folder):
    return sorted(folder.rglob("*desc-preproc_bold.nii.gz"))


@pytest.fixture(scope="module")
def raw(phantom, tmp_path_factory):
    root = phantom.write(tmp_path_factory.mktemp("raw"), "01", n_runs=2)
    acquisition = {"SliceTiming": [0.0] * 44, "PhaseEncodingDirection": "j-", "EchoTime": 0.03}
    (root / "task-spots_bold.json").write_text(json.dumps({"RepetitionTime": 4.0} | acquisition))
    return root


@pytest.fixture(scope="module")
def done(raw, tmp_path_factory):
    before = contents(raw)
    result = fmridecode.preprocess(raw, tmp_path_factory.mktemp("done"), high_pass=60, **QUICK)
    assert contents(raw) == before
    return result


@pytest.fixture
def copy(done, tmp_path):
    return shutil.copytree(done.folder, tmp_path / "copy")


def test_spots_land_at_their_mni_places_in_every_run(done, phantom):
    assert len(bolds(done.folder)) == 2
    for image in map(nib.load, bolds(done.folder)):
        assert image.header.get_zooms() == (4, 4, 4, 4)
        series = image.get_fdata()
        contrast = series[..., 2:5].mean(axis=3) - series[..., 8:11].mean(axis=3)
        for sign, (_, spot) in zip((1, -1), phantom.SPOTS, strict=True):
            voxels = np.argwhere(sign * contrast > 0.5 * (sign * contrast).max())
            assert np.linalg.norm(apply_affine(image.affine, voxels).mean(axis=0) - spot) < 2
    page = done.report.read_text()
    assert page.count("data:image/png") == 5
    assert "Simulated data" in page


def test_the_derivative_follows_bids(done):
    ignored = (done.folder / ".bidsignore").read_text().split()
    for path in contents(done.folder / "sub-01"):
        if any(fnmatch(part, pattern) for part in path.parts for pattern in ignored):
            continue
        assert re.search(r"_(bold|T1w|mask)\.(nii\.gz|json)$", path.name)
        if "_res-" in path.name:
            sidecar = done.folder / "sub-01" / str(path).replace(".nii.gz", ".json")
            fields = json.loads(sidecar.read_text())
            assert fields["Resolution"] == "4 mm"
            assert "_mask" in path.name or "SkullStripped" in fields
    fields = json.loads(next(done.folder.rglob("*preproc_bold.json")).read_text())
    assert (fields["RepetitionTime"], fields["EchoTime"]) == (4, 0.03)
    assert not fields.keys() & {"SliceTiming", "PhaseEncodingDirection"}


def test_a_folder_in_use_and_an_array_are_refused(raw, tmp_path):
    with locked(tmp_path), pytest.raises(InputError, match="Another command"):
        fmridecode.preprocess(raw, tmp_path)
    with pytest.raises(InputError, match="must be a path"):
        fmridecode.preprocess(np.zeros(3), tmp_path)


def test_decoding_finds_nothing_more_to_filter(done):
    study = open_study(done.folder, Selection())
    run = study.load("sub-01", study.space(["sub-01"], []), []).runs[0]
    assert (run.design.high_pass, run.design.confounds.shape) == (60, (24, 6))
    drifts = nuisance_regressors(run.design, 20)[:, 1:-6]
    assert drifts.shape[1] == 4  # three cosines and the trend, whatever is asked later
    assert np.abs(drifts.T @ (run.signal - run.signal.mean(axis=0, dtype=float))).max() < 0.02


def test_nilearn_reads_the_confounds(done):
    from nilearn.interfaces.fmriprep import load_confounds

    confounds, _ = load_confounds(str(bolds(done.folder)[0]), ["motion"], motion="full")
    assert confounds.shape == (24, 24)


def test_the_cutoff_follows_the_events_or_is_left_to_decoding(phantom, tmp_path):
    root = phantom.write(tmp_path, "01", t1=False, n_volumes=48)
    (events,) = root.rglob("*events.tsv")

    def cutoff(notes):
        return raw_scans.RawScans(root, Selection()).cutoff("sub-01", notes)

    pd.read_csv(events, sep="\t").assign(trial_type=list("abcdabcd")).to_csv(events, sep="\t")
    assert cutoff([]) == 256
    events.write_text("onset\n1\n")
    assert cutoff(notes := []) == 0
    assert "left for decoding to filter" in notes[0]
    events.unlink()
    assert cutoff([]) == 128


def test_an_interrupted_run_resumes_to_the_same_files(raw, done, copy, monkeypatch):
    def full_disk(*_):
        yield b"half"
        raise OSError(28, "No space left on device")

    first, second = bolds(copy)
    second.write_bytes(second.read_bytes()[:1000])
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(preprocess_subject, "series_file", full_disk)
        fmridecode.preprocess(raw, copy, high_pass=60, **QUICK)
    assert bolds(copy) == [first]
    result = fmridecode.preprocess(raw, copy, high_pass=60, resolution=4, jobs=2)
    assert "Reused 1 of 2 runs" in str(result)
    assert contents(copy / "sub-01") == contents(done.folder / "sub-01")


def test_only_an_upgrade_of_preprocessing_redoes_it(tmp_path, monkeypatch):
    def key_after_editing(name):
        package = shutil.copytree(source, tmp_path / name.replace("/", "-"), ignore=only_code)
        (package / name).write_text("# changed")
        monkeypatch.setattr(digests, "PACKAGE", package)
        return digests.preprocessing_fingerprint(PreprocessSettings())

    source, only_code = digests.PACKAGE, shutil.ignore_patterns("__pycache__", "report")
    monkeypatch.setattr(digests, "_source_digest", digests._source_digest.__wrapped__)
    before = digests.preprocessing_fingerprint(PreprocessSettings())
    monkeypatch.setattr(digests, "__version__", "99")
    assert key_after_editing("decode/classifier.py") == before
    assert key_after_editing("kernels/realign.py") != before

    listed = {path for pattern in digests.PREPROCESSING for path in source.glob(pattern)}
    for path in source.glob("registration/*.py"):
        for name in re.findall(r"from fmridecode\.(\w+\.\w+) import", path.read_text("utf-8")):
            assert source / f"{name.replace('.', '/')}.py" in listed


def test_other_settings_need_overwrite_and_leave_no_mixture(raw, copy):
    with pytest.raises(InputError, match="without --no-t1 before"):
        fmridecode.preprocess(raw, copy, t1=False, high_pass=60, **QUICK)
    options = {"t1": False, "smoothing": 0, "high_pass": 0, "brain_extraction": False} | QUICK
    with pytest.raises(InputError, match=r"smoothing was 5\.0, now 0"):
        fmridecode.preprocess(raw, copy, **options)
    fmridecode.preprocess(raw, copy, overwrite=True, **options)
    assert not list(copy.rglob("*T1w*"))
    sidecar = json.loads(next(copy.rglob("*preproc_bold.json")).read_text())
    assert "HighPassCutoff" not in sidecar
    assert np.mean(nib.load(bolds(copy)[0]).dataobj[..., 0] != 0) > 0.7


def test_unsafe_places_and_preprocessed_input_are_refused(raw, done, tmp_path):
    (tmp_path / "other" / "sub-01").mkdir(parents=True)
    for source, out, message in [
        (raw, raw / "out", "inside it"),
        (raw, tmp_path / "other", "in the way"),
        (done, tmp_path / "twice", "preprocessed already"),
        (tmp_path / "nothing", tmp_path / "out", "raw BIDS dataset"),
    ]:
        with pytest.raises(InputError, match=message):
            fmridecode.preprocess(source, out, overwrite=True)


def test_a_run_over_the_limit_is_refused_from_its_header(raw, tmp_path, monkeypatch):
    monkeypatch.setattr(raw_scans, "MAX_VALUES", 10**7)
    with pytest.raises(InputError, match="over the limit"):
        fmridecode.preprocess(raw, tmp_path)


def test_a_changed_scan_is_redone_and_its_failure_stops_one_subject(phantom, tmp_path):
    root = phantom.write(tmp_path / "raw", "01", t1=False, n_volumes=6)
    phantom.write(root, "02", t1=False, task="other", n_volumes=6)
    out = root / "derivatives" / "own"
    line = ["preprocess", str(root), str(out), "--resolution", "4"]
    main(line)
    assert len(bolds(out)) == 2
    phantom.save(np.ones((50, 58, 44, 6)), next(root.glob("sub-02/func/*bold.nii")))
    with pytest.raises(SystemExit, match="sub-02 failed: The registration of"):
        main(line)
    assert [path.name[:6] for path in bolds(out)] == ["sub-01"]
    assert "1 subject failed" in (out / "report.html").read_text()


def test_commands_preprocess_raw_scans_once(raw, phantom, tmp_path, monkeypatch):
    before, options = contents(raw), {"decoder": "linear", "window": 4, "cache": tmp_path}
    first = fmridecode.within(raw, confounds="none", **options)
    z = {item.condition: item for item in first.maps if item.kind == "z"}
    for name, spot in phantom.SPOTS:
        strongest = z[name].space.coordinates[np.argsort(z[name].values)[-300:]]
        assert np.linalg.norm(np.median(strongest, axis=0) - spot) < 4
    monkeypatch.delattr(preprocess_subject, "in_standard_space")
    settings, notes = ReadingSettings(cache=tmp_path, high_pass=90), []
    study = open_input(raw, settings)
    assert len(list(tmp_path.glob("results/*.npz"))) == 2  # the result, and its fits
    assert set(raw.rglob("sub-01*.nii.gz")) <= set(study.files("sub-01"))
    rows = plan_rows(study, "sub-01", True, notes)
    maps = read_maps(study, rows, study.space(["sub-01"], notes), notes)
    assert len(maps.rows) == len(maps.values) == 4
    assert any("Reused 2 of 2 runs" in note for note in notes)
    assert contents(raw) == before
