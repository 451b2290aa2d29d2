"""What the cache of fits costs, and what it saves."""

import tempfile

import numpy as np
import pandas as pd

import fmridecode
from benchmarks.measure import row, timed


def another_region():
    """Regions of 100 voxels in 96 maps, with the default decoder and its test."""
    X = np.random.default_rng(0).standard_normal((96, 40_100), np.float32)
    rows = pd.DataFrame({"condition": np.tile(list("abcdefgh"), 12), "run": np.arange(96) // 8})
    samples, labels = fmridecode.from_arrays(X, rows), np.arange(X.shape[1]) // 100 + 1

    def seconds(n_regions, cache):
        rois = labels * (labels <= n_regions)
        return timed(lambda: fmridecode.within(samples, rois=rois, cache=cache, jobs=1))[0]

    seconds(2, None)  # may compile
    with tempfile.TemporaryDirectory() as cache:
        fresh = seconds(400, cache)
        yield row("A 401st region (CPU, simulated)", seconds(401, cache), fresh, "beside the 400")


CASES = [another_region]
