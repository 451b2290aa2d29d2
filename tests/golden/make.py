"""Write a model of every kind in today's format, with its output: python tests/golden/make.py

Run it once for a new format version. It refuses to replace a folder.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from test_golden import output

import fmridecode
from fmridecode.data.archive import FORMAT_VERSION
from fmridecode.pipeline.simulate import simulate_study


def models(rng, scratch):
    y = np.arange(36) % 3
    X = rng.normal(size=(42, 20)) + rng.normal(size=(3, 20))[np.arange(42) % 3]
    search = fmridecode.AnnealingSearch(fmridecode.FacetEnsemble(), 8, n_folds=3, random_state=0)
    for name, model in [
        ("facet-classifier", fmridecode.FacetClassifier()),
        ("facet-ensemble", fmridecode.FacetEnsemble(n_facets=3)),
        ("annealing-search", search),
    ]:
        yield name, model.fit(X[:36], y), {"X": X[36:]}

    study = simulate_study(scratch / "study", n_subjects=1, n_runs=3, shape=(4, 5, 4))
    for decoder in ("ensemble", "svm", "linear"):
        fmridecode.within(study, scratch / decoder, decoder=decoder, evaluations=4, window=3)
        model = fmridecode.load(scratch / decoder / "sub-01/decoder.npz")
        signal = np.float32(rng.normal(100, 1, (110, len(model.space))))
        yield (
            f"decoder-{decoder}",
            model,
            {"signal": signal, "onsets": 12.0 + 24 * np.arange(8), "t_r": 2.0},
        )

    uses = ["align"] * 8 + ["decode"] * 6
    rows = pd.DataFrame({"condition": [*"abcdefgh", *"xyzxyz"], "use": uses})
    shared = np.vstack([rng.normal(size=(8, 24)), np.tile(rng.normal(size=(3, 24)), (2, 1))])
    maps = {name: shared + 0.5 * rng.normal(size=shared.shape) for name in "12345"}
    newcomer = maps.pop("5")
    group = fmridecode.from_arrays(maps, dict.fromkeys(maps, rows))
    case = {"alignment": newcomer[:8], "X": newcomer[8:]}
    yield "template", fmridecode.template(group).model, case
    yield "decoding-template", fmridecode.across(group, method="template-auto").model, case

    number = np.arange(96)
    rows = pd.DataFrame(
        {"condition": number % 4 * 90, "hand": number // 12 % 2, "run": number // 24}
    )
    X = rng.normal(size=(120, 20)) + rng.normal(size=(4, 20))[np.arange(120) % 4]
    case = {"X": X[96:], "runs": np.zeros(24, int)}
    for name, options, more in [
        ("decoder-crossed", {"train": {"hand": 0}}, {}),
        ("decoder-angles", {"period": 360}, {"angles": True}),
    ]:
        fmridecode.within(fmridecode.from_arrays(X[:96], rows), scratch / name, **options)
        yield name, fmridecode.load(next((scratch / name).rglob("decoder.npz"))), case | more


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"v{FORMAT_VERSION}")
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        for name, model, case in models(np.random.default_rng(0), Path(scratch)):
            model.save(folder / f"{name}.npz")
            np.savez_compressed(folder / f"{name}.case.npz", **case, expected=output(model, case))
