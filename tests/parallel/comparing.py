import numpy as np
import pandas as pd


def assert_same(local, remote):
    assert (local.notes, local.failures) == (remote.notes, remote.failures)
    assert local.tables.keys() == remote.tables.keys()
    for name, table in local.tables.items():
        pd.testing.assert_frame_equal(table, remote.tables[name], check_exact=True)
    for own, other in zip(local.maps, remote.maps, strict=True):
        np.testing.assert_array_equal(own.values, other.values)
