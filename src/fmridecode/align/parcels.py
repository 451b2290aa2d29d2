"""The parcels within which voxels are aligned: checking, splitting and cutting them anew."""

from typing import Any

import numpy as np
import scipy

from fmridecode.data.atlas import Atlas, cut_parts
from fmridecode.data.space import Space
from fmridecode.errors import InputError
from fmridecode.log import Note

# A transport plan takes several square arrays of this side: 0.4 GB, and seconds for each fit.
MAX_PARCEL = 5000
REGION_VOXELS = 200
_TURN = np.array([0.755, 0.570, 0.325])  # radians, in no simple ratio, so that no cut returns


def check_parcels(parcels: Any) -> np.ndarray:
    """Integer labels, one per column."""
    labels = np.asarray(parcels)
    numeric = labels.dtype.kind in "biuf" and np.isfinite(labels).all()
    if labels.ndim != 1 or not numeric or (np.abs(labels - np.rint(labels * 1.0)) > 1e-3).any():
        raise InputError("parcels must be one whole number per column, with 0 for background.")
    labels = np.rint(labels * 1.0).astype(np.int64)
    if not labels.any():
        raise InputError("All columns are background (label 0). Give at least one parcel.")
    return labels


def split_large(
    labels: np.ndarray, coordinates: np.ndarray | None, parts: np.ndarray, notes: list[str]
) -> np.ndarray:
    """The labels, with new ones for the pieces of each parcel that is past the size limit.

    Pieces have the size of default parcels: at the limit, every fit would still take seconds.
    """
    large = [own for own in Atlas(labels).regions().values() if len(own) > MAX_PARCEL]
    if not large:
        return labels
    labels = labels.astype(np.int64)
    highest = max(int(labels.max()), 0)
    for columns in large:
        points = None if coordinates is None else coordinates[columns]
        pieces = cut_parts(points, parts[columns], round(len(columns) / REGION_VOXELS))
        labels[columns] = pieces.labels + max(labels.max(), highest)
    n_pieces = int(labels.max()) - highest
    which = "One parcel" if len(large) == 1 else f"{len(large):,} parcels"
    shape = "stretches of columns" if coordinates is None else "compact pieces"
    sentence = (
        f"{which} had more than {MAX_PARCEL:,} voxels, too many to align together, and "
        f"became {n_pieces:,} {shape} of about {REGION_VOXELS} voxels."
    )
    notes.append(Note(sentence, split_parcels=sentence))
    return labels


def other_parcellations(labels: np.ndarray, space: Space | None, count: int) -> np.ndarray:
    """(count, n_columns) labels of as many compact parcels, each time cut along other axes."""
    others = np.zeros((count, len(labels)), np.int32)
    inside = labels != 0
    for turns, row in enumerate(others, 1):
        if space is None or not space.has_coordinates:
            raise InputError("Several parcellations need the voxels' coordinates. Ask for one.")
        points = scipy.spatial.transform.Rotation.from_euler("xyz", turns * _TURN).apply(
            space.coordinates[inside]
        )
        row[inside] = cut_parts(points, space.parts[inside], len(np.unique(labels[inside]))).labels
    return others


def split_in_space(labels: np.ndarray, space: Space | None, notes: list[str]) -> np.ndarray:
    """`split_large`, with no piece in two hemispheres or structures."""
    if space is None:
        return split_large(labels, None, np.zeros_like(labels), notes)
    coordinates = space.coordinates if space.has_coordinates else None
    return split_large(labels, coordinates, space.parts, notes)
