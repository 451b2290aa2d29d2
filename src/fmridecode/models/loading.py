"""Reading a saved model of any kind."""

from collections.abc import Callable
from os import PathLike, fspath
from typing import Any

from fmridecode.align.template import Template
from fmridecode.data.archive import Archive, damaged_model, read_archive
from fmridecode.decode.annealing import AnnealingSearch
from fmridecode.decode.classifier import FacetClassifier
from fmridecode.decode.ensemble import FacetEnsemble
from fmridecode.decode.stored import read_ensemble, read_search
from fmridecode.errors import InputError
from fmridecode.models.decoder import Decoder
from fmridecode.models.decoding_template import DecodingTemplate

Model = Template | Decoder | FacetClassifier | FacetEnsemble | AnnealingSearch
KINDS: dict[str, Callable[[Archive], Model]] = {
    "template": Template.from_archive,
    "decoding-template": DecodingTemplate.from_archive,
    "decoder": Decoder.from_archive,
    "facet-classifier": FacetClassifier.from_archive,
    "facet-ensemble": read_ensemble,
    "annealing-search": read_search,
}


def load(path: str | PathLike[str]) -> Any:
    """The model that ``.save(path)`` or a command wrote. Reading it runs no code from the file.

    Parameters
    ----------
    path : path
        Such as a ``decoder.npz`` or a ``template.npz``.

    Returns
    -------
    Decoder, Template, FacetClassifier, FacetEnsemble or AnnealingSearch
        Whichever was saved. A template that `across` saved also predicts.

    Raises
    ------
    InputError
        For a file that is missing, damaged, or from a newer version.
    """
    archive = read_archive(path := fspath(path))
    if archive.kind not in KINDS:
        raise InputError(
            f"{path} holds a model of the kind {archive.kind!r}, which this fmridecode does not "
            "know. Upgrade fmridecode."
        )
    try:
        return KINDS[archive.kind](archive)
    except KeyError as error:
        raise damaged_model(path, f"{error} is missing or unknown") from error
    except (TypeError, ValueError) as error:
        raise damaged_model(path, str(error).rstrip(".")) from error
