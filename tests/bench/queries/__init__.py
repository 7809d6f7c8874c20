"""The scenario `queries`."""
