from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest


@dataclass
class Cohort:
    """Simulated (subject, map, voxel) values: the alignment maps, then two of each class."""

    folder: Path
    values: np.ndarray
    n_align: int
    shape: tuple = (6, 5, 4)

    @property
    def rows(self):
        n_decoded = self.values.shape[1] - self.n_align
        names = [f"a{i}" for i in range(self.n_align)] + [f"d{i // 2}" for i in range(n_decoded)]
        return pd.DataFrame(
            [
                (f"s{s}", f"s{s}.nii", i, name, "align" if i < self.n_align else "decode")
                for s in range(len(self.values))
                for i, name in enumerate(names)
            ],
            columns=["subject", "path", "volume", "condition", "use"],
        )

    def image(self, name, values, voxel_mm=3, code="aligned"):
        grid = np.float32(values).T.reshape(self.shape + values.shape[:-1])
        image = nib.Nifti1Image(grid, np.diag([voxel_mm] * 3 + [1]))
        image.set_sform(image.affine, code)
        nib.save(image, self.folder / name)
        return self.folder / name

    def read(self, path):
        return nib.load(path).get_fdata().reshape(self.values.shape[2], -1).T

    @property
    def atlas(self):
        return self.image("atlas.nii", 1 + np.arange(self.values.shape[2]) // 30)

    def write(self, rows=None, **header):
        for subject, values in enumerate(self.values):
            self.image(f"s{subject}.nii", values, **header)
        table = self.folder / "maps.tsv"
        (self.rows if rows is None else rows).to_csv(table, sep="\t", index=False)
        return table


@pytest.fixture
def cohort(tmp_path, rng):
    """Five subjects with the same patterns, on voxels that are shuffled within each parcel."""
    patterns = np.vstack([rng.normal(size=(16, 120)), rng.normal(size=(4, 120)).repeat(2, axis=0)])
    orders = rng.permuted(np.tile(np.arange(120).reshape(4, 30), (5, 1, 1)), axis=2)
    values = np.stack([patterns[:, order.ravel()] for order in orders])
    return Cohort(tmp_path, values + 0.3 * rng.normal(size=values.shape), n_align=16)
