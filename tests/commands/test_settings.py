import json
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from fmridecode import cli, from_arrays, within
from fmridecode.errors import InputError
from fmridecode.settings.commands import SeededSettings, WithinSettings, resolve


def from_file(folder, text, cls=WithinSettings, **options):
    (folder / "c.toml").write_bytes(text.encode())
    return resolve(cls, {"config": str(folder / "c.toml"), **options})


def test_defaults_pass_their_own_checks():
    assert resolve(WithinSettings, vars(WithinSettings())) == WithinSettings()


def test_loose_values_become_the_declared_types(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {
        "decoder": "svm",
        "conditions": np.array(["a", "b", "a"]),
        "participant_label": 1,
        "mask": "m.nii",
        "atlas": "a.nii",
        "seed": np.int64(3),
        "high_pass": 0,
    }
    record = json.loads(json.dumps(resolve(WithinSettings, options).record()))
    assert {name: record[name] for name in options} == {
        "decoder": ["svm"],
        "conditions": ["a", "b"],
        "participant_label": ["1"],
        "mask": str(tmp_path / "m.nii"),
        "atlas": str(tmp_path / "a.nii"),
        "seed": 3,
        "high_pass": 0.0,
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decodr": "svm"}, "Did you mean 'decoder'"),
        ({"decoder": ["SVM"]}, "Did you mean 'svm'"),
        ({"decoder": []}, "at least one"),
        ({"protocol": ["paper"]}, "not a choice"),
        ({"window": 0}, "at least 1"),
        ({"window": 2.5}, "whole number"),
        ({"window": True}, "whole number"),
        ({"window": None}, "whole number"),
        ({"inner_folds": 1}, "inner-folds.*at least 2"),
        ({"jobs": 0}, "at least 1, or -1"),
        ({"seed": 2**32}, "at most"),
        ({"high_pass": 0.01}, "in seconds"),
        ({"high_pass": float("nan")}, "finite"),
        ({"overwrite": "no"}, "true or false"),
        ({"mask": 3}, "a path"),
        ({"config": "absent.toml"}, "absent.toml"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        resolve(WithinSettings, options)


def test_explicit_options_win_over_the_section_and_it_over_the_top_level(tmp_path):
    text = "seed = 1\nwindow = 2\ninner_folds = 2\n[within]\nwindow = 3\ninner-folds = 3"
    settings = from_file(tmp_path, text, window=9)
    assert (settings.seed, settings.inner_folds, settings.window) == (1, 3, 9)
    assert from_file(tmp_path, text, SeededSettings) == SeededSettings(seed=1)


def test_paths_are_relative_to_a_config_file_as_windows_saves_it(tmp_path):
    settings = from_file(tmp_path, '\ufeffmask = "m.nii"\r\natlas = "sub/a.nii.gz"\r\n')
    assert settings.mask == tmp_path / "m.nii"
    assert settings.atlas == str(tmp_path / "sub" / "a.nii.gz")
    assert from_file(tmp_path, 'atlas = "talairach"').atlas == "talairach"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 1\nwindow: 3", "line 2"),
        ("[withn]\nseed = 1", "Did you mean 'within'"),
        ("windw = 3", "Did you mean 'window'"),
        ("high-pass = 100\nhigh_pass = 50", "twice"),
    ],
)
def test_bad_config_files_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"c\.toml.*{message}"):
        from_file(tmp_path, text)


@pytest.mark.parametrize(
    "where",
    [
        ["correct=1", "task=a,b"],
        ("task=a", "correct=1", "task=b"),
        {"correct": 1, "task": "a, b"},
        {"correct": np.int64(1), "task": np.array(["a", "b"])},
    ],
)
def test_filters_have_one_form(where):
    assert resolve(WithinSettings, {"where": where}).where == {
        "correct": ("1",),
        "task": ("a", "b"),
    }


def test_a_list_in_a_filter_is_taken_literally():
    settings = resolve(WithinSettings, {"classes": {"x": ["a,b", 2.5]}, "train": "sum=1+1=2"})
    assert (settings.classes, settings.train) == ({"x": ("a,b", "2.5")}, {"sum": ("1+1=2",)})


@pytest.mark.parametrize(
    "text", ['where = ["a=1,2"]', "where = {a = [1, 2]}", '[within.where]\na = "1,2"']
)
def test_a_filter_in_a_config_file_is_a_list_or_a_table(tmp_path, text):
    assert from_file(tmp_path, text).where == {"a": ("1", "2")}
    assert from_file(tmp_path, text, SeededSettings) == SeededSettings()


def test_the_command_line_takes_several_filters_and_repeated_flags(monkeypatch):
    monkeypatch.setattr(cli, "_imported", lambda name: lambda *paths, **options: options)
    typed = "within in out --where a=1 b=x,y --where c=z* --rois {subject}/a.nii schaefer400"
    settings = resolve(WithinSettings, cli.app(typed.split()))
    assert settings.where == {"a": ("1",), "b": ("x", "y"), "c": ("z*",)}
    assert settings.rois == (str(Path.cwd() / "{subject}" / "a.nii"), "schaefer400")
    assert settings.decoders == {"ensemble": "ensemble"}


def test_estimators_are_named_by_their_class():
    forest, piped = RandomForestClassifier(), make_pipeline(StandardScaler(), SVC(C=2))
    assert list(resolve(WithinSettings, {"decoder": forest}).decoders) == ["RandomForestClassifier"]
    settings = resolve(WithinSettings, {"decoder": ["svm", piped, SVC()]})
    assert list(settings.decoders) == ["svm", "SVC", "SVC-2"]
    assert settings.decoders["SVC"] is piped
    named = resolve(WithinSettings, {"decoder": {"mine": SVC(C=2), "ridge": "linear"}})
    assert named.record()["decoder"] == ["mine: SVC(C=2)", "ridge: linear"]
    assert WithinSettings().record()["decoder"] == ["ensemble", "svm", "linear"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "correct"}, "NAME=VALUE"),
        ({"where": "=1"}, "NAME=VALUE"),
        ({"where": "correct="}, "lacks a value"),
        ({"where": {"correct": None}}, "text or a number"),
        ({"decoder": SVC}, r"SVC\(\)"),
        ({"decoder": StandardScaler()}, "not StandardScaler"),
        ({"decoder": {"svm": SVC()}}, "built-in"),
        ({"rois": np.ones((2, 2, 2), bool)}, "Nifti1Image"),
    ],
)
def test_bad_questions_and_decoders_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        resolve(WithinSettings, options)


def test_images_and_vectors_are_recorded_by_their_content():
    def record(value):
        image = nib.Nifti1Image(np.full((2, 2, 2), value, np.uint8), np.eye(4))
        options = {"mask": image, "atlas": image, "rois": {"a": image, "b": [value, 0]}}
        return json.loads(json.dumps(resolve(WithinSettings, options).record()))

    assert record(1) == record(1)
    assert all(record(1)[name] != record(2)[name] for name in ("mask", "atlas"))
    assert all(record(1)["rois"][name] != record(2)["rois"][name] for name in "ab")


@pytest.mark.parametrize("decoder", [SVR(), make_pipeline(StandardScaler(), SVR())])
def test_a_regressor_is_refused_for_classes(decoder):
    rows = pd.DataFrame({"condition": list("abab"), "run": [1, 1, 2, 2]})
    with pytest.raises(InputError, match="SVR is a regressor"):
        within(from_arrays(np.eye(4), rows), decoder=decoder)
