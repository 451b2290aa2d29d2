"""`people` on simulated noise, and on a thousand simulated whole brains."""

import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import nibabel as nib
import numpy as np
import pandas as pd

import fmridecode
from benchmarks.measure import command, seconds, timed
from fmridecode.evaluate.people import PeoplePartition

HEADER = "| Case | Decoder | Result |"
N_DRAWS = int(os.environ.get("N_DRAWS", 200))
N_PEOPLE, N_VOXELS = 1000, 200
LEAVE_OUT = {"people": None, "families": "unit", "sites": "unit"}


def noise(design, seed):
    """14 against 26. Families of two have one label; the four sites differ in their mix."""
    rng, patient = np.random.default_rng(seed), np.arange(40) < 14
    units = {
        "people": np.arange(40),
        "families": np.arange(40) // 2,
        "sites": np.repeat([0, 1, 2, 3] * 2, [6, 4, 2, 2, 4, 6, 8, 8]),
    }[design]
    X = rng.normal(size=(40, N_VOXELS)) + rng.normal(size=(40, N_VOXELS))[units]
    return fmridecode.from_arrays(X, {"subject": range(40), "condition": patient, "unit": units})


def null(design, name, **options):
    options |= {"leave_out": LEAVE_OUT[design], "jobs": 1}
    draws = (fmridecode.people(noise(design, n), seed=n, **options) for n in range(N_DRAWS))
    for method, own in pd.concat(draw.scores for draw in draws).groupby("method"):
        yield (
            f"| {design} | {method}, {name if method == 'ensemble' else '1,000 refits'} "
            f"| mean {own['score'].mean():.3f} (standard error {own['score'].sem():.3f}); "
            f"p <= 0.05 in {(own['p_value'] <= 0.05).mean():.1%} of {len(own)} |"
        )


def forward():
    """The test of large studies, forced on these small ones."""
    with patch.object(PeoplePartition, "is_large", return_value=True):
        for design in LEAVE_OUT:
            yield from null(design, "forward", decoder=["ensemble", "linear"])


def refits():
    for design in LEAVE_OUT:
        yield from null(design, "19 refits", permutations=19)


def write_brains(folder):
    from nilearn.datasets import load_mni152_brain_mask

    mask, rng = load_mni152_brain_mask(resolution=2), np.random.default_rng(0)
    mask.to_filename(folder / "mask.nii.gz")
    inside = np.asarray(mask.dataobj) > 0
    rows = pd.DataFrame({"subject": [f"sub-{n:04}" for n in range(N_PEOPLE)]})
    rows["path"], rows["group"] = rows["subject"] + ".nii", np.resize(list("aab"), N_PEOPLE)
    for row in rows.itertuples():
        values = rng.standard_normal(inside.sum(), np.float32)
        values[100_000:100_500] += 0.2 * (row.group == "b")
        volume = np.zeros(inside.shape, np.float32)
        volume[inside] = values
        nib.Nifti1Image(volume, mask.affine).to_filename(folder / row.path)
    rows.to_csv(folder / "maps.tsv", sep="\t", index=False)
    return rows, inside.sum()


def brains():
    from nilearn.decoding import Decoder

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows, n_voxels = write_brains(folder)
        mask, case = folder / "mask.nii.gz", f"{N_PEOPLE:,} maps of {n_voxels:,} voxels"
        options = "--target", "group", "--mask", mask, "--jobs", 1
        cost = command("people", folder / "maps.tsv", folder / "out", *options)
        found = pd.read_csv(folder / "out" / "scores.tsv", sep="\t").iloc[0]
        yield f"| {case} | ensemble | {cost}; score {found.score:.3f}, p {found.p_value:.1g} |"

        # Reading is done once, and the fit of one fold stands for all ten.
        tested = np.arange(N_PEOPLE) % 10 == 0
        fold = [(np.flatnonzero(~tested), np.flatnonzero(tested))]
        peer = Decoder(mask=mask, cv=fold, scoring="balanced_accuracy")
        reading, apply_mask = [], peer._apply_mask

        def read(images):
            spent, values = timed(lambda: apply_mask(images))
            reading.append(spent)
            return values

        with patch.object(peer, "_apply_mask", read):
            paths = [str(folder / path) for path in rows["path"]]
            spent, _ = timed(lambda: peer.fit(paths, rows["group"].to_numpy(str)))
        fit, score = spent - sum(reading), np.mean(list(peer.cv_scores_.values()))
        yield (
            f"| {case} | nilearn | CPU {seconds(sum(reading) + 10 * fit)}: reading "
            f"{seconds(sum(reading))}, and ten times one fold's {seconds(fit)}; score {score:.3f} |"
        )


CASES = [forward, refits, brains]
