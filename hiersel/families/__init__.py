"""The loss, slopes and curvature of each kind of response."""

from hiersel.families.base import Family, Response
from hiersel.families.cox import Cox
from hiersel.families.exponential import Binomial, Gaussian, Poisson

FAMILIES: dict[str, type[Family]] = {family.name: family for family in (Gaussian, Binomial, Poisson, Cox)}

__all__ = ["FAMILIES", "Binomial", "Cox", "Family", "Gaussian", "Poisson", "Response"]
