"""The README and docs/, against the binaries."""
