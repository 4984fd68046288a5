"""The ideas of Hao and Zhang's note, as tools for reading a model."""
