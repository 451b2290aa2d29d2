"""The `template` command: build a group's functional template, and save it."""

from pathlib import Path
from typing import Any

from fmridecode.data.group import Group
from fmridecode.data.question import Question
from fmridecode.evaluate.result import BrainMap, Evaluation
from fmridecode.parallel import workers
from fmridecode.pipeline.group.pairing import conditions_table
from fmridecode.pipeline.group.reading import read_group
from fmridecode.pipeline.inputs import Input, open_input
from fmridecode.pipeline.outputs.folder import open_outputs
from fmridecode.pipeline.result import Result, finish
from fmridecode.settings.commands import RegionSettings, TemplateSettings, resolve
from fmridecode.settings.options import PathLike
from fmridecode.settings.signatures import takes

MODEL_FILE = "template.npz"


@takes(TemplateSettings)
def template(input: Input, out: PathLike | None = None, **options: Any) -> Result:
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
    """
    settings = resolve(TemplateSettings, options)
    with open_outputs(out, input, "template", settings) as outputs:
        study = open_input(input, settings, outputs)
        with workers(settings.jobs, settings.scheduler):
            group, notes, failures = read_group(study, settings, decoding=False)
            # Not before, so that a refusal does not wait for scikit-learn and numba.
            from fmridecode.align.methods import method_named
            from fmridecode.align.template import Template

            method = method_named(settings.method, group.repeats_conditions)
            model = Template(method, group.atlas.labels, parcellations=settings.parcellations)
            model.fit([member.alignment for member in group.members], group.space)
            model.conditions_, model.targets_ = group.conditions, group.targets
            model.settings_ = model_settings(group, settings.method, settings, study.simulated)
            notes += model.notes_
            notes.append(
                f"Built from {len(group.members)} subjects with {settings.method}, in "
                f"{len(group.atlas.regions()):,} parcels and at most {model.n_iter_} rounds."
            )
            if outputs is not None:
                outputs.write(MODEL_FILE, model.to_archive().to_bytes())
            evaluation = Evaluation(
                "template",
                tables={"conditions": conditions_table(group.conditions)},
                maps=[BrainMap(None, "template", group.space, model.template_)],
                notes=notes,
                failures=failures,
                simulated=study.simulated,
            )
            result = finish(evaluation, settings, outputs)
    result.model = model
    return result


def model_settings(
    group: Group, method: str, settings: RegionSettings, simulated: bool
) -> dict[str, Any]:
    """A model file is passed on, so it names no subject and no folder."""
    record = settings.record()
    kept = {name: record[name] for name in ("task", "space", "confounds", "high_pass")}
    kept["question"] = Question.from_record(record).record()
    kept |= {name: record[name] and Path(record[name]).name for name in ("mask", "atlas")}
    about = {"method": method, "n_subjects": len(group.members), "simulated": simulated}
    return kept | about | {"run_maps": "beta"}
