"""The Python peers' calls, for `harness.time_peer`. It runs in their environment, which has no hiersel."""

import json
import sys
import time
from pathlib import Path

import numpy as np


def timed(call):
    """A quick call is repeated, and its best time kept, as hiersel's is."""
    times = []
    while len(times) < 5 and sum(times) < 2:
        start = time.process_time()
        value = call()
        times.append(time.process_time() - start)
    return min(times), value


def adelie_mains(X, y, lambdas):
    """adelie does not standardise, so its time includes that, as glmnet's and hiersel's do."""
    import adelie

    def fit():
        Z = X - X.mean(axis=0)
        Z /= np.sqrt(np.einsum("ij,ij->j", Z, Z) / len(Z))
        options = {"lmda_path": np.array(lambdas), "early_exit": False, "progress_bar": False}
        return Z, adelie.grpnet(Z, adelie.glm.gaussian(y), **options)

    seconds, (Z, state) = timed(fit)
    fitted = Z @ state.betas[-1].toarray()[0] + state.intercepts[-1]
    return {"seconds": seconds, "fitted": fitted.tolist()}


def uniPairs_pairs(X, y, train=None):
    """The default fit to the first `train` rows: its terms by column number from 1, and its predictions."""
    from uniPairs import UniPairs

    model = UniPairs(vars_names=[str(j + 1) for j in range(X.shape[1])])
    start = time.process_time()
    model.fit(X[:train], y[:train])
    seconds = time.process_time() - start
    terms = [list(map(int, name.split("*"))) for name in model.get_active_variables()]
    return {
        "seconds": seconds,
        "mains": [term[0] for term in terms if len(term) == 1],
        "pairs": [term for term in terms if len(term) == 2],
        "predicted": model.predict(X).tolist(),
    }


def _answer(folder):
    call = json.loads((folder / "call").read_text())
    data = np.fromfile(folder / "data").reshape(-1, call["n"]).T
    result = globals()[call["f"]](data[:, :-1], data[:, -1], **call["options"])
    (folder / "result").write_text(json.dumps(result))


if __name__ == "__main__":
    _answer(Path(sys.argv[1]))
