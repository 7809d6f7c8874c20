"""Faults of links, peers, processes, clocks and disks."""
