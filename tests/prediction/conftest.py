import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def data():
    """400 rows with a line, a curve, a product and a factor. The truth is `data.attrs["mean"]`."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 4)), columns=list("abcd")).assign(
        g=rng.choice(list("pqr"), 400)
    )
    mean = 2 * frame.a + np.sin(2 * frame.b) + frame.a * frame.c + (frame.g == "q")
    frame = frame.assign(y=mean + rng.normal(size=400) / 2)
    frame.attrs["mean"] = tuple(mean)
    return frame
