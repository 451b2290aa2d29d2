import numpy as np
import pandas as pd

from fmridecode.pipeline.applying.predictions import predicted


def test_auc_ranks_the_probabilities_of_new_samples_of_known_conditions():
    rows = pd.DataFrame({"run": "1", "condition": list("bbccbx"), "source": "maps.nii"})
    rows["trained_on"] = rows.index == 4
    of_b = np.array([0.7, 0.3, 0.4, 0.1, 0.0, 0.8])
    probabilities = np.column_stack([np.full(6, 0.1), of_b, 0.9 - of_b])
    scores = predicted("s", "linear", rows, np.array(list("abc")), probabilities).tables["scores"]
    assert scores["auc"].tolist() == [0.75]
