"""The caller's table, the rows that a fit uses, and the encoder of each variable."""
