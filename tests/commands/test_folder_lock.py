import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fmridecode
from fmridecode.errors import InputError
from fmridecode.pipeline.outputs import folder as outputs_module
from fmridecode.pipeline.outputs.folder import JOURNAL, Outputs, open_outputs
from fmridecode.pipeline.outputs.lock import in_turn, locked
from fmridecode.settings.commands import WithinSettings

COMMANDS = [["within"], ["across"], ["searchlight"], ["template"], ["study", "fusion"]]
# The fork outlives its parent, until its standard input is closed.
HOLDER = """
import os, sys, pathlib
from fmridecode.pipeline.outputs.lock import locked
with locked(pathlib.Path(sys.argv[1])):
    if os.fork() == 0:
        print("held", flush=True)
    sys.stdin.read()
    os._exit(0)
"""


def opened(tmp_path):
    return open_outputs(tmp_path / "out", tmp_path / "bids", "within", WithinSettings())


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("command", COMMANDS)
def test_a_second_command_is_refused_and_the_first_goes_on(tmp_path, command):
    function = getattr(fmridecode, command[0])
    with opened(tmp_path) as first:
        for _ in range(2):  # a refusal must not free the folder
            with pytest.raises(InputError, match="Another command is writing"):
                function(*command[1:], tmp_path / "bids", tmp_path / "out", overwrite=True)
        first.write("scores.tsv", b"first")
    assert names(tmp_path / "out") == ["scores.tsv", "settings.json"]


@pytest.mark.parametrize("command", COMMANDS)
def test_bad_input_frees_the_folder_and_leaves_nothing(tmp_path, command):
    function = getattr(fmridecode, command[0])
    for _ in range(2):
        with pytest.raises(InputError, match="missing"):
            function(*command[1:], tmp_path / "missing", tmp_path / "new" / "out")
    assert names(tmp_path) == []


@pytest.mark.parametrize("out", [None, "out"])
def test_an_array_is_no_input(tmp_path, out):
    with pytest.raises(InputError, match=r"not ndarray.*from_arrays"):
        fmridecode.within(np.zeros((4, 3)), out and tmp_path / out)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_the_lock_dies_with_its_process_though_a_fork_lives(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path], **pipes) as holder:
        assert holder.stdout.readline() == b"held\n"
        with pytest.raises(InputError, match="Another command"), locked(tmp_path):
            pass
        holder.kill()
        holder.wait()
        with locked(tmp_path):
            pass
    assert names(tmp_path) == []


def test_those_who_share_a_cache_take_turns(tmp_path):
    steps = []

    def work(_):
        with in_turn(tmp_path / ".sub-01.lock"):
            steps.append("begin")
            time.sleep(0.02)
            steps.append("end")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert (steps, names(tmp_path)) == (["begin", "end"] * 3, [])


def test_the_record_is_written_twice_however_many_files_there_are(tmp_path, monkeypatch):
    written, write = [], outputs_module.write_atomically

    def counting(path, data):
        written.append(path.name)
        write(path, data)

    monkeypatch.setattr(outputs_module, "write_atomically", counting)
    files = [f"sub-{number}/map.nii.gz" for number in range(50)]
    with opened(tmp_path) as outputs:
        for name in files:
            outputs.write(name, b"")
    assert written.count("settings.json") == 2
    assert json.loads((tmp_path / "out" / "settings.json").read_text())["files"] == files


def test_the_files_of_a_killed_command_are_accounted_for(tmp_path):
    never_closed = Outputs(tmp_path / "out", tmp_path / "bids", "within", WithinSettings())
    for name in ("scores.tsv", Path("sub-é", "map.nii.gz")):
        never_closed.write(name, b"old")
    with (tmp_path / "out" / JOURNAL).open("a") as journal:
        journal.write('"cut sho')
    with opened(tmp_path) as outputs:
        outputs.write("null.tsv", b"new")
    assert names(tmp_path / "out") == ["null.tsv", "settings.json"]
