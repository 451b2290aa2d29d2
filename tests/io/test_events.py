import numpy as np
import pandas as pd
import pytest

from fmridecode.errors import InputError
from fmridecode.features.trials import find_trials
from fmridecode.io.bids.confounds import read_confounds
from fmridecode.io.bids.events import read_events
from fmridecode.io.notes import Findings
from fmridecode.io.study import Selection, open_study

STEM = "sub-01/func/sub-01_task-a_run-1"
HEADER = "onset\tduration\ttrial_type\n"


def events(folder, text):
    return read_events(folder.text("events.tsv", text), "1", 100, Selection(), Findings())


@pytest.mark.parametrize("spelling", ["a\xa0é", "a e\u0301", "a é\u200b"])
def test_labels_that_look_the_same_are_one_class(folder, spelling):
    found = events(folder, f"{HEADER}0\t1\ta é\n9\t1\t{spelling}\n")
    assert found["condition"].tolist() == ["a é"] * 2


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("4,5\t1\tx", "row 2: onset is '4,5'"),
        ("4\t-1\tx", "row 2: the duration -1 is negative"),
        ("4\t500\tx", "row 2: a duration of 500.*milliseconds"),
        ("100\t1\tx", "outside the run"),
        ("n/a\t1\tx", "no row with an onset"),
    ],
)
def test_faults_name_their_cause(folder, row, message):
    with pytest.raises(InputError, match=message):
        events(folder, HEADER + row)


def test_confounds_with_a_typeset_minus_and_a_first_gap(folder):
    path = folder.text("c.tsv", "rot_x\trot_y\nn/a\t\u22121.5\n2\t3\n")
    assert read_confounds(path, "1", 2, None, Findings())[0].tolist() == [[2, -1.5], [2, 3]]


def test_the_sidecar_wins_over_the_header_and_says_so(folder):
    folder.run(t_r=1.5)
    folder.text("task-a_bold.json", {"RepetitionTime": 2})
    notes = []
    assert open_study(folder.root, Selection()).designs("sub-01", notes)[0].t_r == 2
    assert "sidecar's TR of 2 s, not the header's 1.5 s" in notes[0]


@pytest.mark.parametrize(("start_time", "first"), [(0, [3, 10]), (1, [2, 10])])
def test_windows_follow_start_time_and_keep_their_clock(folder, start_time, first):
    folder.run(events=f"{HEADER}5\t1\tx\n20\t1\ty\n")
    folder.text("task-a_bold.json", {"StartTime": start_time})
    censored = "non_steady_state_outlier00\n" + "1\n" * 3 + "0\n" * 17
    folder.text(f"{STEM}_desc-confounds_timeseries.tsv", censored)
    trials, _ = find_trials(open_study(folder.root, Selection()).designs("sub-01", []), 4)
    assert trials["first"].tolist() == first
    assert trials["usable"].tolist() == [first[0] >= 3, True]


def test_sub_43_of_ds000107_is_read_once_corrected(real_data):
    folder = real_data / "events"
    for path in (folder / "ds000107/sub-43/func").iterdir():
        with pytest.raises(InputError, match="start outside the run"):
            read_events(path, "1", 164 * 3, Selection(), Findings())
        fixed = read_events(
            folder / "ds000107-sub43-fixed" / path.name, "1", 492, Selection(), Findings()
        )
        assert fixed["condition"].nunique() == 4


def test_unusable_rows_of_ds000116_are_counted(real_data):
    counts = []
    for path in (real_data / "events/ds000116").glob("sub-0[1-4]/func/*visual*"):
        chosen = [f"visual {kind} stimulus presentation" for kind in ("oddball", "standard")]
        findings, notes = Findings(), []
        read_events(path, "1", 340, Selection(conditions=tuple(chosen)), findings)
        findings.report(notes)
        counts.append(pd.read_csv(path, sep="\t")[["onset", "trial_type"]].isna().any(axis=1).sum())
        assert (f"onset or trial_type ({counts[-1]})" in " ".join(notes)) == (counts[-1] > 0)
    assert np.any(counts)


def test_confounds_as_fmriprep_writes_them(real_data):
    paths = sorted((real_data / "events/fmriprep-confounds").glob("*.tsv"))
    assert paths
    for path in paths:
        table = pd.read_csv(path, sep="\t")
        motion, steady = read_confounds(path, "1", len(table), None, Findings())
        np.testing.assert_allclose(motion, table.filter(regex="^(rot|trans)_.$").sort_index(axis=1))
        assert (~steady).sum() == table.filter(like="non_steady").shape[1]
