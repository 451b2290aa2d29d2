import numpy as np

from fmridecode.data.atlas import Atlas
from fmridecode.data.space import VolumeSpace
from fmridecode.evaluate.peaks import peak_table


def test_a_cluster_has_its_distant_local_maxima_and_the_atlas_names_them():
    space = VolumeSpace.from_mask(np.ones((20, 1, 1), bool), np.diag([3.0, 3, 3, 1]))
    # 0.7 is too near the summit, the plateau counts once, and a long slope has no peak.
    scores = np.array([6, 0, 9, 5, 7, 4, 4, 5, 8, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0, 0]) / 10
    atlas = Atlas(np.repeat([0, 1, 2], [1, 5, 14]), {1: "V1"})
    table = peak_table("01", space, scores, np.where(scores > 0, 0.01, 1), atlas)
    columns = ["cluster", "rank", "size", "peak", "region", "peak_score"]
    assert table[columns].fillna("").to_numpy().tolist() == [
        [1, 1, 15, "(6, 0, 0) mm", "V1", 0.9],
        [1, 2, 15, "(24, 0, 0) mm", "region 2", 0.8],
        [2, 1, 1, "(0, 0, 0) mm", "", 0.6],
    ]
