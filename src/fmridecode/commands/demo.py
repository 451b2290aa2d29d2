"""The `demo` command: the real pipeline on a simulated study."""

from typing import Any

from fmridecode.commands.across import across
from fmridecode.commands.within import within
from fmridecode.log import logger
from fmridecode.pipeline.outputs.folder import full_path, open_outputs
from fmridecode.pipeline.result import Result
from fmridecode.pipeline.simulate import simulate_study
from fmridecode.settings.commands import AcrossSettings, SeededSettings, WithinSettings, resolve
from fmridecode.settings.options import PathLike
from fmridecode.settings.signatures import takes

N_SUBJECTS = 6
SIGNAL = 0.4  # weak enough that the methods differ
DECODED_WITHIN = ("01", "02")  # more would only take longer


@takes(SeededSettings)
def demo(out: PathLike, **options: Any) -> Result:
    """Simulate a study in ``out/study``, and decode it within and across subjects.

    Parameters
    ----------
    out : path
        The reports are ``out/report.html`` and ``out/across/report.html``.

    Returns
    -------
    Result
        That of `within`, with the other as its `across`.
    """
    settings = resolve(SeededSettings, options)
    study, second = (full_path(out, "output folder") / name for name in ("study", "across"))
    few = vars(settings) | {"participant_label": DECODED_WITHIN}
    # A folder that holds another analysis is refused before anything is simulated into it.
    with (
        open_outputs(out, study, "within", resolve(WithinSettings, few)),
        open_outputs(second, study, "across", resolve(AcrossSettings, vars(settings))),
    ):
        simulate_study(study, n_subjects=N_SUBJECTS, signal=SIGNAL, seed=settings.seed)
    logger.info("Decoding a simulated study, written to %s. These are not real data.", study)
    result = within(study, out, **few)
    result.across = across(study, second, **vars(settings))
    return result
