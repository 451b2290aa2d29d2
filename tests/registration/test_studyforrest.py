import numpy as np

import fmridecode
from fmridecode.features.condition_maps import condition_maps
from fmridecode.io.study import Selection, open_study


def test_places_and_faces_peak_where_they_should_in_ventral_cortex(real_data, tmp_path):
    done = fmridecode.preprocess(real_data / "studyforrest-raw", tmp_path, resolution=3)
    study = open_study(done.folder, Selection())
    maps = condition_maps(study.load("sub-02", study.space(["sub-02"], []), []), 0)
    t = dict(zip(maps.rows["condition"], maps.values, strict=True))
    x, y, z = maps.space.coordinates.T
    for side in (-1, 1):
        ventral = (side * x > 0) & (y > -66) & (y < -25) & (z < -4)
        for contrast, expected in [
            (t["house"] + t["scene"] - 2 * t["face"], (27 * side, -45, -9)),  # parahippocampal
            (t["face"] - t["house"], (41 * side, -58, -16)),  # fusiform
        ]:
            peak = maps.space.coordinates[ventral][contrast[ventral].argmax()]
            assert np.linalg.norm(peak - expected) < 12
