"""Real tables that scikit-learn, river and statsmodels ship, in their owners' order.

docs/benchmarks.md gives each one's credit.
"""

import numpy as np
import pandas as pd
from river.datasets import ImageSegments, Shuttle, Yeast
from sklearn import datasets
from statsmodels.datasets import fair, randhie

from streaming_core.arrays import Floats

PATCH = (8, 16, 3)  # 384 values, the width of a small model's embeddings


def photo_patches(steps: tuple[int, int] = PATCH[:2]) -> Floats:
    """Patches of two photos, line by line. They overlap if `steps` is less than their size."""
    windows = [
        np.lib.stride_tricks.sliding_window_view(photo, PATCH)[:: steps[0], :: steps[1]]
        for photo in datasets.load_sample_images().images
    ]
    return np.reshape(windows, (-1, np.prod(PATCH))) / 255


def shuttle() -> pd.DataFrame:
    """Without the rows that are labelled as anomalies."""
    return pd.read_csv(Shuttle().path).query("anomaly == 0").drop(columns="anomaly")


def real_tables() -> dict[str, Floats]:
    tables = {
        "shuttle sensors": shuttle(),
        "Fair's survey": fair.load_pandas().data,
        "RAND health": randhie.load_pandas().data,
        "image segments": pd.read_csv(ImageSegments().path).select_dtypes("number"),
        "breast cancer": datasets.load_breast_cancer().data,
        "digits": datasets.load_digits().data,
        "yeast genes": pd.read_csv(Yeast().path).filter(like="Att"),
        "photo patches": photo_patches(),
    }
    return {name: np.ascontiguousarray(table, float) for name, table in tables.items()}
