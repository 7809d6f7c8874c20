"""Runs of a service that end by themselves, as when it refuses to start."""

import subprocess
from typing import Any, Optional, Sequence

from harness.paths import clean_environment
from harness.service import Service, command_line


def run(command: Sequence[str], environment: Optional[dict[str, str]] = None,
        **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, env=clean_environment() | (environment or {}), text=True,
                          capture_output=True, timeout=30, **options)


def only_line(result: subprocess.CompletedProcess[str]) -> str:
    assert result.returncode > 0
    (line,) = result.stderr.splitlines()
    return line


def refusal(service: Service, **flags: object) -> str:
    return only_line(run(command_line(service.role, service.flags | flags), service.environment))
