"""The process in which rpy2 runs R. It answers pickled calls on standard input until that closes.

This file is run as a script and imports nothing of hiersel: R must load before any library that brings
its own, perhaps older, C++ runtime.
"""

import os
import pickle
import sys
from functools import cache
from importlib import import_module
from typing import Any


def serve() -> None:
    # R and its compiled packages write to descriptors 1 and 2, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    ri: Any = import_module("rpy2.rinterface")

    ri.embedded.set_initoptions(("hiersel", "--quiet", "--no-save", "--no-restore"))
    ri.initr(interactive=False)

    import numpy as np

    def to_r(value: Any) -> Any:
        if value is None:
            return ri.NULL
        if isinstance(value, dict):
            return ri.baseenv["list"](**{name: to_r(each) for name, each in value.items()})
        array = np.asarray(value)
        flat = array.ravel(order="F")
        if array.dtype.kind in "fiu":
            vector = ri.FloatSexpVector.from_memoryview(flat.astype(float, copy=False).data)
        else:
            vector = (ri.BoolSexpVector if array.dtype.kind == "b" else ri.StrSexpVector)(flat.tolist())
        if array.ndim > 1:
            vector.do_slot_assign("dim", ri.IntSexpVector(array.shape))
        return vector

    def from_r(value: Any) -> Any:
        if value.typeof == ri.RTYPES.NILSXP:
            return None
        if value.typeof == ri.RTYPES.VECSXP:
            return {name: from_r(each) for name, each in zip(value.names, value)}
        if value.typeof == ri.RTYPES.STRSXP:
            return list(value)
        shape = tuple(value.do_slot("dim")) if "dim" in value.list_attrs() else -1
        flat = np.array(value.memoryview()).ravel(order="F") if len(value) else np.zeros(0)
        return flat.astype(bool if value.typeof == ri.RTYPES.LGLSXP else flat.dtype).reshape(shape, order="F")

    load = cache(ri.evalr("function(file) { sys.source(file, e <- new.env()); e }"))
    while True:
        try:
            script, name, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        try:
            answer = from_r(load(script)[name](**{key: to_r(each) for key, each in arguments.items()}))
        except ri.embedded.RRuntimeError as error:
            answer = {"error": [str(error).strip()]}
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    serve()
