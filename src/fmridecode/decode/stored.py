"""Fitted ensembles and searches as model files. docs/models.md defines every name used here.

The names and layouts belong to the file format: they stay when the classes change. Shapes are
checked on reading, because compiled code does not check its bounds.
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fmridecode.data.archive import Archive
from fmridecode.decode.annealing import AnnealingSearch, Member
from fmridecode.decode.ensemble import FacetEnsemble, Facets
from fmridecode.decode.fusion import Stacking, WeightedAverage
from fmridecode.decode.settings import LogRange
from fmridecode.decode.stored_parts import (
    facets_archive,
    machines_archive,
    read_facets,
    read_machines,
)

_ENSEMBLE = (
    *("n_facets", "threshold", "C", "gamma", "fusion", "owa_alpha"),
    *("class_weight", "facets", "whitening", "information"),
)
_SEARCH = ("n_evaluations", "schedule", "n_restarts", "n_folds", "n_best")


def ensemble_archive(model: FacetEnsemble) -> Archive:
    check_is_fitted(model)
    parts = {"facets": facets_archive(model.geometry_, False), "member": _member_archive(model)}
    return Archive("facet-ensemble", _labels(model), {}).holding(parts)


def read_ensemble(archive: Archive) -> FacetEnsemble:
    facets = read_facets(archive.part("facets"))
    model = _read_member(archive.part("member"), facets, archive.fields["classes"])
    _name_features(model, archive)
    return model


def search_archive(search: AnnealingSearch, compact: bool = False) -> Archive:
    """`compact` rounds a large matrix of training features to 8 bits."""
    check_is_fitted(search)
    shared = list(dict.fromkeys(member.model.geometry_ for member in search.members_))
    seed, space = search.random_state, search.space
    fields = _labels(search) | {
        "search": {name: getattr(search, name) for name in _SEARCH},
        "seed": seed if isinstance(seed, int | np.integer) else None,
        "searched": space and [[name, _axis(values)] for name, values in space.items()],
        "base": _stored_settings(search.estimator),
        "chosen": list(search.best_params_),
        "best_score": None if np.isnan(search.best_score_) else search.best_score_,
        "members": [
            {
                "weight": m.weight,
                "sharpness": m.sharpness,
                "facets": shared.index(m.model.geometry_),
            }
            for m in search.members_
        ],
    }
    parts = {f"facets{i}": facets_archive(facets, compact) for i, facets in enumerate(shared)}
    parts |= {f"member{i}": _member_archive(m.model) for i, m in enumerate(search.members_)}
    return Archive("annealing-search", fields, {}).holding(parts)


def read_search(archive: Archive) -> AnnealingSearch:
    fields = archive.fields
    search = AnnealingSearch(
        _ensemble(fields["base"]),
        space=fields["searched"] and {name: _read_axis(a) for name, a in fields["searched"]},
        random_state=fields["seed"],
        **fields["search"],
    )
    numbers = {member["facets"] for member in fields["members"]}
    shared = {number: read_facets(archive.part(f"facets{number}")) for number in numbers}
    search.members_ = [
        Member(
            _read_member(archive.part(f"member{i}"), shared[member["facets"]], fields["classes"]),
            float(member["weight"]),
            float(member["sharpness"]),
        )
        for i, member in enumerate(fields["members"])
    ]
    if len({member.model.n_features_in_ for member in search.members_}) != 1:
        raise ValueError("its members do not share their features")
    best = search.best_estimator_ = search.members_[0].model
    search.classes_, search.n_features_in_ = best.classes_, best.n_features_in_
    search.best_params_ = {name: best.get_params()[name] for name in fields["chosen"]}
    search.best_score_ = np.nan if fields["best_score"] is None else fields["best_score"]
    _name_features(search, archive)
    return search


def _labels(model: FacetEnsemble | AnnealingSearch) -> dict[str, Any]:
    names = list(getattr(model, "feature_names_in_", []))
    return {"classes": model.classes_.tolist(), "feature_names": names or None}


def _name_features(model: FacetEnsemble | AnnealingSearch, archive: Archive) -> None:
    if names := archive.fields["feature_names"]:
        model.feature_names_in_ = np.array(names, object)


def _stored_settings(model: FacetEnsemble) -> dict[str, Any]:
    settings = {name: getattr(model, name) for name in _ENSEMBLE}
    if isinstance(model.class_weight, dict):  # JSON would turn its keys into text
        settings["class_weight"] = list(model.class_weight.items())
    return settings


def _ensemble(settings: dict[str, Any]) -> FacetEnsemble:
    model = FacetEnsemble(**{name: settings[name] for name in _ENSEMBLE})
    if isinstance(model.class_weight, list):
        model.class_weight = dict(model.class_weight)
    return model


def _axis(values: Any) -> dict[str, Any]:
    if isinstance(values, LogRange):
        return asdict(values)
    costs = list(values.values()) if isinstance(values, Mapping) else None
    return {"values": list(values), "costs": costs}


def _read_axis(axis: dict[str, Any]) -> Any:
    if "low" in axis:
        return LogRange(axis["low"], axis["high"])
    values, costs = axis["values"], axis["costs"]
    return tuple(values) if costs is None else dict(zip(values, costs, strict=True))


def _member_archive(model: FacetEnsemble) -> Archive:
    fusion = model.fusion_
    parts = {"machines": machines_archive(model.machines_)}
    arrays = {}
    kind = "fixed"
    if isinstance(fusion, WeightedAverage):
        kind = "weighted"
        arrays = {"facet_weights": fusion.weights}
    elif isinstance(fusion, Stacking):
        kind = "stacked"
        arrays = {"stack_classes": fusion.codes, "stack_profiles": fusion.training}
        parts["stack"] = machines_archive(fusion.machines)
    return Archive(kind, _stored_settings(model), arrays).holding(parts)


def _read_member(archive: Archive, facets: Facets, classes: list[Any]) -> FacetEnsemble:
    model = _ensemble(archive.fields)
    model.settings()
    model.classes_ = np.array(classes)
    model.geometry_ = facets
    model.n_features_in_ = len(facets.ranking.order)
    n_samples = facets.n_samples
    n_leaves = len(facets.ranking.edges) - 1
    model.machines_ = read_machines(archive.part("machines"), len(classes), n_samples, n_leaves)
    n_facets = len(model.machines_.spans)
    model.fusion_ = None
    if archive.kind == "weighted":
        model.fusion_ = WeightedAverage(archive.floats("facet_weights", n_facets))
    elif archive.kind == "stacked":
        codes = archive.indices("stack_classes", len(classes), None)
        profiles = archive.floats("stack_profiles", len(classes) * n_facets, None).astype(float)
        machines = read_machines(archive.part("stack"), len(codes), profiles.shape[1], 1)
        model.fusion_ = Stacking(codes, profiles, machines)
    return model
