"""The options that several commands share, in groups by what they decide."""

# ruff: noqa: RUF009  (`option` makes a field, not a shared default)

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fmridecode.errors import InputError
from fmridecode.settings.options import option
from fmridecode.settings.values import Filter, read_atlas, read_filter, read_mask


def permutations_option(default: int | None, help: str) -> Any:
    """With fewer than 19, no p-value could reach 0.05."""
    return option(default, help, least=19, most=100_000, also=0)


def _filter(help: str) -> Any:
    return option(None, help, read=read_filter, typed=tuple[str, ...] | None)


def atlas_option(help: str) -> Any:
    return option(None, help, read=read_atlas, typed=str | None)


@dataclass(frozen=True, kw_only=True)
class Seed:
    seed: int = option(0, "Seed of all random choices.", least=0, most=2**32 - 1)


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Which files of a study are read."""

    participant_label: tuple[str, ...] = option((), "Subjects to use. Default: all.")
    task: str | None = option(None, "The BIDS task, where there are several.")
    space: str | None = option(
        None, "The BIDS space, if several: NAME, NAME:res-2 or NAME:cohort-1. For FEAT: standard."
    )
    desc: str | None = option(None, "The BIDS desc of the runs, if several. Default: preproc.")
    conditions: tuple[str, ...] = option(
        (), "Conditions to use; rows marked align are always kept. Default: all."
    )
    raw: Path | None = option(None, "The raw BIDS dataset that holds the events.")
    cache: Path | None = option(
        None,
        "A folder where commands share finished subjects and preprocessed scans. Default: in OUT.",
        affects_result=False,
    )


@dataclass(frozen=True, kw_only=True)
class Cleaning:
    """What is removed from a run."""

    confounds: tuple[str, ...] | None = option(
        None, "Columns or globs to regress out, or 'none'. Default: the six motion parameters."
    )
    high_pass: float | None = option(
        None,
        "High-pass cut-off in seconds; 0 is off. Default: 128, or longer if the design is slow.",
        least=10,
        also=0,
    )


@dataclass(frozen=True, kw_only=True)
class Question:
    """What is decoded."""

    target: str | None = option(
        None, "The column to predict. Default: trial_type, or a table's condition."
    )
    classes: Filter | None = _filter(
        "Pool the target's values, as in animate=face,cat tool=sciss*. Others are not decoded."
    )
    where: Filter | None = _filter(
        "Decode only these rows, as in correct=1 task=a,b. The others are still modelled."
    )


@dataclass(frozen=True, kw_only=True)
class Split:
    """Which samples train and which test, within a subject."""

    train: Filter | None = _filter("Train only on these rows, as in hand=left.")
    test: Filter | None = _filter("Test only on these rows, as in hand=right.")
    leave_out: str | None = option(
        None, "Also hold out each value of this column, such as a session or a stimulus."
    )


@dataclass(frozen=True, kw_only=True)
class Continuous:
    """Whether the target is a number."""

    continuous: bool = option(False, "The target is a number, such as a rating.")
    period: float | None = option(
        None,
        "The target is an angle with this period, such as 360, or 180 for orientations.",
        least=1e-6,
    )

    @property
    def numeric(self) -> bool:
        return self.continuous or self.period is not None


@dataclass(frozen=True, kw_only=True)
class Covariates:
    covariates: tuple[str, ...] = option(
        (), "Columns, such as rt or age, whose effect is removed from the voxels in each fold."
    )


@dataclass(frozen=True, kw_only=True)
class Voxels:
    """Which voxels are used, and where they lie."""

    mask: Any = option(
        None,
        "An image of the voxels to use; {subject} stands for each name. Default: the study's own.",
        read=read_mask,
        typed=Path | None,
    )
    atlas: Any = atlas_option(
        "An atlas file, or harvard-oxford, talairach or schaefer400. "
        "Default: compact regions of the mask."
    )
    mesh: Path | None = option(
        None, "The *.surf.gii of data on a surface. Default: fsaverage's, or the derivative's own."
    )


@dataclass(frozen=True, kw_only=True)
class Cluster:
    scheduler: str | None = option(
        None,
        "The address of a Dask scheduler whose workers do the work, such as tcp://HOST:8786.",
        affects_result=False,
    )


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How a subject's runs become samples."""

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
class Search:
    """How a decoder is tuned."""

    evaluations: int = option(
        200, "Settings tried per fold by ensemble-paper; svm tries a quarter.", least=1
    )
    schedule: Literal["short", "paper"] = option(
        "short", "'paper' is the published cooling: 31,500 evaluations per chain."
    )
    restarts: int = option(1, "Independent chains of the search.", least=1)
    inner_folds: int = option(
        5, "Folds on which svm's or ensemble-paper's search scores a setting.", least=2
    )


@dataclass(frozen=True, kw_only=True)
class Connectivity:
    align_task: str | None = option(
        None, "The BIDS task, such as rest, that gives connectivity. Default: the first run."
    )


@dataclass(frozen=True, kw_only=True)
class Alignment(Connectivity):
    """What subjects are aligned on, and within what."""

    align_on: Literal["maps", "connectivity"] = option(
        "maps", "'connectivity' aligns on time series that share no stimulus, such as rest."
    )
    parcellations: int = option(
        1, "Average mappings over this many parcellations, so that no border shows.", least=1
    )

    def __post_init__(self) -> None:
        if self.align_task is not None and self.align_on != "connectivity":
            raise InputError("--align-task names time series. Add --align-on connectivity.")


@dataclass(frozen=True, kw_only=True)
class SubjectFolds:
    folds: int | None = option(
        None,
        "Deal the subjects into this many folds; 10 suits a large group. Default: one each.",
        least=2,
    )
