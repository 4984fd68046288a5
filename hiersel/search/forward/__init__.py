"""Forward selection under marginality (docs/methods.md)."""
