"""The convex hierarchical lasso of Bien, Taylor and Tibshirani (docs/convex.md)."""

from hiersel.solvers.convex.path import convex_path

__all__ = ["convex_path"]
