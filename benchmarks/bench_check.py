"""`check` beside nilearn's BIDS reader, which also finds runs, timing and events without voxels."""

import tempfile
from pathlib import Path

from nilearn.glm.first_level import first_level_from_bids

from benchmarks.measure import command, row, timed
from fmridecode import check
from fmridecode.pipeline.simulate import simulate_study


def headers():
    with tempfile.TemporaryDirectory() as root:
        study = simulate_study(Path(root, "derivatives"), n_subjects=20, n_runs=6, shape=(6, 7, 5))
        # nilearn wants events in the raw dataset, and a space in the name of each run.
        for path in list(study.glob("sub-*/func/*")):
            target = path.with_name(path.name.replace("_desc", "_space-MNI152NLin2009cAsym_desc"))
            if path.suffix == ".tsv":
                target = root / path.relative_to(study)
                target.parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)
        ours, _ = timed(lambda: check(root), 2)
        peer, (_, _, events, _) = timed(lambda: first_level_from_bids(root, "sim"), 2)
        assert sum(map(len, events)) == 120
        remarks = f"first_level_from_bids, which opens no image; command: {command('check', root)}"
        yield row("check, 20 subjects of 6 runs (simulated)", ours, peer, remarks)


CASES = [headers]
