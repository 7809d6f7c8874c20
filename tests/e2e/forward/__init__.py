"""Forwarding by remote write."""
