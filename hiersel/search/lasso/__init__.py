"""The lasso path under marginality (docs/methods.md)."""
