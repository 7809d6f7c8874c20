"""The real grpcurl, with no proto files."""

import json

import pytest

from harness.rpc import method_names


@pytest.mark.parametrize("role", ["child", "parent"])
def test_list_describe_and_health(cluster, shell, role):
    grpcurl = f"grpcurl -plaintext {getattr(cluster, role)().address}"
    services = shell(f"{grpcurl} list").split()
    assert {"gapless.v1.Admin", "gapless.v1.Replication", "grpc.health.v1.Health"} <= set(services)
    assert ("gapless.v1.Ingest" in services) == (role == "child")
    described = shell(f"{grpcurl} describe")
    assert all(f"rpc {method} (" in described for method in ["Replicate", *method_names("Admin")])
    assert json.loads(shell(f"{grpcurl} grpc.health.v1.Health/Check")) == {"status": "SERVING"}
