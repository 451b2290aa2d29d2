from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fmridecode
from fmridecode.align.group import GroupAligner, Target
from fmridecode.align.methods import method_named
from fmridecode.align.recipes import Recipe
from fmridecode.data.atlas import Atlas
from fmridecode.data.group import Group, Member
from fmridecode.data.samples import Samples
from fmridecode.data.space import VolumeSpace
from fmridecode.evaluate.across.scoring import evaluate_across

METHODS = ["anatomical", "pairwise-procrustes", "pairwise-ot", "template-procrustes", "template-ot"]
EVERY = [*METHODS, "template-auto", "pairwise-ridge", "template-ridge", "template-srm"]
PARCELS = np.repeat([1, 2, 3], 16)


def make_group(seed=0, n_subjects=4):
    rng = np.random.default_rng(seed)
    space = VolumeSpace.from_mask(np.ones((3, 4, 4)), np.eye(4))
    common, members = rng.normal(size=(36, 48)), []
    for name in "abcdefgh"[:n_subjects]:
        maps = common[:, np.argsort(PARCELS + rng.random(48))] + 0.5 * rng.normal(size=common.shape)
        rows = pd.DataFrame({"subject": name, "run": "", "condition": list("uvwxyz")})
        maps = maps.astype(np.float32)
        members.append(Member(name, maps[:30], Samples(maps[30:], rows, space)))
    return Group(members, [f"c{i}" for i in range(30)], space, Atlas(PARCELS))


@pytest.mark.parametrize("n_subjects", [2, 5])
def test_alignment_undoes_shuffled_voxels(n_subjects):
    scores = evaluate_across(make_group(n_subjects=n_subjects), EVERY, strict=True).scores
    means = scores.groupby("method")["accuracy"].mean()
    assert means["anatomical"] < 0.6
    assert means.drop("anatomical").min() > 0.9


@pytest.mark.parametrize("strict", [False, True])
def test_a_test_subjects_labels_change_none_of_their_predictions(strict):
    group, other = make_group(), make_group()
    other.members[1].decoded.rows["condition"] = list("vwxyzu")
    found = [evaluate_across(g, EVERY, strict).predictions for g in (group, other)]
    first, second = (table["predicted"][table["subject"] == "b"] for table in found)
    assert first.tolist() == second.tolist()


@pytest.mark.parametrize("name", ["anatomical", "pairwise-procrustes", "template-ot"])
def test_a_fold_is_decoded_as_if_its_other_subjects_were_absent(rng, name):
    group = make_group(n_subjects=7)
    for member in group.members:  # so that predictions hang on what was trained on
        member.decoded.values[:] = rng.normal(size=(6, 48))

    def first_subject(members, n_folds=None):
        chosen = replace(group, members=members)
        found = evaluate_across(chosen, [name], True, permutations=0, n_folds=n_folds).predictions
        return found["predicted"][found["subject"] == "a"].tolist()

    others = [member for member in group.members if member.name not in "dg"]
    assert first_subject(group.members, 3) == first_subject(others) != first_subject(group.members)


def test_grouped_folds_score_and_test_each_subject():
    found = evaluate_across(make_group(n_subjects=7), METHODS, True, permutations=19, n_folds=3)
    assert found.scores["fold"].tolist() == [1, 2, 3, 1, 2, 3, 1] * len(METHODS)
    assert found.scores.query("method != 'anatomical'")["accuracy"].min() > 0.8
    assert found.tables["group"]["p_any"][1:].tolist() == [0.05] * 4
    assert (found.tables["comparisons"]["dof"] == 2).all()


@pytest.mark.parametrize("name", ["template-procrustes", "template-ot"])
def test_folds_compute_what_the_estimators_do(name):
    aligner, method = GroupAligner.of(group := make_group()), method_named(name)
    pairs = zip(aligner.units, group.members, strict=True)
    sets = [(u.normalise(m.alignment), u.normalise(m.decoded.values)) for u, m in pairs]
    grams = aligner.products(
        "", Recipe.of(method), [Target((s,)) for s in range(4)] + [Target((0, 1, 2, 3))]
    )

    def close(gram, maps):
        expected = np.vstack(maps) @ np.vstack(maps).T
        return np.linalg.norm(gram - expected) < 0.02 * np.linalg.norm(expected)

    pieces = fmridecode.Piecewise(method, PARCELS)
    assert close(
        grams[2],
        [z if z is sets[2][1] else pieces.fit(x, sets[2][0]).transform(z) for x, z in sets],
    )
    template = fmridecode.Template(method, PARCELS).fit([x for x, _ in sets])
    assert close(grams[4], [template.align(x).transform(z) for x, z in sets])


def test_several_parcellations_are_saved_as_they_were_scored():
    group, name = make_group(), "template-ridge"
    one, three = (
        evaluate_across(group, [name], True, permutations=0, saved=name, parcellations=count)
        for count in (1, 3)
    )
    labels = np.vstack([PARCELS, three.model.other_parcels_])
    assert len({(row[:, None] == row).tobytes() for row in labels}) == 3
    carried = [three.model.align(m.alignment).transform(m.decoded.values) for m in group.members]
    t = stats.ttest_1samp(three.model.units_.normalise(np.array(carried)), 0).statistic
    np.testing.assert_allclose(t, three.maps[0].values, rtol=0.01, atol=0.01)
    assert not np.allclose(t, one.maps[0].values, rtol=0.1)
    with pytest.raises(fmridecode.InputError, match="coordinates"):
        fmridecode.Template(method_named(name), PARCELS, parcellations=2).fit(carried)


def test_a_strict_template_ignores_the_test_subject():
    group, other = make_group(), make_group()
    other.members[3].alignment[:] = other.members[3].alignment[::-1]
    targets = [Target((0, 1, 2)), Target((0, 1, 2, 3))]
    grams = [
        GroupAligner.of(g).products("", Recipe.of(method_named("template-ot")), targets)
        for g in (group, other)
    ]
    change = np.abs(grams[0] - grams[1])[:, :18, :18].max(axis=(1, 2))
    assert change[0] < 1e-3 < 0.1 < change[1]


@pytest.mark.parametrize(
    ("table", "fmralign"),
    [
        ("mdtb/same-tasks.tsv", [0.491, 0.589, 0.578, 0.595, 0.546]),
        ("mdtb/other-tasks.tsv", [0.542, 0.494, 0.589, 0.524, 0.560]),
        ("sherlock/scenes.tsv", [0.280, 0.357, 0.362, 0.483, 0.367]),
    ],
)
def test_real_tables_score_as_with_fmralign(real_data, table, fmralign):
    path = real_data / table
    files = {"mask": path.with_name("mask.nii.gz"), "atlas": path.with_name("parcels.nii.gz")}
    scores = fmridecode.across(path, protocol="paper", method=METHODS, jobs=1, **files).scores
    assert (
        scores.groupby("method")["accuracy"].mean()[METHODS] >= np.subtract(fmralign, 0.03)
    ).all()


@pytest.mark.parametrize("centred", [False, True])
def test_noise_scores_chance(rng, centred):
    scores = []
    for _ in range(6):
        group = make_group(n_subjects=6)
        for member in group.members:
            for maps in (member.alignment, member.decoded.values):
                maps[:] = rng.normal(size=maps.shape)
                maps -= centred * maps.mean(axis=0)
        scores.append(evaluate_across(group, EVERY[5:], strict=True).scores)
    assert abs(pd.concat(scores).groupby("method")["accuracy"].mean() - 1 / 6).max() < 0.09


@pytest.mark.parametrize(
    ("table", "best_of_fmralign"),
    [
        ("mdtb/same-tasks.tsv", 0.595),
        ("mdtb/other-tasks.tsv", 0.589),
        ("sherlock/scenes.tsv", 0.483),
    ],
)
def test_the_default_beats_fmralign(real_data, table, best_of_fmralign):
    path = real_data / table
    files = {"mask": path.with_name("mask.nii.gz"), "atlas": path.with_name("parcels.nii.gz")}
    scores = fmridecode.across(path, method="template-auto", jobs=1, **files).scores
    assert scores.groupby("method")["accuracy"].mean()["template-auto"] >= best_of_fmralign
