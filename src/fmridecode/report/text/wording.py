"""Phrases that the answer, the page and the console share."""

import scipy

from fmridecode.evaluate.result import Evaluation
from fmridecode.stats.group import fewest_subjects, prevalence_low
from fmridecode.stats.null import ALPHA


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def subject_title(name: str) -> str:
    return f"Subject {name.removeprefix('sub-')}"


def p_text(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def p_equals(p_value: float) -> str:
    return f"p = {p_text(p_value)}".replace("= <", "<")


def opening(evaluation: Evaluation) -> str:
    return "On simulated data, the" if evaluation.simulated else "The"


def failed(evaluation: Evaluation, verb: str) -> str:
    failures = len(evaluation.failures)
    return f", and {counted(failures, 'subject')} could not be {verb}" if failures else ""


def least_percent(n_significant: int, n_tested: int) -> int:
    """The bound on prevalence, or 0 where chance alone could make so many significant.

    The bound's prior rules out a prevalence of exactly 0, so it stays above that even for none.
    """
    if not n_significant or scipy.special.bdtrc(n_significant - 1, n_tested, ALPHA) > ALPHA:
        return 0
    return int(100 * prevalence_low(n_significant, n_tested, ALPHA))


def too_few(n_subjects: int) -> str:
    """Empty where there are enough."""
    if n_subjects >= fewest_subjects(ALPHA):
        return ""
    return (
        f"{n_subjects} subjects are too few for a group test by sign flips to reach {ALPHA}: it "
        f"needs at least {fewest_subjects(ALPHA)}."
    )
