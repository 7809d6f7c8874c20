"""Replication between children and parents."""
