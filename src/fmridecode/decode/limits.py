"""How many samples the decoders take."""

from fmridecode.errors import InputError

MAX_SAMPLES = 50_000
# Sixteen kernels among this many samples, and one pair's copy of them, take 2.4 GB.
MAX_KERNEL_SAMPLES = 5000
KERNEL_DECODERS = ("svm", "ensemble-paper")
# Cached distances grow with the square of this; more samples would hardly move the best settings.
MAX_SEARCH_SAMPLES = 400
MAX_DECODED_MAPS = 20_000  # their Gram matrix takes 1.6 GB


def check_sample_count(n_samples: int) -> None:
    if n_samples > MAX_SAMPLES:
        raise InputError(
            f"There are {n_samples:,} samples, and a decoder takes at most {MAX_SAMPLES:,}. "
            "Average repeated trials, or decode fewer conditions."
        )


def check_kernel_sample_count(n_samples: int, decoder: str) -> None:
    """For the decoders that hold kernels among all of their samples."""
    if n_samples > MAX_KERNEL_SAMPLES:
        raise InputError(
            f"There are {n_samples:,} samples, and {decoder} takes at most "
            f"{MAX_KERNEL_SAMPLES:,}. The decoders ensemble and linear take {MAX_SAMPLES:,}: "
            "choose those, average repeated trials, or decode fewer conditions."
        )


def check_map_count(n_maps: int) -> None:
    if n_maps > MAX_DECODED_MAPS:
        raise InputError(
            f"There are {n_maps:,} maps to decode, and the group's decoder takes at most "
            f"{MAX_DECODED_MAPS:,}. Average each subject's repeats, or decode fewer conditions."
        )
