"""A real scheduler with two worker processes, all on loopback."""

import os
import socket
import sys
import time
from contextlib import contextmanager
from unittest.mock import patch

import nibabel as nib
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import LocalCluster, SchedulerPlugin

import fmridecode
from fmridecode import InputError
from fmridecode.cli import main
from fmridecode.data import spill as spill
from fmridecode.evaluate.methods.linear import Linear
from fmridecode.parallel import cluster as cluster_module
from fmridecode.parallel import spread, workers
from fmridecode.pipeline.simulate import simulate_study
from tests.parallel.comparing import assert_same

QUICK = {"evaluations": 6, "inner_folds": 2, "jobs": 1}


@contextmanager
def started(n_workers):
    places = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    # Without a dashboard there is still a page of statistics, which would listen everywhere.
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=n_workers, threads_per_worker=1, scheduler_kwargs=quiet, **places
    ) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def cluster():
    with started(2) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return simulate_study(tmp_path_factory.mktemp("study"), n_subjects=3, n_runs=3)


@contextmanager
def tasks_run(cluster):
    """The workers' addresses, once for each item that is worked on in the block."""
    found = []

    class Counter(SchedulerPlugin):
        def transition(self, key, start, finish, *arguments, worker=None, **details):
            if (start, finish) == ("processing", "memory") and key.startswith("run"):
                found.append(worker)

    cluster.scheduler.add_plugin(Counter(), name="counter")
    yield found
    cluster.scheduler.remove_plugin("counter")


@pytest.mark.parametrize(
    ("command", "options", "least_tasks"),
    [
        ("within", QUICK, 2 + 3),  # two whole subjects, and the folds of the third
        ("within", QUICK | {"participant_label": "01", "decoder": "svm", "permutations": 19}, 13),
        ("across", {"method": ["pairwise-procrustes", "template-auto"], "jobs": 1}, 10),
        ("searchlight", {"participant_label": "01", "jobs": 1}, 4),
    ],
)
def test_scores_are_those_of_a_local_run(
    cluster, study, command, options, least_tasks, monkeypatch
):
    run = getattr(fmridecode, command)
    monkeypatch.chdir(study.parent)  # which the workers do not
    monkeypatch.setattr(spill, "HELD_BYTES", 0)  # a large group's maps, in a file of this machine
    with tasks_run(cluster) as ran:
        remote = run(study.name, scheduler=cluster.scheduler_address, **options)
    assert len(ran) >= least_tasks and len(set(ran)) == 2
    assert_same(run(study, **options), remote)


def test_regions_are_those_of_a_local_run_and_their_fits_come_back(cluster, study, tmp_path):
    grid = nib.load(next(study.rglob("*_mask.nii.gz")))
    labels = nib.Nifti1Image(1 + np.indices(grid.shape, np.int16)[1] // 5, grid.affine)
    options = {"rois": labels, "decoder": "linear", "jobs": 1}
    # Two whole subjects, and the regions of the third.
    remote = fmridecode.within(
        study, cache=tmp_path, scheduler=cluster.scheduler_address, **options
    )
    assert_same(fmridecode.within(study, **options), remote)
    with patch.object(Linear, "run", side_effect=AssertionError):
        untested = fmridecode.within(study, cache=tmp_path, permutations=0, **options)
    assert untested.scores["score"].equals(remote.scores["score"])


def test_a_tables_bad_subject_fails_as_it_does_locally(cluster, tmp_path, rng):
    rows = [(s, f"{s}.nii", v, "ab"[v % 2], v // 4) for s in "xy" for v in range(12)]
    table = pd.DataFrame(rows, columns=["subject", "path", "volume", "condition", "run"])
    table.to_csv(tmp_path / "maps.tsv", sep="\t", index=False)
    for name, scale in ("x", 1), ("y", np.nan):
        values = np.float32(scale * rng.normal(size=(4, 4, 4, 12)))
        nib.save(nib.Nifti1Image(values, np.eye(4)), tmp_path / f"{name}.nii")
    remote = fmridecode.within(tmp_path / "maps.tsv", scheduler=cluster.scheduler_address, **QUICK)
    assert list(remote.failures) == ["y"]
    assert_same(fmridecode.within(tmp_path / "maps.tsv", **QUICK), remote)


def test_arrays_arrive_aligned_and_errors_as_they_were_raised(cluster):
    def work(item):
        if item is None:
            raise InputError("row 3")
        return item[1].flags.aligned, item[1].flags.writeable, os.getpid() != here

    here, items = os.getpid(), [(b"x" * n, np.ones(50_000)) for n in range(8)]
    with workers(1, cluster.scheduler_address):
        assert np.all(list(spread(work, items)))
        with pytest.raises(InputError, match=r"^row 3$"):
            list(spread(work, [None]))


def test_another_version_is_refused(cluster, study, monkeypatch):
    monkeypatch.setattr(cluster_module, "__version__", "99")
    with pytest.raises(InputError, match=f"need fmridecode 99, .* has {fmridecode.__version__}"):
        fmridecode.within(study, scheduler=cluster.scheduler_address)


def test_scores_survive_a_worker_that_is_killed_midway(cluster, study):
    processes = {nanny.worker_address: nanny.pid for nanny in cluster.workers.values()}
    killed = []

    class Killer(SchedulerPlugin):
        """Strikes the first worker to finish a fold, which holds that fold and the data."""

        def transition(self, key, start, finish, *arguments, worker=None, **details):
            if (start, finish) == ("processing", "memory") and key[:3] == "run" and not killed:
                killed.append(psutil.Process(processes[worker]))
                killed[0].kill()

    cluster.scheduler.add_plugin(Killer(), name="killer")
    options = QUICK | {"participant_label": "01"}
    remote = fmridecode.within(study, scheduler=cluster.scheduler_address, **options)
    assert not killed[0].is_running()
    assert_same(fmridecode.within(study, **options), remote)


def test_a_lost_scheduler_is_told(monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 1)
    with started(1) as cluster, workers(1, cluster.scheduler_address):
        outcomes = spread(time.sleep, [0, 0.5, 0.5, 0.5, 0.5])
        next(outcomes)
        cluster.close()
        with pytest.raises(ConnectionError, match="Lost the Dask scheduler at tcp://127"):
            list(outcomes)


def test_an_unreachable_scheduler_is_told(study, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.2)
    with pytest.raises(SystemExit, match=f"Error: No Dask scheduler answers at {address}"):
        main(["within", str(study), str(tmp_path / "out"), "--scheduler", address])
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_is_told(cluster, study, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"\.\[dask\]"):
        fmridecode.across(study, scheduler=cluster.scheduler_address)
