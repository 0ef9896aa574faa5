"""Making a tensor from a recipe. A report's `repro.py` holds a copy of `generate`, so it needs only numpy."""

from typing import Any

import numpy as np


def generate(generator: str, dtype: str, shape: tuple[int, ...], a: Any, b: Any, seed: int) -> Any:
    count = int(np.prod(shape))
    whole = "int" in dtype or dtype == "bool"
    # RandomState gives the same numbers in every numpy release.
    random = np.random.RandomState(seed)
    values: Any
    if generator == "uniform":
        values = random.randint(a, b + 1, count, np.int64) if whole else random.uniform(a, b, count)
    elif generator == "normal":
        values = random.normal(a, b, count).round() if whole else random.normal(a, b, count)
    elif generator == "range":
        values = np.resize(a + b * np.arange(shape[-1] if shape else 1), count)
    elif generator == "list":
        values = np.resize(np.array(a), count)
    else:
        values = np.full(count, {"zeros": 0, "ones": 1}.get(generator, a))
    if dtype == "string":
        return values.astype(str).astype(object).reshape(shape)
    return values.astype(dtype).reshape(shape)
