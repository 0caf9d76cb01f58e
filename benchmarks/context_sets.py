"""Real classification sets as tables with a `label` column. `digits` was kept out of tuning."""

from pathlib import Path

import polars as pl
from sklearn import datasets

SHIPPED = ("iris", "wine", "breast_cancer", "digits")


def shipped(name):
    features, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    return pl.DataFrame(features).with_columns(label=pl.Series(labels).cast(pl.String))


def all_sets(data_folder):
    mushroom = pl.read_csv(Path(data_folder, "mushroom.csv"), infer_schema=False)
    return {"mushroom": mushroom.rename({"edibility": "label"}), **{n: shipped(n) for n in SHIPPED}}
