"""The default decoder on real data: its errors and its cost beside the strongest peers."""

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score, permutation_test_score
from sklearn.svm import SVC, LinearSVC

import fmridecode
from benchmarks.measure import real_data, row, timed
from fmridecode.pipeline.inputs import open_input
from fmridecode.pipeline.problems import subject_problem
from fmridecode.settings.commands import WithinSettings, resolve

LEAST_ERROR = 0.02
PEER_PERMUTATIONS = 2


def _sets():
    root = real_data()
    mdtb = pd.read_csv(root / "mdtb/same-tasks.tsv", sep="\t").drop(columns="use")
    mdtb["path"] = [str(root / "mdtb" / name) for name in mdtb["path"]]
    return {
        "Haxby slice": (root / "haxby-slice", {}),
        "Bimanual": (root / "bimanual/maps.tsv", {}),
        "Finger speed": (root / "finger-speed/maps.tsv", {}),
        "Memory, one item": (root / "memory/trials.tsv", {"where": {"task": "one-item"}}),
        "Memory, two items": (root / "memory/trials.tsv", {"where": {"task": "two-items"}}),
        "Localizer": (root / "localizer", {"classes": {"heard": "*audio", "seen": "*video"}}),
        "MDTB, two runs": (mdtb, {"mask": root / "mdtb/mask.nii.gz"}),
    }


def _problems(given, options):
    settings = resolve(WithinSettings, options)
    source = open_input(given, settings)
    return (subject_problem(source, name, settings, [])[0] for name in source.subjects)


def _ledoit_wolf(X):
    """`sklearn.covariance.ledoit_wolf_shrinkage`, from the products of the rows."""
    (n, p), gram = X.shape, X @ X.T
    squares = np.sum(gram**2) / n**2
    error = (np.sum(gram.diagonal() ** 2) / n - squares) / n
    return min(error / (squares - (gram.trace() / n) ** 2 / p), 1)


def _discriminant(X, y, new):
    """scikit-learn's shrinkage discriminant. Many voxels take its own formulas through Woodbury."""
    counts = np.bincount(y)
    if counts.min() < 2:  # it has no covariance to estimate, and the means are all there is
        means = np.array([X[y == c].mean(axis=0) for c in range(len(counts))])
        return (new @ means.T - np.sum(means**2, axis=1) / 2).argmax(axis=1)
    if X.shape[1] < 100:
        return LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto").fit(X, y).predict(new)
    rows, diagonal, means = [], 0, []
    for code in range(len(counts)):
        own = X[y == code].astype(float)
        means.append(own.mean(axis=0))
        residuals, spread = own - means[-1], own.std(axis=0)
        shrinkage = _ledoit_wolf(residuals / spread)
        rows.append(residuals * np.sqrt((1 - shrinkage) / len(y)))
        diagonal = diagonal + len(own) / len(y) * shrinkage * spread**2
    rows, means = np.vstack(rows), np.array(means)
    system = rows / diagonal @ rows.T + np.eye(len(rows))
    weights = (means - np.linalg.solve(system, rows / diagonal @ means.T).T @ rows) / diagonal
    return (new @ weights.T - np.sum(weights * means, axis=1) / 2).argmax(axis=1)


def _svm(X, y, new):
    return SVC(kernel="precomputed", class_weight="balanced").fit(X @ X.T, y).predict(new @ X.T)


def _one_against_rest(X, y, new):
    # The same problem in the span of the samples, where the solver is far quicker.
    basis = np.linalg.qr(X.T)[0]
    model = LinearSVC(class_weight="balanced", dual=X.shape[1] > len(X))  # its choice for X itself
    return model.fit(X @ basis, y).predict(new @ basis)


def _peer_score(peer, problem):
    partition = problem.partition
    X, y = problem.version(not partition.one_run).patterns, partition.codes
    predicted = [peer(X[f.train], y[f.train], X[f.test]) for f in partition.folds]
    tested = np.concatenate([fold.test for fold in partition.folds])
    return balanced_accuracy_score(y[tested], np.concatenate(predicted))


def accuracy():
    ratios = []
    for name, (given, options) in _sets().items():
        ours = fmridecode.within(
            given, decoder=["ensemble", "linear"], permutations=0, jobs=1, **options
        )
        ours = ours.scores.groupby("method")["score"].mean()
        scores = [
            [_peer_score(p, own) for p in (_discriminant, _svm, _one_against_rest)]
            for own in _problems(given, options)
        ]
        peers = np.mean(scores, axis=0)
        errors = np.maximum([1 - ours["ensemble"], 1 - peers.max()], LEAST_ERROR)
        ratios.append(errors[0] / errors[1])
        remarks = "linear {:.3f}; discriminant {:.3f}, SVC {:.3f}, LinearSVC {:.3f}"
        remarks = remarks.format(ours["linear"], *peers)
        scores = f"{ours['ensemble']:.3f} | {peers.max():.3f}"
        yield f"| {name} | {scores} | {ratios[-1]:.2f} | {remarks} |"
    yield f"| Geometric mean of the errors' ratio | | | {np.exp(np.mean(np.log(ratios))):.2f} | |"


def cost():
    path, options = real_data() / "memory/one-item.tsv", {"participant_label": "01"}
    problem = next(_problems(path, options))
    given = SVC(kernel="linear"), problem.features.patterns, problem.partition.codes
    folds = {"groups": problem.partition.runs, "cv": LeaveOneGroupOut()}
    ours, result = timed(lambda: fmridecode.within(path, decoder="ensemble", jobs=1, **options), 3)
    peer, _ = timed(lambda: cross_val_score(*given, **folds), 3)
    remarks = (
        f"`within` with its test (p = {result.scores['p_value'][0]:.1g}); one untested SVC score"
    )
    yield row("Memory, 320 trials", ours, peer, remarks)
    tested, _ = timed(
        lambda: permutation_test_score(*given, **folds, n_permutations=PEER_PERMUTATIONS)
    )
    remarks = f"permutation_test_score with 199, scaled from {PEER_PERMUTATIONS}"
    yield row("The same", ours, tested * 200 / (PEER_PERMUTATIONS + 1), remarks)


CASES = [accuracy, cost]
