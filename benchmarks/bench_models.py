"""What a saved decoder costs to fit, to store and to apply, on a simulated whole brain."""

import shutil
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
from nilearn.datasets import load_mni152_brain_mask

import fmridecode
from benchmarks.measure import command, row, timed
from fmridecode.evaluate.final import decoder_of
from fmridecode.evaluate.methods import Budget, method_named
from fmridecode.pipeline.inputs import open_input
from fmridecode.pipeline.problems import subject_problem
from fmridecode.pipeline.simulate import simulate_study
from fmridecode.settings.commands import WithinSettings

N_RUNS = 6


def whole_brain():
    """2 mm, 8 conditions, 96 blocks. One fold of the evaluation costs about one final fit."""
    with tempfile.TemporaryDirectory() as name:
        folder, settings = Path(name), WithinSettings()
        nib.save(load_mni152_brain_mask(2), folder / "mask.nii")
        options = {"n_runs": N_RUNS + 1, "conditions": list("abcdefgh"), "signal": 0.1}
        study = simulate_study(folder / "study", n_subjects=1, mask=folder / "mask.nii", **options)
        others = shutil.ignore_patterns(f"*run-[1-{N_RUNS}]_*")
        new = shutil.copytree(study, folder / "new", ignore=others)
        for path in study.rglob(f"*run-{N_RUNS + 1}_*"):
            path.unlink()
        problem, whole = subject_problem(open_input(study, settings), "sub-01", settings, [])
        for method in ("ensemble", "ensemble-paper", "linear"):
            yield from _rows(problem, whole, method, new, folder / method)


def _rows(problem, whole, method, new, folder):
    fitting, fit = timed(lambda: method_named(method, method, Budget()).refit(problem, whole))
    exact, path = decoder_of("sub-01", problem, whole, fit, None, True), folder / "decoder.npz"
    saving, _ = timed(lambda: exact.save(path))
    size = f"{len(problem.features.space):,} voxels; {path.stat().st_size / 1e6:.0f} MB"
    yield row(f"`{method}`: fit on all runs and save (simulated)", fitting + saving, remarks=size)
    applying, result = timed(lambda: fmridecode.apply(path, new, jobs=1))
    run = open_input(new, WithinSettings()).load("sub-01", exact.space, [], True).runs[0]
    trials, _ = exact.recipe.trials([run.design], exact.classes_)
    unrounded = exact.predict_proba(exact.recipe.features(run, trials, exact.voxels))
    moved = np.abs(result.predictions.filter(like="probability_").to_numpy() - unrounded).max()
    remarks = (
        f"accuracy {result.scores['accuracy'].item():.2f}; saving moved probabilities by at most "
        f"{moved:.1g}; command: {command('apply', path, new, folder / 'out')}"
    )
    yield row(f"`{method}`: apply to one run", applying, remarks=remarks)


CASES = [whole_brain]
