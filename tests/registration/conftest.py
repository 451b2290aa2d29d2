import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.affines import from_matvec
from scipy import ndimage

from fmridecode.registration import standard
from fmridecode.registration.volume import Volume, rigid


class Phantom:
    """The template in a scalp, scanned with SciPy's interpolation."""

    SPOTS = (("left", (-40, -20, 40)), ("right", (40, -60, -10)))
    POSE = rigid(np.array([4, 15, -8, 0.2, -0.05, 0.08]), np.zeros(3)) @ np.diag([0.92, 1, 0.95, 1])
    AFFINE = from_matvec(np.diag([-4.0, 4, 4]), [98, -112, -76])

    def __init__(self):
        template, inside = standard.template(), standard.brain().values
        outside = ndimage.distance_transform_edt(~inside, 2)
        self.t1 = template.holding(1000 * template.values + 900 * ((outside > 7) & (outside < 13)))
        inverted = np.where(inside, 1400 - 800 * template.values, 0)
        self.bold = template.holding(ndimage.gaussian_filter(inverted, 1).astype(np.float32))

    def scan(self, volume, pose=POSE, order=1):
        matrix = np.linalg.inv(pose @ volume.affine) @ self.AFFINE
        values = ndimage.affine_transform(volume.values, matrix, 0, (50, 58, 44), order=order)
        return Volume(values.astype(np.float32), self.AFFINE)

    def write(self, root, subject, n_runs=1, t1=True, task="spots", n_volumes=24):
        """Each condition brightens its spot. Later runs lie 5 mm further along."""
        rng, func = np.random.default_rng(int(subject)), root / f"sub-{subject}" / "func"
        func.mkdir(parents=True, exist_ok=True)
        (root / "dataset_description.json").write_text(json.dumps({"Simulated": True}))
        (root / f"task-{task}_bold.json").write_text(json.dumps({"RepetitionTime": 4.0}))
        if t1:
            (anat := func.with_name("anat")).mkdir(exist_ok=True)
            self.save(self.scan(self.t1).values, anat / f"sub-{subject}_T1w.nii")
        for run in range(n_runs):
            pose = from_matvec(np.eye(3), [0, 5 * run, 0]) @ self.POSE
            series = np.repeat(self.scan(self.bold, pose).values[..., None], n_volumes, axis=3)
            places = Volume(np.ones(series.shape[:3]), self.AFFINE).positions()
            for index, (_, spot) in enumerate(self.SPOTS):
                near = np.linalg.norm(places - (pose @ [*spot, 1])[:3], axis=1) < 9
                active = np.isin(np.arange(n_volumes) % 12 - 6 * index, [2, 3, 4])
                series += 60 * near.reshape(*series.shape[:3], 1) * active
            series *= 1 + np.linspace(0, 0.01, n_volumes)
            series += 3 * rng.standard_normal(series.shape, np.float32)
            stem = f"sub-{subject}_task-{task}_run-{run + 1}"
            self.save(series, func / f"{stem}_bold.nii")
            onsets = np.arange(4, 4 * n_volumes - 16, 24)
            names = np.resize([name for name, _ in self.SPOTS], len(onsets))
            events = pd.DataFrame({"onset": onsets, "duration": 12, "trial_type": names})
            events.to_csv(func / f"{stem}_events.tsv", sep="\t", index=False)
        return root

    def save(self, values, path):
        nib.save(nib.Nifti1Image(values.astype(np.float32), self.AFFINE), path)


@pytest.fixture(scope="session")
def phantom():
    return Phantom()
