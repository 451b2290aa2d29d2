import numpy as np
import pandas as pd
import pytest

from fmridecode.data.question import Question, among, own_columns
from fmridecode.data.run import Design
from fmridecode.errors import InputError
from fmridecode.features.response import neighbour_regressors
from fmridecode.io.bids import events as events_module
from fmridecode.io.selection import Selection
from fmridecode.sources.bids import BidsSource
from fmridecode.sources.source import Sampling
from fmridecode.sources.table import TableSource

TRIALS = pd.DataFrame(
    {
        "onset": 4 + 8.0 * np.arange(12),
        "duration": 1,
        "trial_type": ["face", "cat", "scissors"] * 4,
        "Hand": ["A"] * 6 + ["B"] * 6,
        "correct": [0] + [1] * 11,
    }
)


def write(folder, events=TRIALS, subject="01", task="a", runs=(1, 2)):
    rng = np.random.default_rng(0)
    text = events.to_csv(sep="\t", index=False, na_rep="n/a")
    for run in runs:
        data = rng.normal(100, 5, (4, 5, 3, 70)).astype(np.float32)
        folder.run(f"sub-{subject}/func/sub-{subject}_task-{task}_run-{run}", "", text, data=data)


def source(folder, **question):
    return BidsSource(folder.root, Selection(question=Question(**question)), Sampling(window=2))


def rows(folder, **question):
    return source(folder, **question).rows("sub-01", [])


def table(folder, frame, **question):
    folder.image("a.nii.gz")
    frame = frame.assign(subject="sub-01", path="a.nii.gz", volume=range(len(frame)))
    path = folder.text("maps.tsv", frame.to_csv(sep="\t", index=False, na_rep="n/a"))
    return TableSource(path, Selection(question=Question(**question)))


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("22", ["22", "22.0"]),
        ("1", ["1"]),
        ("7", ["07"]),
        ("0.5", ["0.50"]),
        ("a[1]", ["a[1]"]),
        ("a*", ["a[1]", "a1"]),
        ("n/a", [""]),
        ("22 or True", []),
    ],
)
def test_patterns(pattern, matched):
    values = np.array(["22", "22.0", "1", "01", "07", "0.50", "a[1]", "a1", ""], object)
    assert values[among(values, [pattern])].tolist() == matched


def test_a_row_has_its_events_entities_and_participant(folder):
    write(folder, TRIALS.assign(source="mine"))
    folder.text("participants.tsv", "participant_id\tage\thand\nsub-01\t31\tright\n")
    found = rows(folder)
    own = own_columns(found).iloc[-1]
    assert own[["hand", "task", "run", "age", "source"]].tolist() == ["B", "a", "2", "31", "mine"]
    assert found["source"].iloc[-1].endswith("run-2_desc-preproc_bold.nii.gz")


def test_each_events_file_is_parsed_once(folder, monkeypatch):
    write(folder)
    read, paths = events_module.read_table, []
    monkeypatch.setattr(events_module, "read_table", lambda p, *a: paths.append(p) or read(p, *a))
    opened = source(folder, target="hand")
    opened.rows("sub-01", [])
    opened.features("sub-01", opened.space(["sub-01"], []), [])
    assert len(paths) == 2


def test_pooling_classes_and_dropping_errors_change_no_sample(folder):
    write(folder)
    asked = {"classes": {"alive": ("face", "cat"), "tool": ("sciss*",)}}
    plain, pooled = (
        opened.features("sub-01", opened.space(["sub-01"], []), [])
        for opened in (source(folder), source(folder, **asked, where={"correct": ("1.0",)}))
    )
    assert rows(folder, **asked)["condition"].tolist() == ["alive", "alive", "tool"] * 8
    assert np.allclose(pooled.patterns, np.delete(plain.patterns, [0, 12], axis=0), atol=1e-4)


def test_one_side_leaves_the_rest_to_the_other(folder):
    write(folder)
    for side in ({"train": {"Hand": ("A",)}}, {"test": {"hand": ("B",)}}):
        assert rows(folder, **side)["side"].tolist() == (["train"] * 6 + ["test"] * 6) * 2


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"target": "hnad"}, "no column 'hnad'.* Did you mean 'hand'.* correct, duration"),
        ({"where": {"trial_type": ("fcae",)}}, "Did you mean 'face'.* cat, face, scissors"),
        ({"classes": {"a": ("face", "cat"), "b": ("c*",)}}, "'cat' in both 'a' and 'b'"),
        ({"train": {"hand": ("A",)}, "test": {"correct": ("1",)}}, "both --train and --test"),
        ({"train": {"hand": ("*",)}}, "nothing to test on"),
        ({"where": {"hand": ("B",), "correct": ("0",)}}, "nothing to decode"),
    ],
)
def test_bad_questions_are_refused_alike_for_runs_and_maps(folder, question, message):
    write(folder)
    with pytest.raises(InputError, match=message):
        rows(folder, **question)
    frame = TRIALS.assign(run=1, condition=TRIALS["trial_type"])
    with pytest.raises(InputError, match=message):
        table(folder, frame, **question).rows("sub-01", [])


def test_a_value_that_only_another_subject_has_is_no_error(folder):
    write(folder)
    write(folder, TRIALS.assign(Hand="C"), subject="02")
    assert len(rows(folder, where={"hand": ("A", "C")})) == 12
    with pytest.raises(InputError, match="sub-01 has no value 'C'"):
        rows(folder, where={"hand": ("C",)})


def test_the_tasks_that_filters_name_are_read(folder):
    for task in ("see", "think", "other"):
        write(folder, task=task)
    next(folder.root.rglob("*other*events.tsv")).unlink()
    found = rows(folder, train={"task": ("see",)}, test={"task": ("think",)})
    sides = dict(zip(found["run"], found["side"], strict=True))
    assert len(sides) == 4
    assert (sides["task-see_run-2"], sides["task-think_run-1"]) == ("train", "test")
    with pytest.raises(InputError, match="Did you mean 'think'"):
        source(folder, where={"task": ("thnik",)})


@pytest.mark.parametrize("typed", [True, False])
def test_cues_that_a_filter_leaves_out_are_regressed_out(folder, typed):
    cues = TRIALS.assign(onset=TRIALS["onset"] - 3, phase="cue")
    events = pd.concat([cues, TRIALS.assign(phase="target")])
    events = events.assign(kind=events["trial_type"])
    write(folder, events if typed else events.drop(columns="trial_type"))
    opened = source(folder, target="kind", where={"phase": ("target",)})
    design = opened.designs("sub-01", [])[0]
    assert design.events["decoded"].tolist() == [False, True] * 12
    assert neighbour_regressors(design).shape[1] == 6
    assert opened.rows("sub-01", [])["onset"].tolist() == TRIALS["onset"].tolist() * 2


def test_a_block_has_the_values_of_most_of_its_events(folder):
    onsets = (4 + 24 * np.arange(4)[:, None] + 2 * np.arange(5)).ravel()
    events = pd.DataFrame(
        {"onset": onsets, "duration": 1, "trial_type": np.repeat(list("abab"), 5)}
    )
    write(folder, events.assign(correct=[1, 1, 0, 1, 1] * 3 + [0, 0, 0, 1, 1], item=range(20)))
    found = rows(folder, where={"correct": ("1",)})
    assert found["onset"].tolist() == [4, 28, 52] * 2
    assert set(found["duration"]) == {9} and set(own_columns(found)["item"]) == {""}


@pytest.mark.parametrize(("streak", "n_samples"), [(1, 40), (5, 8)])
def test_streaks_of_one_type_break_where_the_target_changes(folder, streak, n_samples):
    side = np.where(np.arange(40) // streak % 2, "left", "right")
    events = {"onset": 4 + 2.5 * np.arange(40), "duration": 1, "trial_type": "go", "side": side}
    write(folder, pd.DataFrame(events), runs=[1])
    assert rows(folder, target="side")["condition"].tolist() == ["right", "left"] * (n_samples // 2)


def test_two_values_at_one_onset_are_refused(folder):
    write(folder, pd.concat([TRIALS, TRIALS[:1].assign(Hand="B")]))
    with pytest.raises(InputError, match="'A', 'B' start together at 4 s"):
        rows(folder, target="hand")


def test_many_rare_types_share_one_regressor():
    types = ["cue"] * 10 + [f"word{i}" for i in range(30)]
    events = pd.DataFrame({"onset": 4.0 * np.arange(40), "duration": 1.0, "condition": types})
    events = events.assign(decoded=False)
    design = Design("1", "1", 2.0, 0.0, np.ones(100, bool), np.empty((100, 0)), events)
    assert neighbour_regressors(design).shape[1] == 4


def test_a_table_with_onsets_is_timed_and_its_maps_follow(folder):
    frame = pd.DataFrame({"run": [1, 2, 1, 2], "onset": [9, 1, 3, 5], "finger": [1, 2, 3, 4]})
    folder.text("participants.tsv", "participant_id\tage\nsub-01\t31\n")
    opened = table(folder, frame, target="finger")
    found = opened.rows("sub-01", [])
    assert found["condition"].tolist() == list("3214") and found["onset"].tolist() == [3, 1, 9, 5]
    assert set(own_columns(found)["age"]) == {"31"}
    features = opened.features("sub-01", opened.space(["sub-01"], []), [])
    assert np.array_equal(features.patterns, folder.matrix[[2, 1, 0, 3]])


def test_a_group_keeps_align_rows_as_they_are(folder):
    frame = pd.DataFrame({"condition": list("xyabc"), "use": ["align"] * 2 + ["decode"] * 3})
    opened = table(folder, frame, classes={"first": ("a",), "second": ("b",)})
    found = opened.group_rows("sub-01", [], series=False)
    assert found["condition"].tolist() == ["x", "y", "first", "second"]


def test_a_group_gets_a_map_per_run_and_class(folder):
    write(folder)
    opened = source(folder, classes={"alive": ("face", "cat"), "tool": ("scissors",)})
    planned = opened.group_rows("sub-01", [], series=False)
    assert planned["condition"].tolist() == ["alive", "tool"] * 2
