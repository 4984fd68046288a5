"""R's glmnet and hierNet from a formula, through rpy2; and the Python side of the R package."""

from hiersel.r.calls import glmnet, hiernet

__all__ = ["glmnet", "hiernet"]
