"""The `demo` command: the real pipeline on a simulated study."""

from typing import Any

from fmridecode.commands.across import across
from fmridecode.commands.within import within
from fmridecode.log import logger
from fmridecode.pipeline.outputs.folder import full_path, open_outputs
from fmridecode.pipeline.result import Result
from fmridecode.pipeline.simulate import REGIONS_FILE, simulate_study, write_regions
from fmridecode.settings.commands import AcrossSettings, SeededSettings, WithinSettings, resolve
from fmridecode.settings.options import PathLike
from fmridecode.settings.signatures import takes

N_SUBJECTS = 8
SIGNAL = 0.35  # weak enough that the methods differ
OWN_DETAIL = 2.0  # most of a fine pattern is the subject's own, which is what alignment is for
# Every other decoder or alignment has kernels of its own, which a first run would wait for.
DECODERS = ("ensemble", "linear")
ALIGNMENTS = ("anatomical", "template-auto")


@takes(SeededSettings)
def demo(out: PathLike, **options: Any) -> Result:
    """Simulate a study in ``out/study``, and decode it within subjects, by region and across them.

    Parameters
    ----------
    out : path
        The reports are ``report.html`` in it, in ``out/regions`` and in ``out/across``.

    Returns
    -------
    Result
        That of `within` on the whole brain, with the others as its `by_region` and `across`.
    """
    settings = resolve(SeededSettings, options)
    folder = full_path(out, "output folder")
    shared = vars(settings)
    study = folder / "study"
    whole = shared | {"decoder": DECODERS, "atlas": study / REGIONS_FILE}
    regional = shared | {"rois": study / REGIONS_FILE}
    aligned = shared | {"method": ALIGNMENTS}
    # A folder that holds another analysis is refused before anything is simulated into it.
    with (
        open_outputs(out, study, "within", resolve(WithinSettings, whole)),
        open_outputs(folder / "regions", study, "within", resolve(WithinSettings, regional)),
        open_outputs(folder / "across", study, "across", resolve(AcrossSettings, aligned)),
    ):
        simulate_study(
            study,
            n_subjects=N_SUBJECTS,
            signal=SIGNAL,
            own_detail=OWN_DETAIL,
            counterbalanced=True,
            seed=settings.seed,
        )
        write_regions(study)
    logger.info("Decoding a simulated study, written to %s. These are not real data.", study)
    result = within(study, out, **whole)
    result.by_region = within(study, folder / "regions", **regional)
    result.across = across(study, folder / "across", **aligned)
    return result
