"""The clocks of volumes and of events."""

import numpy as np
import pandas as pd
import pytest

from fmridecode.errors import InputError
from fmridecode.io.study import Selection, open_study
from fmridecode.io.tables import read_table

STEM = "sub-01/func/sub-01_task-a_run-1"
HEADER = "onset\tduration\ttrial_type\n"


def read(folder, **selection):
    notes = []
    designs = open_study(folder.root, Selection(**selection)).designs("sub-01", notes)
    return designs, " ".join(notes)


def test_even_volume_timing_sets_the_clock(folder):
    folder.run(t_r=1)
    times = 4 + 2.5 * np.arange(20)
    folder.text("task-a_bold.json", {"RepetitionTime": 9})
    folder.text(f"{STEM}_bold.json", {"VolumeTiming": times.tolist()})
    (design,), notes = read(folder)
    np.testing.assert_allclose(design.frame_times, times)
    assert "every 2.5 s from 4 s" in notes


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([*range(10), *range(15, 25)], "uneven, with steps from 1 to 6 s"),
        ([0, 2, 4], "each of the 20 volumes"),
        ("2", "each of the 20 volumes"),
        (list(range(0, 40_000, 2000)), "milliseconds"),
    ],
)
def test_other_volume_timing_is_refused(folder, times, message):
    folder.run()
    folder.text("task-a_bold.json", {"VolumeTiming": times})
    with pytest.raises(InputError, match=message):
        read(folder)


def test_start_time_and_lacking_conditions_are_reported(folder):
    folder.run()
    folder.run("sub-01/func/sub-01_task-a_run-2", events=f"{HEADER}4\t2\tface\n")
    folder.text("task-a_bold.json", {"StartTime": 0.96})
    notes = read(folder)[1]
    assert "0.96 s later, by StartTime (2)" in notes
    assert "Runs that lack a condition (1): run 2 ('house')." in notes


def test_events_before_the_first_volume_are_kept_if_they_reach_it(folder):
    folder.run(events=f"{HEADER}-90\t1\tsetup\n-8\t6\tinstruction\n-0.02\t2\tface\n20\t2\thouse\n")
    (design,), notes = read(folder, conditions=("face", "house"))
    assert design.events["onset"].tolist() == [-8, -0.02, 20]
    assert "'setup' at -90 s" in notes and "as far as they reach (2)" in notes


def blocks(folder, run, unit, more=""):
    rows = "".join(f"{(12 + 24 * i) / unit}\t{16 / unit}\t{'ab'[i % 2]}\n" for i in range(8))
    stem = f"sub-01/func/sub-01_task-a_run-{run}"
    folder.run(stem, events=HEADER + rows + more, data=np.ones((1, 1, 1, 106)))


def test_onsets_in_scans_are_named_and_refused_in_every_run(folder):
    blocks(folder, 1, unit=2)
    blocks(folder, 2, unit=1)
    assert "were in scans (1): run 1 at 98 of 212 s" in read(folder)[1]
    blocks(folder, 2, unit=2)
    with pytest.raises(InputError, match=r"run-1_events.tsv: in every run.*counted scans"):
        read(folder)


@pytest.mark.parametrize("kind", ["rest", "n/a"])
def test_a_long_undecoded_tail_is_no_fault(folder, kind):
    blocks(folder, 1, unit=2, more=f"100\t110\t{kind}\n")
    assert "end early" not in read(folder, conditions=("a", "b"))[1]


def test_the_events_of_ds001_are_refused_only_in_scans(folder, real_data):
    def write(unit):
        for path in (real_data / "events/layouts/ds001").glob("sub-01/func/*_events.tsv"):
            table = pd.read_csv(path, sep="\t")
            table[["onset", "duration"]] /= unit
            stem = f"sub-01/func/{path.name.removesuffix('_events.tsv')}"
            folder.run(stem, events=table.to_csv(sep="\t"), data=np.ones((1, 1, 1, 300)))

    write(unit=1)
    assert "end early" not in read(folder)[1]
    write(unit=2)
    with pytest.raises(InputError, match="counted scans"):
        read(folder)


def test_unused_columns_may_share_a_name(folder):
    header = "onset\tduration\ttrial_type\tfeedback\tFeedback\tfeedback\n"
    folder.run(events=f"{header}4\t2\tface\ta\tb\tc\n")
    assert len(read(folder)[0][0].events) == 1
    row = read_table(folder.path(f"{STEM}_events.tsv")).iloc[0, 3:]
    assert row.to_dict() == {"feedback": "a", "Feedback": "b", "feedback.1": "c"}
    folder.text(f"{STEM}_desc-confounds_timeseries.tsv", "rot_x\tRot_X\n" + "1\t2\n" * 20)
    with pytest.raises(InputError, match="two columns named rot_x"):
        read(folder)
    folder.run(events=header.replace("Feedback", "Onset") + "4\t2\tface\ta\t5\tc\n")
    with pytest.raises(InputError, match="two columns named onset"):
        read(folder)
