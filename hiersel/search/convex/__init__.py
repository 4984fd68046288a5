"""The convex hierarchical lasso of Bien, Taylor and Tibshirani (docs/convex.md)."""
