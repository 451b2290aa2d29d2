"""Small simulated studies whose designs have misled decoders. The tests use them too."""

import json
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.signal import lfilter

from fmridecode.data.space import VolumeSpace
from fmridecode.evaluate.analysis import Analysis
from fmridecode.evaluate.engine import pose
from fmridecode.evaluate.methods.linear import Linear
from fmridecode.features.maps import MapFeatures
from fmridecode.features.response import responses

GRID = (4, 5, 5)
N_VOXELS = int(np.prod(GRID))


def timed(labels, onsets, durations):
    return pd.DataFrame({"onset": onsets, "duration": durations, "trial_type": list(labels)})


def blocks(labels):
    return timed(labels, 10 + 26.0 * np.arange(len(labels)), 14.0)


def cued(rng):
    """A cue precedes each target, and mostly names it."""
    sides, onsets = rng.permutation(20) % 2, rng.uniform(9, 14, 20).cumsum()
    cues = np.where(rng.random(20) < 0.8, sides, 1 - sides)
    targets = timed(np.array(["A", "B"])[sides], onsets + rng.uniform(2, 5, 20), 1.0)
    return pd.concat([timed(np.array(["cue A", "cue B"])[cues], onsets, 1.0), targets])


def unequal_durations(rng):
    labels = rng.permutation(list("AB" * 12))
    return timed(labels, rng.uniform(7, 12, 24).cumsum(), np.where(labels == "A", 0.6, 1.2))


def unequal_counts(rng):
    labels = rng.permutation(list("AAAB" * 8))
    return timed(labels, rng.uniform(4, 9, 32).cumsum(), np.where(labels == "A", 0.5, 2.0))


def patterns(rng, names, size, common=False):
    """A pattern for each name, or one `common` to all."""
    drawn = size * rng.normal(0.5, 0.5, (len(names), N_VOXELS))
    return {name: drawn[0 if common else number] for number, name in enumerate(names)}


def write_subject(root, subject, runs, evoked, rng, t_r=2.0, task="sim", column="trial_type"):
    """Runs in which each value of `column` in `evoked` adds its pattern to realistic noise."""
    folder = Path(root, f"sub-{subject}", "func")
    folder.mkdir(parents=True, exist_ok=True)
    about = {"Name": "Designs", "BIDSVersion": "1.9.0", "DatasetType": "derivative"}
    Path(root, "dataset_description.json").write_text(json.dumps(about | {"Simulated": True}))
    Path(root, f"task-{task}_bold.json").write_text(json.dumps({"RepetitionTime": t_r}))
    networks = rng.normal(size=(4, N_VOXELS))
    for number, events in enumerate(runs, 1):
        times = np.arange(0, (events["onset"] + events["duration"]).max() + 20, t_r)
        white = rng.normal(size=(len(times), N_VOXELS))
        white += 0.25 * rng.normal(size=(len(times), len(networks))) @ networks
        values = lfilter([0.85], [1, -0.4], white, axis=0)
        values += 100 + 0.04 * rng.normal(size=values.shape).cumsum(axis=0)
        for name, pattern in evoked.items():
            own = events[events[column] == name].dropna(subset="onset")
            timing = own["onset"].to_numpy(float), own["duration"].to_numpy(float)
            values += np.outer(responses(*timing, times).sum(axis=1), pattern)
        stem = folder / f"sub-{subject}_task-{task}_run-{number}"
        image = nib.Nifti1Image(np.float32(values).T.reshape(*GRID, -1), np.diag([3.0, 3, 3, 1]))
        image.to_filename(f"{stem}_space-MNI152NLin6Asym_desc-preproc_bold.nii")
        events.sort_values("onset").to_csv(
            f"{stem}_events.tsv", sep="\t", index=False, na_rep="n/a"
        )
    return Path(root)


def write_maps(folder, rows, values):
    """A maps table of one 4D image, which holds all subjects' `values`."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    image = nib.Nifti1Image(np.float32(values).T[:, None, None], np.diag([3.0, 3, 3, 1]))
    image.to_filename(Path(folder, "maps.nii"))
    table = pd.DataFrame(
        {"subject": "01", **rows, "path": "maps.nii", "volume": range(len(values))}
    )
    table.to_csv(Path(folder, "maps.tsv"), sep="\t", index=False)
    return Path(folder, "maps.tsv")


def problem_of(X, y, runs, space=None, centre_runs=False, **columns):
    """What the engine solves, for a matrix."""
    rows = pd.DataFrame({"run": np.asarray(runs, str), "condition": np.asarray(y, str), **columns})
    space = space or VolumeSpace.from_mask(np.ones((X.shape[1], 1, 1)), np.eye(4))
    features = MapFeatures(rows.assign(source="matrix"), np.float32(X), space)
    return pose(features, Analysis().split(features.rows, []), centre_runs, [])[0]


def linear_predictions(X, y, runs, new):
    """The codes that `linear`, trained on X, gives the rows `new`."""
    labels = np.concatenate([y, np.resize(np.unique(y), len(new))])
    sides = np.repeat(["train", "test"], [len(X), len(new)])
    problem = problem_of(np.vstack([X, new]), labels, [*runs, *["new"] * len(new)], side=sides)
    partition = problem.partition
    return Linear().run(problem, partition.folds, partition.codes)[0].predicted
