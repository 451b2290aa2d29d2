"""Wall time on two cores against one. It needs a machine that is otherwise idle."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import psutil

import fmridecode
from benchmarks import groups
from benchmarks.bench_questions import region_study
from benchmarks.bench_scale import ATLASES, ds105
from benchmarks.measure import real_data, seconds
from fmridecode.parallel import dispatch
from fmridecode.pipeline.simulate import simulate_study

HEADER = "| Case | 1 core | 2 cores, with forks | 2 cores, without | Remarks |"
WORKERS = {"one": 1, "forks": 2, "no forks": 2}
# As on macOS and Windows.
_WITHOUT_FORKS = """
from fmridecode import cli
from fmridecode.parallel import dispatch
dispatch.can_fork = lambda: False
cli.main()
"""


def _busy_elsewhere():
    """CPU seconds so far of all processes that are not this one or its children."""
    machine, own = psutil.cpu_times(), psutil.Process().cpu_times()
    return machine.user + machine.nice + machine.system - sum(own[:4])


def _compare(case, run, repeats):
    """The best of `repeats` turns. `run(workers)` may return a remark."""
    best = {}
    for workers in list(WORKERS) * repeats:
        start, others = time.perf_counter(), _busy_elsewhere()
        remark = run(workers)
        wall = time.perf_counter() - start
        turn = wall, (_busy_elsewhere() - others) / wall, remark
        best[workers] = min(best.get(workers, turn), turn)
    walls, loads, notes = zip(*best.values(), strict=True)
    remarks = [", ".join(notes)] if notes[0] else []
    if max(loads) > 0.1:
        remarks.append(f"NOT IDLE: other programs took {max(loads):.1f} cores")
    gains = " | ".join(f"{seconds(wall)}, {walls[0] / wall:.2f}x" for wall in walls[1:])
    return f"| {case} | {seconds(walls[0])} | {gains} | {'; '.join(remarks)} |"


def _peak_memory(line):
    """Of a command and its children together, with the pages that they share counted once."""
    peak = 0
    with psutil.Popen(list(map(str, line)), stdout=subprocess.DEVNULL) as process:
        while True:
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                if process.wait(0.5):
                    raise RuntimeError(f"{line} failed")
                return peak
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))


def _command(name, case, source, *options, repeats=1):
    def run(workers):
        start = ["-c", _WITHOUT_FORKS] if workers == "no forks" else ["-m", "fmridecode"]
        with tempfile.TemporaryDirectory() as out:
            line = [sys.executable, *start, name, source, out, *options]
            return f"{_peak_memory([*line, '--jobs', WORKERS[workers]]) / 1e9:.2f} GB"

    return _compare(f"`{name}`, {case}: command", run, repeats)


def _library(name, case, source, **options):
    def run(workers):
        with patch.object(dispatch, "can_fork", return_value=workers == "forks"):
            getattr(fmridecode, name)(source, jobs=WORKERS[workers], **options)

    return _compare(f"`{name}`, {case}: library, no files", run, 3)


def machine():
    """What two cores can give here: two processes that share nothing."""
    line = [sys.executable, "-c", "import numpy\nfor _ in range(10**6): numpy.ones(999).sum()"]

    def run(workers):
        jobs = WORKERS[workers]
        for _ in range(2 // jobs):
            for process in [subprocess.Popen(line) for _ in range(jobs)]:
                process.wait()

    yield _compare("Two independent loops", run, 2)


def haxby():
    folder = real_data() / "haxby-slice"
    yield _library("within", "the Haxby slice", folder)
    yield _command("within", "the Haxby slice", folder, repeats=2)


def mdtb():
    table, atlas = (real_data() / "mdtb" / name for name in ("same-tasks.tsv", "parcels.nii.gz"))
    yield _library("across", "MDTB", table, atlas=atlas)
    yield _command("across", "MDTB", table, "--atlas", atlas, repeats=2)


def subjects():
    with tempfile.TemporaryDirectory() as folder:
        simulate_study(folder, n_subjects=12, n_runs=8, signal=0.3)
        yield _command("within", "12 subjects of 8 runs (simulated)", folder)


def regions():
    with tempfile.TemporaryDirectory() as folder:
        table, rois = region_study(Path(folder))
        yield _command("within", "20 subjects, 10 regions (simulated)", table, "--rois", rois)


def whole_brain():
    with tempfile.TemporaryDirectory() as folder:
        options = "--atlas", real_data() / ATLASES[96]
        yield _command("within", "12 runs at 2 mm (simulated)", ds105(folder), *options)


def paper_size():
    with tempfile.TemporaryDirectory() as folder:
        arguments = groups.write_table(Path(folder), groups.schaefer_3mm())
        yield _command("across", "13 subjects, 400 parcels (simulated)", *arguments)


CASES = [machine, haxby, mdtb, subjects, regions, whole_brain, paper_size]
