"""Which main effects and interactions matter."""
