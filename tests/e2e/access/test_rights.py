"""Who may call what: every route and every RPC, over TLS."""

import base64
import contextlib
import hashlib
import re

import grpc
import pytest
import snappy
from cryptography.x509.oid import ExtendedKeyUsageOID

from harness.cluster import Cluster, wait_for_copy
from harness.credentials import DAY, ROOT_TOKEN, SECRET, Authority, assert_no_secret, secured
from harness.prometheus.api import call as call_api, data
from harness.prometheus.scraping import OPEN_METRICS
from harness.replication.mock_peer import decode, encode, hello
from harness.rpc import Client, RpcError, message_type, method_names, service_names
from harness.timing import now, past, wait_until
from harness.writer import Writer

RIGHTS = ["supply", "pull", "write", "read", "admin", "sibling", "delete"]
QUERY_API = ["query", "query_range", "query_exemplars", "labels", "label/NAME/values", "series",
             "metadata", "settled", "status/buildinfo", "status/tsdb"]
NEEDS = {
    "Replicate": "pull", "Attach": "supply", "Mend": "sibling", "Write": "write",
    **dict.fromkeys(["GetStatus", "ListChildren", "ListCharts", "ListGaps", "Query"], "read"),
    **dict.fromkeys(["Verify", "Pause", "Resume", "Skip", "Resync", "Forget", "Backup"], "admin"),
    **dict.fromkeys(["Resend", "Purge", "CloseGaps", "SetMetered", "Delete", "Retire"], "admin"),
    **dict.fromkeys(["ListForwardGaps", "Coverage", "ListSites"], "read"),
    **dict.fromkeys(["Enroll", "Revoke"], "admin"),
    **dict.fromkeys(["GET /", "GET /health", "GET /healthz", "GET /readyz", "GET /metrics"]),
    **dict.fromkeys(["GET /api/v1/export", "GET /api/v1/coverage", "POST /api/v1/read"], "read"),
    **{f"{method} /api/v1/{path}": "read" for path in QUERY_API for method in ("GET", "POST")},
    **{f"GET /status/{view}": "read" for view in ("fleet", "child", "coverage", "charts", "plot")},
    **dict.fromkeys(["POST /api/v1/import", "POST /api/v1/write", "POST /v1/metrics"], "write"),
    **dict.fromkeys(["GET /api/v1/bundle", "POST /api/v1/receipt"], "pull"),
    "POST /api/v1/bundle": "supply", "POST /-/reload": "admin",
}
NOT_SERVED = {"child": ["Attach", "Mend"], "parent": ["Write"]}
REFUSALS = {"UNAUTHENTICATED", "PERMISSION_DENIED"}
OF_EDGE, OF_DB, HASHED = (f"{SECRET}-{word}" for word in ("edge", "db", "hashed"))
LINES = [
    *(f"{SECRET}-only-{right} rights={right}" for right in RIGHTS),
    *(f"{SECRET}-not-{right} rights={','.join(set(RIGHTS) - {right})}" for right in RIGHTS),
    f"{OF_EDGE} rights=all child=edge", f"{OF_DB} rights=all child=db",
    f"sha256:{hashlib.sha256(HASHED.encode()).hexdigest()} rights=read",
    "cert:reader rights=read", "cert:hub rights=pull", "cert:edge rights=supply child=edge",
    "cert:db rights=supply child=db",
]


class Fleet:
    def __init__(self, cluster):
        self.authority = Authority(cluster.directory)
        children = [secured(cluster, self.authority, "child", name, LINES)
                    for name in ("edge", "db")]
        self.children, self.child = children, children[0]
        self.parent = secured(cluster, self.authority, "parent", "hub", LINES, log_level="debug",
                              child=[child.address for child in children])
        for child in children:
            writer = Writer(child)
            writer.write(past(5), [f"of_{child.name}"])
            wait_for_copy(self.parent, child, writer.confirmed)

    @contextlib.contextmanager
    def calling(self, service, token=None, issued=None):
        service.call_as(self.authority.caller(token, issued))
        try:
            yield service
        finally:
            service.call_as(self.authority.caller(ROOT_TOKEN))

    def http_code(self, service, route, token=None, issued=None):
        with self.calling(service, token, issued):
            return service.request(*route.split()).status

    def rpc_code(self, service, api, method, token=None, issued=None):
        """An empty request changes nothing, and a stream that is let in ends without a word."""
        caller = self.authority.caller(token, issued)
        with caller.channel(service.address) as channel:
            call = channel.stream_stream(f"/gapless.v1.{api}/{method}")(
                iter([b""]), 30, [*caller.headers().items()])
            with contextlib.suppress(grpc.RpcError):
                list(call)
            return call.code().name


def routes_of(service):
    listed = service.request("GET", "/no-such-route").text.partition("; try ")[2]
    return re.findall(r"[A-Z]+ /[^,\s]*", listed)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("rights"))) as cluster:
        yield Fleet(cluster)
        for service in cluster.services:
            assert_no_secret(service)


@pytest.mark.parametrize("role", ["child", "parent"])
def test_every_rpc_needs_its_own_right(fleet, role, figure):
    service = getattr(fleet, role)
    calls = [(api, method) for api in service_names() for method in method_names(api)]
    assert {method for _, method in calls} == {name for name in NEEDS if " " not in name}
    for api, method in calls:
        right = NEEDS[method]
        *refused, allowed = (
            fleet.rpc_code(service, api, method, token) for token in
            (None, f"{SECRET}-wrong", f"{SECRET}-not-{right}", f"{SECRET}-only-{right}"))
        if method in NOT_SERVED[role]:
            assert {*refused, allowed} == {"UNIMPLEMENTED"}
        else:
            assert refused == ["UNAUTHENTICATED", "UNAUTHENTICATED", "PERMISSION_DENIED"], method
            assert allowed not in REFUSALS | {"UNIMPLEMENTED"}, method
    figure(f"{len(calls)} RPCs, each with no credential, a wrong one, too few rights and enough")


@pytest.mark.parametrize("role", ["child", "parent"])
def test_every_route_needs_its_own_right(fleet, role, figure):
    service = getattr(fleet, role)
    routes = routes_of(service)
    assert "GET /api/v1/export" in routes and set(routes) <= NEEDS.keys()
    for route in routes:
        right = NEEDS[route] or "read"
        *refused, allowed = (
            fleet.http_code(service, route, token) for token in
            (None, f"{SECRET}-wrong", f"{SECRET}-not-{right}", f"{SECRET}-only-{right}"))
        assert refused == ([401, 401, 403] if NEEDS[route] else [200] * 3), route
        assert allowed in (200, 204, 400), route
    assert fleet.http_code(service, "HEAD /api/v1/export") == 401
    figure(f"{len(routes)} routes, each with no credential, a wrong one, too few rights and enough")


def test_a_browser_is_challenged_and_gives_the_token_as_a_password(fleet):
    with fleet.calling(fleet.parent) as parent:
        challenge = parent.request("GET", "/api/v1/export")
        assert 'Basic realm="gapless"' in challenge.headers.get_all("WWW-Authenticate")
        basic = "Basic " + base64.b64encode(f"anyone:{HASHED}".encode()).decode()
        assert "of_db" in parent.request("GET", "/api/v1/export", None,
                                         {"Authorization": basic}).text


def test_a_certificate_counts_only_if_it_is_verified_and_listed(fleet, tmp_path):
    issue = fleet.authority.issue
    middle = Authority(tmp_path, "middle", issuer=fleet.authority)
    for issued, is_accepted in [
            (issue("reader", common_name="other"), True),
            (issue("other", common_name="Reader"), True),
            (middle.issue("reader"), True),
            (issue("reader.example"), False),
            (issue("reader", start=-2 * DAY, end=-DAY), False),
            (issue("reader", uses=[ExtendedKeyUsageOID.SERVER_AUTH]), False),
            (Authority(tmp_path).issue("reader"), False)]:
        answers = (fleet.http_code(fleet.parent, "GET /api/v1/export", issued=issued),
                   fleet.rpc_code(fleet.parent, "Admin", "Query", issued=issued),
                   fleet.rpc_code(fleet.parent, "Admin", "Forget", issued=issued))
        assert answers == ((200, "OK", "PERMISSION_DENIED") if is_accepted else
                           (401, "UNAUTHENTICATED", "UNAUTHENTICATED"))


def test_a_certificate_that_is_only_sent_along_lends_no_name(fleet, tmp_path):
    own = Authority(tmp_path).issue("stranger")
    own.cert.write_bytes(own.cert.read_bytes() + fleet.authority.issue("reader").cert.read_bytes())
    assert fleet.http_code(fleet.parent, "GET /api/v1/export", issued=own) == 401
    assert fleet.rpc_code(fleet.parent, "Admin", "Query", issued=own) == "UNAUTHENTICATED"


def refusal(call, method, **fields):
    with pytest.raises(RpcError) as caught:
        call(method, **fields)
    return caught.value.code


def test_a_bound_credential_can_name_no_other_child_in_any_call(fleet):
    admin = Client(fleet.parent.address, "Admin", fleet.authority.caller(OF_EDGE))
    for method in method_names("Admin"):
        has_child = "child" in message_type(f"{method}Request").DESCRIPTOR.fields_by_name
        fields = {"child": "db"} if has_child else {}
        assert refusal(admin, method, **fields) == "PERMISSION_DENIED", method
    assert refusal(admin, "Forget", parent="upper") == "PERMISSION_DENIED"
    assert admin("Verify", child="edge").identical
    assert {chart.child for chart in admin.list("charts")} == {"edge"}
    assert {series.labels["child"] for series in admin("Query").series} == {"edge"}
    assert {chart.child for chart in admin("Coverage").charts} == {"edge"}
    assert not admin("Coverage", match=['{child="db"}']).charts
    assert not admin("Query", match=['{child="db"}']).series


def test_a_bound_credential_reads_only_its_child_over_http(fleet):
    with fleet.calling(fleet.parent, OF_EDGE) as parent:
        assert parent.export_all().keys() == {"edge"}
        assert not parent.export_all(['{child="db"}'])
        for path in ("export?format=csv&", "coverage?", "coverage?format=csv&"):
            text = parent.request("GET", f"/api/v1/{path}start=0").text
            assert "of_edge" in text and "of_db" not in text
            assert parent.request("GET", f"/api/v1/{path}child=db").status == 403
        assert parent.request("GET", "/status/coverage?child=db").status == 403
        for response_type in (0, 1):
            request = message_type("ReadRequest", "prompb")(
                accepted_response_types=[response_type],
                queries=[{"end_timestamp_ms": now(),
                          "matchers": [{"type": 2, "name": b"__name__", "value": b".+"}]}])
            body = parent.request("POST", "/api/v1/read",
                                  snappy.compress(request.SerializeToString())).body
            body = body if response_type else snappy.uncompress(body)
            assert b"of_edge" in body and b"of_db" not in body


def test_a_bound_credential_learns_nothing_of_another_child_from_the_query_api(fleet):
    for child in fleet.children:
        name = child.name
        text = (f"# TYPE described_{name} counter\ndescribed_{name}_total{{label_{name}=\"1\"}} 1 "
                f"# {{trace=\"of_{name}\"}} 1\n# EOF\n")
        assert child.request("POST", "/api/v1/import", text.encode(), OPEN_METRICS).status == 204
    every = '{__name__=~".+"}'
    wait_until(lambda: len(data(fleet.parent, "query_exemplars", query=every)) == 2, "exemplars")
    parameters = {"query": every, "match": every, "start": now() // 1000 - 600,
                  "end": now() // 1000 + 60, "step": 30, "limit": 100}
    paths = [path.replace("NAME", label) for path in QUERY_API if path != "status/buildinfo"
             for label in (["child", "__name__"] if "NAME" in path else [""])]
    for path in paths:
        taken = {} if path == "settled" else parameters
        assert "db" in str(data(fleet.parent, path, **taken)), path
        with fleet.calling(fleet.parent, OF_EDGE) as parent:
            text = str(call_api(parent, path, **taken))
            assert "edge" in text and "db" not in text, path
    with fleet.calling(fleet.parent, OF_EDGE) as parent:
        assert data(parent, "series", match='{child="db"}') == []
        assert data(parent, "query", query='{child="db"}')["result"] == []


def test_a_bound_credential_writes_only_to_its_child(fleet):
    for route in (route for route in routes_of(fleet.child) if NEEDS[route] in ("write", "pull")):
        assert fleet.http_code(fleet.child, route, OF_DB) == 403
        assert fleet.http_code(fleet.child, route, OF_EDGE) in (200, 204, 400)
    for api, method in (("Ingest", "Write"), ("Admin", "GetStatus")):
        assert fleet.rpc_code(fleet.child, api, method, OF_DB) == "PERMISSION_DENIED"
        assert fleet.rpc_code(fleet.child, api, method, OF_EDGE) == "OK"


def test_a_bound_credential_is_offered_and_told_nothing_of_another_child(fleet):
    caller = fleet.authority.caller(OF_EDGE)
    offers = []

    def script():
        yield hello("upper")
        wait_until(lambda: offers, "an offer")
        yield {"digest_request": {"id": 1, "child": "db", "detail": "DETAIL_SAMPLES"}}
        wait_until(call.done, "the end")

    with caller.channel(fleet.parent.address) as channel:
        replicate = channel.stream_stream("/gapless.v1.Replication/Replicate", encode, decode)
        call = replicate(script(), 30, [*caller.headers().items()])
        for message in call:
            assert not message.HasField("digest_reply")
            if message.HasField("offer"):
                offers.append(message.offer.child)
            if message.HasField("goodbye"):
                break
    assert offers == ["edge"] and "not offered" in message.goodbye.detail
