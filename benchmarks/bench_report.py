"""Drawing a report, and one brain map beside nilearn's `plot_stat_map`."""

import io
import tempfile
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn import datasets, plotting

from benchmarks.measure import row, timed
from fmridecode import within
from fmridecode.data.space import VolumeSpace
from fmridecode.evaluate.result import Evaluation
from fmridecode.evaluate.significance import add_group_tests, pooled_nulls
from fmridecode.pipeline.simulate import simulate_study
from fmridecode.report.figures.brain import z_figure
from fmridecode.report.figures.gallery import Gallery
from fmridecode.report.page import render


def _whole_brain():
    mask = datasets.load_mni152_brain_mask(resolution=2)
    return VolumeSpace.from_mask(mask.get_fdata() > 0, mask.affine, "MNI152NLin2009aSym")


def enlarged(one, n_subjects, space):
    """One subject's result, repeated, with 965 regions and its maps' values strewn over `space`."""
    rng = np.random.default_rng(0)
    maps = [replace(m, space=space, values=rng.choice(m.values, len(space))) for m in one.maps]
    regions = one.tables["regions"].groupby("method").sample(965, replace=True, random_state=0)
    regions = regions.assign(label=regions.groupby("method").cumcount() + 1)
    names = [f"sub-{number + 1:03}" for number in range(n_subjects)]
    tables = {
        name: pd.concat([table.assign(subject=subject) for subject in names], ignore_index=True)
        for name, table in (one.tables | {"regions": regions}).items()
    }
    result = Evaluation("within", tables, settings=one.settings | {"atlas": "talairach"})
    result.maps = [replace(m, subject=subject) for subject in names for m in maps]
    result.notes = [note.replace("sub-01", subject) for subject in names for note in one.notes]
    add_group_tests(result, pooled_nulls(result, 0))
    return result


def pages():
    with tempfile.TemporaryDirectory() as root:
        one = within(simulate_study(root, n_subjects=1, n_runs=12), jobs=1)
    space = _whole_brain()
    for n_subjects in (1, 13, 130):
        result = enlarged(one, n_subjects, space)
        ours, report = timed(lambda result=result: render(result), 2)
        size = f"{len(report.html) / 1e6:.1f} MB, {len(report.figures)} figures"
        yield row(
            f"within's page, {n_subjects} x 965 regions at 2 mm (simulated)", ours, None, size
        )


def brain_map():
    space = _whole_brain()
    z = 2 * np.random.default_rng(0).standard_normal(len(space))
    (image,) = space.to_images(z).values()
    image = nib.Nifti1Image(image.get_fdata(), image.affine)

    def theirs():
        display = plotting.plot_stat_map(image, cut_coords=(0, 0, 0))
        display.frame_axes.figure.savefig(io.BytesIO(), format="svg")
        display.close()

    ours, _ = timed(lambda: Gallery(False).add(z_figure(space, z), "z"), 3)
    yield row("Three slices at 2 mm, as SVG", ours, timed(theirs, 2)[0], "plot_stat_map")


CASES = [pages, brain_map]
