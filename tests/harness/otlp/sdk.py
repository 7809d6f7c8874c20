"""OpenTelemetry's JavaScript SDK as a sender. ./run test installs it as package-lock.json says."""

import shutil
import subprocess
from pathlib import Path

from harness.paths import ROOT, clean_environment
from harness.service import Service

MODULES = ROOT / "build/otlp/node_modules"
PROTOCOLS = ["grpc", "http/protobuf", "http/json"]


def is_installed() -> bool:
    return bool(shutil.which("node")) and (MODULES / "@opentelemetry/sdk-metrics").is_dir()


def endpoint(child: Service, protocol: str) -> str:
    scheme = "https" if child.caller.ca else "http"
    return f"{scheme}://{child.address if protocol == 'grpc' else child.http_address}"


def send(child: Service, protocol: str, **settings: object) -> subprocess.CompletedProcess[str]:
    """Runs sender.cjs. `settings` are the SDK's variables, less OTEL_EXPORTER_OTLP_."""
    settings = {"endpoint": endpoint(child, protocol), "timeout": 60_000, **settings}
    environment = {name: value for name, value in clean_environment().items()
                   if not name.startswith("OTEL_")}
    environment |= {f"OTEL_EXPORTER_OTLP_{name.upper()}": str(value)
                    for name, value in settings.items()}
    return subprocess.run(["node", str(Path(__file__).with_name("sender.cjs")), protocol],
                          env={**environment, "NODE_PATH": str(MODULES)}, text=True,
                          capture_output=True, timeout=180)
