"""Alignment, and the `across` command, beside fmralign."""

import tempfile
from collections import Counter
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import nibabel as nib
import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from benchmarks import groups
from benchmarks.measure import command, real_data, row, timed
from fmridecode import OptimalTransport, Piecewise, Procrustes, across
from fmridecode.align.group import GroupAligner
from fmridecode.decode.group import GroupDecoder

PAPER_METHODS = [
    "anatomical",
    *(f"{a}-{b}" for a in ("pairwise", "template") for b in ("procrustes", "ot")),
]


def _peer_pair(method, labels, source, target, maps):
    from fmralign import PairwiseAlignment

    model = PairwiseAlignment(method=method, labels=labels)
    model.fit(source, target)
    return model.transform(maps)


def _pair(name, ours, method, labels, source, target, maps, remarks=""):
    """Fit and transform, as a user would."""
    peer, theirs = timed(partial(_peer_pair, method, labels, source, target, maps), 2)
    time, result = timed(lambda: Piecewise(ours, labels).fit(source, target).transform(maps), 5)
    if method == "ot":
        remarks = (
            f"outputs differ by {np.linalg.norm(result - theirs) / np.linalg.norm(theirs):.0e}"
        )
    return row(name, time, peer, remarks)


def _marginals(ours, labels, source, target):
    from fmralign.methods import OptimalTransport as Peer

    def error(plan):
        return max(np.abs(plan.sum(axis, dtype=float) * len(plan) - 1).max() for axis in (0, 1))

    parts = [(source[:, labels == n], target[:, labels == n]) for n in np.unique(labels)]
    mine = max(error(ours.fit(*part).plan_) for part in parts)
    theirs = max(error(Peer().fit(*part).R) for part in parts)
    return f" worst marginal {mine:.0e}, fmralign's {theirs:.0e} |"


def _mdtb():
    folder = real_data() / "mdtb"
    labels = np.asarray(nib.load(folder / "parcels.nii.gz").dataobj).astype(int)
    paths = sorted(folder.glob("sub-*.nii.gz"))[:2]
    source, target = (nib.load(p).get_fdata(dtype=np.float32)[labels > 0].T.copy() for p in paths)
    return labels[labels > 0], source[:29], target[:29], source[29:]


def _simulated(n_voxels, n_maps, noise, n_parcels=12):
    shape = (n_parcels * n_voxels // 25, 5, 5)
    source, target = (m.reshape(len(m), -1) for m in groups.subjects(shape, 2, n_maps + 60, noise))
    labels = np.arange(source.shape[1]) // n_voxels + 1
    return labels, source[:n_maps], target[:n_maps], source[n_maps:]


def _shuffled(n_voxels):
    """Noisy copies in another order: the plan is nearly a permutation, where Sinkhorn crawls."""
    labels, source, _, maps = _simulated(n_voxels, 50, 1.0)
    rng = np.random.default_rng(0)
    target = source[:, np.argsort(labels + rng.random(len(labels)))]
    return labels, source, target + 0.5 * rng.standard_normal(target.shape, "f4"), maps


def transport():
    ours = OptimalTransport(reg=0.01, cost_scale="max")
    problems = {
        "MDTB": _mdtb(),
        **{f"parcels of {n} voxels (simulated)": _simulated(n, 50, 0.3) for n in (100, 325)},
        **{f"slow parcels of {n} voxels (simulated)": _shuffled(n) for n in (100, 325)},
    }
    for name, problem in problems.items():
        line = _pair(f"Piecewise transport, {name}", ours, "ot", *problem)
        yield line.removesuffix(" |") + ";" + _marginals(ours, *problem[:3])


def procrustes():
    yield _pair("Piecewise Procrustes, MDTB", Procrustes(), "procrustes", *_mdtb())
    for n_voxels, n_maps in [(100, 50), (325, 50), (100, 100), (100, 900), (475, 900)]:
        name = f"Piecewise Procrustes, {n_maps} maps of {n_voxels} voxels (simulated)"
        yield _pair(name, Procrustes(), "procrustes", *_simulated(n_voxels, n_maps, 2.0))


class _Clocks(Counter):
    """CPU seconds by step."""

    def around(self, step, work):
        def clocked(*arguments, **options):
            time, result = timed(partial(work, *arguments, **options))
            self[step] += time
            return result

        return clocked


def _peer_study(table):
    """The five methods with strict folds: seconds to read, align and classify, and accuracies."""
    from fmralign import GroupAlignment

    labels = np.asarray(nib.load(table.with_name("parcels.nii.gz")).dataobj).astype(int)
    inside, labels, spent = labels > 0, labels[labels > 0], _Clocks()

    def read(rows):
        maps = nib.load(table.with_name(rows["path"].iloc[0])).get_fdata(dtype="f4")[inside].T
        align, decode = (rows[rows["use"] == use] for use in ("align", "decode"))
        return maps[align["volume"]], maps[decode["volume"]], decode["condition"].to_numpy(str)

    subjects = pd.read_csv(table, sep="\t").sort_values("condition").groupby("subject")
    X, Z, y = zip(*(spent.around("reading", read)(rows) for _, rows in subjects), strict=True)

    def aligned(name, test, train):
        space, _, method = name.partition("-")
        if space == "anatomical":
            return [Z[s] for s in train], Z[test]
        if space == "pairwise":
            return [_peer_pair(method, labels, X[s], X[test], Z[s]) for s in train], Z[test]
        model = GroupAlignment(method=method, labels=labels)
        model.fit({s: X[s] for s in train}, y="template")
        carried = model.transform({s: Z[s] for s in train})
        newcomer = _peer_pair(method, labels, X[test], model.template, Z[test])
        return [carried[s] for s in train], newcomer

    def accuracy(known, new, test, train):
        # Unit norms make liblinear much quicker.
        svm = LinearSVC().fit(normalize(np.vstack(known)), np.concatenate([y[s] for s in train]))
        return svm.score(normalize(new), y[test])

    scores = Counter()
    for name, test in product(PAPER_METHODS, range(len(X))):
        train = [s for s in range(len(X)) if s != test]
        maps = spent.around("alignment", aligned)(name, test, train)
        scores[name] += spent.around("classifier", accuracy)(*maps, test, train) / len(X)
    return spent, scores


def _own_steps(table, files):
    """Seconds in the two steps that the peer has as well."""
    spent = _Clocks()
    with (
        patch.object(GroupAligner, "maps", spent.around("alignment", GroupAligner.maps)),
        patch.object(GroupAligner, "products", spent.around("alignment", GroupAligner.products)),
        patch.object(GroupDecoder, "fit", spent.around("classifier", GroupDecoder.fit)),
    ):
        across(table, **files, method=PAPER_METHODS, jobs=1)
    return spent


def whole_study():
    """MDTB, every fold of every method on both sides, with nothing scaled."""
    table = real_data() / "mdtb/same-tasks.tsv"
    files = {"mask": table.with_name("mask.nii.gz"), "atlas": table.with_name("parcels.nii.gz")}
    spent, theirs = _peer_study(table)
    with tempfile.TemporaryDirectory() as out:
        flags = [word for key, path in files.items() for word in (f"--{key}", path)]
        cost = command("across", table, out, *flags, "--jobs", 1, "--method", *PAPER_METHODS)
        ours = pd.read_csv(Path(out, "scores.tsv"), sep="\t").groupby("method")["accuracy"].mean()
    scores = ", ".join(f"{name} {ours[name]:.3f} ({theirs[name]:.3f})" for name in PAPER_METHODS)
    yield row("Five methods on MDTB, strict folds", cost.cpu, spent.total(), f"{cost}; {scores}")
    for step, time in _own_steps(table, files).items():
        yield row(f"Its {step}", time, spent[step])


def paper_size():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table, *files = groups.write_table(folder, groups.schaefer_3mm())
        for protocol in ("paper", "nested"):
            options = ["--protocol", protocol, "--jobs", 1, "--method", *PAPER_METHODS]
            cost = command("across", table, folder / protocol, *files, *options)
            scores = pd.read_csv(folder / protocol / "scores.tsv", sep="\t")
            remarks = f"{cost}; mean accuracy {scores['accuracy'].mean():.2f}"
            case = f"`across --protocol {protocol}`, 13 subjects, 400 parcels (simulated, CPU)"
            yield row(case, cost.cpu, None, remarks)


def default_template():
    with tempfile.TemporaryDirectory() as name:
        table, *files = groups.write_table(Path(name), groups.schaefer_3mm())
        auto, ot = (
            command("across", table, Path(name, method), *files, "--jobs", 1, "--method", method)
            for method in ("template-auto", "template-ot")
        )
    case = "`across --method template-auto`, 13 subjects, 400 parcels (simulated, CPU)"
    yield row(case, auto.cpu, ot.cpu, f"{auto}; the peer is our `template-ot`")


CASES = [transport, procrustes, whole_study, paper_size, default_template]
