"""OTLP exports written out as messages, for what the SDK does not send."""

from typing import Any, Mapping, Sequence

import grpc

from harness.rpc import CALL_TIMEOUT_SECONDS, Message, RpcError, message_type
from harness.service import Response, Service

PACKAGE = "opentelemetry.proto.collector.metrics.v1"
SERVICE = f"{PACKAGE}.MetricsService"
PROTOBUF = {"Content-Type": "application/x-protobuf"}
JSON = {"Content-Type": "application/json"}
CUMULATIVE = 2

Fields = dict[str, Any]


def attributes(values: Mapping[str, str]) -> list[Fields]:
    return [{"key": key, "value": {"string_value": value}} for key, value in values.items()]


def point(time_ms: int, labels: Mapping[str, str] = {}, **fields: Any) -> Fields:
    return {"time_unix_nano": time_ms * 1_000_000, "attributes": attributes(labels), **fields}


def gauge(name: str, *points: Fields, unit: str = "") -> Fields:
    return {"name": name, "unit": unit, "gauge": {"data_points": points}}


def cumulative(kind: str, name: str, *points: Fields, unit: str = "", **fields: Any) -> Fields:
    return {"name": name, "unit": unit,
            kind: {"data_points": points, "aggregation_temporality": CUMULATIVE, **fields}}


def export_of(metrics: Sequence[Fields], resource: Mapping[str, str] = {}) -> Message:
    return message_type("ExportMetricsServiceRequest", PACKAGE)(resource_metrics=[
        {"resource": {"attributes": attributes(resource)},
         "scope_metrics": [{"metrics": metrics}]}])


def post(child: Service, body: bytes, headers: Mapping[str, str] = PROTOBUF) -> Response:
    return child.request("POST", "/v1/metrics", body, headers)


def call(child: Service, body: bytes) -> Message:
    """Over gRPC. Returns the answer's partial_success."""
    with child.caller.channel(child.address) as channel:
        try:
            answer = channel.unary_unary(f"/{SERVICE}/Export")(
                body, CALL_TIMEOUT_SECONDS, [*child.caller.headers().items()])
        except grpc.RpcError as error:
            raise RpcError(error.code().name, error.details()) from None
    return partial_success(answer)


def partial_success(answer: bytes) -> Message:
    return message_type("ExportMetricsServiceResponse", PACKAGE).FromString(answer).partial_success
