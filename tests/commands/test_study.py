import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import fmridecode
from fmridecode import InputError
from fmridecode.cli import main
from fmridecode.evaluate.methods import Budget
from fmridecode.evaluate.replicate.studies import SUMMARISED, study_tables
from fmridecode.evaluate.replicate.variants import subject_budget
from fmridecode.evaluate.result import Evaluation
from fmridecode.pipeline.simulate import simulate_study
from fmridecode.report.text.summary import summary

METHODS = {
    "optimisers": ["annealing", "genetic", "particle-swarm", "random"],
    "fusion": ["owa", "weighted", "average", "vote", "stacking"],
    "information": ["binary", "multiclass", "continuous"],
    "atlases": ["svm", "ensemble-8", "ensemble-40"],
}
QUICK = {"evaluations": 6, "inner_folds": 2, "window": 5, "jobs": 1}


def run(name, folder, out=None, **options):
    own = {"atlases": [8, 40]} if name == "atlases" else {}
    return fmridecode.study(name, folder, out, **QUICK | own | options)


@pytest.fixture(scope="module")
def signal(tmp_path_factory):
    return simulate_study(tmp_path_factory.mktemp("signal"), n_subjects=1, n_runs=3, signal=1.2)


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    return simulate_study(tmp_path_factory.mktemp("noise"), n_subjects=7, n_runs=3, signal=0)


@pytest.mark.parametrize("name", METHODS)
def test_noise_scores_chance(noise, name):
    result = run(name, noise)
    table = result.tables["study"]
    assert table["method"].tolist() == METHODS[name]
    assert abs(table["balanced_accuracy"] - 0.25).max() < 3 * np.sqrt(0.25 * 0.75 / (7 * 24))
    assert result.tables["tests"]["p_corrected"].notna().any()
    assert "Corrected p" in result._repr_html_()


@pytest.mark.parametrize("name", METHODS)
def test_a_signal_is_found_without_the_test_runs_labels(signal, tmp_path, name):
    result = run(name, signal)
    assert result.scores["accuracy"].min() > 0.45
    assert "No test can tell them apart: the test needs at least" in str(result)
    searches = result.tables["search"].groupby("method")["log_loss"].sum()
    assert searches.is_unique  # each variant really is another model or search

    path = next(shutil.copytree(signal, tmp_path / "copy").rglob("*run-2_events.tsv"))
    events = pd.read_csv(path, sep="\t")
    events.assign(trial_type=np.roll(events["trial_type"], 1)).to_csv(path, sep="\t", index=False)
    before, after = (
        r.predictions.query("run == '2'") for r in (result, run(name, tmp_path / "copy"))
    )
    assert (before["condition"] != after["condition"]).mean() > 0.5
    assert before["predicted"].tolist() == after["predicted"].tolist()


def test_optimisers_share_the_budget_and_annealing_is_the_papers_decoder(signal):
    one, two = (run("optimisers", signal, restarts=2, jobs=jobs) for jobs in (1, 2))
    for name, table in one.tables.items():
        pd.testing.assert_frame_equal(table, two.tables[name], check_exact=True)
    assert one.tables["search"].groupby(["method", "run"]).size().tolist() == [12] * 12
    seed = subject_budget(Budget(), "sub-01").seed
    paper = fmridecode.within(signal, decoder="ensemble-paper", restarts=2, seed=seed, **QUICK)
    ours = one.predictions.query("method == 'annealing'")
    assert ours["predicted"].tolist() == paper.predictions["predicted"].tolist()


def test_subjects_do_not_share_a_searchs_luck(noise):
    chosen = run("optimisers", noise, evaluations=1, participant_label=["01", "02"]).tables[
        "chosen"
    ]
    assert chosen.groupby(["method", "run"])["C"].nunique().tolist() == [2] * 12


@pytest.mark.parametrize(
    ("gain", "spread", "verdict"),
    [(0.2, 0.01, "c is above a, c is above b."), (0.02, 0.3, "no two methods can be told apart.")],
)
def test_the_answer_names_pairs_only_after_the_overall_test(rng, gain, spread, verdict):
    noise = rng.normal(size=(8, 3)) * [0.001, spread, 0.001]
    values = 0.5 + noise - noise.mean(axis=0) + [0, 0, gain]
    scores = pd.DataFrame({"subject": np.repeat(range(8), 3), "method": list("abc") * 8})
    scores = scores.assign(chance=0.5, **dict.fromkeys(SUMMARISED, values.ravel()))
    assert summary(Evaluation("study", study_tables("optimisers", scores))).endswith(verdict)


def test_the_command_writes_a_table_a_figure_and_a_page(signal, tmp_path, capsys):
    mask = nib.load(next(signal.rglob("*mask.nii.gz")))
    atlas, out = tmp_path / "<b>$x^.nii", tmp_path / "out"
    nib.save(nib.Nifti1Image(1 + np.indices(mask.shape, np.int16)[1], mask.affine), atlas)
    arguments = [str(signal), str(out), "--evaluations", "4", "--atlas", str(atlas)]
    main(["study", "atlases", *arguments, "--atlases", "8"])
    assert "ensemble-file1 has 14 regions" in capsys.readouterr().out
    table = pd.read_csv(out / "study.tsv", sep="\t")
    assert table["method"].tolist() == ["svm", "ensemble-file1", "ensemble-8"]
    assert (out / "figures" / "atlases.svg").is_file()
    page = (out / "report.html").read_text()
    assert "untested: the test needs at least 6 subjects, and has 1" in page
    assert "<b>$x" not in page
    with pytest.raises(SystemExit, match="different analysis"):
        main(["study", "fusion", *arguments, "--atlases", "8"])


def test_a_maps_table_serves_all_but_the_atlases(cohort):
    rows = cohort.rows.query("use == 'decode' and subject == 's0'").drop(columns="use")
    table = cohort.write(rows.assign(run=rows["volume"] % 2))
    assert run("fusion", table, window=9).scores["method"].tolist() == METHODS["fusion"]
    assert run("optimisers", table, window=9).scores["accuracy"].min() > 0.5
    with pytest.raises(InputError, match="Give a BIDS folder"):
        run("atlases", table, window=9)


def test_bad_names_are_refused(signal):
    with pytest.raises(InputError, match="Did you mean 'optimisers'"):
        run("optimizers", signal)
    for atlas, message in {0: "at least 1", "talairac": "no atlas", "no.nii": r"no\.nii"}.items():
        with pytest.raises(InputError, match=message):
            run("atlases", signal, atlases=[8, atlas])
