"""False positives and power where conditions differ in everything but their pattern."""

import os
import tempfile

import numpy as np
import pandas as pd

import fmridecode
from benchmarks import designs
from benchmarks.measure import real_data

HEADER = "| Design | Decoder | Above chance (standard error) | Significant |"
N_SUBJECTS = int(os.environ.get("N_SUBJECTS", 200))
# A folder of real events, their TR, and what is decoded (None: all).
REAL = {
    "ds001": ("layouts/ds001/sub-01", "*", 2.0, ["cash_demean", "explode_demean"]),
    "ds000117": ("ds000117/sub-01", "*run-0[1-4]*", 2.0, None),
    "ds000107": ("ds000107/sub-01", "*", 3.0, None),
    "ds000116": (
        "ds000116/sub-01",
        "*visual*",
        2.0,
        [f"visual {kind} stimulus presentation" for kind in ("oddball", "standard")],
    ),
}


def measure(name, runs, evoked, n_subjects, conditions, t_r=2.0):
    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        for subject in range(n_subjects):
            designs.write_subject(folder, subject, runs(rng), evoked(rng), rng, t_r)
        decoders = os.environ.get("DECODERS", "ensemble svm linear").split()
        scores = fmridecode.within(folder, conditions=conditions or (), decoder=decoders).scores
    for method, own in scores.groupby("method", sort=False):
        excess = own["balanced_accuracy"] - own["chance"]
        yield (
            f"| {name} | {method} | {excess.mean():+.3f} ({excess.sem():.3f}) | "
            f"{(own['p_value'] <= 0.05).sum()} of {own['p_value'].count()} |"
        )


def simulated():
    for name, design, names, size, common in [
        ("A cue names the target", designs.cued, ["cue A", "cue B"], 5, False),
        ("Unequal durations", designs.unequal_durations, "AB", 5, True),
        ("Noise, unequal durations and counts", designs.unequal_counts, "AB", 0, True),
    ]:
        yield from measure(
            name,
            lambda rng, design=design: [design(rng) for _ in range(4)],
            lambda rng, given=(names, size, common): designs.patterns(rng, *given),
            N_SUBJECTS,
            ["A", "B"],
        )


def real_events():
    for name, (folder, glob, t_r, conditions) in REAL.items():
        root = real_data() / "events" / folder
        runs = [pd.read_csv(f, sep="\t") for f in sorted(root.rglob(f"{glob}_events.tsv"))]
        names = sorted(set(pd.concat(runs)["trial_type"].dropna()))
        names = [n for n in names if "response" not in n]  # a press is a part of its trial
        for kind, common, count in [("one response", True, N_SUBJECTS), ("patterns", False, 10)]:
            yield from measure(
                f"{name}, {kind}",
                lambda rng, runs=runs: runs,
                lambda rng, given=(names, 8, common): designs.patterns(rng, *given),
                count,
                conditions,
                t_r,
            )


CASES = [simulated, real_events]
