"""A whole-brain searchlight beside nilearn's on simulated maps, and its accuracy on real ones."""

import tempfile
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.datasets import load_mni152_brain_mask
from nilearn.decoding import SearchLight
from scipy import ndimage
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.svm import SVC, LinearSVC

import fmridecode
from benchmarks.measure import command, real_data, row, timed
from fmridecode.data.neighbours import neighbours
from fmridecode.evaluate.searchlight import evaluate_searchlight
from fmridecode.pipeline.inputs import open_input
from fmridecode.pipeline.outputs.folder import open_outputs
from fmridecode.pipeline.problems import subject_problem
from fmridecode.settings.commands import SearchlightSettings, resolve

CENTRE, PLANTED_MM = (36, -52, -12), 10
PEER_CENTRES = 50  # inside the planted region, and as many outside


class _Subject:
    """Smooth noise in the MNI brain, and a pattern per class in one ball."""

    def __init__(self, folder, resolution, n_classes, repeats, n_runs, signal):
        rng, self.mask = np.random.default_rng(0), load_mni152_brain_mask(resolution)
        self.brain = self.mask.get_fdata() > 0
        places = nib.affines.apply_affine(self.mask.affine, np.argwhere(self.brain))
        self.planted = np.linalg.norm(places - CENTRE, axis=1) <= PLANTED_MM
        self.y = rng.permuted(np.tile(np.arange(n_classes), (n_runs, repeats)), axis=1).ravel()
        self.runs = np.repeat(np.arange(n_runs), n_classes * repeats)
        noise = rng.standard_normal((len(self.y), *self.brain.shape), dtype=np.float32)
        noise = ndimage.gaussian_filter(noise, 0.6, axes=(1, 2, 3))
        values = noise[:, self.brain] / noise.std()
        values[:, self.planted] += signal * rng.normal(size=(n_classes, self.planted.sum()))[self.y]
        self.image, self.table = self.unmasked(values.T), Path(folder, "maps.tsv")
        self.mask_file = Path(folder, "mask.nii")
        nib.save(self.image, Path(folder, "maps.nii"))
        nib.save(self.mask, self.mask_file)
        rows = {"volume": range(len(self.y)), "condition": self.y, "run": self.runs}
        rows = pd.DataFrame({"subject": "a", "path": "maps.nii", **rows})
        rows.to_csv(self.table, sep="\t", index=False)
        sides = (np.flatnonzero(side) for side in (self.planted, ~self.planted))
        self.sampled = np.concatenate([rng.choice(s, PEER_CENTRES, replace=False) for s in sides])

    def unmasked(self, values):
        grid = np.zeros(self.brain.shape + values.shape[1:], np.float32)
        grid[self.brain] = values
        return nib.Nifti1Image(grid, self.mask.affine)

    def ours(self, **options):
        return fmridecode.searchlight(self.table, mask=self.mask_file, jobs=1, **options)

    def peer(self, groups=None, **options):
        """The time for all centres, from the cost of one centre and that of a sample."""

        def fit(centres):
            chosen = self.unmasked(np.isin(np.arange(len(self.planted)), centres))
            return SearchLight(self.mask, chosen, **options).fit(self.image, self.y, groups)

        fixed, _ = timed(lambda: fit(self.sampled[:1]))
        cost, model = timed(lambda: fit(self.sampled))
        each = (cost - fixed) / (len(self.sampled) - 1)
        return fixed + each * len(self.planted), self.detection(model.scores_)

    def detection(self, volume):
        """How well the map tells planted centres from others, as the area under the ROC curve."""
        return roc_auc_score(self.planted[self.sampled], volume[self.brain][self.sampled])


def _whole_brain(*size):
    with tempfile.TemporaryDirectory() as folder:
        subject = _Subject(folder, *size)
        name = f"{len(subject.planted):,} voxels x {len(subject.y)}, {size[1]} classes (simulated)"
        peer, detection = subject.peer(radius=6, cv=LeaveOneGroupOut(), groups=subject.runs)
        for decoder in ("linear", "naive-bayes"):
            ours, result = timed(partial(subject.ours, decoder=decoder))
            found = result.maps[0].space.to_images(result.maps[0].values)[".nii.gz"].get_fdata()
            remarks = (
                f"finds the region with AUC {subject.detection(found):.3f}; nilearn's LinearSVC at "
                f"our radius and folds {detection:.3f}, timed on {len(subject.sampled)} centres"
            )
            yield row(f"{decoder}: {name}", ours, peer, remarks)
            tested, result = timed(partial(subject.ours, decoder=decoder, permutations=19))
            remarks = f"{result.tables['searchlight']['n_significant'][0]} significant centres"
            yield row("Each further permutation", (tested - ours) / 19, None, remarks)
        line = subject.table, Path(folder, "out"), "--mask", subject.mask_file, "--jobs", 1
        cost = command("searchlight", *line)
        yield row("The command, with its report (CPU)", cost.cpu, None, cost)


def small():
    yield from _whole_brain(3, 2, 4, 6, 0.25)


def large():
    yield from _whole_brain(2, 8, 1, 12, 0.15)


def _beside_svms(name, given, radius, step, **options):
    """Mean accuracies at every `step`-th centre, on the same samples, folds and spheres."""
    settings = resolve(SearchlightSettings, options)
    with open_outputs(None, given, "searchlight", settings) as outputs:
        source = open_input(given, settings, outputs)
        problem, _ = subject_problem(source, source.subjects[0], settings, [])
    partition, graph = problem.partition, neighbours(problem.features.space, radius)
    means = {}
    for decoder in ("linear", "naive-bayes"):
        found = evaluate_searchlight("a", problem, radius, 0, 0, decoder)
        means[decoder] = found.maps[0].values[::step].mean()

    def score(model, centre):
        predicted = np.empty_like(partition.codes)
        for fold in partition.folds:
            X = problem.version(fold.centred).patterns[:, graph[[centre]].indices]
            model.fit(X[fold.train], partition.codes[fold.train])
            predicted[fold.test] = model.predict(X[fold.test])
        return balanced_accuracy_score(partition.codes, predicted)

    centres = range(0, graph.shape[0], step)
    for peer, model in {"SVC": SVC(kernel="linear"), "LinearSVC": LinearSVC()}.items():
        means[peer] = np.mean([score(model, centre) for centre in centres])
    scores = ", ".join(f"{decoder} {mean:.3f}" for decoder, mean in means.items())
    return f"| {name}, {radius} mm, {len(centres)} centres | | | | {scores} |"


def haxby():
    yield _beside_svms("Haxby slice", real_data() / "haxby-slice", 12, 1)


def mdtb():
    folder = real_data() / "mdtb"
    table = pd.read_csv(folder / "same-tasks.tsv", sep="\t").drop(columns="use")
    table["path"] = [str(folder / path) for path in table["path"]]
    for subject in table["subject"].unique()[:3]:
        yield _beside_svms(f"MDTB {subject}", table[table["subject"] == subject], 9, 50)


CASES = [small, large, haxby, mdtb]
