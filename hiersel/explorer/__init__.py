"""The path explorer: a Jupyter widget, an offline page and matplotlib figures, all drawn from one payload."""
