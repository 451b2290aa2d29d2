from html import escape

import pandas as pd
import pytest

import fmridecode
from fmridecode.cli import main
from fmridecode.pipeline.outputs.folder import open_outputs
from fmridecode.settings.commands import WithinSettings


def test_the_demo_finds_the_planted_signal_and_can_run_twice(tmp_path, capsys):
    result = fmridecode.demo(tmp_path, jobs=1)
    assert result.simulated
    assert result.scores.groupby("method")["accuracy"].mean().min() > 0.5
    assert result.report == tmp_path / "report.html"
    assert escape(result.report.read_text(encoding="utf-8")) in result._repr_html_()
    assert (tmp_path / "sub-02/maps/condition-face_z.nii.gz").exists()
    assert (tmp_path / "sub-02/decoder.npz").exists()
    regions = result.by_region.tables["group"]
    passed = regions.loc[regions["p_corrected"] <= 0.05, "roi"]
    assert set(passed) == {"left back", "right back", "left middle", "right middle"}
    assert result.across.simulated
    assert result.across.scores.groupby("method")["accuracy"].mean().min() > 0.4
    assert result.across.tables["comparisons"]["ci_low"].item() > 0
    saved = pd.read_csv(tmp_path / "scores.tsv", sep="\t")
    assert saved["accuracy"].tolist() == pytest.approx(result.scores["accuracy"].tolist())

    predictions = (tmp_path / "predictions.tsv").read_bytes()
    main(["demo", str(tmp_path), "--jobs", "2"])
    assert (tmp_path / "predictions.tsv").read_bytes() == predictions
    printed = capsys.readouterr()
    assert "simulated" in printed.err
    assert "balanced_accuracy" in printed.out
    assert str(result.report) in printed.out
    assert str(tmp_path / "regions" / "report.html") in printed.out
    assert str(tmp_path / "across" / "report.html") in printed.out


def test_the_demo_leaves_a_real_analysis_alone(tmp_path):
    with open_outputs(tmp_path, tmp_path / "real", "within", WithinSettings()) as outputs:
        outputs.write("scores.tsv", b"real")
    with pytest.raises(fmridecode.InputError, match="different analysis"):
        fmridecode.demo(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["scores.tsv", "settings.json"]
