"""Each kind of response: how it is read, its loss and derivatives, and its words."""

from hiersel.families import counts, cox, gaussian
from hiersel.families.base import FAMILIES, Family

__all__ = ["FAMILIES", "Family", "counts", "cox", "gaussian"]
