"""Each command's options: the one source of their names, types, defaults and help.

The command line, the library and config files all pass through `resolve`. Nothing here may import
NumPy, since the command's help is built from these classes.
"""

# ruff: noqa: RUF009  (`option` makes a field, not a shared default)

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, TypeVar

from fmridecode.errors import InputError
from fmridecode.workflows.option_values import (
    DecoderName,
    Filter,
    read_atlas,
    read_decoders,
    read_filter,
    read_mask,
    read_rois,
    recorded,
)
from fmridecode.workflows.options import check_options, option, read_config


def _permutations(default: int | None, help: str) -> Any:
    """With fewer than 19, no p-value could reach 0.05."""
    return option(default, help, least=19, most=100_000, also=0)


def _filter(help: str) -> Any:
    return option(None, help, read=read_filter, typed=tuple[str, ...] | None)


def _atlas(help: str) -> Any:
    return option(None, help, read=read_atlas, typed=str | None)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What every command takes."""

    jobs: int = option(
        -1, "Cores to use; -1 is all of them.", least=1, also=-1, affects_result=False
    )
    overwrite: bool = option(
        False, "Replace a different analysis in the output folder.", affects_result=False
    )

    def record(self) -> dict[str, Any]:
        """The values as JSON holds them."""
        return recorded(vars(self))

    def decisive(self) -> list[str]:
        """The names of the options on which results depend."""
        return [field.name for field in fields(self) if field.metadata["option"].affects_result]


@dataclass(frozen=True, kw_only=True)
class SeededSettings(Settings):
    """What every command that makes random choices takes."""

    seed: int = option(0, "Seed of all random choices.", least=0, most=2**32 - 1)


@dataclass(frozen=True, kw_only=True)
class ReadingSettings(Settings):
    """What every command that reads a study takes."""

    participant_label: tuple[str, ...] = option((), "Subjects to use. Default: all.")
    task: str | None = option(None, "The BIDS task, where there are several.")
    space: str | None = option(
        None, "The BIDS space, if several: NAME, NAME:res-2 or NAME:cohort-1."
    )
    desc: str | None = option(None, "The BIDS desc of the runs, if several. Default: preproc.")
    conditions: tuple[str, ...] = option(
        (), "Conditions to use; rows marked align are always kept. Default: all."
    )
    confounds: tuple[str, ...] | None = option(
        None, "Columns or globs to regress out, or 'none'. Default: the six motion parameters."
    )
    raw: Path | None = option(None, "The raw BIDS dataset that holds the events.")
    high_pass: float | None = option(
        None,
        "High-pass cut-off in seconds; 0 is off. Default: 128, or longer if the design is slow.",
        least=10,
        also=0,
    )
    cache: Path | None = option(
        None,
        "A folder where commands share finished subjects and preprocessed scans. Default: in OUT.",
        affects_result=False,
    )


@dataclass(frozen=True, kw_only=True)
class PreprocessSettings(Settings):
    # A derivative grows by subjects and tasks, so choosing others is not a different analysis.
    participant_label: tuple[str, ...] = option(
        (), "Subjects to preprocess. Default: all.", affects_result=False
    )
    task: str | None = option(None, "The BIDS task. Default: all.", affects_result=False)
    motion_correction: bool = option(True, "Realign each run's volumes. On by default.")
    # This and `least_agreement` rescue single subjects, so they may differ within a derivative.
    t1: bool = option(
        True, "Register through the subject's T1, if any. On by default.", affects_result=False
    )
    brain_extraction: bool = option(True, "Keep only the brain. On by default.")
    resolution: int = option(2, "The output's voxel size in mm.", least=1, most=4)
    smoothing: float = option(5.0, "The Gaussian's FWHM in mm; 0 is off.", least=0, most=20)
    high_pass: float | None = option(
        None,
        "High-pass cut-off in seconds; 0 is off. Default: 128, or longer if the design is slow.",
        least=10,
        most=1e6,
        also=0,
    )
    least_agreement: float = option(
        0.15,
        "The agreement of edges under which a new registration has failed.",
        least=0,
        most=1,
        affects_result=False,
    )


@dataclass(frozen=True, kw_only=True)
class RegionSettings(ReadingSettings):
    """What every command that chooses its own voxels takes."""

    target: str | None = option(
        None, "The column to predict. Default: trial_type, or a table's condition."
    )
    classes: Filter | None = _filter(
        "Pool the target's values, as in animate=face,cat tool=sciss*. Others are not decoded."
    )
    where: Filter | None = _filter(
        "Decode only these rows, as in correct=1 task=a,b. The others are still modelled."
    )
    mask: Any = option(
        None,
        "An image of the voxels to use; {subject} stands for each name. Default: the study's own.",
        read=read_mask,
        typed=Path | None,
    )
    atlas: Any = _atlas(
        "An atlas file, or harvard-oxford, talairach or schaefer400. "
        "Default: compact regions of the mask."
    )
    mesh: Path | None = option(
        None, "The *.surf.gii of data on a surface. Default: fsaverage's, or the derivative's own."
    )
    scheduler: str | None = option(
        None,
        "The address of a Dask scheduler whose workers do the work, such as tcp://HOST:8786.",
        affects_result=False,
    )


@dataclass(frozen=True, kw_only=True)
class SampleSettings(RegionSettings, SeededSettings):
    """What every command that cuts a subject's runs into samples takes."""

    train: Filter | None = _filter("Train only on these rows, as in hand=left.")
    test: Filter | None = _filter("Test only on these rows, as in hand=right.")
    leave_out: str | None = option(
        None, "Also hold out each value of this column, such as a session or a stimulus."
    )
    samples: Literal["auto", "windows", "betas", "trial-betas"] = option(
        "auto",
        "What a sample is: a window of volumes, or its beta from one model of all trials or one "
        "model per trial. 'auto' separates neighbours as far as the design allows.",
    )
    window: int = option(
        9,
        "Volumes from the onset in the windows of svm and ensemble-paper. Where those are cut, "
        "every decoder drops a sample whose window overruns the run.",
        least=1,
    )
    centre_runs: bool = option(
        True, "Subtract each run's mean pattern where runs hold a like mix. On by default."
    )


@dataclass(frozen=True, kw_only=True)
class SearchlightSettings(SampleSettings):
    atlas: Any = _atlas(
        "Search only where this atlas has labels: a file, or harvard-oxford, talairach or "
        "schaefer400."
    )
    radius: float = option(6.0, "In mm; on a surface, along the sheet.", least=0, most=20)
    permutations: int = _permutations(
        0,
        "Relabellings that test each subject's map. The group's map is always tested.",
    )


@dataclass(frozen=True, kw_only=True)
class ApplySettings(ReadingSettings):
    align_task: str | None = option(
        None, "The BIDS task, such as rest, that gives connectivity. Default: the first run."
    )


@dataclass(frozen=True, kw_only=True)
class GroupSettings(ApplySettings, RegionSettings):
    """What every command that forms a group takes."""

    align_on: Literal["maps", "connectivity"] = option(
        "maps", "'connectivity' aligns on time series that share no stimulus, such as rest."
    )

    def __post_init__(self) -> None:
        if self.align_task is not None and self.align_on != "connectivity":
            raise InputError("--align-task names time series. Add --align-on connectivity.")


@dataclass(frozen=True, kw_only=True)
class FoldSettings(GroupSettings):
    """What `across` takes, and `check` needs for its cost."""

    folds: int | None = option(
        None,
        "Deal the subjects into this many folds; 10 suits a large group. Default: one each.",
        least=2,
    )


@dataclass(frozen=True, kw_only=True)
class SearchSettings(SampleSettings):
    """What every command that tunes a decoder on a subject's samples takes."""

    evaluations: int = option(200, "Settings that the search tries per outer fold.", least=1)
    schedule: Literal["short", "paper"] = option(
        "short", "'paper' is the published cooling: 31,500 evaluations per chain."
    )
    restarts: int = option(1, "Independent chains of the search.", least=1)
    inner_folds: int = option(5, "Folds on which the search scores a setting.", least=2)


@dataclass(frozen=True, kw_only=True)
class StudySettings(SearchSettings):
    atlases: tuple[str, ...] = option(
        ("96", "965"),
        "What the atlases study compares, after --atlas if given: files, names such as "
        "harvard-oxford and talairach, or numbers of compact regions.",
        may_be_file=True,
    )


@dataclass(frozen=True, kw_only=True)
class WithinSettings(SearchSettings):
    rois: Any = option(
        None,
        "Score each region: masks, label images or named atlases. Globs and {subject} work.",
        read=read_rois,
        typed=tuple[str, ...] | None,
    )
    decoder: Any = option(
        None,
        "Decoders to compare on the same folds. "
        "Default: ensemble svm linear; with --rois, ensemble.",
        read=read_decoders,
        typed=tuple[DecoderName, ...] | None,
    )
    protocol: Literal["nested", "paper"] = option(
        "nested", "'paper' adds the published, circular score and its control on permuted labels."
    )
    permutations: int | None = _permutations(
        None,
        "Test every decoder, refitting all of it up to this many times; 0 is off. "
        "Default: 1,000 for linear alone.",
    )

    @property
    def decoders(self) -> dict[str, Any]:
        """What runs, by its name in the tables: a built-in decoder's name, or an estimator."""
        default = ("ensemble", "svm", "linear") if self.rois is None else ("ensemble",)
        return read_decoders(default if self.decoder is None else self.decoder, Path())

    def record(self) -> dict[str, Any]:
        listed = [
            name if name == decoder else f"{name}: {decoder}"
            for name, decoder in recorded(self.decoders).items()
        ]
        return super().record() | {"decoder": listed}


@dataclass(frozen=True, kw_only=True)
class CheckSettings(FoldSettings, WithinSettings):
    """The options of `within`, and those that decide what a group needs."""


AcrossMethod = Literal[
    "anatomical",
    "pairwise-procrustes",
    "pairwise-ot",
    "template-procrustes",
    "template-ot",
    "template-auto",
    "pairwise-ridge",
    "template-ridge",
    "template-srm",
    "own-maps",
]


@dataclass(frozen=True, kw_only=True)
class AcrossSettings(FoldSettings, SeededSettings):
    method: tuple[AcrossMethod, ...] = option(
        (
            "anatomical",
            "pairwise-procrustes",
            "pairwise-ot",
            "template-procrustes",
            "template-ot",
            "template-auto",
        ),
        "Alignments to compare on the same folds.",
    )
    protocol: Literal["nested", "paper"] = option(
        "nested", "'paper' puts the test subject's alignment maps in the template, as published."
    )
    classifier: Literal["blend", "svm"] = option(
        "blend", "'svm' is the paper's linear SVM alone; 'blend' adds a discriminant to it."
    )
    permutations: int | None = _permutations(
        None,
        "Also test the group's mean, refitting the decoders up to this many times; 0 is off. "
        "Default: 1,000 for each subject alone.",
    )


@dataclass(frozen=True, kw_only=True)
class TemplateSettings(GroupSettings):
    method: Literal[
        "template-auto", "template-ot", "template-procrustes", "template-ridge", "template-srm"
    ] = option("template-auto", "How subjects are aligned to the template.")


# A config file may have a section for each of these.
COMMANDS: dict[str, type[Settings]] = {
    "demo": SeededSettings,
    "check": CheckSettings,
    "preprocess": PreprocessSettings,
    "within": WithinSettings,
    "across": AcrossSettings,
    "searchlight": SearchlightSettings,
    "template": TemplateSettings,
    "study": StudySettings,
    "apply": ApplySettings,
}

Chosen = TypeVar("Chosen", bound=Settings)


def resolve(cls: type[Chosen], options: Mapping[str, Any]) -> Chosen:
    """Checked settings: `options` win over the TOML file `options["config"]`, and it over defaults.

    Raises
    ------
    InputError
        For an unknown name, or a value of the wrong type or outside its choices or range.
    """
    given = dict(options)
    config = given.pop("config", None)
    commands = COMMANDS | ({"within": cls} if cls is CheckSettings else {})  # check reads both
    saved = {} if config is None else read_config(config, cls, commands)
    return cls(**saved | check_options(cls, given, Path()))
