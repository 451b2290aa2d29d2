"""Studies of real size, and ten times that: time and memory, beside nilearn where it can."""

import tempfile
import time
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip

from benchmarks.measure import command, python, real_data, row, timed
from fmridecode.evaluate.methods import Budget
from fmridecode.evaluate.methods.searched import Searched
from fmridecode.pipeline.inputs import open_input
from fmridecode.pipeline.problems import subject_problem
from fmridecode.pipeline.simulate import simulate_study
from fmridecode.settings.commands import WithinSettings, resolve

T_R = 2.5
PEER_FOLDS = 3  # its time is scaled to all twelve
ATLASES = {
    96: "atlases/harvard-oxford/HarvardOxford-cortl96-derived-thr25-2mm.nii.gz",
    965: "talairach",
}


def ds105(folder, n_runs=12):
    """One subject of 121 volumes a run in the 2 mm MNI brain, on the real events."""
    paths = sorted((real_data() / "events/ds000105/sub-1/func").glob("*events.tsv"))[:n_runs]
    events = [pd.read_csv(path, sep="\t") for path in paths]
    mask = real_data() / "atlases/mni152/MNI152_T1_2mm_brain.nii.gz"
    options = {"events": events, "t_r": T_R, "n_volumes": 121, "signal": 0.1}
    return simulate_study(folder, n_subjects=1, mask=mask, **options)


def trial_table(folder, n_trials, n_voxels, n_runs, n_classes):
    """One subject's single-trial maps, with a weak pattern per class. Voxels come by the 100."""
    rng = np.random.default_rng(0)
    runs = np.array_split(np.arange(n_trials) % n_classes, n_runs)
    codes = np.concatenate([rng.permutation(own) for own in runs])
    patterns = rng.normal(0, 1.5 / n_voxels**0.5, (n_classes, n_voxels)).astype(np.float32)
    maps = rng.standard_normal((n_trials, n_voxels), np.float32) + patterns[codes]
    folder.mkdir()
    image = nib.Nifti1Image(maps.T.reshape(10, 10, -1, n_trials), np.diag([2.0, 2, 2, 1]))
    image.to_filename(folder / "maps.nii")
    rows = {
        "subject": "sub-01",
        "path": "maps.nii",
        "volume": np.arange(n_trials),
        "condition": [f"c{code}" for code in codes],
        "run": np.repeat(np.arange(n_runs), list(map(len, runs))),
    }
    pd.DataFrame(rows).to_csv(folder / "maps.tsv", sep="\t", index=False)
    return folder / "maps.tsv"


def _runs(study):
    paths = sorted(Path(study).rglob("*_bold.nii.gz"))
    events = [pd.read_csv(p, sep="\t") for p in sorted(Path(study).rglob("*_events.tsv"))]
    return paths, events, next(Path(study).rglob("*_mask.nii.gz"))


def _nilearn_model(mask):
    from nilearn.glm.first_level import FirstLevelModel

    options = {"hrf_model": "spm", "noise_model": "ols", "high_pass": 1 / 576}
    return FirstLevelModel(T_R, mask_img=mask, **options)


def nilearn_within(study):
    """A z map per run and condition, then `Decoder` with each run left out, on both cores."""
    from nilearn.decoding import Decoder

    paths, events, mask = _runs(study)
    maps, labels, runs = [], [], []
    for run, (path, own) in enumerate(zip(paths, events, strict=True)):
        model = _nilearn_model(mask).fit(path, own)
        for condition in sorted(set(own["trial_type"])):
            maps.append(model.compute_contrast(condition))
            labels.append(condition)
            runs.append(run)
    labels, runs, hits = np.array(labels), np.array(runs), []
    start = time.perf_counter()
    for run in np.unique(runs)[:PEER_FOLDS]:
        train, test = ([maps[i] for i in np.flatnonzero(k)] for k in (runs != run, runs == run))
        decoder = Decoder(mask=mask, n_jobs=2).fit(train, labels[runs != run], runs[runs != run])
        hits += list(decoder.predict(test) == labels[runs == run])
    skipped = (time.perf_counter() - start) * (len(paths) / PEER_FOLDS - 1)
    Path(study, "nilearn.txt").write_text(f"{np.mean(hits)} {skipped}")


def _fsl_folder(folder):
    """The shared Talairach atlas, where FSL would keep it."""
    atlases, source = folder / "data/atlases", real_data() / "atlases/talairach"
    atlases.mkdir(parents=True)
    (atlases / "Talairach").symlink_to(source)
    (atlases / "Talairach.xml").symlink_to(source / "Talairach.xml")
    return str(folder)


def whole_brain():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        study, fsl = ds105(folder / "study"), _fsl_folder(folder / "fsl")
        call = f"from benchmarks.bench_scale import nilearn_within as f; f({str(study)!r})"
        peer = python("-W", "ignore", "-c", call)
        accuracy, skipped = map(float, (study / "nilearn.txt").read_text().split())
        theirs = f"nilearn on {PEER_FOLDS} of 12 folds: {peer}, accuracy {accuracy:.3f}"
        for n, atlas in ATLASES.items():
            atlas = real_data() / atlas if "/" in atlas else atlas
            cost = command("within", study, folder / str(n), "--atlas", atlas, FSLDIR=fsl)
            ours = pd.read_csv(folder / f"{n}/scores.tsv", sep="\t")["accuracy"].round(3)
            case = f"`within`, 12 runs at 2 mm, {n} regions (simulated; wall, 2 cores)"
            yield row(
                case,
                cost.wall,
                peer.wall + skipped,
                f"{cost}, ensemble, svm and linear {ours.tolist()}; {theirs}",
            )


def _problem(study):
    settings = resolve(WithinSettings, {"atlas": real_data() / ATLASES[96]})
    return subject_problem(open_input(study, settings), "sub-01", settings, [])


def glm():
    def z_maps():
        problem, _ = _problem(study)
        return problem.features.z_maps(problem.partition.codes)

    def theirs():
        model = _nilearn_model(mask).fit(paths, events)
        return [model.compute_contrast([c] * len(paths)) for c in set(events[0]["trial_type"])]

    with tempfile.TemporaryDirectory() as name:
        study = ds105(Path(name), n_runs=4)
        paths, events, mask = _runs(study)
        ours, peer = timed(z_maps, 2)[0], timed(theirs)[0]
    yield row("z maps of 4 runs at 2 mm, from files (simulated)", ours, peer, "least squares")


def chain():
    with tempfile.TemporaryDirectory() as name:
        problem, whole = _problem(ds105(Path(name)))
    method = Searched("paper", "ensemble-paper", Budget(schedule="paper", inner_folds=12))
    ours, _ = timed(lambda: method.refit(problem, whole))
    yield row("One chain of 31,500 evaluations, 96 x 6,912, 12 folds (simulated)", ours)


def voxels():
    for shape in [(30, 36, 30), (65, 78, 64)]:
        with tempfile.TemporaryDirectory() as name:
            study = simulate_study(Path(name, "study"), n_subjects=1, shape=shape, signal=0.2)
            cost = command("within", study, Path(name, "out"), "--jobs", 1)
        yield row(f"`within`, 4 runs on a grid of {shape} (simulated)", cost.cpu, None, cost)


def _inflate(paths):
    for path in paths:
        with igzip.open(path) as stream:
            while stream.read(2**21):
                pass


def inflating():
    """The floor is ISA-L's time, which is well under zlib's."""
    with tempfile.TemporaryDirectory() as name:
        study = ds105(Path(name, "study"))
        floor, _ = timed(lambda: _inflate(_runs(study)[0]))
        cost = command("within", study, Path(name, "out"), "--jobs", 1)
    remarks = f"{cost}; {cost.cpu / floor:.1f} times the {floor:.1f} s of inflating its files"
    yield row("`within`, 12 runs at 2 mm (simulated)", cost.cpu, None, remarks)


def _trials(sizes):
    for size in sizes:
        with tempfile.TemporaryDirectory() as name:
            table = trial_table(Path(name, "maps"), *size)
            for decoder in ("linear", "ensemble"):
                options = "--jobs", 1, "--decoder", decoder
                cost = command("within", table, Path(name, decoder), *options)
                case = "{:,} trials of {:,} voxels, {} runs, {} classes".format(*size)
                yield row(f"`{decoder}`, {case} (simulated)", cost.cpu, None, cost)


def trials():
    yield from _trials([(1000, 500, 10, 8), (10_000, 500, 10, 8)])
    yield from _trials([(1000, 500, 12, 8), (10_000, 500, 125, 8), (2000, 500, 10, 200)])


def wide_trials():
    """Classes that do not divide a run evenly, which costs `linear` more."""
    with tempfile.TemporaryDirectory() as name:
        table = trial_table(Path(name, "maps"), 10_000, 20_000, 10, 12)
        cost = command("within", table, Path(name, "out"), "--jobs", 1)
    yield row("`within`, 10,000 trials of 20,000 voxels (simulated)", cost.cpu, None, cost)


CASES = [whole_brain, inflating, trials, wide_trials, glm, chain, voxels]
