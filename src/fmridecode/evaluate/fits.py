"""What has been fitted on one subject's samples, so that no later analysis of them repeats it."""

from dataclasses import dataclass, field

import numpy as np

from fmridecode.evaluate.methods import Outcome
from fmridecode.evaluate.result import BrainMap


@dataclass(eq=False)
class Fits:
    """Of one method in one slice. What was not needed yet is empty or None.

    Nothing here depends on the other methods or slices, or on the test that was asked for. What
    does, such as a p-value, is quick to compute from it.

    Attributes
    ----------
    folds, stages : the outcomes of the partition's folds, and of the forward test's
    nulls : by the number of labellings that were drawn, the scores under the first of them
    maps, model : of the fit on all training rows; the model is the content of its file
    """

    folds: list[Outcome] = field(default_factory=list)
    stages: list[Outcome | None] = field(default_factory=list)
    nulls: dict[int, np.ndarray] = field(default_factory=dict)
    maps: list[BrainMap] | None = None
    model: bytes | None = None


Finished = dict[tuple[str, str], Fits]  # by the method's name and the slice's identity
WHOLE = ""  # the identity of all the data


def fits_of(finished: Finished, method: str, identity: str = WHOLE) -> Fits:
    return finished.setdefault((method, identity), Fits())
