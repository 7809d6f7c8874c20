"""gRPC calls with messages that protoc describes at run time."""

import functools
import subprocess
import tempfile
from typing import Any, Iterator

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from harness.caller import Caller
from harness.paths import ROOT

CALL_TIMEOUT_SECONDS = 60

# The classes of messages are made at run time, so mypy cannot know their fields.
Message = Any


@functools.cache
def _factory() -> Any:
    protos = ROOT / "protos"
    with tempfile.NamedTemporaryFile() as output:
        subprocess.run(
            ["protoc", f"-I{protos}", "--include_imports", f"-o{output.name}",
             *sorted(protos.glob("**/*.proto"))],
            check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(output.read())
    pool = descriptor_pool.DescriptorPool()
    for file in files.file:
        pool.Add(file)
    return message_factory.MessageFactory(pool)


@functools.cache
def message_type(name: str, package: str = "gapless.v1") -> Any:
    return _factory().GetPrototype(_factory().pool.FindMessageTypeByName(f"{package}.{name}"))


def method_names(service: str) -> list[str]:
    return list(_factory().pool.FindServiceByName(f"gapless.v1.{service}").methods_by_name)


def service_names() -> list[str]:
    return sorted(name for file in (ROOT / "protos/gapless/v1").glob("*.proto") for name in
                  _factory().pool.FindFileByName(f"gapless/v1/{file.name}").services_by_name)


def enum_name(message: Any, field: str) -> str:
    values = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number
    return str(values[getattr(message, field)].name)


class RpcError(Exception):
    def __init__(self, code: str, details: str) -> None:
        super().__init__(f"{code}: {details}")
        self.code = code
        self.details = details


class Client:
    """Calls the unary methods of one service. Fields are given as keywords, messages as dicts."""

    def __init__(self, address: str, service: str, caller: Caller = Caller()) -> None:
        self._address = address
        self._service = service
        self._caller = caller

    def __call__(self, method: str, **fields: Any) -> Any:
        request = message_type(f"{method}Request")(**fields).SerializeToString()
        with self._caller.channel(self._address) as channel:
            call = channel.unary_unary(f"/gapless.v1.{self._service}/{method}")
            try:
                response = call(request, CALL_TIMEOUT_SECONDS, [*self._caller.headers().items()])
            except grpc.RpcError as error:
                raise RpcError(error.code().name, error.details()) from None
        return message_type(f"{method}Response").FromString(response)

    def pages(self, method: str, **fields: Any) -> Iterator[Any]:
        token = ""
        while True:
            page = self(method, page_token=token, **fields)
            yield page
            if not (token := page.next_page_token):
                return

    def list(self, what: str, **fields: Any) -> list[Any]:
        """Every item of every page: `what` is "children", "charts" or "gaps"."""
        pages = self.pages(f"List{what.title()}", **fields)
        return [item for page in pages for item in getattr(page, what)]
