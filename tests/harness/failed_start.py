"""Runs of a service that end by themselves, as when it refuses to start."""

import subprocess

from harness.paths import clean_environment
from harness.service import command_line


def run(command, environment=None, **options):
    return subprocess.run(command, env=clean_environment() | (environment or {}), text=True,
                          capture_output=True, timeout=30, **options)


def only_line(result):
    assert result.returncode > 0
    (line,) = result.stderr.splitlines()
    return line


def refusal(service, **flags):
    return only_line(run(command_line(service.role, service.flags | flags), service.environment))
