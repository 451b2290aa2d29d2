import numpy as np
import pytest
from scipy import stats

from fmridecode import InputError, OptimalTransport, Piecewise, Procrustes, Template, load

PARCELS = np.repeat([3, 0, 7, 9], [20, 5, 20, 1])
METHODS = [Procrustes(), OptimalTransport()]


@pytest.fixture
def group(rng):
    """Four subjects whose voxels are shuffled within parcels; rows 50 on are held out."""
    common = rng.normal(size=(60, len(PARCELS)))
    places = np.cumsum(np.diff(PARCELS, prepend=0) != 0)
    orders = [np.argsort(places + rng.random(len(places)) * (PARCELS != 0)) for _ in range(4)]
    return [common[:, order] + 0.05 * rng.normal(size=common.shape) for order in orders]


def agreement(a, b):
    return np.corrcoef(a[:, PARCELS != 0].ravel(), b[:, PARCELS != 0].ravel())[0, 1]


@pytest.mark.parametrize("method", METHODS)
def test_piecewise_passes_background_and_counts_what_it_leaves(group, method):
    source, target = group[:2]
    source[:, 2] = np.nan
    source[:50, PARCELS == 7] = 4.0
    model = Piecewise(method, PARCELS).fit(source[:50], target[:50])
    source[55, 4] = np.nan
    result = model.transform(source[50:])
    np.testing.assert_array_equal(result[:, PARCELS != 3], source[50:, PARCELS != 3])
    np.testing.assert_array_equal(np.isnan(result), np.isnan(source[50:]))
    assert np.nanmedian(np.abs(result - target[50:])[:, PARCELS == 3]) < 0.4
    assert (model.n_excluded_, model.n_unaligned_) == (1, 2)


def test_a_huge_parcel_is_split_into_compact_pieces_and_the_others_stay(rng):
    shape = (13, 20, 20)
    places = rng.permutation(np.indices(shape).reshape(3, -1).T)
    labels = np.select([places[:, 0] < 12, places[:, 1] < 12, places[:, 1] < 18], [-4, -4, -2])
    source = rng.standard_normal((3, len(labels)))
    model = Piecewise(Procrustes(), labels, places).fit(source, 2 * source)
    kept, *pieces = (columns for columns, _ in model.mapping_.parts)
    np.testing.assert_array_equal(kept, np.flatnonzero(labels == -2))
    np.testing.assert_array_equal(np.sort(np.concatenate(pieces)), np.flatnonzero(labels == -4))
    assert all(np.prod(np.ptp(places[own], axis=0) + 1) < 2 * len(own) for own in pieces)
    np.testing.assert_allclose(model.transform(source)[:, labels != 0], 2 * source[:, labels != 0])
    assert "became 25 compact pieces" in model.notes_[0]


def test_a_template_keeps_the_pieces_of_a_huge_parcel(rng):
    subjects = list(rng.standard_normal((2, 3, 5200)))
    template = Template(OptimalTransport(), np.ones(5200)).fit(subjects)
    reopened = Template.from_archive(template.to_archive())
    assert np.bincount(reopened.parcels_)[2:].tolist() == [200] * 26
    assert "26 stretches of columns" in reopened.notes_[0]
    with pytest.raises(InputError, match=r"5,200 voxels.*GB.*Piecewise"):
        OptimalTransport().fit(*subjects)


@pytest.mark.parametrize("method", METHODS)
def test_a_new_subject_lands_on_the_others_in_any_units(group, rng, method):
    template = Template(method, PARCELS).fit([maps[:50] for maps in group[1:]])
    known = template.align(group[1][:50]).transform(group[1][50:])
    assert agreement(group[0][50:], group[1][50:]) < 0.4
    outlier = np.where(np.arange(len(PARCELS)) == 3, 1e4, 1)
    for new in (group[0], 1e3 * group[0] + rng.normal(1e5, 1e4, len(PARCELS)), group[0] * outlier):
        mapping = template.align(new[:50])
        result = mapping.transform(new[50:])
        assert agreement(result, known) > 0.95
        assert result[:, PARCELS != 0].std() == pytest.approx(known.std(), rel=0.15)
    back = template.align(group[0][:50]).inverse_transform(known)
    assert agreement(back, group[0][50:]) > 0.85


def test_a_template_of_equal_subjects_changes_nothing(rng):
    maps, new = rng.normal(100, 1, (2, 8, len(PARCELS)))
    template = Template(Procrustes(), PARCELS).fit([maps] * 3)
    np.testing.assert_allclose(template.template_, maps, atol=1e-6)
    np.testing.assert_allclose(template.align(maps).transform(new), new, atol=1e-6)


def test_many_rounds_do_not_shrink_the_template(rng):
    common = rng.normal(size=(40, 20))
    turns = stats.ortho_group.rvs(20, 5, random_state=0)
    subjects = [common @ turn + rng.normal(size=common.shape) for turn in turns]
    template = Template(Procrustes(), np.ones(20), max_rounds=50, tol=1e-6).fit(subjects)
    assert 2 < template.n_iter_ < 50
    assert template.residual_ <= 1e-6
    assert template.template_.std() == pytest.approx(np.std(subjects), rel=0.05)


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_template_aligns_alike(group, method, tmp_path):
    template = Template(method, PARCELS).fit(group[1:])
    template.save(tmp_path / "t.npz")
    new = group[0].copy()
    new[4], new[:, 1] = np.nan, np.nan
    mappings = [model.align(new) for model in (template, load(tmp_path / "t.npz"))]
    np.testing.assert_array_equal(*(mapping.transform(group[0]) for mapping in mappings))
    assert len(mappings[1].notes) == 3
