"""Facets and their machines as parts of a model file. docs/models.md defines the names."""

import numpy as np
from threadpoolctl import threadpool_limits

from fmridecode.data.archive import Archive
from fmridecode.decode.facets import FacetTree, Scaling, WardFacets
from fmridecode.decode.machines import Machines
from fmridecode.decode.nested import NestedFacets, Whitener
from fmridecode.kernels.lanes import WIDTH

# A larger matrix may be rounded to 8 bits, which is like adding 1% to a new sample's noise.
EXACT_VALUES = 2**22
_NEGLIGIBLE = 1e-5  # of the largest component; what is smaller is float32's rounding
_COLUMNS = 4096  # rounded at a time, since a whole brain's rows should not be held twice


def facets_archive(facets: WardFacets | NestedFacets, compact: bool) -> Archive:
    ranking = facets.ranking
    arrays = {"information": ranking.information, "order": ranking.order, "edges": ranking.edges}
    if isinstance(facets, NestedFacets):
        kind, rows, whitener = "nested", facets.rows, facets.whitener
        arrays |= {"centre": facets.centre, "factor": facets.factor}
        n, among = whitener.n, whitener.among
        arrays |= {"noise_products": among[:, :, n:], "noise_levels": whitener.levels}
        arrays["squared_norms"] = among.diagonal(axis1=1, axis2=2)[:, :n]
    else:
        kind, rows, scaling = "ward", facets.training.T, facets.scaling
        arrays |= {"centre": scaling.centre, "factor": scaling.factor, "floor": scaling.floor}
        arrays["splits"] = facets.tree.splits
    arrays |= _rounded(rows) if compact and rows.size > EXACT_VALUES else {"rows": rows}
    return Archive(kind, {"n_samples": facets.n_samples}, arrays)


def read_facets(archive: Archive) -> WardFacets | NestedFacets:
    information = archive.floats("information", None)
    n = int(archive.fields["n_samples"])
    p = len(information)
    order = archive.indices("order", p, p)
    edges = _bounds(archive, "edges", None, p)
    centre, factor = archive.floats("centre", p), archive.floats("factor", p)
    rows = _restored(archive, p) if "steps" in archive.arrays else archive.floats("rows", None, p)
    n_leaves = len(edges) - 1
    if archive.kind == "nested" and 0 < n <= len(rows):
        # Products of two training samples serve only to fit machines, so they are not kept.
        among = np.zeros((n_leaves, len(rows), len(rows)))
        among[:, :, n:] = archive.floats("noise_products", n_leaves, len(rows), len(rows) - n)
        among[:, range(n), range(n)] = archive.floats("squared_norms", n_leaves, n)
        whitener = Whitener(n, among, archive.floats("noise_levels", n_leaves))
        return NestedFacets(information, order, edges, centre, factor, rows, whitener)
    if archive.kind == "ward" and n == len(rows):
        splits = archive.indices("splits", n_leaves, n_leaves - 1)
        tree = FacetTree(information, order, edges, splits)
        scaling = Scaling(centre, factor, archive.floats("floor", p))
        return WardFacets(scaling, tree, np.ascontiguousarray(rows.T, float))
    raise ValueError("its facets are of no known kind or size")


def machines_archive(machines: Machines) -> Archive:
    """A row per facet, whatever the width of the solver's batches."""
    n_facets = len(machines.spans)
    n = machines.starts[-1]
    coef, lines = (np.hstack(batches).T[:n_facets] for batches in (machines.coef, machines.lines))
    arrays = {
        "class_starts": machines.starts,
        "spans": machines.spans,
        "gamma": machines.gamma,
        "dual_coef": coef.reshape(n_facets, -1, n),
        "pairs": lines.reshape(n_facets, -1, 3),
    }
    return Archive("rbf", {}, arrays)


def read_machines(archive: Archive, n_classes: int, n_samples: int, n_leaves: int) -> Machines:
    spans = archive.indices("spans", n_leaves + 1, None, 2)
    n_facets = len(spans)
    n_pairs = n_classes * (n_classes - 1) // 2
    if not n_facets * n_pairs:
        raise ValueError("it holds no machine")
    return Machines(
        _bounds(archive, "class_starts", n_classes + 1, n_samples),
        spans,
        archive.floats("gamma", n_facets).astype(np.float32),
        _batches(archive.floats("dual_coef", n_facets, n_classes, n_samples)),
        _batches(archive.floats("pairs", n_facets, n_pairs, 3)),
        unfinished=0,
    )


def _batches(per_facet: np.ndarray) -> list[np.ndarray]:
    rows = np.pad(per_facet.reshape(len(per_facet), -1), ((0, -len(per_facet) % WIDTH), (0, 0)))
    return [np.ascontiguousarray(b.T, np.float32) for b in np.split(rows, len(rows) // WIDTH)]


def _bounds(archive: Archive, name: str, length: int | None, total: int) -> np.ndarray:
    bounds = archive.indices(name, total + 1, length)
    if len(bounds) < 2 or bounds[0] != 0 or bounds[-1] != total or (np.diff(bounds) <= 0).any():
        raise ValueError(f"its {name} do not rise from 0 to {total}")
    return bounds


def _rounded(rows: np.ndarray) -> dict[str, np.ndarray]:
    """Rows as mixtures of their principal components, which are rounded to 8 bits.

    Whitening takes small differences of rows that depend on each other, and would amplify errors
    in the rows themselves a hundredfold. Mixtures keep those dependencies exact.
    """
    rotation = np.linalg.eigh((rows @ rows.T).astype(float)).eigenvectors.astype(np.float32)
    parts = [slice(first, first + _COLUMNS) for first in range(0, rows.shape[1], _COLUMNS)]
    sizes = np.sqrt(np.sum([np.square(rotation.T @ rows[:, p]).sum(axis=1) for p in parts], axis=0))
    kept = sizes > _NEGLIGIBLE * sizes.max()
    unmixing = (rotation[:, kept] / sizes[kept]).T
    whole, steps = np.empty((kept.sum(), rows.shape[1]), np.int8), np.empty(rows.shape[1], "f4")
    for part in parts:
        components = unmixing @ rows[:, part]
        steps[part] = np.abs(components).max(axis=0, initial=1e-30) / 127
        whole[:, part] = np.rint(components / steps[part])
    return {"components": whole, "steps": steps, "mixing": rotation[:, kept] * sizes[kept]}


def _restored(archive: Archive, n_features: int) -> np.ndarray:
    whole = archive.array("components", "i", None, n_features)
    with threadpool_limits(1):  # BLAS rounds by its thread count
        rows = archive.floats("mixing", None, len(whole)) @ whole
    rows *= archive.floats("steps", n_features)
    return rows
