"""`check` beside nilearn's BIDS reader, and its estimates of time beside the time taken."""

import re
import tempfile
from pathlib import Path

from nilearn.glm.first_level import first_level_from_bids

from benchmarks.bench_scale import ds105, trial_table
from benchmarks.measure import command, real_data, row, timed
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


def _estimate(name, study, out, job="within", **options):
    told = re.search(rf"Time of {job}, .*?: ([\d.]+) (s|min|h) ", str(check(study, **options)))
    expected = float(told[1]) * {"s": 1, "min": 60, "h": 3600}[told[2]]
    flags = [word for key, value in options.items() for word in (f"--{key}", value)]
    cost = command(job, study, out, "--jobs", 1, *flags)
    remarks = f"check told {told[1]} {told[2]}, {expected / cost.cpu:.2f} times that"
    return row(f"`{job}`, {name}", cost.cpu, None, remarks)


def estimates():
    data = real_data()
    memory, regions = data / "memory/one-item.tsv", str(data / "memory/{subject}_rois.nii.gz")
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        yield _estimate("the Haxby slice", data / "haxby-slice", root / "haxby")
        yield _estimate("memory in regions", memory, root / "regions", rois=regions)
        yield _estimate("bimanual", data / "bimanual/maps.tsv", root / "bimanual")
        yield _estimate("MDTB", data / "mdtb/same-tasks.tsv", root / "mdtb", "across")
        for size in [(1000, 500, 10, 8), (10_000, 500, 125, 8), (4000, 500, 10, 200)]:
            table = trial_table(root / f"trials-{size[0]}", *size)
            case = "{:,} trials of {} voxels, {} runs, {} classes (simulated)".format(*size)
            yield _estimate(case, table, root / f"out-{size[0]}")
        yield _estimate("DS105's size (simulated)", ds105(root / "study"), root / "ds105")


CASES = [headers, estimates]
