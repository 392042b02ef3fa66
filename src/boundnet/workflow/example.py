"""The built-in example: the breast cancer data, with the network of the AANN paper."""

import numpy as np
from sklearn.datasets import load_breast_cancer

from boundnet.files.tables import ReadSchema, Table

EXAMPLE_TARGET = "diagnosis"

# Livieris and Pintelas (2019), with the second of their bounds and boundnet's default solver options.
EXAMPLE_PARAMETERS = {
    "hidden_layer_sizes": (568,),
    "activation": "logistic",
    "loss": "squared_error",
    "solver": "aann",
    "bounds": 2.0,
    "init": "nguyen-widrow",
    "scaling": "minmax",
    "error_goal": 0.02,
    "max_iter": 2000,
}


def load_example_table() -> Table:
    """Return scikit-learn's copy of the data, as if it had been read from a file."""
    data = load_breast_cancer(as_frame=True)
    frame = data.data.rename(columns=str).assign(**{EXAMPLE_TARGET: data.target_names[data.target].tolist()})
    read_schema = ReadSchema.from_types({name: name != EXAMPLE_TARGET for name in frame})
    note = (
        f"Example: {len(frame)} tumours from the Wisconsin breast cancer data "
        "(Wolberg, Street and Mangasarian), as scikit-learn ships it."
    )
    return Table(frame, (note,), np.arange(len(frame)) + 1, "the example", read_schema)
