"""A pandas column of small whole numbers with gaps, at one byte a cell. pandas' own Int8 takes two."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray, ExtensionDtype, register_extension_dtype, take
from pandas.api.indexers import check_array_indexer

from hiersel.arrays import Bools, Ints
from hiersel.columns.slabs import GAP, Slab
from hiersel.errors import HierselError


@register_extension_dtype
class DosageDtype(ExtensionDtype):
    name, type, kind, na_value, _is_numeric = "dosage", np.float64, "f", np.nan, True

    @classmethod
    def construct_array_type(cls) -> Any:
        return Dosages

    def _get_common_dtype(self, dtypes: list[Any]) -> Any:
        return np.dtype(float) if all(each.kind in "fiu" for each in dtypes) else None


class Dosages(np.lib.mixins.NDArrayOperatorsMixin, ExtensionArray):
    """It behaves as floats with NaN for gaps, and any arithmetic on it gives those."""

    dtype = DosageDtype()

    def __init__(self, codes: Ints) -> None:
        self.codes = codes

    @classmethod
    def _from_sequence(cls, scalars: Any, *, dtype: Any = None, copy: bool = False) -> Self:
        values = pd.Series(scalars).to_numpy(dtype=float, na_value=np.nan)
        fits, slab = Slab(values[None]).in_bytes(np.arange(1))
        if not fits[0]:
            raise HierselError(
                f"A column of dosages holds whole numbers from {GAP + 1} to {-GAP - 1}. For other values, "
                "convert it with astype(float)."
            )
        return cls(slab.values[0])

    @classmethod
    def _from_factorized(cls, values: Any, original: Any) -> Self:
        return cls._from_sequence(values)

    @classmethod
    def _concat_same_type(cls, to_concat: Sequence[Self]) -> Self:
        return cls(np.concatenate([each.codes for each in to_concat]))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.where(self.isna(), np.nan, self.codes).astype(dtype or float, copy=False)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(each, pd.Series | pd.DataFrame | pd.Index) for each in inputs):
            return NotImplemented
        floats = (np.asarray(each) if isinstance(each, Dosages) else each for each in inputs)
        options.pop("out", None)  # `column += 1` gives a new column
        return getattr(ufunc, method)(*floats, **options)

    def __arrow_array__(self, type: Any = None) -> Any:
        return pd.arrays.IntegerArray(self.codes, self.isna()).__arrow_array__(type)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, key: Any) -> Any:
        codes = self.codes[check_array_indexer(self, key)]
        return type(self)(codes) if np.ndim(codes) else np.float64(np.nan if codes == GAP else codes)

    def __setitem__(self, key: Any, value: Any) -> None:
        codes = self._from_sequence(value).codes if np.ndim(value) else self._from_sequence([value]).codes[0]
        if not self.codes.flags.writeable:  # fits share the matrix that a file was read into
            self.codes = self.codes.copy()
        self.codes[check_array_indexer(self, key)] = codes

    @property
    def nbytes(self) -> int:
        return self.codes.nbytes

    def isna(self) -> Bools:
        return self.codes == GAP

    def copy(self) -> Self:
        return type(self)(self.codes.copy() if self.codes.flags.writeable else self.codes)

    def take(self, indices: Any, *, allow_fill: bool = False, fill_value: Any = None) -> Self:
        fill = GAP if pd.isna(fill_value) else self._from_sequence([fill_value]).codes[0]
        return type(self)(take(self.codes, indices, allow_fill=allow_fill, fill_value=fill))

    def _values_for_factorize(self) -> tuple[Any, float]:
        return np.asarray(self), np.nan

    def _reduce(self, name: str, *, skipna: bool = True, keepdims: bool = False, **options: Any) -> Any:
        result = getattr(pd.Series(np.asarray(self)), name)(skipna=skipna, **options)
        return np.array([result]) if keepdims else result

    def _accumulate(self, name: str, *, skipna: bool = True, **options: Any) -> Any:
        return getattr(pd.Series(np.asarray(self)), name)(skipna=skipna, **options).to_numpy()
