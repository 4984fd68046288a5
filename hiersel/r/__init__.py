"""R's glmnet and hierNet from a formula, through rpy2."""

from hiersel.r.calls import glmnet, hiernet

__all__ = ["glmnet", "hiernet"]
