"""Formula and data to a term graph and a block of columns per variable, and their replay on new rows."""
