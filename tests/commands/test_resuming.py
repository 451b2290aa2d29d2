import errno
from importlib import import_module

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from rich.console import Console

import fmridecode
from fmridecode import cli
from fmridecode.align.group import GroupAligner
from fmridecode.parallel import progress
from fmridecode.pipeline import problems
from fmridecode.pipeline.cache import archives as packing
from fmridecode.pipeline.cache import digests
from fmridecode.pipeline.group import reading as group
from fmridecode.pipeline.simulate import simulate_study
from fmridecode.report import page

QUICK = {"decoder": "linear", "permutations": 19, "jobs": 1}


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    monkeypatch.setattr(page, "render", lambda evaluation: page.Report("page", {}))


@pytest.fixture
def study(tmp_path):
    return simulate_study(tmp_path / "study", n_subjects=2, n_runs=3, shape=(6, 7, 5))


@pytest.fixture
def read(monkeypatch):
    """The subjects whose voxels were read. `read.faults` has an action to take for some."""

    class Log(list):
        faults = None

    log, features = Log(), problems.subject_problem
    log.faults = {}

    def logged(study, subject, *arguments, **options):
        log.append(subject)
        log.faults.get(subject, lambda: None)()
        return features(study, subject, *arguments, **options)

    for command in ("within", "searchlight", "study"):
        module = import_module(f"fmridecode.commands.{command}")
        monkeypatch.setattr(module, "subject_problem", logged)
    return log


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


def contents(folder):
    paths = [p for p in folder.rglob("*") if p.is_file() and p.parent.name != "cache"]
    return {p.relative_to(folder): p.read_bytes() for p in paths if p.name != "settings.json"}


def change_voxel(path):
    image = nib.load(path, mmap=False)
    values = np.asarray(image.dataobj).copy()
    values[3, 3, 2] += 1
    nib.save(nib.Nifti1Image(values, image.affine, image.header), path)


@pytest.mark.parametrize(
    ("command", "options"),
    [
        (["within"], {"evaluations": 4, "decoder": ["ensemble", "svm", "linear"]}),
        (["searchlight"], {"permutations": 19}),
        (["study", "information"], {"evaluations": 3}),
    ],
)
def test_an_array_merges_to_the_files_of_a_single_run(study, tmp_path, read, command, options):
    def run(out, **more):
        function = getattr(fmridecode, command[0])
        return function(*command[1:], study, tmp_path / out, jobs=1, **options, **more)

    single, shared = run("single"), tmp_path / "shared"
    for label in ("02", "01"):
        run(label, participant_label=label, cache=shared)
    read.clear()
    merged = run("merged", cache=shared)
    assert read == []
    assert contents(tmp_path / "merged") == contents(tmp_path / "single")
    assert merged.notes == single.notes
    for name, table in single.tables.items():
        pd.testing.assert_frame_equal(merged.tables[name], table, check_exact=True)


def test_an_interrupted_command_redoes_only_the_rest(study, tmp_path, read):
    out = tmp_path / "out"
    read.faults["sub-02"] = raising(KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        fmridecode.within(study, out, **QUICK)
    for name in ("sub-01/.decoder.npz", ".settings.json", f"cache/.{'0' * 64}.npz"):
        (out / f"{name}.1a2b.partial").write_text("left by a kill")
    read.faults.clear()
    fmridecode.within(study, out, **QUICK)
    assert read == ["sub-01", "sub-02", "sub-02"]
    fmridecode.within(study, tmp_path / "whole", **QUICK)
    assert contents(out) == contents(tmp_path / "whole")
    assert len(list((out / "cache").iterdir())) == 4  # each subject's result and fits


def test_nothing_stale_is_reused(study, tmp_path, read, monkeypatch):
    bold = next(study.rglob("sub-02*run-2*bold.nii.gz"))
    image, atlas = nib.load(bold), tmp_path / "atlas.nii"
    nib.save(nib.Nifti1Image(np.ones(image.shape[:3], np.int16), image.affine), atlas)

    def redone(**changes):
        read.clear()
        fmridecode.within(study, cache=tmp_path / "cache", atlas=atlas, **QUICK | changes)
        return read

    both = ["sub-01", "sub-02"]
    assert redone() == both
    bold.touch()
    assert redone(jobs=2) == []
    change_voxel(bold)
    assert redone() == ["sub-02"]
    events = next(study.rglob("sub-01*run-1_events.tsv"))
    events.write_text(events.read_text().replace("face", "tool", 1))
    assert redone() == ["sub-01"]
    change_voxel(atlas)
    assert redone() == both
    (tmp_path / "atlas.tsv").write_text("index\tname\n1\tall\n")
    assert redone() == both
    assert redone(seed=1) == both
    monkeypatch.setattr(digests, "__version__", "99")
    assert redone() == both
    for number, path in enumerate((tmp_path / "cache").rglob("*.npz")):
        data = bytearray(path.read_bytes())
        data[300] ^= 1
        path.write_bytes(data if number % 2 else data[:-50])
    assert redone() == both


def test_a_file_that_changes_meanwhile_is_not_cached_as_the_old_one(study, tmp_path, read):
    bold = next(study.rglob("sub-01*run-2*bold.nii.gz"))
    original, options = bold.read_bytes(), QUICK | {"cache": tmp_path / "cache"}
    read.faults["sub-01"] = lambda: change_voxel(bold)
    fmridecode.within(study, **options)
    read.faults.clear()
    bold.write_bytes(original)
    fmridecode.within(study, **options)
    assert read == ["sub-01", "sub-02", "sub-01"]


def test_only_a_subjects_own_rows_of_a_table_count(cohort, tmp_path, read):
    rows = cohort.rows.query("use == 'decode'").assign(run=lambda own: own["volume"] % 2)
    fmridecode.within(cohort.write(rows), cache=tmp_path / "cache", **QUICK)
    read.clear()
    rows.loc[rows["subject"] == "s3", "condition"] += "x"
    fmridecode.within(cohort.write(rows), cache=tmp_path / "cache", **QUICK)
    assert read == ["s3"]


@pytest.mark.parametrize(
    ("error", "told"),
    [
        (MemoryError(), "ran out of memory"),
        (ZeroDivisionError("odd"), r"Unexpected ZeroDivisionError at test_resuming.py:\d+: odd"),
    ],
)
def test_any_failure_spares_the_others_and_is_retried(study, tmp_path, read, error, told):
    line = ["within", str(study), str(tmp_path / "out"), "--decoder", "linear", "--jobs", "1"]
    read.faults["sub-01"] = raising(error)
    with pytest.raises(SystemExit, match=f"subject sub-01 failed: .*{told}"):
        cli.main(line)
    scores = tmp_path / "out" / "scores.tsv"
    assert pd.read_csv(scores, sep="\t")["subject"].tolist() == ["sub-02"]
    read.faults.clear()
    cli.main(line)
    assert read == ["sub-01", "sub-02", "sub-01"]
    assert pd.read_csv(scores, sep="\t")["subject"].tolist() == ["sub-01", "sub-02"]


def test_a_full_disk_stops_the_command_and_leaves_nothing_to_trust(study, tmp_path):
    resource = pytest.importorskip("resource")
    fmridecode.within(study, tmp_path / "whole", **QUICK)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, usual[1]))
    try:
        with pytest.raises(OSError, match="cache") as raised:
            fmridecode.within(study, tmp_path / "out", **QUICK)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert raised.value.errno == errno.EFBIG
    assert not [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    fmridecode.within(study, tmp_path / "out", **QUICK)
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_the_cache_is_no_way_into_the_input(study):
    with pytest.raises(fmridecode.InputError, match="lies inside"):
        fmridecode.within(study, cache=study / "sub-01", **QUICK)


def test_methods_of_across_are_cached_one_by_one(cohort, tmp_path, monkeypatch):
    table, methods = cohort.write(), ["anatomical", "template-procrustes"]
    options = {"atlas": cohort.atlas, "permutations": 19, "jobs": 1}
    fmridecode.across(table, tmp_path / "single", method=methods, **options)
    options["cache"] = tmp_path / "shared"
    for method in reversed(methods):
        fmridecode.across(table, method=method, **options)
    monkeypatch.setattr(GroupAligner, "maps", raising(LookupError("aligned again")))
    fmridecode.across(table, tmp_path / "merged", method=methods, **options)
    assert contents(tmp_path / "merged") == contents(tmp_path / "single")
    with pytest.raises(LookupError):
        fmridecode.across(table, method=methods, classifier="svm", **options)
    change_voxel(tmp_path / "s2.nii")
    with pytest.raises(LookupError):
        fmridecode.across(table, method=methods, **options)


def test_a_subject_out_of_memory_leaves_the_group(cohort, monkeypatch):
    read_maps = group.read_maps

    def failing(study, rows, *arguments):
        if rows["subject"].iloc[0] == "s1":
            raise MemoryError
        return read_maps(study, rows, *arguments)

    monkeypatch.setattr(group, "read_maps", failing)
    found = fmridecode.across(cohort.write(), method="anatomical", jobs=1)
    assert list(found.failures) == ["s1"] and len(found.scores) == 4


def test_packing_keeps_every_cell_and_its_type():
    cells = ["NA", None, np.nan, 1, 0.1, np.float32(0.1), True, "顔"]
    table = pd.DataFrame({"mixed": pd.Series(cells, dtype=object), "z": np.float32(range(8))})
    table["count"] = pd.array([None, *range(7)], "Int64")
    table["text"] = ["01", None] * 4
    again = packing.unpack(packing.pack(table))
    pd.testing.assert_frame_equal(again, table, check_exact=True)
    assert list(map(type, again["mixed"])) == list(map(type, cells))
    with pytest.raises(TypeError):
        packing.pack(np.array([print]))


def test_quiet_is_silent_and_no_other_analysis(study, tmp_path, read, capsys, caplog, monkeypatch):
    line = ["within", str(study), str(tmp_path / "out"), "--decoder", "linear", "--jobs", "1"]
    monkeypatch.setattr(progress, "console", Console(stderr=True, force_terminal=True))
    cli.main([*line, "--quiet"])
    assert capsys.readouterr() == ("", "")
    cli.main(line)
    assert "sub-02: reused from" in capsys.readouterr().err
    assert read == ["sub-01", "sub-02"]

    caplog.clear()
    caplog.set_level("INFO")
    fmridecode.within(study, tmp_path / "out", decoder="linear", quiet=True)
    assert not caplog.records
    fmridecode.within(study, tmp_path / "out", decoder="linear")
    assert [record.name for record in caplog.records] == ["fmridecode"] * 2
    assert capsys.readouterr() == ("", "")
    fmridecode.within(study, participant_label="01", **QUICK)
    assert "sub-01: folds" in capsys.readouterr().err
