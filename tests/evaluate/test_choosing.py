from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fmridecode.align.barycentre import barycentre
from fmridecode.align.blend import BUILDER
from fmridecode.align.group import GroupAligner, Target
from fmridecode.align.methods import method_named
from fmridecode.align.recipes import candidates
from fmridecode.data.atlas import Atlas
from fmridecode.data.group import Group, Member
from fmridecode.data.samples import Samples
from fmridecode.data.space import VolumeSpace
from fmridecode.evaluate.across import choosing
from fmridecode.evaluate.across.choosing import Chooser
from fmridecode.evaluate.across.scoring import evaluate_across
from fmridecode.evaluate.comparisons import AUTO
from fmridecode.log import facts

SPACE = VolumeSpace.from_mask(np.ones((3, 4, 4)), 3 * np.eye(4))


def make_group(rng, decoded_are_shuffled, noise=1.5, n_subjects=6):
    """The alignment maps always call for shuffling the voxels; the decoded maps may not."""
    common, members = rng.normal(size=(38, 48)), []
    for name in "abcdefgh"[:n_subjects]:
        order = rng.permutation(48)
        alignment = common[:30, order] + 0.3 * rng.normal(size=(30, 48))
        decoded = common[30:, order] if decoded_are_shuffled else common[30:]
        decoded = decoded + noise * rng.normal(size=decoded.shape)
        rows = pd.DataFrame({"subject": name, "run": "", "condition": list("stuvwxyz")})
        members.append(
            Member(name, np.float32(alignment), Samples(np.float32(decoded), rows, SPACE))
        )
    return Group(members, [f"c{i}" for i in range(30)], SPACE, Atlas(np.ones(48, int)))


def labels_of(group):
    return np.concatenate([m.decoded.rows["condition"].to_numpy(str) for m in group.members])


@pytest.mark.parametrize(("shuffled", "best"), [(False, "anatomical"), (True, "template-ot")])
def test_the_decoded_maps_decide_whether_to_align(rng, shuffled, best):
    methods = ["anatomical", "template-ot", AUTO]
    scores = evaluate_across(make_group(rng, shuffled), methods, True, permutations=0).scores
    means = scores.groupby("method")["accuracy"].mean()
    assert means[best] > means.min() + 0.3
    assert means[AUTO] >= means[best] - 0.05


def test_a_seeded_template_finds_voxels_that_do_not_correspond(rng):
    common = rng.normal(size=(100, 100))
    subjects = [
        common[:, rng.permutation(100)] + 1.5 * rng.normal(size=(100, 100)) for _ in range(8)
    ]
    method = method_named("template-ot")
    sides = list(map(method.side, subjects))

    def recovered(seeded):
        template = barycentre(method, subjects, sides, seeded=seeded).maps
        return np.corrcoef(common.T, template.T)[:100, 100:].max(axis=1).mean()

    assert recovered(True) > recovered(False) + 0.1


def test_a_gain_within_its_error_does_not_leave_anatomy(rng, monkeypatch):
    group = make_group(rng, False, n_subjects=3)
    chooser, unclear = Chooser(group, GroupAligner.of(group), AUTO), np.tile([0.11, 0.9], 8)
    for gain, choice in [(0, 0), (0.2, 1)]:
        chances = np.array([np.full(16, 0.5), unclear + gain])
        monkeypatch.setattr(chooser, "chances", lambda labels, train, chances=chances: chances)
        assert chooser.choose(labels_of(group), np.ones(24, bool)) == choice


def test_a_test_subjects_labels_change_neither_the_choice_nor_their_predictions(rng):
    group = make_group(rng, True, noise=6)  # so that the choice is a close one
    chooser, train = Chooser(group, GroupAligner.of(group), AUTO), np.arange(48) >= 8
    chances = chooser.chances(labels_of(group), train)
    before = evaluate_across(group, [AUTO], True, permutations=0).predictions
    group.members[0].decoded.rows["condition"] = list("zzstuvwx")
    after = evaluate_across(group, [AUTO], True, permutations=0).predictions
    np.testing.assert_array_equal(chooser.chances(labels_of(group), train), chances)
    pd.testing.assert_frame_equal(*(t[:8].drop(columns="condition") for t in (before, after)))


def test_the_groups_test_chooses_again_for_every_relabelling(rng, monkeypatch):
    seen, choose = set(), Chooser.choose

    def recording(self, labels, train):
        seen.add(("".join(labels), train.tobytes()))
        return choose(self, labels, train)

    monkeypatch.setattr(Chooser, "choose", recording)
    found = evaluate_across(make_group(rng, True, 0.5, 4), [AUTO], True, permutations=9)
    assert len(seen) == 1 + 4 * (1 + 9)
    assert found.tables["group"]["p_any"].tolist() == [0.1]


def test_blends_are_tried_as_they_are_then_used(rng):
    aligner, target = GroupAligner.of(make_group(rng, True)), Target((0, 1, 2, 3))
    recipes = [recipe for recipe in candidates(True).values() if recipe.builder is BUILDER]
    tried = aligner.blend_products("", [recipe.method for recipe in recipes], target)
    used = [aligner.products("", recipe, [target])[0] for recipe in recipes]
    np.testing.assert_allclose(tried, used, atol=1e-4 * tried.max())


def test_a_large_group_is_sampled_with_its_own_labels(rng, monkeypatch):
    monkeypatch.setattr(choosing, "_MOST_SUBJECTS", 6)
    monkeypatch.setattr(choosing, "_MOST_MAPS", 30)
    group = make_group(rng, False, n_subjects=8)
    found = evaluate_across(group, [AUTO], True, permutations=0, n_folds=2, saved=AUTO)
    assert found.model.method_.shares == (0, 0)


@pytest.mark.parametrize("shuffled", [False, True])
def test_the_saved_model_takes_the_groups_choice(rng, shuffled):
    whole = make_group(rng, shuffled, noise=1, n_subjects=7)
    group, new = replace(whole, members=whole.members[:6]), whole.members[6]
    found = evaluate_across(group, [AUTO], True, permutations=0, saved=AUTO)
    model, (chosen,) = found.model, facts(found.notes, "chosen_blend")
    assert repr(model.method_) == repr(candidates(True)[chosen].method)
    # The members, carried as newcomers would be, give the group map that was reported.
    carried = [model._aligned(model.align(m.alignment), m.decoded.values) for m in group.members]
    t = stats.ttest_1samp(carried, 0).statistic
    np.testing.assert_allclose(t, found.maps[0].values, rtol=0.02, atol=0.02)
    assert model.predict(model.align(new.alignment), new.decoded.values).tolist() == [*"stuvwxyz"]


@pytest.mark.parametrize(("conditions", "searched"), [("stuv", True), ("abcd", False)])
def test_few_alignment_maps_are_tried_only_if_they_show_the_conditions(rng, conditions, searched):
    group = make_group(rng, False)
    members = [
        replace(member, alignment=member.alignment[:4], decoded=member.decoded.take(np.arange(4)))
        for member in group.members
    ]
    group = replace(group, members=members, conditions=list(conditions))
    assert (len(Chooser(group, GroupAligner.of(group), AUTO).recipes) > 1) == searched
