"""A problem in, the steps of a path out."""
