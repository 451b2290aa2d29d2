"""Write the manual's simulated inputs to ``examples/`` in the working folder."""

import json
from itertools import product
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.datasets import load_mni152_brain_mask
from scipy.io import savemat
from scipy.ndimage import gaussian_filter

from fmridecode.features.response import responses

SHAPE = (8, 12, 6)
AFFINE = nib.affines.from_matvec(4 * np.eye(3), [-14, -90, 0])
NAMES = ["posterior", "middle", "anterior"]
LABELS = 1 + np.indices(SHAPE)[1] // 4
POSTERIOR, MIDDLE = LABELS == 1, LABELS == 2
LEFT = np.indices(SHAPE)[0] < SHAPE[0] // 2
T_R = 2.0
EXEMPLARS = {"animal": ["cat", "dog", "cow", "hen"], "tool": ["saw", "axe", "file", "drill"]}
CONDITIONS = ["cat", "dog", "hammer", "saw"]


def write_examples(folder: Path) -> None:
    writers = [write_study, write_spm_models, write_patients, write_movie, write_whole_brains]
    for write, rng in zip(writers, np.random.default_rng(0).spawn(len(writers)), strict=True):
        write(folder, rng)
    save_image(folder / "rois.nii.gz", LABELS)
    save_table(folder / "rois.tsv", pd.DataFrame({"index": [1, 2, 3], "name": NAMES}))


def write_study(folder: Path, rng: np.random.Generator) -> None:
    """A BIDS derivative, in which animals and tools are shown as pictures and as words."""
    for subject in subjects(6):
        patterns = fields(rng, 6) * rng.uniform(0.8, 1.2)
        for run in range(1, 5):
            events = trials(rng)
            times = T_R * np.arange(108)
            courses = responses(events["onset"].to_numpy(), events["duration"].to_numpy(), times)
            signal = np.tensordot(courses, trial_patterns(events, patterns), axes=1)
            stem = f"{folder}/study/{subject}/func/{subject}_task-objects_run-{run}"
            bold = Path(f"{stem}_space-MNI152NLin2009cAsym_desc-preproc_bold.nii")
            save_image(bold, 1000 + 10 * (signal + fields(rng, len(times))))
            bold.with_suffix(".json").write_text(json.dumps({"RepetitionTime": T_R}))
            save_table(Path(f"{stem}_events.tsv"), events)
    description = {
        "Name": "Simulated examples",
        "BIDSVersion": "1.9.0",
        "DatasetType": "derivative",
        "Simulated": True,
    }
    (folder / "study/dataset_description.json").write_text(json.dumps(description))


def trials(rng: np.random.Generator) -> pd.DataFrame:
    rows = [
        (category, exemplar, form)
        for category, exemplars in EXEMPLARS.items()
        for exemplar, form in product(exemplars, ["picture", "word"])
    ]
    events = pd.DataFrame(rng.permutation(rows), columns=["trial_type", "exemplar", "format"])
    events.insert(0, "onset", 10.0 + 12 * events.index)
    events.insert(1, "duration", 2.0)
    events["rating"] = rng.uniform(1, 9, len(events)).round(1)
    events["direction"] = rng.integers(360, size=len(events))
    return events


def trial_patterns(events: pd.DataFrame, patterns: np.ndarray) -> np.ndarray:
    """Only the middle region has one pattern of the category for pictures and words."""
    category = np.where(events["trial_type"] == "animal", 0.25, -0.25)
    is_picture = events["format"] == "picture"
    angle = np.radians(events["direction"])
    effects = [
        (2 * category * is_picture, POSTERIOR & LEFT),
        (2 * category * ~is_picture, POSTERIOR & ~LEFT),
        (category, MIDDLE),
        (0.15 * (events["rating"] - 5), MIDDLE),
        (0.5 * np.cos(angle), POSTERIOR),
        (0.5 * np.sin(angle), POSTERIOR),
    ]
    return sum(
        np.multiply.outer(np.asarray(size), pattern * region)
        for (size, region), pattern in zip(effects, patterns, strict=True)
    )


def write_spm_models(folder: Path, rng: np.random.Generator) -> None:
    """A beta per condition and session, and the fields of SPM.mat that describe them."""
    sessions = range(1, 7)
    names = [f"Sn({session}) {name}*bf(1)" for session, name in product(sessions, CONDITIONS)]
    files = [f"beta_{number + 1:04d}.nii" for number in range(len(names))]
    causes = structures("name", [np.array([name], object) for name in CONDITIONS])
    model = {
        "Sess": structures("U", [causes for _ in sessions]),
        "Vbeta": structures("fname", files),
        "xBF": {"name": "hrf", "order": 1, "UNITS": "secs"},
        "xX": {"name": np.array(names, object)},
    }
    for subject in subjects(6):
        kinds = np.repeat(fields(rng, 2), 2, axis=0)  # the animals are alike, and so are the tools
        patterns = 0.25 * (kinds + fields(rng, len(CONDITIONS))) * POSTERIOR
        betas = np.concatenate([patterns for _ in sessions]) + fields(rng, len(files))
        for file, beta in zip(files, betas, strict=True):
            save_image(folder / "glm" / subject / file, beta)
        savemat(folder / "glm" / subject / "SPM.mat", {"SPM": model})


def write_patients(folder: Path, rng: np.random.Generator) -> None:
    """A map for each of 60 people, which shows their group, their age and their site."""
    people = pd.DataFrame({"participant_id": subjects(60)})
    people["group"] = ["patient", "control"] * 30
    people["site"] = np.repeat(["north", "south", "west"], 20)
    people["age"] = rng.integers(20, 70, len(people))
    disease, ageing = fields(rng, 2)
    maps = fields(rng, len(people)) + 0.3 * np.repeat(fields(rng, 3), 20, axis=0)
    maps[people["group"] == "patient"] += 0.25 * disease * MIDDLE
    maps += np.multiply.outer(people["age"].to_numpy() / 100, ageing)
    table = pd.DataFrame({"subject": people["participant_id"]})
    table["path"] = table["subject"] + ".nii"
    for path, values in zip(table["path"], maps, strict=True):
        save_image(folder / "patients" / path, values)
    save_table(folder / "patients/maps.tsv", table)
    save_table(folder / "patients/participants.tsv", people)


def write_movie(folder: Path, rng: np.random.Generator) -> None:
    """A movie and task maps that mix the same 8 networks, whose voxels differ between people."""
    networks = fields(rng, 8)
    movie = rng.normal(size=(40, len(networks)))
    task = 0.3 * np.tile(rng.normal(size=(len(CONDITIONS), len(networks))), (4, 1))
    rows = []
    for subject in subjects(11):
        own = 0.06 * networks + 0.2 * fields(rng, len(networks))
        for name, weights in {"movie": movie, "task": task}.items():
            maps = np.tensordot(weights, own, axes=1) + fields(rng, len(weights))
            save_image(folder / f"movie/{subject}_{name}.nii", maps)
        rows.append((subject, f"{subject}_movie.nii", None, None, "align"))
        for volume, condition in enumerate(CONDITIONS * 4):
            rows.append((subject, f"{subject}_task.nii", str(volume), condition, "decode"))
    table = pd.DataFrame(rows, columns=["subject", "path", "volume", "condition", "use"])
    is_new = table["subject"] == "sub-11"
    save_table(folder / "movie/maps.tsv", table[~is_new])
    save_table(folder / "movie/newcomer.tsv", table[is_new])


def write_whole_brains(folder: Path, rng: np.random.Generator) -> None:
    """Coarse maps of faces and houses, which differ near the fusiform gyri."""
    mask = load_mni152_brain_mask(resolution=6)
    x, y, z = nib.affines.apply_affine(mask.affine, np.indices(mask.shape).T).T
    fusiform = np.hypot(np.hypot(np.abs(x) - 36, y + 52), z + 14) < 16
    rows = []
    for subject in subjects(12):
        patterns = 0.45 * rng.normal(size=(2, *mask.shape)) * fusiform
        maps = np.tile(patterns, (6, 1, 1, 1)) + rng.normal(size=(12, *mask.shape))
        save_image(folder / f"brains/{subject}.nii.gz", maps * mask.get_fdata(), mask.affine)
        for volume, (run, condition) in enumerate(product(range(1, 7), ["face", "house"])):
            rows.append((subject, f"{subject}.nii.gz", volume, condition, run))
    table = pd.DataFrame(rows, columns=["subject", "path", "volume", "condition", "run"])
    save_table(folder / "brains/maps.tsv", table)


def subjects(count: int) -> list[str]:
    return [f"sub-{number:02d}" for number in range(1, count + 1)]


def fields(rng: np.random.Generator, count: int) -> np.ndarray:
    """(count, *SHAPE) slightly smooth noise of unit variance."""
    values = gaussian_filter(rng.normal(size=(count, *SHAPE)), 0.5, mode="wrap", axes=(1, 2, 3))
    return values / values.std()


def structures(field: str, values: list) -> np.ndarray:
    """A MATLAB structure array with one field."""
    return np.array([(value,) for value in values], [(field, object)])


def save_image(path: Path, values: np.ndarray, affine: np.ndarray = AFFINE) -> None:
    """One map, or several along the first axis."""
    path.parent.mkdir(parents=True, exist_ok=True)
    volumes = np.moveaxis(values, 0, -1) if values.ndim == 4 else values
    image = nib.Nifti1Image(volumes.astype(np.float32), affine)
    image.set_sform(affine, "mni")
    nib.save(image, path)


def save_table(path: Path, table: pd.DataFrame) -> None:
    table.to_csv(path, sep="\t", index=False, na_rep="n/a")


if __name__ == "__main__":
    write_examples(Path("examples"))
