"""Kills, full disks and absurd headers, on the real command. A wrong outcome raises. Linux only."""

import json
import random
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel as nib
import numpy as np

from benchmarks.measure import Unavailable, command, row
from fmridecode.pipeline.simulate import simulate_study

OPTIONS = {
    "within": ["--evaluations", "60"],
    "across": [],
    "searchlight": ["--permutations", "499"],
}
# The disk is private to the command, and what is left on it is copied out.
_SMALL_DISK = """
size=$1 disk=$2 copy=$3; shift 3
mount -t tmpfs -o size="$size" none "$disk" || exit 99
"$@"; status=$?
cp -r "$disk" "$copy"; exit $status
"""


def _line(name, study, out):
    return [sys.executable, "-m", "fmridecode", name, study, out, *OPTIONS[name]]


def _contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def _study(root):
    return simulate_study(Path(root, "study"), n_subjects=4, n_runs=3)


def _killed(line, out, n_pieces, delay):
    """Whether it still ran. By the clock alone, most moments would fall in the start-up."""
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and len(list(out.glob("cache/*.npz"))) < n_pieces:
            time.sleep(0.02)
        time.sleep(delay)
        process.kill()
    return process.returncode < 0


def kills():
    """Each folder is killed once and resumed, so that the moments cover the whole command."""
    rng = random.Random(0)
    for name in OPTIONS:
        with tempfile.TemporaryDirectory() as root:
            study, out = _study(root), Path(root, "out")
            line, whole = _line(name, study, out), np.inf
            for _ in range(2):  # the first may compile
                shutil.rmtree(out, ignore_errors=True)
                whole = min(whole, (fresh := command(*line[3:])).wall)
            expected, cached, reused = _contents(out), command(*line[3:]), []
            n_pieces = len(list(out.glob("cache/*.npz")))
            while len(reused) < 10:
                shutil.rmtree(out, ignore_errors=True)
                if not _killed(line, out, rng.randint(0, n_pieces), rng.uniform(0, whole / 3)):
                    continue
                resumed = subprocess.run(line, capture_output=True, check=True, text=True)
                assert _contents(out) == expected
                reused.append(resumed.stderr.count("reused from"))
            remarks = f"beside a fresh run; 10 kills gave the same bytes, reusing {sorted(reused)}"
            yield row(f"{name}, all cached (CPU, simulated)", cached.cpu, fresh.cpu, remarks)


def full_disk():
    with tempfile.TemporaryDirectory() as root:
        study, disk, out = _study(root), Path(root, "disk"), Path(root, "out")
        command(*_line("within", study, out)[3:])
        expected, stops = _contents(out), []
        disk.mkdir()
        for share in (0.05, 0.3, 0.6, 0.8, 0.95):
            shutil.rmtree(out)
            size = str(int(share * sum(map(len, expected.values()))))
            line = ["unshare", "-rm", "sh", "-c", _SMALL_DISK, "sh", size, disk, out]
            ended = subprocess.run(
                [*line, *_line("within", study, disk)], capture_output=True, text=True
            )
            if not out.exists():
                raise Unavailable("needs to mount a tmpfs")
            told = re.search(r"^Error: (.*): No space left on device\n\Z", ended.stderr, re.M)
            assert ended.returncode == 1 and told, ended.stderr
            left = _contents(out)
            left.pop(Path(".fmridecode.journal"), None)
            json.loads(left.pop(Path("settings.json"), "{}"))
            assert left.items() <= expected.items() and Path("report.html") not in left
            cost = command(*_line("within", study, out)[3:])
            assert _contents(out) == expected
            stops.append(Path(told[1]).relative_to(disk).parts[0])
        remarks = f"5 disks filled, at {', '.join(stops)}; all that was left was whole"
        yield row("within, resumed after a full disk (CPU, simulated)", cost.cpu, remarks=remarks)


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
        for name in OPTIONS:
            start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
            line = _line(name, study, Path(root, "out"))
            ended = subprocess.run(line, capture_output=True, text=True, preexec_fn=cap)
            wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
            assert ended.returncode == 1 and "1,024 GB" in ended.stderr, ended.stderr
            remarks = f"under a 2 GB cap; CPU {sum(after[:2]) - sum(before[:2]):.2f} s"
            yield row(f"{name} refuses a terabyte (wall)", wall, remarks=remarks)


CASES = [terabyte, full_disk, kills]
