import base64
import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat

from fmridecode.data.space import VolumeSpace
from fmridecode.report.figures.anatomy import canvas_of
from fmridecode.report.figures.brain import facet_figure, information_figure, share_figure, z_figure


def panels(figure):
    """The views' pixels, from the bottom row up, without the colour scale."""
    return figure.pictures[:-1]


def coloured(panel):
    return np.argwhere(np.ptp(panel, axis=-1) > 0).tolist()


@pytest.mark.parametrize("draw", [z_figure, share_figure, information_figure, facet_figure])
@pytest.mark.parametrize(
    "axes",
    [np.eye(3), np.diag([-1, 1, -1]), np.eye(3)[[2, 0, 1]], euler2mat(0.05, 0.05, 0.05)],
    ids=["upright", "flipped", "permuted", "oblique"],
)
def test_the_left_front_top_voxel_is_drawn_there(draw, axes):
    affine = np.eye(4)
    affine[:3, :3] = 3 * axes
    space = VolumeSpace.from_mask(np.ones((5, 5, 5), bool), affine, "native")
    values = np.zeros(len(space))
    values[(space.coordinates @ [-1, 1, 1]).argmax()] = 1
    sagittal, coronal, axial = map(coloured, panels(draw(space, values)))
    assert (sagittal, coronal, axial) == ([[4, 4]], [[4, 0]], [[4, 0]])


@pytest.mark.parametrize("axes", [np.eye(3), np.diag([-1, 1, -1]), np.eye(3)[[2, 0, 1]]])
def test_slices_give_their_coordinates_and_the_bar_its_quantity(axes):
    mask = np.pad(np.ones((5, 5, 5), bool), [(1, 0), (2, 0), (3, 1)])
    space = VolumeSpace.from_mask(mask, from_matvec(3 * axes, [-40, 30, 50]), "native")
    x, y, z = space.coordinates[38].astype(int)
    svg = z_figure(space, 6 * np.eye(1, len(space), 38)[0]).svg()
    texts = " ".join(ElementTree.fromstring(svg).itertext()).replace("\N{MINUS SIGN}", "-")
    assert texts == f"x = {x} mm P A y = {y} mm L R z = {z} mm L R -6.0 0 6.0 z"


def test_a_single_slice_has_one_view_with_red_for_positive(single_slice):
    z = np.zeros(len(single_slice))
    z[:3] = np.nan, 6, -6
    (panel,) = panels(z_figure(single_slice, z))
    assert panel.shape == (20, 40, 3)
    assert coloured(panel) == [[0, 1], [0, 2]]
    assert (panel[0, 1].argmax(), panel[0, 2].argmax()) == (0, 2)


def test_a_dense_map_is_cut_where_its_values_gather():
    space = VolumeSpace.from_mask(np.ones((12, 12, 12), bool), np.eye(4))
    shares = (np.abs(space.coordinates - 8).max(axis=1) <= 2) * 1.0
    shares[0] = 1
    assert [len(coloured(panel)) for panel in panels(share_figure(space, shares))] == [25] * 3


def test_the_file_holds_the_view_top_row_first(single_slice):
    drawing = z_figure(single_slice, 6 * np.eye(1, len(single_slice))[0])
    png = base64.b64decode(re.search(rb"base64,([^']+)", drawing.svg())[1])
    assert coloured(imread(io.BytesIO(png))[..., :3]) == [[19, 0]]


@pytest.mark.parametrize(("name", "size"), [("MNI152NLin6Asym", (145, 181, 155)), (None, 4)])
def test_the_background_is_a_brain_only_in_mni_space(name, size):
    affine = np.diag([-4.0, 4, 4, 1])
    affine[:3, 3] = 90, -126, -72
    mask = np.zeros((46, 55, 46), bool)
    mask[20, 30, 20] = True
    canvas = canvas_of(VolumeSpace.from_mask(mask, affine, name))
    np.testing.assert_allclose(canvas.voxel_size * canvas.background.shape, size, rtol=0.05)
