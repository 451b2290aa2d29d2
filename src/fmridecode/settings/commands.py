"""Each command's options: the one source of their names, types, defaults and help.

A command composes groups of shared options, and adds its own. The command line, the library and
config files all pass through `resolve`. Nothing here may import NumPy, since the command's help
is built from these classes.
"""

# ruff: noqa: RUF009  (`option` makes a field, not a shared default)

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar

from fmridecode.errors import InputError
from fmridecode.settings.groups import (
    Alignment,
    Cleaning,
    Cluster,
    Connectivity,
    Continuous,
    Covariates,
    Question,
    Reading,
    Sampling,
    Search,
    Seed,
    Split,
    SubjectFolds,
    Voxels,
    atlas_option,
    permutations_option,
)
from fmridecode.settings.options import check_options, option, read_config
from fmridecode.settings.values import (
    DecoderName,
    read_decoders,
    read_rois,
    recorded,
)


@dataclass(frozen=True, kw_only=True)
class Call:
    """What every command takes beside its settings. Neither is recorded, or read from a file."""

    config: Path | None = option(None, "A TOML file of options. Those given here win over it.")
    quiet: bool = option(False, "Show only warnings and errors, and no progress bar.")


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
class SeededSettings(Seed, Settings):
    """What `demo` takes."""


@dataclass(frozen=True, kw_only=True)
class ReadingSettings(Cleaning, Reading, Settings):
    """What every command that reads a study takes."""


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
class WithinSettings(
    Covariates,
    Continuous,
    Search,
    Sampling,
    Split,
    Question,
    Voxels,
    Cluster,
    Seed,
    ReadingSettings,
):
    rois: Any = option(
        None,
        "Score each region: masks, label images or named atlases. Globs and {subject} work.",
        read=read_rois,
        typed=tuple[str, ...] | None,
    )
    times: tuple[float, ...] = option(
        (), "Score each of these times, in seconds after the onset.", least=-600, most=600
    )
    decoder: Any = option(
        None,
        "Decoders to compare on the same folds. "
        "Default: ensemble, linear and, unless it would be slow, svm; "
        "with --rois, --times or a number, ensemble.",
        read=read_decoders,
        typed=tuple[DecoderName, ...] | None,
    )
    protocol: Literal["nested", "paper"] = option(
        "nested", "'paper' adds the published, circular score and its control on permuted labels."
    )
    permutations: int | None = permutations_option(
        None,
        "Test every decoder's accuracy, refitting all of it up to this many times; 0 is off. "
        "Default: a quick test of each, mostly by predicting runs from earlier ones.",
    )

    def __post_init__(self) -> None:
        if self.times and self.samples != "auto":
            raise InputError("With --times a sample is the signal at a time. Leave out --samples.")

    @property
    def decoders(self) -> dict[str, Any]:
        """What runs, by its name in the tables: a built-in decoder's name, or an estimator."""
        plain = self.rois is None and not self.times and not self.numeric
        default: Any = ("ensemble", "svm", "linear") if plain else ("ensemble",)
        return read_decoders(default if self.decoder is None else self.decoder, Path())

    def record(self) -> dict[str, Any]:
        return super().record() | {"decoder": _listed(self.decoders)}


@dataclass(frozen=True, kw_only=True)
class PeopleSettings(
    Covariates, Continuous, Search, Split, Question, Voxels, Cluster, Seed, ReadingSettings
):
    protocol: ClassVar[str] = "nested"
    target: str | None = option(
        None, "The column to predict, of the table or participants.tsv. Default: condition."
    )
    leave_out: str | None = option(
        None, "Hold out together the people who share this column, such as a family or a site."
    )
    rois: Any = option(
        None,
        "Score each region: masks, label images or named atlases. Globs work.",
        read=read_rois,
        typed=tuple[str, ...] | None,
    )
    decoder: Any = option(
        None,
        "Decoders to compare on the same folds. Default: ensemble.",
        read=read_decoders,
        typed=tuple[DecoderName, ...] | None,
    )
    permutations: int | None = permutations_option(
        None,
        "Test every decoder's score, refitting all of it up to this many times; 0 is off. "
        "Default: up to 199 refits or, in a large study, predicting folds from earlier ones.",
    )

    @property
    def decoders(self) -> dict[str, Any]:
        return read_decoders(("ensemble",) if self.decoder is None else self.decoder, Path())

    def record(self) -> dict[str, Any]:
        return super().record() | {"decoder": _listed(self.decoders)}


def _listed(decoders: dict[str, Any]) -> list[str]:
    named = recorded(decoders).items()
    return [name if name == decoder else f"{name}: {decoder}" for name, decoder in named]


@dataclass(frozen=True, kw_only=True)
class SearchlightSettings(
    Continuous, Sampling, Split, Question, Voxels, Cluster, Seed, ReadingSettings
):
    atlas: Any = atlas_option(
        "Search only where this atlas has labels: a file, or harvard-oxford, talairach or "
        "schaefer400."
    )
    radius: float = option(6.0, "In mm; on a surface, along the sheet.", least=0, most=20)
    decoder: Literal["linear", "naive-bayes"] = option(
        "linear",
        "'naive-bayes' is quicker, and ignores the noise that voxels share.",
        in_section_only=True,
    )
    permutations: int = permutations_option(
        0,
        "Relabellings that test each subject's map. The group's map is always tested.",
    )


@dataclass(frozen=True, kw_only=True)
class StudySettings(Search, Sampling, Split, Question, Voxels, Cluster, Seed, ReadingSettings):
    atlases: tuple[str, ...] = option(
        ("96", "965"),
        "What the atlases study compares, after --atlas if given: files, names such as "
        "harvard-oxford and talairach, or numbers of compact regions.",
        may_be_file=True,
    )


@dataclass(frozen=True, kw_only=True)
class CheckSettings(SubjectFolds, Alignment, WithinSettings):
    """The options of `within`, and those that decide what a group needs."""

    def __post_init__(self) -> None:
        Alignment.__post_init__(self)
        WithinSettings.__post_init__(self)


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
class AcrossSettings(SubjectFolds, Alignment, Question, Voxels, Cluster, Seed, ReadingSettings):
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
    permutations: int | None = permutations_option(
        None,
        "Also test the group's mean, refitting the decoders up to this many times; 0 is off. "
        "Default: 1,000 for each subject alone.",
    )


@dataclass(frozen=True, kw_only=True)
class TemplateSettings(Alignment, Question, Voxels, Cluster, ReadingSettings):
    method: Literal[
        "template-auto", "template-ot", "template-procrustes", "template-ridge", "template-srm"
    ] = option("template-auto", "How subjects are aligned to the template.")


@dataclass(frozen=True, kw_only=True)
class ApplySettings(Connectivity, ReadingSettings):
    """The question and the voxels are the model's own."""


# For code that serves several commands.
SearchSettings = WithinSettings | StudySettings
SampleSettings = SearchSettings | SearchlightSettings
GroupSettings = AcrossSettings | TemplateSettings | CheckSettings
RegionSettings = SampleSettings | GroupSettings

# A config file may have a section for each of these.
COMMANDS: dict[str, type[Settings]] = {
    "demo": SeededSettings,
    "check": CheckSettings,
    "preprocess": PreprocessSettings,
    "within": WithinSettings,
    "people": PeopleSettings,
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
