"""A formula's text to terms."""
