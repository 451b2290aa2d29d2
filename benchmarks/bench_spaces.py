"""Reading surfaces, and finding neighbours, on simulated values."""

import tempfile
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel import cifti2, gifti
from sklearn.neighbors import radius_neighbors_graph

from benchmarks.measure import row, timed
from fmridecode.data.neighbours import neighbours
from fmridecode.data.space import VolumeSpace
from fmridecode.data.surface import LEFT, RIGHT, Sheet, SurfaceSpace
from fmridecode.io.images.files import open_image
from fmridecode.io.images.meshes import with_meshes


def _read(path):
    image = open_image(path)
    return image.read(image.grid())


def reading():
    values = np.random.default_rng(0).standard_normal((300, 64984), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"hemi-{side}.func.gii") for side in "LR"]
        for path in paths:
            arrays = [gifti.GiftiDataArray(volume[:10242]) for volume in values]
            nib.save(gifti.GiftiImage(darrays=arrays), path)
        ours, _ = timed(lambda: _read(paths[0]), 3)
        peer, _ = timed(lambda: np.vstack([nib.load(path).agg_data() for path in paths]), 3)
        yield row("GIFTI, 300 volumes of fsaverage5", ours, peer, "nibabel")

        left, right = (
            cifti2.BrainModelAxis.from_surface(np.arange(32492), 32492, side)
            for side in ("CortexLeft", "CortexRight")
        )
        path = Path(folder, "run.dtseries.nii")
        nib.save(cifti2.Cifti2Image(values, (cifti2.SeriesAxis(0, 2, 300), left + right)), path)

        def with_nibabel():
            image = nib.load(path)
            return image.header.get_axis(1), np.array(image.dataobj, order="C")

        ours, _ = timed(lambda: _read(path), 3)
        yield row("CIFTI, 300 volumes of fsLR 32k", ours, timed(with_nibabel, 3)[0], "nibabel")


def neighbourhoods():
    ball = np.linalg.norm(np.indices((77,) * 3) - 38, axis=0) < 38
    sheets = tuple(Sheet(side, np.arange(10242), 10242) for side in (LEFT, RIGHT))
    surface = with_meshes(SurfaceSpace(np.arange(20484), None, sheets, "gifti"), None, [], [])
    volume = VolumeSpace.from_mask(ball, np.diag([2, 2, 2, 1]))
    for name, space, radius in ("voxels", volume, 6), ("vertices", surface, 10):
        ours, _ = timed(partial(neighbours, space, radius), 2)
        peer, _ = timed(partial(radius_neighbors_graph, space.coordinates, radius))
        remark = "scikit-learn, in straight lines"
        yield row(f"Neighbours in {radius} mm, {len(space):,} {name}", ours, peer, remark)


CASES = [reading, neighbourhoods]
