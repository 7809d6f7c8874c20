"""Samples to write, and data directories of earlier releases."""
