"""The model to predict with, `shrink`, and intervals for the predictions of every model."""
