import numpy as np
import pandas as pd
import pytest

from fmridecode.errors import InputError
from fmridecode.evaluate.across.guards import Maps, check_maps, check_rows
from fmridecode.pipeline.group.reading import read_group
from fmridecode.pipeline.inputs import open_input
from fmridecode.settings.commands import AcrossSettings


def check(*subjects):
    check_maps(
        [
            [Maps(f"s{s}", np.float32(maps), [f"m{i}" for i in range(len(maps))]) for maps in sets]
            for s, sets in enumerate(subjects)
        ]
    )


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (("a", "2", "decode", "x"), "both aligned on and decoded"),
        (("a", "1", "decode", "y"), "Run 1 of a"),
        (("b", "1", "align", "x"), "both a and b"),
        (("a", "1", "align", "x"), "listed twice"),
    ],
)
def test_rows_that_share_a_map_or_a_run(second, cause):
    rows = [("a", "1", "align", "x"), second]
    with pytest.raises(InputError, match=cause):
        check_rows(pd.DataFrame(rows, columns=["subject", "run", "use", "source"]))


LEAKS = {
    "copies": lambda maps: maps[::-1],
    "rescaled copies": lambda maps: 1000 * maps + 50,
    "copies with a baseline image": lambda maps: maps + np.sin(np.arange(300)),
    "means": lambda maps: maps.reshape(6, 2, -1).mean(axis=1),
    "one mean among others": lambda maps: np.vstack([np.sin(9 * maps), maps[:3].mean(axis=0)]),
}


@pytest.mark.parametrize("derive", LEAKS.values(), ids=LEAKS)
@pytest.mark.parametrize("direction", [1, -1])
def test_maps_made_of_the_other_set_are_refused(rng, derive, direction):
    maps = rng.normal(size=(12, 300))
    with pytest.raises(InputError, match=r"of s1.*alignment would see"):
        check(rng.normal(size=(2, 12, 300)), [maps, derive(maps)][::direction])


def test_one_negated_copy_is_found_among_many_subjects(rng):
    maps = rng.normal(size=(60, 1, 20, 100))
    maps[:, :, 0] = 0
    check(*maps)
    maps[51, 0, 7] = 5 - 3 * maps[12, 0, 19]
    with pytest.raises(InputError, match="m7 of s51 is a copy of m19 of s12"):
        check(*maps)


def test_a_subject_under_two_names_is_refused(rng):
    maps = rng.normal(size=(2, 12, 300))
    with pytest.raises(InputError, match="count as two"):
        check(maps, 2 * maps)


@pytest.mark.parametrize("kind", ["centred", "baseline", "outlier", "similar", "movie"])
def test_honest_maps_pass_until_one_is_copied(rng, kind):
    maps = rng.normal(size=(3, 2, 400 if kind == "movie" else 12, 300))
    if kind == "centred":
        maps -= maps.mean(axis=2, keepdims=True)
    maps += (kind == "baseline") * 1e4 * rng.random(300)
    maps += (kind == "similar") * 30 * rng.normal(size=maps.shape[2:])
    maps[..., 0] *= 1e6 if kind == "outlier" else 1
    check(*maps)
    maps[1, 1, 3] = maps[1, 0, 5]
    with pytest.raises(InputError, match="alignment would see"):
        check(*maps)


@pytest.mark.parametrize(
    "table", ["mdtb/same-tasks.tsv", "mdtb/other-tasks.tsv", "sherlock/scenes.tsv", "pain/maps.tsv"]
)
def test_real_tables_pass(real_data, table):
    settings = AcrossSettings()
    study = open_input(real_data / table, settings)
    group, _, failures = read_group(study, settings)
    assert not failures
    assert [member.name for member in group.members] == study.subjects
