"""A checked call, run from end to end: search, validate, pick."""
