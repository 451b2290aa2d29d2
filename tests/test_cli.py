import errno
import inspect
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

import fmridecode
from fmridecode.cli import main
from fmridecode.errors import InputError


@pytest.fixture
def within(monkeypatch):
    spy = Mock(return_value=SimpleNamespace(failures={}))
    monkeypatch.setitem(vars(fmridecode), "within", spy)
    return spy


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "fmridecode", "within", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--inner-folds" in done.stdout
    assert "cyclopts" in done.stderr
    assert " numpy" not in done.stderr


def test_version(capsys):
    main(["--version"])
    assert capsys.readouterr().out.strip() == fmridecode.__version__


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--decoder svm linear", {"decoder": ("svm", "linear")}),
        ("--decoder svm --decoder linear", {"decoder": ("svm", "linear")}),
        ("--participant-label 01 02 --jobs -1", {"participant_label": ("01", "02"), "jobs": -1}),
        ("--conditions -1 NA [a]", {"conditions": ("-1", "NA", "[a]")}),
        ("--conditions none null", {"conditions": ("none", "null")}),
        ("--task none", {"task": "none"}),
        ("--confounds none", {"confounds": ("none",)}),
        ("--window 9 --config c.toml", {"window": 9, "config": Path("c.toml")}),
        ("--overwrite --raw bids", {"overwrite": True, "raw": Path("bids")}),
    ],
)
def test_exactly_what_was_typed_reaches_the_library(within, flags, options):
    main(["within", "in", "out", *flags.split()])
    within.assert_called_once_with(Path("in"), Path("out"), **options)


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (InputError("No such task."), "Error: No such task."),
        (OSError(errno.ENOSPC, "Disk full", "out/a.tsv"), "Error: out/a.tsv: Disk full"),
        (KeyboardInterrupt(), 130),
    ],
)
def test_errors_end_without_a_traceback(within, error, status):
    within.side_effect = error
    with pytest.raises(SystemExit) as stop:
        main(["within", "in", "out"])
    assert stop.value.code == status


def test_a_failed_subject_fails_the_command(within):
    within.return_value.failures["43"] = "Its onsets lie outside the runs."
    with pytest.raises(SystemExit, match="subject 43 failed: Its onsets"):
        main(["within", "in", "out"])


def test_a_misspelt_flag_starts_no_work(within, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["within", "in", "out", "--decodr", "svm"])
    assert stop.value.code != 0
    assert "--decoder" in capsys.readouterr().err
    within.assert_not_called()


def test_help_in_python_shows_every_option():
    assert inspect.signature(fmridecode.within).parameters["window"].default == 9
    assert "window : int, default 9\n    Volumes from" in inspect.getdoc(fmridecode.within)
