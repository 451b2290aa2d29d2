"""Kills, full disks, lost workers and absurd headers, on the real command.

A wrong outcome raises. Linux only.
"""

import json
import logging
import math
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from benchmarks.measure import Unavailable, command, row
from fmridecode.pipeline.simulate import simulate_study

# Each analysis's command and options. They run in the folder that `_inputs` fills.
ANALYSES = {
    "within": "within study --evaluations 60",
    "across": "across study",
    "searchlight": "searchlight study --permutations 499",
    "regions": "within study --rois regions.nii --decoder ensemble linear",
    "times": "within study --times 0 4 8 12",
    "numbers": "within study --target rating --continuous --permutations 19",
    "cross-decoding": "within study --train half=first --test half=second --evaluations 60",
    "people": "people people.tsv --target group --rois regions.nii --permutations 19",
}
N_PEOPLE = 24
_OF_GROUPS = ("across", "people")
_PAGE = 4096
# The disk is private to the command, and what is left on it is copied out.
_SMALL_DISK = """
size=$1 disk=$2 copy=$3; shift 3
mount -t tmpfs -o size="$size" none "$disk" || exit 99
"$@"; status=$?
cp -r "$disk" "$copy"; exit $status
"""


def _line(name, out, *more):
    command, input, *options = ANALYSES[name].split()
    return [sys.executable, "-m", "fmridecode", command, input, out, *options, *more]


def _run(name, out, *more):
    """What the command told on the console."""
    ended = subprocess.run(_line(name, out, *more), capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return ended.stderr


def _contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def _check_same(found, expected):
    differing = [path for path in found | expected if found.get(path) != expected.get(path)]
    assert not differing, differing


@contextmanager
def _inputs():
    """Work in a folder with a simulated study, four regions, and a table of people."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as root, chdir(root):
        study = simulate_study("study", n_subjects=4, n_runs=3)
        for path in sorted(study.rglob("*_events.tsv")):
            events = pd.read_csv(path, sep="\t")
            events["half"] = np.where(events.index < len(events) / 2, "first", "second")
            events["rating"] = (events["trial_type"] == "face") + rng.random(len(events))
            events.to_csv(path, sep="\t", index=False)
        grid = nib.load(next(study.rglob("*_mask.nii.gz")))
        labels = 1 + np.indices(grid.shape, np.int16)[1] * 4 // grid.shape[1]
        nib.save(nib.Nifti1Image(labels, grid.affine), "regions.nii")
        numbers = np.arange(N_PEOPLE)
        maps = rng.normal(size=(*grid.shape, N_PEOPLE)) + 0.3 * (numbers % 2)
        nib.save(nib.Nifti1Image(np.float32(maps), grid.affine), "people.nii")
        people = {"subject": numbers, "path": "people.nii", "volume": numbers, "group": numbers % 2}
        pd.DataFrame(people).to_csv("people.tsv", sep="\t", index=False)
        yield Path(root)


def _pieces(out):
    return len(list(out.glob("cache/*.npz")))


def _killed(line, out, n_pieces, delay):
    """Whether it still ran. By the clock alone, few moments would fall amid the writing."""
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and _pieces(out) < n_pieces:
            time.sleep(0.02)
        time.sleep(delay)
        process.kill()
    return process.returncode < 0


def kills():
    """Each folder is killed once and resumed, so that the moments cover the whole command."""
    rng = random.Random(0)
    for name in ANALYSES:
        with _inputs() as root:
            out = root / "out"
            line, whole = _line(name, out), np.inf
            for _ in range(2):  # the first may compile
                shutil.rmtree(out, ignore_errors=True)
                whole = min(whole, (fresh := command(*line[3:])).wall)
            expected, cached, reused = _contents(out), command(*line[3:]), []
            n_pieces, per_subject = _pieces(out), 2 if line[3] == "within" else 1
            while len(reused) < 10:
                shutil.rmtree(out, ignore_errors=True)
                by_clock = 0, rng.uniform(0, whole)
                by_progress = rng.randint(1, n_pieces), rng.uniform(0, whole / 50)
                if not _killed(line, out, *(by_clock if len(reused) % 2 else by_progress)):
                    continue
                finished = math.ceil(_pieces(out) / per_subject)
                reused.append(_run(name, out).count("reused from"))
                _check_same(_contents(out), expected)
                assert reused[-1] == finished
            remarks = f"beside a fresh run; 10 kills gave the same bytes, reusing {sorted(reused)}"
            yield row(f"{name}, all cached (CPU, simulated)", cached.cpu, fresh.cpu, remarks)


def full_disk():
    for name in (name for name in ANALYSES if name not in ("across", "searchlight")):
        with _inputs() as root:
            disk, out = root / "disk", root / "out"
            _run(name, out)
            expected, stops = _contents(out), []
            # A file takes whole pages.
            needed = sum(math.ceil(len(data) / _PAGE) for data in expected.values()) * _PAGE
            disk.mkdir()
            for share in (0.05, 0.3, 0.6, 0.8, 0.95):
                shutil.rmtree(out)
                stops.append(_filled(name, int(share * needed), disk, out))
                left = _contents(out)
                left.pop(Path(".fmridecode.journal"), None)
                json.loads(left.pop(Path("settings.json"), "{}"))
                # People's fits grow. That they are whole shows when they are reused.
                left = {path: data for path, data in left.items() if path.parts[0] != "cache"}
                assert left.items() <= expected.items() and Path("report.html") not in left
                cost = command(*_line(name, out)[3:])
                _check_same(_contents(out), expected)
            remarks = f"5 disks filled, at {', '.join(stops)}; all that was left was whole"
            case = f"{name}, resumed after a full disk (CPU, simulated)"
            yield row(case, cost.cpu, remarks=remarks)


def _filled(name, size, disk, out):
    """Run on a disk of `size` bytes, copy what is left to `out`, and tell where it stopped."""
    line = ["unshare", "-rm", "sh", "-c", _SMALL_DISK, "sh", str(size), disk, out]
    ended = subprocess.run([*line, *_line(name, disk)], capture_output=True, text=True)
    if not out.exists():
        raise Unavailable("needs to mount a tmpfs")
    told = re.search(r"^Error: (.*): No space left on device\n\Z", ended.stderr, re.M)
    assert ended.returncode == 1 and told, ended.stderr
    return Path(told[1]).relative_to(disk).parts[0]


@contextmanager
def _cluster():
    """Two workers, with nothing that listens beyond loopback."""
    from distributed import LocalCluster

    places = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        scheduler_kwargs=scheduler,
        silence_logs=logging.CRITICAL,
        **places,
    ) as cluster:
        yield cluster


def _kill_first_to_finish(cluster, killed):
    """That worker holds an outcome, and the data of the others. A new one takes its place."""
    from distributed import SchedulerPlugin

    class Killer(SchedulerPlugin):
        def transition(self, key, start, finish, *arguments, worker=None, **details):
            if (start, finish) == ("processing", "memory") and key[:4] == "_run" and not killed:
                killed.extend(n.pid for n in cluster.workers.values() if n.worker_address == worker)
                os.kill(killed[0], signal.SIGKILL)

    cluster.scheduler.add_plugin(Killer(), name="killer")


def lost_worker():
    """With a subject for each worker, and with one subject's regions, times or folds."""
    with _cluster() as cluster, _inputs() as root:
        for name in ANALYSES:
            for more in [(), ("--participant-label", "01")][: 1 if name in _OF_GROUPS else 2]:
                local, remote, killed = root / "local", root / "remote", []
                _run(name, local, *more)
                cluster.wait_for_workers(2)
                _kill_first_to_finish(cluster, killed)
                line = _line(name, remote, *more, "--scheduler", cluster.scheduler_address)
                cost = command(*line[3:])
                cluster.scheduler.remove_plugin("killer")
                assert killed
                _check_same(_results(remote), _results(local))
                shutil.rmtree(local)
                shutil.rmtree(remote)
            remarks = "the same tables, maps, models and figures as without a cluster"
            yield row(f"{name} loses a worker (wall, simulated)", cost.wall, remarks=remarks)


def _results(out):
    """The other files name the scheduler."""
    return {
        k: v
        for k, v in _contents(out).items()
        if k.name not in ("settings.json", "report.html") and k.parts[0] != "cache"
    }


def terabyte():
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)

    header = nib.Nifti1Header()
    header.set_data_shape((512, 512, 512, 2048))
    header.set_sform(np.eye(4), "aligned")
    with tempfile.TemporaryDirectory() as root:
        study = simulate_study(Path(root, "study"), n_subjects=1)
        run = next(study.rglob("*_bold.nii.gz"))
        run.unlink()
        with run.with_suffix("").open("wb") as stream:
            header.write_to(stream)
            stream.truncate(352 + 2**40)
        for name in ("within", "across", "searchlight"):
            start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
            line = _line(name, "out")
            ended = subprocess.run(line, capture_output=True, text=True, preexec_fn=cap, cwd=root)
            wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
            assert ended.returncode == 1 and "1,024 GB" in ended.stderr, ended.stderr
            remarks = f"under a 2 GB cap; CPU {sum(after[:2]) - sum(before[:2]):.2f} s"
            yield row(f"{name} refuses a terabyte (wall)", wall, remarks=remarks)


CASES = [terabyte, full_disk, kills, lost_worker]
