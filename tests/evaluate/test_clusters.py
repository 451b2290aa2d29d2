from collections import Counter

import numpy as np
from scipy import ndimage

from fmridecode.data.space import VolumeSpace
from fmridecode.evaluate.across.clusters import cluster_table
from fmridecode.evaluate.result import BrainMap


def test_sizes_match_labelled_volumes():
    rng = np.random.default_rng(0)
    space = VolumeSpace.from_mask(rng.random((9, 8, 7)) < 0.8, np.diag([-2.0, 2, 2, 1]))
    values = rng.normal(size=(3, len(space)))
    expected = Counter()
    for row in values:
        volume = np.zeros(space.shape, bool)
        volume[tuple(space.voxels.T)] = row > np.percentile(row, 80)
        expected.update(np.bincount(ndimage.label(volume)[0].ravel())[1:])
    table = cluster_table([BrainMap(None, "t", space, values, method="anatomical")])
    assert table.to_numpy().tolist() == [["anatomical", "t", *n] for n in sorted(expected.items())]


def test_flat_and_missing_values_form_no_cluster():
    space = VolumeSpace.from_mask(np.ones((12, 1, 1), bool), np.eye(4))
    values = np.zeros((3, 12))
    values[1] = np.nan
    values[2, :3] = np.nan, 1, 1
    table = cluster_table([BrainMap(None, "weights", space, values, method="m")])
    assert table.to_numpy().tolist() == [["m", "weights", 2, 1]]
    assert cluster_table([]).shape == (0, 4)
