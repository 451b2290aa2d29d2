"""Whether images, masks and atlases belong together, as far as their headers tell."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np

from fmridecode.data.space import Space, VolumeSpace
from fmridecode.io.atlases.named import check_atlas_space, is_name, surface_atlas_file
from fmridecode.io.atlases.surface_labels import annotation_labels
from fmridecode.io.common import check_grid
from fmridecode.io.images.files import Image, open_image
from fmridecode.io.images.surfaces import values_on
from fmridecode.io.masks import overlay

_MOST_KEPT = 8  # native runs each have their own grid


class Grids:
    """Each distinct grid is laid out once, however many files are on it."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Space] = {}
        self._fitting: set[Hashable] = set()

    def of(self, image: Image, name: str | None = None) -> Space:
        key = image.grid_key, name or image.space_name
        if key not in self._known:
            if len(self._known) >= _MOST_KEPT:
                self._known.clear()
            self._known[key] = image.grid(name)
        return self._known[key]

    def usual(self, images: list[Image]) -> Image:
        keys = [image.grid_key for image in images]
        return images[keys.index(max(keys, key=keys.count))]

    def check(self, image: Image, other: Image, masked: bool) -> None:
        if image.grid_key == other.grid_key:
            return
        grid = self.of(other)
        if masked and isinstance(grid, VolumeSpace):
            # Only the mask must fit, and its extent is not in its header.
            distance = np.linalg.norm(grid.coordinates - grid.coordinates.mean(axis=0), axis=1)
            grid = grid.subset(distance == distance.min())
        check_grid(image, grid, other.path.name)

    def check_overlay(self, source: Any, data: Image | None, name: str | None) -> None:
        """A mask or an atlas, taken to fill its field of view. Nothing is downloaded."""
        key = source, data and data.grid_key, name
        if key not in self._fitting:
            _check_overlay(source, None if data is None else self.of(data, name))
            self._fitting.add(key)


def _check_overlay(source: Any, grid: Space | None) -> None:
    """Without a `grid`, only the name or the header."""
    path = Path(source) if isinstance(source, str) else source
    if is_name(source):
        if isinstance(grid, VolumeSpace):
            check_atlas_space(source, grid.name)
        elif grid is not None:
            surface_atlas_file(source, grid)
    elif isinstance(path, Path) and path.suffix == ".annot":
        layout, atlas = annotation_labels(path)
        if grid is not None:
            values_on(layout, atlas.labels, grid, path)
    else:
        image = open_image(path)
        if grid is not None:
            overlay(image, np.ones(image.size, bool), grid, [])
