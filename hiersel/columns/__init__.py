"""Standardised storage, products on demand, and the scan of all pairs."""
