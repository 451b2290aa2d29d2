"""Wall time on two cores against one. It needs a machine that is otherwise idle."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import fmridecode
from benchmarks import groups
from benchmarks.bench_scale import ATLASES, ds105
from benchmarks.measure import real_data, seconds
from fmridecode.pipeline.simulate import simulate_study

HEADER = "| Case | 1 core | 2 cores | Ratio | Remarks |"


def _busy_elsewhere():
    """CPU seconds so far of all processes that are not this one or its children."""
    machine, own = psutil.cpu_times(), psutil.Process().cpu_times()
    return machine.user + machine.nice + machine.system - sum(own[:4])


def _compare(case, run, repeats):
    """The best of `repeats` turns. `run(jobs)` may return a remark."""
    best = {}
    for jobs in (1, 2) * repeats:
        start, others = time.perf_counter(), _busy_elsewhere()
        remark = run(jobs)
        wall = time.perf_counter() - start
        turn = wall, (_busy_elsewhere() - others) / wall, remark
        best[jobs] = min(best.get(jobs, turn), turn)
    (one, *_), (two, *_) = best.values()
    remarks = [" and ".join(turn[2] for turn in best.values())] if best[1][2] else []
    if (others := max(turn[1] for turn in best.values())) > 0.1:
        remarks.append(f"NOT IDLE: other programs took {others:.1f} cores")
    return f"| {case} | {seconds(one)} | {seconds(two)} | {one / two:.2f}x | {'; '.join(remarks)} |"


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
    def run(jobs):
        with tempfile.TemporaryDirectory() as out:
            line = [sys.executable, "-m", "fmridecode", name, source, out, *options]
            return f"{_peak_memory([*line, '--jobs', jobs]) / 1e9:.2f} GB"

    return _compare(f"`{name}`, {case}: command", run, repeats)


def _library(name, case, source, **options):
    def run(jobs):
        getattr(fmridecode, name)(source, jobs=jobs, **options)

    return _compare(f"`{name}`, {case}: library, no files", run, 3)


def machine():
    """What two cores can give here: two processes that share nothing."""
    line = [sys.executable, "-c", "import numpy\nfor _ in range(10**6): numpy.ones(999).sum()"]

    def run(jobs):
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


def whole_brain():
    with tempfile.TemporaryDirectory() as folder:
        options = "--atlas", real_data() / ATLASES[96]
        yield _command("within", "12 runs at 2 mm (simulated)", ds105(folder), *options)


def paper_size():
    with tempfile.TemporaryDirectory() as folder:
        arguments = groups.write_table(Path(folder), groups.schaefer_3mm())
        yield _command("across", "13 subjects, 400 parcels (simulated)", *arguments)


CASES = [machine, haxby, mdtb, subjects, whole_brain, paper_size]
