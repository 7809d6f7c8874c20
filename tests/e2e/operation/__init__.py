"""Running a service: its start and stop, its limits and its own metrics."""
