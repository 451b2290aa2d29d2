"""How often one informative subject of twelve passes for a group effect, on simulated scores."""

import numpy as np

from fmridecode.stats.group import familywise_p, plain_error, sign_flips, t_test

HEADER = "| First subject's true accuracy | `p_value` | `p_corrected`, in any of 20 regions |"
N_DRAWS, N_SUBJECTS, N_REGIONS, N_SAMPLES, CHANCE = 2000, 12, 20, 48, 0.25


def one_subject():
    rng, flips = np.random.default_rng(0), sign_flips(N_SUBJECTS, 0)
    for accuracy in (CHANCE, 0.4, 0.55, 0.7, 1):
        true = np.append(accuracy, np.full(N_SUBJECTS - 1, CHANCE))[:, None]
        draws = rng.binomial(N_SAMPLES, true, (N_DRAWS, N_SUBJECTS, N_REGIONS)) / N_SAMPLES - CHANCE
        alone = np.mean([t_test(own.mean(), *plain_error(own)) <= 0.05 for own in draws[..., 0]])
        anywhere = np.mean([familywise_p(effects, flips).min() <= 0.05 for effects in draws])
        yield f"| {accuracy:g} | {alone:.1%} | {anywhere:.1%} |"


CASES = [one_subject]
