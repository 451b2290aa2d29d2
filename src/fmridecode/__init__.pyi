# Written by docs/make_reference.py. Edit the settings and the commands instead.
# ruff: noqa
# fmt: off
"""Leak-free, fast fMRI decoding within and across subjects."""

from collections.abc import Iterable, Mapping
from fmridecode.align.blend import Blend as Blend
from fmridecode.align.piecewise import Piecewise as Piecewise
from fmridecode.align.procrustes import Procrustes as Procrustes
from fmridecode.align.ridge import Ridge as Ridge
from fmridecode.align.shared_response import SharedResponse as SharedResponse
from fmridecode.align.template import Template as Template
from fmridecode.align.transport import OptimalTransport as OptimalTransport
from fmridecode.commands.preprocess import Preprocessed
from fmridecode.decode.annealing import AnnealingSearch as AnnealingSearch
from fmridecode.decode.classifier import FacetClassifier as FacetClassifier
from fmridecode.decode.ensemble import FacetEnsemble as FacetEnsemble
from fmridecode.errors import InputError as InputError
from fmridecode.features.connectivity import connectivity_profiles as connectivity_profiles
from fmridecode.io.memory import HeldMaps
from fmridecode.models.loading import load as load
from fmridecode.pipeline.checking.inventory import Inventory
from fmridecode.pipeline.result import Result as Result
from fmridecode.settings.values import Estimator, Image
from fmridecode.sources.arrays import from_arrays as from_arrays
from os import PathLike
from pandas import DataFrame
from typing import Any, Literal

__version__: str

def across(
    input: str | PathLike[str] | DataFrame | HeldMaps,
    out: str | PathLike[str] | None = None,
    *,
    method: Literal['anatomical', 'pairwise-procrustes', 'pairwise-ot', 'template-procrustes', 'template-ot', 'template-auto', 'pairwise-ridge', 'template-ridge', 'template-srm', 'own-maps'] | Iterable[Literal['anatomical', 'pairwise-procrustes', 'pairwise-ot', 'template-procrustes', 'template-ot', 'template-auto', 'pairwise-ridge', 'template-ridge', 'template-srm', 'own-maps']] = ('anatomical', 'pairwise-procrustes', 'pairwise-ot', 'template-procrustes', 'template-ot', 'template-auto'),
    protocol: Literal['nested', 'paper'] = 'nested',
    classifier: Literal['blend', 'svm'] = 'blend',
    permutations: int | None = None,
    folds: int | None = None,
    align_on: Literal['maps', 'connectivity'] = 'maps',
    parcellations: int = 1,
    align_task: str | None = None,
    target: str | None = None,
    classes: str | Iterable[str] | Mapping[str, Any] | None = None,
    where: str | Iterable[str] | Mapping[str, Any] | None = None,
    mask: str | PathLike[str] | Image | None = None,
    atlas: str | PathLike[str] | Image | None = None,
    mesh: str | PathLike[str] | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    confounds: str | int | Iterable[str | int] | None = None,
    high_pass: float | None = None,
    participant_label: str | int | Iterable[str | int] | None = (),
    task: str | None = None,
    space: str | None = None,
    desc: str | None = None,
    conditions: str | int | Iterable[str | int] | None = (),
    raw: str | PathLike[str] | None = None,
    cache: str | PathLike[str] | None = None,
    jobs: int = -1,
    overwrite: bool = False,
    config: str | PathLike[str] | None = None,
    quiet: bool = False,
) -> Result:
    """Align subjects and decode, leaving one subject out.

    Only permutations are drawn at random, so `seed` changes only p-values.

    Parameters
    ----------
    input : path, data frame or HeldMaps
        A BIDS folder, a table of maps, SPM.mat or FEAT folders, or what `from_arrays` gives.
    out : path, optional
        The folder for the report, tables and maps. Without one, no result is written.

    Returns
    -------
    Result
        Its `model` is the template with its decoder, which is saved as ``out/template.npz``.

    Other Parameters
    ----------------
    method : Literal['anatomical', 'pairwise-procrustes', 'pairwise-ot', 'template-procrustes', 'template-ot', 'template-auto', 'pairwise-ridge', 'template-ridge', 'template-srm', 'own-maps'] | Iterable[Literal['anatomical', 'pairwise-procrustes', 'pairwise-ot', 'template-procrustes', 'template-ot', 'template-auto', 'pairwise-ridge', 'template-ridge', 'template-srm', 'own-maps']], default ('anatomical', 'pairwise-procrustes', 'pairwise-ot', 'template-procrustes', 'template-ot', 'template-auto')
        Alignments to compare on the same folds.
    protocol : Literal['nested', 'paper'], default 'nested'
        'paper' puts the test subject's alignment maps in the template, as published.
    classifier : Literal['blend', 'svm'], default 'blend'
        'svm' is the paper's linear SVM alone; 'blend' adds a discriminant to it.
    permutations : int | None, optional
        Also test the group's mean, refitting the decoders up to this many times; 0 is off.
        Default: 1,000 for each subject alone.
    folds : int | None, optional
        Deal the subjects into this many folds; 10 suits a large group. Default: one each.
    align_on : Literal['maps', 'connectivity'], default 'maps'
        'connectivity' aligns on time series that share no stimulus, such as rest.
    parcellations : int, default 1
        Average mappings over this many parcellations, so that no border shows.
    align_task : str | None, optional
        The BIDS task, such as rest, that gives connectivity. Default: the first run.
    target : str | None, optional
        The column to predict. Default: trial_type, or a table's condition.
    classes : str | Iterable[str] | Mapping[str, Any] | None, optional
        Pool the target's values, as in animate=face,cat tool=sciss*. Others are not decoded.
    where : str | Iterable[str] | Mapping[str, Any] | None, optional
        Decode only these rows, as in correct=1 task=a,b. The others are still modelled.
    mask : str | PathLike[str] | Image | None, optional
        An image of the voxels to use; {subject} stands for each name. Default: the study's own.
    atlas : str | PathLike[str] | Image | None, optional
        An atlas file, or harvard-oxford, talairach or schaefer400. Default: compact regions of
        the mask.
    mesh : str | PathLike[str] | None, optional
        The *.surf.gii of data on a surface. Default: fsaverage's, or the derivative's own.
    scheduler : str | None, optional
        The address of a Dask scheduler whose workers do the work, such as tcp://HOST:8786.
    seed : int, default 0
        Seed of all random choices.
    confounds : str | int | Iterable[str | int] | None, optional
        Columns or globs to regress out, or 'none'. Default: the six motion parameters.
    high_pass : float | None, optional
        High-pass cut-off in seconds; 0 is off. Default: 128, or longer if the design is slow.
    participant_label : str | int | Iterable[str | int] | None, optional
        Subjects to use. Default: all.
    task : str | None, optional
        The BIDS task, where there are several.
    space : str | None, optional
        The BIDS space, if several: NAME, NAME:res-2 or NAME:cohort-1. For FEAT: standard.
    desc : str | None, optional
        The BIDS desc of the runs, if several. Default: preproc.
    conditions : str | int | Iterable[str | int] | None, optional
        Conditions to use; rows marked align are always kept. Default: all.
    raw : str | PathLike[str] | None, optional
        The raw BIDS dataset that holds the events.
    cache : str | PathLike[str] | None, optional
        A folder where commands share finished subjects and preprocessed scans. Default: in OUT.
    jobs : int, default -1
        Cores to use; -1 is all of them.
    overwrite : bool, default False
        Replace a different analysis in the output folder.
    config : str | PathLike[str] | None, optional
        A TOML file of options. Those given here win over it.
    quiet : bool, default False
        Show only warnings and errors, and no progress bar.

    Raises
    ------
    InputError
        For an input or an option that cannot be used. The message says what to do.
    """

def apply(
    model: str | PathLike[str],
    input: str | PathLike[str] | DataFrame | HeldMaps,
    out: str | PathLike[str] | None = None,
    *,
    align_task: str | None = None,
    confounds: str | int | Iterable[str | int] | None = None,
    high_pass: float | None = None,
    participant_label: str | int | Iterable[str | int] | None = (),
    task: str | None = None,
    space: str | None = None,
    desc: str | None = None,
    conditions: str | int | Iterable[str | int] | None = (),
    raw: str | PathLike[str] | None = None,
    cache: str | PathLike[str] | None = None,
    jobs: int = -1,
    overwrite: bool = False,
    config: str | PathLike[str] | None = None,
    quiet: bool = False,
) -> Result:
    """Use a saved model on new data.

    A decoder predicts new runs or maps. A template aligns new subjects and, if `across` saved it,
    predicts their maps too.

    Parameters
    ----------
    model : path
        A ``decoder.npz`` or a ``template.npz``.
    input : path, data frame or HeldMaps
        A BIDS folder, a table of maps, SPM.mat or FEAT folders, or what `from_arrays` gives.
    out : path, optional
        The folder for the report, tables and maps. Without one, no result is written.

    Returns
    -------
    Result
        With the `predictions`, their `scores` if the labels are known, and any aligned `maps`.

    Other Parameters
    ----------------
    align_task : str | None, optional
        The BIDS task, such as rest, that gives connectivity. Default: the first run.
    confounds : str | int | Iterable[str | int] | None, optional
        Columns or globs to regress out, or 'none'. Default: the six motion parameters.
    high_pass : float | None, optional
        High-pass cut-off in seconds; 0 is off. Default: 128, or longer if the design is slow.
    participant_label : str | int | Iterable[str | int] | None, optional
        Subjects to use. Default: all.
    task : str | None, optional
        The BIDS task, where there are several.
    space : str | None, optional
        The BIDS space, if several: NAME, NAME:res-2 or NAME:cohort-1. For FEAT: standard.
    desc : str | None, optional
        The BIDS desc of the runs, if several. Default: preproc.
    conditions : str | int | Iterable[str | int] | None, optional
        Conditions to use; rows marked align are always kept. Default: all.
    raw : str | PathLike[str] | None, optional
        The raw BIDS dataset that holds the events.
    cache : str | PathLike[str] | None, optional
        A folder where commands share finished subjects and preprocessed scans. Default: in OUT.
    jobs : int, default -1
        Cores to use; -1 is all of them.
    overwrite : bool, default False
        Replace a different analysis in the output folder.
    config : str | PathLike[str] | None, optional
        A TOML file of options. Those given here win over it.
    quiet : bool, default False
        Show only warnings and errors, and no progress bar.

    Raises
    ------
    InputError
        For an input or an option that cannot be used. The message says what to do.
    """

def check(
    input: str | PathLike[str] | DataFrame | HeldMaps,
    *,
    folds: int | None = None,
    align_on: Literal['maps', 'connectivity'] = 'maps',
    parcellations: int = 1,
    align_task: str | None = None,
    rois: str | PathLike[str] | Image | Iterable[Any] | Mapping[str, Any] | None = None,
    times: float | Iterable[float] | None = (),
    decoder: Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator | Iterable[Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator] | Mapping[str, Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator] | None = None,
    protocol: Literal['nested', 'paper'] = 'nested',
    permutations: int | None = None,
    covariates: str | int | Iterable[str | int] | None = (),
    continuous: bool = False,
    period: float | None = None,
    evaluations: int = 200,
    schedule: Literal['short', 'paper'] = 'short',
    restarts: int = 1,
    inner_folds: int = 5,
    samples: Literal['auto', 'windows', 'betas', 'trial-betas'] = 'auto',
    window: int = 9,
    centre_runs: bool = True,
    train: str | Iterable[str] | Mapping[str, Any] | None = None,
    test: str | Iterable[str] | Mapping[str, Any] | None = None,
    leave_out: str | None = None,
    target: str | None = None,
    classes: str | Iterable[str] | Mapping[str, Any] | None = None,
    where: str | Iterable[str] | Mapping[str, Any] | None = None,
    mask: str | PathLike[str] | Image | None = None,
    atlas: str | PathLike[str] | Image | None = None,
    mesh: str | PathLike[str] | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    confounds: str | int | Iterable[str | int] | None = None,
    high_pass: float | None = None,
    participant_label: str | int | Iterable[str | int] | None = (),
    task: str | None = None,
    space: str | None = None,
    desc: str | None = None,
    conditions: str | int | Iterable[str | int] | None = (),
    raw: str | PathLike[str] | None = None,
    cache: str | PathLike[str] | None = None,
    jobs: int = -1,
    overwrite: bool = False,
    config: str | PathLike[str] | None = None,
    quiet: bool = False,
) -> Inventory:
    """Describe an input from its tables and headers, and name its faults.

    No scan is read, so faults in the values (NaN, a mask that misses the brain, a file that ends
    early) show only in a run.

    Parameters
    ----------
    input : path, data frame or HeldMaps
        A BIDS folder, a table of maps, SPM.mat or FEAT folders, or what `from_arrays` gives.

    Returns
    -------
    Inventory
        What was found, what is wrong, and what a run will cost.

    Other Parameters
    ----------------
    folds : int | None, optional
        Deal the subjects into this many folds; 10 suits a large group. Default: one each.
    align_on : Literal['maps', 'connectivity'], default 'maps'
        'connectivity' aligns on time series that share no stimulus, such as rest.
    parcellations : int, default 1
        Average mappings over this many parcellations, so that no border shows.
    align_task : str | None, optional
        The BIDS task, such as rest, that gives connectivity. Default: the first run.
    rois : str | PathLike[str] | Image | Iterable[Any] | Mapping[str, Any] | None, optional
        Score each region: masks, label images or named atlases. Globs and {subject} work.
    times : float | Iterable[float] | None, optional
        Score each of these times, in seconds after the onset.
    decoder : Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator | Iterable[Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator] | Mapping[str, Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator] | None, optional
        Decoders to compare on the same folds. Default: ensemble, linear and, unless it would be
        slow, svm; with --rois, --times or a number, ensemble.
    protocol : Literal['nested', 'paper'], default 'nested'
        'paper' adds the published, circular score and its control on permuted labels.
    permutations : int | None, optional
        Test every decoder's accuracy, refitting all of it up to this many times; 0 is off.
        Default: a quick test of each, mostly by predicting runs from earlier ones.
    covariates : str | int | Iterable[str | int] | None, optional
        Columns, such as rt or age, whose effect is removed from the voxels in each fold.
    continuous : bool, default False
        The target is a number, such as a rating.
    period : float | None, optional
        The target is an angle with this period, such as 360, or 180 for orientations.
    evaluations : int, default 200
        Settings tried per fold by ensemble-paper; svm tries a quarter.
    schedule : Literal['short', 'paper'], default 'short'
        'paper' is the published cooling: 31,500 evaluations per chain.
    restarts : int, default 1
        Independent chains of the search.
    inner_folds : int, default 5
        Folds on which svm's or ensemble-paper's search scores a setting.
    samples : Literal['auto', 'windows', 'betas', 'trial-betas'], default 'auto'
        What a sample is: a window of volumes, or its beta from one model of all trials or one
        model per trial. 'auto' separates neighbours as far as the design allows.
    window : int, default 9
        Volumes from the onset in the windows of svm and ensemble-paper. Where those are cut,
        every decoder drops a sample whose window overruns the run.
    centre_runs : bool, default True
        Subtract each run's mean pattern where runs hold a like mix. On by default.
    train : str | Iterable[str] | Mapping[str, Any] | None, optional
        Train only on these rows, as in hand=left.
    test : str | Iterable[str] | Mapping[str, Any] | None, optional
        Test only on these rows, as in hand=right.
    leave_out : str | None, optional
        Also hold out each value of this column, such as a session or a stimulus.
    target : str | None, optional
        The column to predict. Default: trial_type, or a table's condition.
    classes : str | Iterable[str] | Mapping[str, Any] | None, optional
        Pool the target's values, as in animate=face,cat tool=sciss*. Others are not decoded.
    where : str | Iterable[str] | Mapping[str, Any] | None, optional
        Decode only these rows, as in correct=1 task=a,b. The others are still modelled.
    mask : str | PathLike[str] | Image | None, optional
        An image of the voxels to use; {subject} stands for each name. Default: the study's own.
    atlas : str | PathLike[str] | Image | None, optional
        An atlas file, or harvard-oxford, talairach or schaefer400. Default: compact regions of
        the mask.
    mesh : str | PathLike[str] | None, optional
        The *.surf.gii of data on a surface. Default: fsaverage's, or the derivative's own.
    scheduler : str | None, optional
        The address of a Dask scheduler whose workers do the work, such as tcp://HOST:8786.
    seed : int, default 0
        Seed of all random choices.
    confounds : str | int | Iterable[str | int] | None, optional
        Columns or globs to regress out, or 'none'. Default: the six motion parameters.
    high_pass : float | None, optional
        High-pass cut-off in seconds; 0 is off. Default: 128, or longer if the design is slow.
    participant_label : str | int | Iterable[str | int] | None, optional
        Subjects to use. Default: all.
    task : str | None, optional
        The BIDS task, where there are several.
    space : str | None, optional
        The BIDS space, if several: NAME, NAME:res-2 or NAME:cohort-1. For FEAT: standard.
    desc : str | None, optional
        The BIDS desc of the runs, if several. Default: preproc.
    conditions : str | int | Iterable[str | int] | None, optional
        Conditions to use; rows marked align are always kept. Default: all.
    raw : str | PathLike[str] | None, optional
        The raw BIDS dataset that holds the events.
    cache : str | PathLike[str] | None, optional
        A folder where commands share finished subjects and preprocessed scans. Default: in OUT.
    jobs : int, default -1
        Cores to use; -1 is all of them.
    overwrite : bool, default False
        Replace a different analysis in the output folder.
    config : str | PathLike[str] | None, optional
        A TOML file of options. Those given here win over it.
    quiet : bool, default False
        Show only warnings and errors, and no progress bar.

    Raises
    ------
    InputError
        For an input or an option that cannot be used. The message says what to do.
    """

def demo(
    out: str | PathLike[str],
    *,
    seed: int = 0,
    jobs: int = -1,
    overwrite: bool = False,
    config: str | PathLike[str] | None = None,
    quiet: bool = False,
) -> Result:
    """Simulate a study in ``out/study``, and decode it within subjects, by region and across them.

    Parameters
    ----------
    out : path
        The reports are ``report.html`` in it, in ``out/regions`` and in ``out/across``.

    Returns
    -------
    Result
        That of `within` on the whole brain, with the others as its `by_region` and `across`.

    Other Parameters
    ----------------
    seed : int, default 0
        Seed of all random choices.
    jobs : int, default -1
        Cores to use; -1 is all of them.
    overwrite : bool, default False
        Replace a different analysis in the output folder.
    config : str | PathLike[str] | None, optional
        A TOML file of options. Those given here win over it.
    quiet : bool, default False
        Show only warnings and errors, and no progress bar.

    Raises
    ------
    InputError
        For an input or an option that cannot be used. The message says what to do.
    """

def people(
    input: str | PathLike[str] | DataFrame | HeldMaps,
    out: str | PathLike[str] | None = None,
    *,
    target: str | None = None,
    leave_out: str | None = None,
    rois: str | PathLike[str] | Image | Iterable[Any] | Mapping[str, Any] | None = None,
    decoder: Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator | Iterable[Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator] | Mapping[str, Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator] | None = None,
    permutations: int | None = None,
    covariates: str | int | Iterable[str | int] | None = (),
    continuous: bool = False,
    period: float | None = None,
    evaluations: int = 200,
    schedule: Literal['short', 'paper'] = 'short',
    restarts: int = 1,
    inner_folds: int = 5,
    train: str | Iterable[str] | Mapping[str, Any] | None = None,
    test: str | Iterable[str] | Mapping[str, Any] | None = None,
    classes: str | Iterable[str] | Mapping[str, Any] | None = None,
    where: str | Iterable[str] | Mapping[str, Any] | None = None,
    mask: str | PathLike[str] | Image | None = None,
    atlas: str | PathLike[str] | Image | None = None,
    mesh: str | PathLike[str] | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    confounds: str | int | Iterable[str | int] | None = None,
    high_pass: float | None = None,
    participant_label: str | int | Iterable[str | int] | None = (),
    task: str | None = None,
    space: str | None = None,
    desc: str | None = None,
    conditions: str | int | Iterable[str | int] | None = (),
    raw: str | PathLike[str] | None = None,
    cache: str | PathLike[str] | None = None,
    jobs: int = -1,
    overwrite: bool = False,
    config: str | PathLike[str] | None = None,
    quiet: bool = False,
) -> Result:
    """Predict each person's `target`, a label or a number, from other people.

    Parameters
    ----------
    input : path, data frame or HeldMaps
        A BIDS folder, a table of maps, SPM.mat or FEAT folders, or what `from_arrays` gives.
    out : path, optional
        The folder for the report, tables and maps. Without one, no result is written.

    Returns
    -------
    Result
        With `scores` for each decoder, and `predictions` for each person.

    Other Parameters
    ----------------
    target : str | None, optional
        The column to predict, of the table or participants.tsv. Default: condition.
    leave_out : str | None, optional
        Hold out together the people who share this column, such as a family or a site.
    rois : str | PathLike[str] | Image | Iterable[Any] | Mapping[str, Any] | None, optional
        Score each region: masks, label images or named atlases. Globs work.
    decoder : Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator | Iterable[Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator] | Mapping[str, Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator] | None, optional
        Decoders to compare on the same folds. Default: ensemble.
    permutations : int | None, optional
        Test every decoder's score, refitting all of it up to this many times; 0 is off.
        Default: up to 199 refits or, in a large study, predicting folds from earlier ones.
    covariates : str | int | Iterable[str | int] | None, optional
        Columns, such as rt or age, whose effect is removed from the voxels in each fold.
    continuous : bool, default False
        The target is a number, such as a rating.
    period : float | None, optional
        The target is an angle with this period, such as 360, or 180 for orientations.
    evaluations : int, default 200
        Settings tried per fold by ensemble-paper; svm tries a quarter.
    schedule : Literal['short', 'paper'], default 'short'
        'paper' is the published cooling: 31,500 evaluations per chain.
    restarts : int, default 1
        Independent chains of the search.
    inner_folds : int, default 5
        Folds on which svm's or ensemble-paper's search scores a setting.
    train : str | Iterable[str] | Mapping[str, Any] | None, optional
        Train only on these rows, as in hand=left.
    test : str | Iterable[str] | Mapping[str, Any] | None, optional
        Test only on these rows, as in hand=right.
    classes : str | Iterable[str] | Mapping[str, Any] | None, optional
        Pool the target's values, as in animate=face,cat tool=sciss*. Others are not decoded.
    where : str | Iterable[str] | Mapping[str, Any] | None, optional
        Decode only these rows, as in correct=1 task=a,b. The others are still modelled.
    mask : str | PathLike[str] | Image | None, optional
        An image of the voxels to use; {subject} stands for each name. Default: the study's own.
    atlas : str | PathLike[str] | Image | None, optional
        An atlas file, or harvard-oxford, talairach or schaefer400. Default: compact regions of
        the mask.
    mesh : str | PathLike[str] | None, optional
        The *.surf.gii of data on a surface. Default: fsaverage's, or the derivative's own.
    scheduler : str | None, optional
        The address of a Dask scheduler whose workers do the work, such as tcp://HOST:8786.
    seed : int, default 0
        Seed of all random choices.
    confounds : str | int | Iterable[str | int] | None, optional
        Columns or globs to regress out, or 'none'. Default: the six motion parameters.
    high_pass : float | None, optional
        High-pass cut-off in seconds; 0 is off. Default: 128, or longer if the design is slow.
    participant_label : str | int | Iterable[str | int] | None, optional
        Subjects to use. Default: all.
    task : str | None, optional
        The BIDS task, where there are several.
    space : str | None, optional
        The BIDS space, if several: NAME, NAME:res-2 or NAME:cohort-1. For FEAT: standard.
    desc : str | None, optional
        The BIDS desc of the runs, if several. Default: preproc.
    conditions : str | int | Iterable[str | int] | None, optional
        Conditions to use; rows marked align are always kept. Default: all.
    raw : str | PathLike[str] | None, optional
        The raw BIDS dataset that holds the events.
    cache : str | PathLike[str] | None, optional
        A folder where commands share finished subjects and preprocessed scans. Default: in OUT.
    jobs : int, default -1
        Cores to use; -1 is all of them.
    overwrite : bool, default False
        Replace a different analysis in the output folder.
    config : str | PathLike[str] | None, optional
        A TOML file of options. Those given here win over it.
    quiet : bool, default False
        Show only warnings and errors, and no progress bar.

    Raises
    ------
    InputError
        For an input or an option that cannot be used. The message says what to do.
    """

def preprocess(
    input: str | PathLike[str],
    out: str | PathLike[str],
    *,
    participant_label: str | int | Iterable[str | int] | None = (),
    task: str | None = None,
    motion_correction: bool = True,
    t1: bool = True,
    brain_extraction: bool = True,
    resolution: int = 2,
    smoothing: float = 5.0,
    high_pass: float | None = None,
    least_agreement: float = 0.15,
    jobs: int = -1,
    overwrite: bool = False,
    config: str | PathLike[str] | None = None,
    quiet: bool = False,
) -> Preprocessed:
    """Bring raw scans into MNI space, as a BIDS derivative. Finished runs are kept.

    Parameters
    ----------
    input : path
        A raw BIDS dataset.
    out : path
        The folder for the derivative and its quality page.

    Returns
    -------
    Preprocessed
        Other commands accept it as their input.

    Other Parameters
    ----------------
    participant_label : str | int | Iterable[str | int] | None, optional
        Subjects to preprocess. Default: all.
    task : str | None, optional
        The BIDS task. Default: all.
    motion_correction : bool, default True
        Realign each run's volumes. On by default.
    t1 : bool, default True
        Register through the subject's T1, if any. On by default.
    brain_extraction : bool, default True
        Keep only the brain. On by default.
    resolution : int, default 2
        The output's voxel size in mm.
    smoothing : float, default 5.0
        The Gaussian's FWHM in mm; 0 is off.
    high_pass : float | None, optional
        High-pass cut-off in seconds; 0 is off. Default: 128, or longer if the design is slow.
    least_agreement : float, default 0.15
        The agreement of edges under which a new registration has failed.
    jobs : int, default -1
        Cores to use; -1 is all of them.
    overwrite : bool, default False
        Replace a different analysis in the output folder.
    config : str | PathLike[str] | None, optional
        A TOML file of options. Those given here win over it.
    quiet : bool, default False
        Show only warnings and errors, and no progress bar.

    Raises
    ------
    InputError
        For an input or an option that cannot be used. The message says what to do.
    """

def searchlight(
    input: str | PathLike[str] | DataFrame | HeldMaps,
    out: str | PathLike[str] | None = None,
    *,
    atlas: str | PathLike[str] | Image | None = None,
    radius: float = 6.0,
    decoder: Literal['linear', 'naive-bayes'] = 'linear',
    permutations: int = 0,
    continuous: bool = False,
    period: float | None = None,
    samples: Literal['auto', 'windows', 'betas', 'trial-betas'] = 'auto',
    window: int = 9,
    centre_runs: bool = True,
    train: str | Iterable[str] | Mapping[str, Any] | None = None,
    test: str | Iterable[str] | Mapping[str, Any] | None = None,
    leave_out: str | None = None,
    target: str | None = None,
    classes: str | Iterable[str] | Mapping[str, Any] | None = None,
    where: str | Iterable[str] | Mapping[str, Any] | None = None,
    mask: str | PathLike[str] | Image | None = None,
    mesh: str | PathLike[str] | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    confounds: str | int | Iterable[str | int] | None = None,
    high_pass: float | None = None,
    participant_label: str | int | Iterable[str | int] | None = (),
    task: str | None = None,
    space: str | None = None,
    desc: str | None = None,
    conditions: str | int | Iterable[str | int] | None = (),
    raw: str | PathLike[str] | None = None,
    cache: str | PathLike[str] | None = None,
    jobs: int = -1,
    overwrite: bool = False,
    config: str | PathLike[str] | None = None,
    quiet: bool = False,
) -> Result:
    """Map each subject's accuracy, leaving one run out, and test the group's map.

    Parameters
    ----------
    input : path, data frame or HeldMaps
        A BIDS folder, a table of maps, SPM.mat or FEAT folders, or what `from_arrays` gives.
    out : path, optional
        The folder for the report, tables and maps. Without one, no result is written.

    Returns
    -------
    Result
        With the `maps`, and their summary in ``tables["searchlight"]``.

    Other Parameters
    ----------------
    atlas : str | PathLike[str] | Image | None, optional
        Search only where this atlas has labels: a file, or harvard-oxford, talairach or
        schaefer400.
    radius : float, default 6.0
        In mm; on a surface, along the sheet.
    decoder : Literal['linear', 'naive-bayes'], default 'linear'
        'naive-bayes' is quicker, and ignores the noise that voxels share.
    permutations : int, default 0
        Relabellings that test each subject's map. The group's map is always tested.
    continuous : bool, default False
        The target is a number, such as a rating.
    period : float | None, optional
        The target is an angle with this period, such as 360, or 180 for orientations.
    samples : Literal['auto', 'windows', 'betas', 'trial-betas'], default 'auto'
        What a sample is: a window of volumes, or its beta from one model of all trials or one
        model per trial. 'auto' separates neighbours as far as the design allows.
    window : int, default 9
        Volumes from the onset in the windows of svm and ensemble-paper. Where those are cut,
        every decoder drops a sample whose window overruns the run.
    centre_runs : bool, default True
        Subtract each run's mean pattern where runs hold a like mix. On by default.
    train : str | Iterable[str] | Mapping[str, Any] | None, optional
        Train only on these rows, as in hand=left.
    test : str | Iterable[str] | Mapping[str, Any] | None, optional
        Test only on these rows, as in hand=right.
    leave_out : str | None, optional
        Also hold out each value of this column, such as a session or a stimulus.
    target : str | None, optional
        The column to predict. Default: trial_type, or a table's condition.
    classes : str | Iterable[str] | Mapping[str, Any] | None, optional
        Pool the target's values, as in animate=face,cat tool=sciss*. Others are not decoded.
    where : str | Iterable[str] | Mapping[str, Any] | None, optional
        Decode only these rows, as in correct=1 task=a,b. The others are still modelled.
    mask : str | PathLike[str] | Image | None, optional
        An image of the voxels to use; {subject} stands for each name. Default: the study's own.
    mesh : str | PathLike[str] | None, optional
        The *.surf.gii of data on a surface. Default: fsaverage's, or the derivative's own.
    scheduler : str | None, optional
        The address of a Dask scheduler whose workers do the work, such as tcp://HOST:8786.
    seed : int, default 0
        Seed of all random choices.
    confounds : str | int | Iterable[str | int] | None, optional
        Columns or globs to regress out, or 'none'. Default: the six motion parameters.
    high_pass : float | None, optional
        High-pass cut-off in seconds; 0 is off. Default: 128, or longer if the design is slow.
    participant_label : str | int | Iterable[str | int] | None, optional
        Subjects to use. Default: all.
    task : str | None, optional
        The BIDS task, where there are several.
    space : str | None, optional
        The BIDS space, if several: NAME, NAME:res-2 or NAME:cohort-1. For FEAT: standard.
    desc : str | None, optional
        The BIDS desc of the runs, if several. Default: preproc.
    conditions : str | int | Iterable[str | int] | None, optional
        Conditions to use; rows marked align are always kept. Default: all.
    raw : str | PathLike[str] | None, optional
        The raw BIDS dataset that holds the events.
    cache : str | PathLike[str] | None, optional
        A folder where commands share finished subjects and preprocessed scans. Default: in OUT.
    jobs : int, default -1
        Cores to use; -1 is all of them.
    overwrite : bool, default False
        Replace a different analysis in the output folder.
    config : str | PathLike[str] | None, optional
        A TOML file of options. Those given here win over it.
    quiet : bool, default False
        Show only warnings and errors, and no progress bar.

    Raises
    ------
    InputError
        For an input or an option that cannot be used. The message says what to do.
    """

def study(
    name: Literal['optimisers', 'fusion', 'information', 'atlases'],
    input: str | PathLike[str] | DataFrame | HeldMaps,
    out: str | PathLike[str] | None = None,
    *,
    atlases: str | PathLike[str] | int | Iterable[str | PathLike[str] | int] = ('96', '965'),
    evaluations: int = 200,
    schedule: Literal['short', 'paper'] = 'short',
    restarts: int = 1,
    inner_folds: int = 5,
    samples: Literal['auto', 'windows', 'betas', 'trial-betas'] = 'auto',
    window: int = 9,
    centre_runs: bool = True,
    train: str | Iterable[str] | Mapping[str, Any] | None = None,
    test: str | Iterable[str] | Mapping[str, Any] | None = None,
    leave_out: str | None = None,
    target: str | None = None,
    classes: str | Iterable[str] | Mapping[str, Any] | None = None,
    where: str | Iterable[str] | Mapping[str, Any] | None = None,
    mask: str | PathLike[str] | Image | None = None,
    atlas: str | PathLike[str] | Image | None = None,
    mesh: str | PathLike[str] | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    confounds: str | int | Iterable[str | int] | None = None,
    high_pass: float | None = None,
    participant_label: str | int | Iterable[str | int] | None = (),
    task: str | None = None,
    space: str | None = None,
    desc: str | None = None,
    conditions: str | int | Iterable[str | int] | None = (),
    raw: str | PathLike[str] | None = None,
    cache: str | PathLike[str] | None = None,
    jobs: int = -1,
    overwrite: bool = False,
    config: str | PathLike[str] | None = None,
    quiet: bool = False,
) -> Result:
    """Repeat one of the ensemble paper's comparisons, leaving one run out.

    Parameters
    ----------
    name : {"optimisers", "fusion", "information", "atlases"}
        What is compared.
    input : path, data frame or HeldMaps
        A BIDS folder, a table of maps, SPM.mat or FEAT folders, or what `from_arrays` gives.
    out : path, optional
        The folder for the report, tables and maps. Without one, no result is written.

    Returns
    -------
    Result
        ``tables["study"]`` is the paper's table, and ``tables["tests"]`` its tests.

    Other Parameters
    ----------------
    atlases : str | PathLike[str] | int | Iterable[str | PathLike[str] | int], default ('96', '965')
        What the atlases study compares, after --atlas if given: files, names such as harvard-
        oxford and talairach, or numbers of compact regions.
    evaluations : int, default 200
        Settings tried per fold by ensemble-paper; svm tries a quarter.
    schedule : Literal['short', 'paper'], default 'short'
        'paper' is the published cooling: 31,500 evaluations per chain.
    restarts : int, default 1
        Independent chains of the search.
    inner_folds : int, default 5
        Folds on which svm's or ensemble-paper's search scores a setting.
    samples : Literal['auto', 'windows', 'betas', 'trial-betas'], default 'auto'
        What a sample is: a window of volumes, or its beta from one model of all trials or one
        model per trial. 'auto' separates neighbours as far as the design allows.
    window : int, default 9
        Volumes from the onset in the windows of svm and ensemble-paper. Where those are cut,
        every decoder drops a sample whose window overruns the run.
    centre_runs : bool, default True
        Subtract each run's mean pattern where runs hold a like mix. On by default.
    train : str | Iterable[str] | Mapping[str, Any] | None, optional
        Train only on these rows, as in hand=left.
    test : str | Iterable[str] | Mapping[str, Any] | None, optional
        Test only on these rows, as in hand=right.
    leave_out : str | None, optional
        Also hold out each value of this column, such as a session or a stimulus.
    target : str | None, optional
        The column to predict. Default: trial_type, or a table's condition.
    classes : str | Iterable[str] | Mapping[str, Any] | None, optional
        Pool the target's values, as in animate=face,cat tool=sciss*. Others are not decoded.
    where : str | Iterable[str] | Mapping[str, Any] | None, optional
        Decode only these rows, as in correct=1 task=a,b. The others are still modelled.
    mask : str | PathLike[str] | Image | None, optional
        An image of the voxels to use; {subject} stands for each name. Default: the study's own.
    atlas : str | PathLike[str] | Image | None, optional
        An atlas file, or harvard-oxford, talairach or schaefer400. Default: compact regions of
        the mask.
    mesh : str | PathLike[str] | None, optional
        The *.surf.gii of data on a surface. Default: fsaverage's, or the derivative's own.
    scheduler : str | None, optional
        The address of a Dask scheduler whose workers do the work, such as tcp://HOST:8786.
    seed : int, default 0
        Seed of all random choices.
    confounds : str | int | Iterable[str | int] | None, optional
        Columns or globs to regress out, or 'none'. Default: the six motion parameters.
    high_pass : float | None, optional
        High-pass cut-off in seconds; 0 is off. Default: 128, or longer if the design is slow.
    participant_label : str | int | Iterable[str | int] | None, optional
        Subjects to use. Default: all.
    task : str | None, optional
        The BIDS task, where there are several.
    space : str | None, optional
        The BIDS space, if several: NAME, NAME:res-2 or NAME:cohort-1. For FEAT: standard.
    desc : str | None, optional
        The BIDS desc of the runs, if several. Default: preproc.
    conditions : str | int | Iterable[str | int] | None, optional
        Conditions to use; rows marked align are always kept. Default: all.
    raw : str | PathLike[str] | None, optional
        The raw BIDS dataset that holds the events.
    cache : str | PathLike[str] | None, optional
        A folder where commands share finished subjects and preprocessed scans. Default: in OUT.
    jobs : int, default -1
        Cores to use; -1 is all of them.
    overwrite : bool, default False
        Replace a different analysis in the output folder.
    config : str | PathLike[str] | None, optional
        A TOML file of options. Those given here win over it.
    quiet : bool, default False
        Show only warnings and errors, and no progress bar.

    Raises
    ------
    InputError
        For an input or an option that cannot be used. The message says what to do.
    """

def template(
    input: str | PathLike[str] | DataFrame | HeldMaps,
    out: str | PathLike[str] | None = None,
    *,
    method: Literal['template-auto', 'template-ot', 'template-procrustes', 'template-ridge', 'template-srm'] = 'template-auto',
    align_on: Literal['maps', 'connectivity'] = 'maps',
    parcellations: int = 1,
    align_task: str | None = None,
    target: str | None = None,
    classes: str | Iterable[str] | Mapping[str, Any] | None = None,
    where: str | Iterable[str] | Mapping[str, Any] | None = None,
    mask: str | PathLike[str] | Image | None = None,
    atlas: str | PathLike[str] | Image | None = None,
    mesh: str | PathLike[str] | None = None,
    scheduler: str | None = None,
    confounds: str | int | Iterable[str | int] | None = None,
    high_pass: float | None = None,
    participant_label: str | int | Iterable[str | int] | None = (),
    task: str | None = None,
    space: str | None = None,
    desc: str | None = None,
    conditions: str | int | Iterable[str | int] | None = (),
    raw: str | PathLike[str] | None = None,
    cache: str | PathLike[str] | None = None,
    jobs: int = -1,
    overwrite: bool = False,
    config: str | PathLike[str] | None = None,
    quiet: bool = False,
) -> Result:
    """Build a template from all subjects' alignment maps.

    Parameters
    ----------
    input : path, data frame or HeldMaps
        A BIDS folder, a table of maps, SPM.mat or FEAT folders, or what `from_arrays` gives.
    out : path, optional
        The folder for the report, tables and maps. Without one, no result is written.

    Returns
    -------
    Result
        Its `model` is the fitted `Template`, which is saved as ``out/template.npz``.

    Other Parameters
    ----------------
    method : Literal['template-auto', 'template-ot', 'template-procrustes', 'template-ridge', 'template-srm'], default 'template-auto'
        How subjects are aligned to the template.
    align_on : Literal['maps', 'connectivity'], default 'maps'
        'connectivity' aligns on time series that share no stimulus, such as rest.
    parcellations : int, default 1
        Average mappings over this many parcellations, so that no border shows.
    align_task : str | None, optional
        The BIDS task, such as rest, that gives connectivity. Default: the first run.
    target : str | None, optional
        The column to predict. Default: trial_type, or a table's condition.
    classes : str | Iterable[str] | Mapping[str, Any] | None, optional
        Pool the target's values, as in animate=face,cat tool=sciss*. Others are not decoded.
    where : str | Iterable[str] | Mapping[str, Any] | None, optional
        Decode only these rows, as in correct=1 task=a,b. The others are still modelled.
    mask : str | PathLike[str] | Image | None, optional
        An image of the voxels to use; {subject} stands for each name. Default: the study's own.
    atlas : str | PathLike[str] | Image | None, optional
        An atlas file, or harvard-oxford, talairach or schaefer400. Default: compact regions of
        the mask.
    mesh : str | PathLike[str] | None, optional
        The *.surf.gii of data on a surface. Default: fsaverage's, or the derivative's own.
    scheduler : str | None, optional
        The address of a Dask scheduler whose workers do the work, such as tcp://HOST:8786.
    confounds : str | int | Iterable[str | int] | None, optional
        Columns or globs to regress out, or 'none'. Default: the six motion parameters.
    high_pass : float | None, optional
        High-pass cut-off in seconds; 0 is off. Default: 128, or longer if the design is slow.
    participant_label : str | int | Iterable[str | int] | None, optional
        Subjects to use. Default: all.
    task : str | None, optional
        The BIDS task, where there are several.
    space : str | None, optional
        The BIDS space, if several: NAME, NAME:res-2 or NAME:cohort-1. For FEAT: standard.
    desc : str | None, optional
        The BIDS desc of the runs, if several. Default: preproc.
    conditions : str | int | Iterable[str | int] | None, optional
        Conditions to use; rows marked align are always kept. Default: all.
    raw : str | PathLike[str] | None, optional
        The raw BIDS dataset that holds the events.
    cache : str | PathLike[str] | None, optional
        A folder where commands share finished subjects and preprocessed scans. Default: in OUT.
    jobs : int, default -1
        Cores to use; -1 is all of them.
    overwrite : bool, default False
        Replace a different analysis in the output folder.
    config : str | PathLike[str] | None, optional
        A TOML file of options. Those given here win over it.
    quiet : bool, default False
        Show only warnings and errors, and no progress bar.

    Raises
    ------
    InputError
        For an input or an option that cannot be used. The message says what to do.
    """

def within(
    input: str | PathLike[str] | DataFrame | HeldMaps,
    out: str | PathLike[str] | None = None,
    *,
    rois: str | PathLike[str] | Image | Iterable[Any] | Mapping[str, Any] | None = None,
    times: float | Iterable[float] | None = (),
    decoder: Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator | Iterable[Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator] | Mapping[str, Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator] | None = None,
    protocol: Literal['nested', 'paper'] = 'nested',
    permutations: int | None = None,
    covariates: str | int | Iterable[str | int] | None = (),
    continuous: bool = False,
    period: float | None = None,
    evaluations: int = 200,
    schedule: Literal['short', 'paper'] = 'short',
    restarts: int = 1,
    inner_folds: int = 5,
    samples: Literal['auto', 'windows', 'betas', 'trial-betas'] = 'auto',
    window: int = 9,
    centre_runs: bool = True,
    train: str | Iterable[str] | Mapping[str, Any] | None = None,
    test: str | Iterable[str] | Mapping[str, Any] | None = None,
    leave_out: str | None = None,
    target: str | None = None,
    classes: str | Iterable[str] | Mapping[str, Any] | None = None,
    where: str | Iterable[str] | Mapping[str, Any] | None = None,
    mask: str | PathLike[str] | Image | None = None,
    atlas: str | PathLike[str] | Image | None = None,
    mesh: str | PathLike[str] | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    confounds: str | int | Iterable[str | int] | None = None,
    high_pass: float | None = None,
    participant_label: str | int | Iterable[str | int] | None = (),
    task: str | None = None,
    space: str | None = None,
    desc: str | None = None,
    conditions: str | int | Iterable[str | int] | None = (),
    raw: str | PathLike[str] | None = None,
    cache: str | PathLike[str] | None = None,
    jobs: int = -1,
    overwrite: bool = False,
    config: str | PathLike[str] | None = None,
    quiet: bool = False,
) -> Result:
    """Decode each subject, leaving one run out.

    Parameters
    ----------
    input : path, data frame or HeldMaps
        A BIDS folder, a table of maps, SPM.mat or FEAT folders, or what `from_arrays` gives.
    out : path, optional
        The folder for the report, tables and maps. Without one, no result is written.

    Returns
    -------
    Result
        With `scores` and `predictions` and, for several subjects, ``tables["group"]``.

    Other Parameters
    ----------------
    rois : str | PathLike[str] | Image | Iterable[Any] | Mapping[str, Any] | None, optional
        Score each region: masks, label images or named atlases. Globs and {subject} work.
    times : float | Iterable[float] | None, optional
        Score each of these times, in seconds after the onset.
    decoder : Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator | Iterable[Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator] | Mapping[str, Literal['ensemble', 'ensemble-paper', 'svm', 'linear'] | Estimator] | None, optional
        Decoders to compare on the same folds. Default: ensemble, linear and, unless it would be
        slow, svm; with --rois, --times or a number, ensemble.
    protocol : Literal['nested', 'paper'], default 'nested'
        'paper' adds the published, circular score and its control on permuted labels.
    permutations : int | None, optional
        Test every decoder's accuracy, refitting all of it up to this many times; 0 is off.
        Default: a quick test of each, mostly by predicting runs from earlier ones.
    covariates : str | int | Iterable[str | int] | None, optional
        Columns, such as rt or age, whose effect is removed from the voxels in each fold.
    continuous : bool, default False
        The target is a number, such as a rating.
    period : float | None, optional
        The target is an angle with this period, such as 360, or 180 for orientations.
    evaluations : int, default 200
        Settings tried per fold by ensemble-paper; svm tries a quarter.
    schedule : Literal['short', 'paper'], default 'short'
        'paper' is the published cooling: 31,500 evaluations per chain.
    restarts : int, default 1
        Independent chains of the search.
    inner_folds : int, default 5
        Folds on which svm's or ensemble-paper's search scores a setting.
    samples : Literal['auto', 'windows', 'betas', 'trial-betas'], default 'auto'
        What a sample is: a window of volumes, or its beta from one model of all trials or one
        model per trial. 'auto' separates neighbours as far as the design allows.
    window : int, default 9
        Volumes from the onset in the windows of svm and ensemble-paper. Where those are cut,
        every decoder drops a sample whose window overruns the run.
    centre_runs : bool, default True
        Subtract each run's mean pattern where runs hold a like mix. On by default.
    train : str | Iterable[str] | Mapping[str, Any] | None, optional
        Train only on these rows, as in hand=left.
    test : str | Iterable[str] | Mapping[str, Any] | None, optional
        Test only on these rows, as in hand=right.
    leave_out : str | None, optional
        Also hold out each value of this column, such as a session or a stimulus.
    target : str | None, optional
        The column to predict. Default: trial_type, or a table's condition.
    classes : str | Iterable[str] | Mapping[str, Any] | None, optional
        Pool the target's values, as in animate=face,cat tool=sciss*. Others are not decoded.
    where : str | Iterable[str] | Mapping[str, Any] | None, optional
        Decode only these rows, as in correct=1 task=a,b. The others are still modelled.
    mask : str | PathLike[str] | Image | None, optional
        An image of the voxels to use; {subject} stands for each name. Default: the study's own.
    atlas : str | PathLike[str] | Image | None, optional
        An atlas file, or harvard-oxford, talairach or schaefer400. Default: compact regions of
        the mask.
    mesh : str | PathLike[str] | None, optional
        The *.surf.gii of data on a surface. Default: fsaverage's, or the derivative's own.
    scheduler : str | None, optional
        The address of a Dask scheduler whose workers do the work, such as tcp://HOST:8786.
    seed : int, default 0
        Seed of all random choices.
    confounds : str | int | Iterable[str | int] | None, optional
        Columns or globs to regress out, or 'none'. Default: the six motion parameters.
    high_pass : float | None, optional
        High-pass cut-off in seconds; 0 is off. Default: 128, or longer if the design is slow.
    participant_label : str | int | Iterable[str | int] | None, optional
        Subjects to use. Default: all.
    task : str | None, optional
        The BIDS task, where there are several.
    space : str | None, optional
        The BIDS space, if several: NAME, NAME:res-2 or NAME:cohort-1. For FEAT: standard.
    desc : str | None, optional
        The BIDS desc of the runs, if several. Default: preproc.
    conditions : str | int | Iterable[str | int] | None, optional
        Conditions to use; rows marked align are always kept. Default: all.
    raw : str | PathLike[str] | None, optional
        The raw BIDS dataset that holds the events.
    cache : str | PathLike[str] | None, optional
        A folder where commands share finished subjects and preprocessed scans. Default: in OUT.
    jobs : int, default -1
        Cores to use; -1 is all of them.
    overwrite : bool, default False
        Replace a different analysis in the output folder.
    config : str | PathLike[str] | None, optional
        A TOML file of options. Those given here win over it.
    quiet : bool, default False
        Show only warnings and errors, and no progress bar.

    Raises
    ------
    InputError
        For an input or an option that cannot be used. The message says what to do.
    """
