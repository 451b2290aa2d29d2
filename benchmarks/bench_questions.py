"""Cross-decoding, left-out values, single runs and regions: their nulls, peers and cost."""

import os
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score, permutation_test_score
from sklearn.svm import SVC, LinearSVC

import fmridecode
from benchmarks import designs
from benchmarks.measure import command, real_data, row, timed

N_DRAWS = 200
DECODERS = os.environ.get("DECODERS", "ensemble linear").split()
PEER_REGIONS = 20
# The fewest refits that can reach 0.05; the default 199 would take hours. `linear` keeps 1,000.
_QUICK = {"decoder": DECODERS, "permutations": 19}


def _factorial(rng, n_runs=4):
    items = np.concatenate([rng.permutation(24) for _ in range(n_runs)])
    runs = np.arange(len(items)) // 24
    rows = pd.DataFrame(
        {"run": runs, "hand": items // 12, "item": items % 12, "condition": items % 2}
    )
    noise = lfilter([1], [1, -0.4], rng.normal(size=(len(rows), 40)), axis=0)
    return noise + rng.normal(size=(n_runs, 40))[runs], rows


def _rates(name, scores, column="p_value"):
    for method, own in scores.groupby("method", sort=False):
        rate, excess = (own[column] <= 0.05).mean(), (own["score"] - own["chance"]).mean()
        found = f"{rate:.1%} of {own[column].count()} significant; {excess:+.3f} above chance"
        yield f"| {name}, {method} (simulated) | | | | {found} |"


def nulls():
    rng = np.random.default_rng(2)
    for name, effect, options in [
        ("Only the training hand has patterns", "hand", {"train": {"hand": 0}}),
        ("Exemplars have patterns, categories none", "item", {"leave_out": "item"}),
    ]:
        X, rows = {}, {}
        for subject in range(N_DRAWS):
            noise, own = _factorial(rng)
            evoked = rng.normal(size=(12, 40))[own["item"]]
            X[subject] = noise + (
                evoked * (own[["hand"]] == 0).to_numpy() if effect == "hand" else evoked
            )
            rows[subject] = own
        study = fmridecode.from_arrays(X, rows)
        yield from _rates(name, fmridecode.within(study, **_QUICK, **options).scores)
    with tempfile.TemporaryDirectory() as folder:
        for subject in range(N_DRAWS):
            run = designs.timed(
                rng.permutation(list("AB" * 30)), rng.uniform(3, 8, 60).cumsum(), 1.0
            )
            designs.write_subject(folder, subject, [run], designs.patterns(rng, "AB", 5, True), rng)
        yield from _rates("One run", fmridecode.within(folder, **_QUICK).scores)


def familywise():
    rng, groups, subjects = np.random.default_rng(3), [], []
    regions = {str(number): np.arange(40) // 8 == number for number in range(5)}
    for _ in range(N_DRAWS):
        X, rows = zip(*(_factorial(rng, 2) for _ in range(6)), strict=True)
        study = fmridecode.from_arrays(dict(enumerate(X)), dict(enumerate(rows)))
        result = fmridecode.within(study, rois=regions, decoder=DECODERS, jobs=1)
        least = {"p_corrected": "min", "score": "mean", "chance": "mean"}
        groups.append(result.tables["group"].groupby("method", as_index=False).agg(least))
        subjects.append(result.scores.groupby(["subject", "method"], as_index=False).agg(least))
    yield from _rates("Any of 5 regions in a group of 6", pd.concat(groups), "p_corrected")
    yield from _rates("Any of 5 regions in a subject", pd.concat(subjects), "p_corrected")


def hands():
    path, plain = real_data() / "bimanual/maps.tsv", []
    for _, own in pd.read_csv(path, sep="\t").groupby("subject"):
        values = nib.load(path.with_name(own["path"].iloc[0])).get_fdata()
        X = pd.DataFrame(np.nan_to_num(values.reshape(-1, values.shape[-1]).T), own.index)
        X -= X.groupby([own["run"], own["hand"]]).transform("mean")
        for run in own["run"].unique():
            train = (own["run"] != run) & (own["hand"] == "A")
            test = (own["run"] == run) & (own["hand"] == "B")
            ridge = RidgeClassifierCV(np.geomspace(1e-2, 1e6, 17)).fit(
                X[train], own["finger"][train]
            )
            plain.append(ridge.score(X[test], own["finger"][test]))
    question = {"target": "finger", "train": {"hand": "A"}, "test": {"hand": "B"}}
    scores = fmridecode.within(path, decoder=DECODERS, **question).scores
    ours = scores.groupby("method")["score"].mean().round(3).to_dict()
    yield f"| Fingers across hands | {ours} | {np.mean(plain):.3f} | | RidgeClassifierCV |"


def regions():
    from nilearn.maskers import NiftiMasker

    rng, atlas_file = (
        np.random.default_rng(4),
        next((real_data() / "atlases/schaefer400").glob("*.nii*")),
    )
    atlas = nib.load(atlas_file)
    labels, y, runs = np.asarray(atlas.dataobj), np.arange(96) % 8, np.arange(96) // 8
    values = np.zeros((*labels.shape, len(y)), np.float32)
    values[labels > 0] = rng.normal(size=(np.count_nonzero(labels), len(y)))
    image = nib.Nifti1Image(values, atlas.affine)
    with tempfile.TemporaryDirectory() as folder:
        image.to_filename(Path(folder, "maps.nii.gz"))
        table = pd.DataFrame({"subject": "01", "path": "maps.nii.gz", "condition": y, "run": runs})
        table.assign(volume=table.index).to_csv(
            path := Path(folder, "maps.tsv"), sep="\t", index=False
        )
        options = {"decoder": "linear", "permutations": 0, "jobs": 1}
        whole, _ = timed(lambda: fmridecode.within(path, **options), 2)
        ours, result = timed(lambda: fmridecode.within(path, rois=atlas_file, **options), 2)

    def theirs():
        for label in range(1, PEER_REGIONS + 1):
            mask = nib.Nifti1Image(np.uint8(labels == label), atlas.affine)
            X = NiftiMasker(mask).fit_transform(image)
            cross_val_score(LinearSVC(), X, y, groups=runs, cv=LeaveOneGroupOut())

    count = len(result.scores)
    remarks = (
        f"{ours / whole:.1f} times the whole brain; nilearn's masker on the image in memory and "
        f"LinearSVC, scaled from {PEER_REGIONS} regions"
    )
    yield row(
        f"{count} regions, 96 maps (simulated)",
        ours,
        timed(theirs)[0] * count / PEER_REGIONS,
        remarks,
    )


def _real_runs(pattern):
    return [pd.read_csv(path, sep="\t") for path in sorted((real_data() / "events").glob(pattern))]


def real_events():
    """Simulated images under three studies' own events."""
    rng = np.random.default_rng(6)

    def decoded(name, folder, **question):
        for own in fmridecode.within(folder, decoder=DECODERS, **question).scores.itertuples():
            found = f"{own.score:.3f}, where chance is {own.chance:.3f}; p = {own.p_value:.2g}"
            yield f"| {name}, {own.method} (simulated images) | | | | {found} |"

    with tempfile.TemporaryDirectory() as folder:
        runs = _real_runs("ds000117/sub-01/*/func/*events.tsv")
        kinds = designs.patterns(rng, ["FF", "UF", "SF"], 3)
        labels = pd.concat(runs)["trial_type"].dropna().unique()
        designs.write_subject(folder, "01", runs, {own: kinds[own[-2:]] for own in labels}, rng)
        classes = {kind: f"*{kind}" for kind in kinds}
        yield from decoded("ds000117, three face types", folder, classes=classes)
    with tempfile.TemporaryDirectory() as folder:
        evoked = designs.patterns(rng, range(1, 51), 1)
        for task, strength in ("perception", 1), ("imagery", 0.5):
            runs = _real_runs(f"ds001246/sub-01/*/func/*{task}_*events.tsv")
            own = {index: strength * pattern for index, pattern in evoked.items()}
            designs.write_subject(folder, "01", runs, own, rng, 3.0, task, "category_index")
        yield from decoded(
            "ds001246, perception to imagery",
            folder,
            target="category_index",
            where={"event_type": ["stimulus", "imagery"]},
            train={"task": "perception"},
            test={"task": "imagery"},
        )
    with tempfile.TemporaryDirectory() as folder:
        runs = _real_runs("ds004192/sub-01/*/func/*events.tsv")
        evoked = designs.patterns(rng, pd.concat(runs)["test_image_nr"].dropna().unique(), 15)
        designs.write_subject(folder, "01", runs, evoked, rng, 1.5, column="test_image_nr")
        yield from decoded("ds004192, repeated images", folder, target="test_image_nr")


def region_study(folder, n_subjects=20, n_regions=10):
    """Subjects of Memory's size: 20 runs of 16 trials, and regions of 700 voxels."""
    rng, affine, tables = np.random.default_rng(5), np.diag([2.0, 2, 2, 1]), []
    labels = np.repeat(np.arange(1, n_regions + 1, dtype=np.int16), 700)
    nib.Nifti1Image(labels.reshape(-1, 10, 10), affine).to_filename(folder / "rois.nii.gz")
    for subject in range(n_subjects):
        y = rng.permuted(np.tile(np.arange(4), (20, 4)), axis=1).ravel()
        X = rng.normal(size=(len(y), len(labels)))
        X += 0.5 * rng.normal(size=(len(y), 10)) @ rng.normal(size=(10, len(labels)))
        X += 0.015 * (labels - 1) * rng.normal(size=(4, len(labels)))[y]
        image = nib.Nifti1Image(np.float32(X).T.reshape(-1, 10, 10, len(y)), affine)
        image.to_filename(folder / f"{subject}.nii.gz")
        rows = {"subject": subject, "path": f"{subject}.nii.gz", "condition": y}
        rows |= {"volume": np.arange(len(y)), "run": np.arange(len(y)) // 16}
        tables.append(pd.DataFrame(rows))
    pd.concat(tables).to_csv(folder / "maps.tsv", sep="\t", index=False)
    return folder / "maps.tsv", folder / "rois.nii.gz"


def study():
    with tempfile.TemporaryDirectory() as name:
        table, rois = region_study(Path(name))
        ours = command("within", table, Path(name, "out"), "--rois", rois)
        rows = pd.read_csv(table, sep="\t").query("subject == 0")
        X = nib.load(Path(name, "0.nii.gz")).get_fdata().reshape(10, -1, len(rows))[5].T
    # A precomputed kernel is the quickest way to permute an SVM in scikit-learn.
    given = SVC(kernel="precomputed"), X @ X.T, rows["condition"]
    folds = {"groups": rows["run"], "cv": LeaveOneGroupOut(), "n_permutations": 199}
    peer, _ = timed(lambda: permutation_test_score(*given, **folds))
    remarks = (
        f"{ours}; 199 permutations of an SVM on a precomputed kernel, scaled from one region of "
        "one subject"
    )
    yield row("20 subjects, 10 regions (simulated)", ours.cpu, 200 * peer, remarks)


CASES = [nulls, familywise, hands, real_events, regions, study]
