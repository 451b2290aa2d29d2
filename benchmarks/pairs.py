"""The CPU time of ``pairs.tsv``, and its distances on simulated noise.

python benchmarks/pairs.py
"""

from time import process_time

import numpy as np
import pandas as pd

from fmridecode.evaluate.analysis import Analysis
from fmridecode.evaluate.pairs import Pairs

N_CLASSES, N_RUNS = 8, 12

for repeats in (1, 3):
    rng = np.random.default_rng(0)
    rows = pd.MultiIndex.from_product(
        [list(map(str, range(count))) for count in (N_RUNS, N_CLASSES, repeats)],
        names=["run", "condition", "source"],
    ).to_frame(index=False)
    plan = Pairs.plan("", Analysis().split(rows, []), 1, [])
    evidence = rng.normal(size=(len(rows), N_CLASSES))
    for n_regions, n_voxels in (1, 200_000), (400, 500):
        seconds, means = 0.0, []
        for _ in range(n_regions):
            patterns = rng.standard_normal((len(rows), n_voxels), np.float32)
            patterns += rng.normal(size=(len(rows), 1)) * rng.normal(size=n_voxels)
            start = process_time()
            means.append(plan.measure(patterns, evidence)[:, 1].mean())
            seconds += process_time() - start
        print(
            f"{len(rows)} samples, {n_regions} x {n_voxels} voxels: {seconds:.1f} s; mean distance "
            f"{np.mean(means):.5f}, standard error {pd.Series(means).sem():.5f}"
        )
