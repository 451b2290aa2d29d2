"""The alignments among which `template-auto` chooses, where decoded maps can judge them."""

from dataclasses import dataclass

from fmridecode.align.barycentre import MAX_ROUNDS, TOLERANCE
from fmridecode.align.base import Alignment
from fmridecode.align.blend import BUILDER, LOCALITIES, Blend
from fmridecode.align.methods import method_named

_REGRESSION_SHARES = (0.0, 0.3, 0.5, 0.7, 0.9)
_SEEDED = "into a template that started from one subject"


@dataclass(frozen=True, eq=False)
class Recipe:
    """`builder` makes the template, and `method` carries each subject into it.

    The other fields are those of `barycentre`.
    """

    builder: Alignment
    method: Alignment
    seeded: bool = False
    max_rounds: int = MAX_ROUNDS
    tol: float = TOLERANCE

    @classmethod
    def of(cls, method: Alignment) -> "Recipe":
        return cls(method, method)


def candidates(has_coordinates: bool) -> dict[str, Recipe]:
    """By their descriptions. No alignment comes first, and so wins a tie.

    The blends share one builder, so trying them all costs little more than trying one.
    """
    recipes = {"no alignment": Recipe.of(Blend((0, 0)))}
    localities = LOCALITIES if has_coordinates else LOCALITIES[:1]
    for share in _REGRESSION_SHARES:
        blends = [Blend((share, round(1 - share, 6)), locality) for locality in localities]
        if share:
            blends.append(Blend((share, 0)))
        recipes |= {blend.in_words(): Recipe(BUILDER, blend) for blend in blends}
    for name in ("template-ot", "template-ridge", "template-procrustes"):
        recipes[f"{name} alone"] = Recipe.of(method_named(name))
    # Transport finds voxels that do not correspond at all only if it starts from one subject.
    transport = method_named("template-ot")
    half = Blend((0.5, 0.5))
    recipes[f"transport, {_SEEDED}"] = Recipe(transport, transport, seeded=True)
    recipes[f"{half.in_words()}, {_SEEDED}"] = Recipe(Blend((0, 1)), half, seeded=True)
    return recipes
