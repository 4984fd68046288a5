"""Each kind of response: how it is read, its loss and derivatives, and its words."""

from hiersel.families import amounts, classes, counts, cox, gaussian, negbin
from hiersel.families.base import FAMILIES, Family

__all__ = ["FAMILIES", "Family", "amounts", "classes", "counts", "cox", "gaussian", "negbin"]
