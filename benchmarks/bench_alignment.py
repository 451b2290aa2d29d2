"""What each part of `template-auto` contributes, and whether it harms aligned groups."""

import numpy as np
import pandas as pd

import fmridecode
from benchmarks.measure import real_data
from fmridecode.data.atlas import compact_regions
from fmridecode.data.group import Group, Member
from fmridecode.data.samples import Samples
from fmridecode.data.space import VolumeSpace
from fmridecode.evaluate.across.scoring import evaluate_across

METHODS = ["anatomical", "template-procrustes", "template-ot", "template-ridge", "template-auto"]
HEADER = f"| Data | {' | '.join(f'`{name}`' for name in METHODS)} |"


def _row(name, scores):
    means = scores.groupby("method")["accuracy"].mean().reindex(METHODS)
    return f"| {name} | {' | '.join(f'{mean:.3f}' for mean in means)} |".replace("nan", "")


def tables(**options):
    for table in ("mdtb/same-tasks.tsv", "mdtb/other-tasks.tsv", "sherlock/scenes.tsv"):
        path = real_data() / table
        files = {"mask": path.with_name("mask.nii.gz"), "atlas": path.with_name("parcels.nii.gz")}
        found = fmridecode.across(path, **files, **{"method": METHODS} | options, permutations=0)
        yield _row(table, found.scores)


def parcellations():
    for line in tables(method=["template-auto"], parcellations=4):
        yield line.replace(".tsv", ".tsv, 4 parcellations")


def pain():
    atlas = next(real_data().glob("atlases/schaefer400/*2mm.nii.gz"))
    result = fmridecode.across(real_data() / "pain/maps.tsv", atlas=atlas, method=METHODS)
    yield _row("pain/maps.tsv", result.scores)


def _group(rng, n_align, rank, related, moved, n_subjects=10, noise=5.5):
    """Alignment maps mix `rank` sources, and so do decoded ones if `related`."""
    space = VolumeSpace.from_mask(np.ones((10, 10, 6)), np.diag([3.0, 3, 3, 1]))
    atlas = compact_regions(space.coordinates, 4)
    sources = rng.normal(size=(2, rank, len(space))) / rank**0.5
    common = rng.normal(size=(n_align, rank)) @ sources[0]
    decoded = rng.normal(size=(12, rank)) @ sources[0 if related else 1]
    members = []
    for name in map(str, range(n_subjects)):
        order = np.arange(len(space))
        for columns in atlas.regions().values():
            chosen = columns[rng.random(len(columns)) < moved]
            order[chosen] = rng.permutation(chosen)
        first, second = (
            (maps[:, order] + size * rng.normal(size=maps.shape)).astype(np.float32)
            for maps, size in ((common, 1.5), (decoded, noise))
        )
        rows = pd.DataFrame({"subject": name, "run": "", "condition": list("ABCDEFGHIJKL")})
        members.append(Member(name, first, Samples(second, rows, space)))
    return Group(members, [f"map {i}" for i in range(n_align)], space, atlas)


def simulated():
    rng = np.random.default_rng(0)
    for name, *design in [
        ("Aligned, 8 maps", 8, 50, True, 0),
        ("Aligned, 40 maps of 10 sources", 40, 10, True, 0),
        ("Aligned, decoded maps from other sources", 40, 10, False, 0),
        ("Aligned, 200 unrelated maps", 200, 200, False, 0),
        ("Half the voxels shuffled", 40, 10, True, 0.5),
        ("All voxels shuffled, decoded maps from other sources", 200, 200, False, 1),
        ("All voxels shuffled, 10 maps", 10, 10, True, 1),
        ("All voxels shuffled, 100 maps", 100, 30, True, 1),
        ("All voxels shuffled, 4 subjects", 40, 10, True, 1, 4),
        ("Aligned, decoded maps from other sources, 4 subjects", 40, 10, False, 0, 4),
        ("All voxels shuffled, 30 subjects in 5 folds", 40, 10, True, 1, 30),
    ]:
        groups = [_group(rng, *design) for _ in range(3)]
        n_folds = 5 if len(groups[0].members) > 10 else None
        found = [evaluate_across(g, METHODS, True, permutations=0, n_folds=n_folds) for g in groups]
        yield _row(f"{name} (simulated)", pd.concat(each.scores for each in found))


def _noise(rng):
    """Five subjects whose alignment maps correspond, and whose 4 x 3 decoded maps are noise."""
    space = VolumeSpace.from_mask(np.ones((4, 4, 3)), np.diag([3.0, 3, 3, 1]))
    common, members = rng.normal(size=(12, len(space))), []
    for name in "abcde":
        first, second = rng.normal(size=(2, *common.shape)).astype(np.float32)
        first += common[:, rng.permutation(len(space))]
        conditions = rng.permutation(list("ABCD" * 3))
        rows = pd.DataFrame({"subject": name, "run": "", "condition": conditions})
        members.append(Member(name, first, Samples(second, rows, space)))
    atlas = compact_regions(space.coordinates, 1)
    return Group(members, [f"map {i}" for i in range(12)], space, atlas)


def noise():
    rng, accuracies, p_values = np.random.default_rng(0), [], []
    for seed in range(100):
        found = evaluate_across(_noise(rng), ["template-auto"], True, permutations=19, seed=seed)
        accuracies.append(found.scores["accuracy"].mean())
        p_values.append(found.tables["group"]["p_any"].item())
    yield f"| Noise, chance 0.25 (simulated) | | | | | {np.mean(accuracies):.3f} |"
    yield f"| Its share of p <= 0.05 | | | | | {np.mean(np.array(p_values) <= 0.05):.2f} |"


CASES = [tables, parcellations, pain, simulated, noise]
