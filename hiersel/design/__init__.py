"""Standardised blocks of columns, products on demand, and the scan of all pairs."""

from hiersel.design.basis import Basis, multiply
from hiersel.design.columns import Columns, Design
from hiersel.design.scan import Scanner

__all__ = ["Basis", "Columns", "Design", "Scanner", "multiply"]
