"""Where the sources and the binaries are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def bin_directory() -> Path:
    return Path(os.environ.get("GAPLESS_BIN_DIR", ROOT / "build/bin")).resolve()


def binary(role: str) -> Path:
    return bin_directory() / f"gapless-{role}"


def clean_environment() -> dict[str, str]:
    """This process's environment, less what our programs would take for a flag or a proxy."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("GAPLESS_", "GAPLESSCTL_")) and not name.lower().endswith("_proxy")
    }
