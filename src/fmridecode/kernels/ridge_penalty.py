"""The penalty of a ridge regression, from the samples' size alone: no label and no search."""

# It is this many times a voxel's sum of squares. Where samples abound that would waste what they
# tell of the covariance, so it is at most that many times a sample's.
_PER_VOXEL, _PER_SAMPLE = 5.0, 2.0


def ridge_penalty(total: float, dof: int, n_voxels: int) -> float:
    """From the samples' total sum of squares."""
    return min(_PER_VOXEL * total / n_voxels, _PER_SAMPLE * total / dof) or 1.0
