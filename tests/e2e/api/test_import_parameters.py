"""An import's `extra_label` and `timestamp`, and times in seconds at every way in."""

import urllib.parse

import pytest

from harness.prometheus.scraping import Target, names, wait_for_error
from harness.rpc import RpcError
from harness.samples import to_bits
from harness.timing import past, timestamp

SECONDS = 1_750_000_000


def post(child, query, body):
    return child.request("POST", f"/api/v1/import?{query}", body)


def test_extra_labels_and_the_timestamp_are_obeyed(child):
    own, given = past(2)
    (one,) = to_bits([1])
    odd = urllib.parse.quote('note=a=b & "ü"')
    query = f"extra_label=site=a&extra_label=job=j&extra_label=gone=&extra_label={odd}"
    body = b'm 1\nm 1 %d\nn{site="b",gone="x",kept="y"} 1\n' % own
    assert post(child, f"{query}&timestamp={given}", body).status == 204
    assert child.export() == {
        r'm{job="j",note="a=b & \"ü\"",site="a"}': {own: one, given: one},
        r'n{job="j",kept="y",note="a=b & \"ü\"",site="a"}': {given: one}}


def test_a_bad_parameter_is_named_and_nothing_is_stored(child):
    for query, cause in (
            ("extra_label=site", "extra_label: expected NAME=VALUE"),
            ("extra_label==a", "extra_label: expected NAME=VALUE"),
            ("extra_label=a=1&extra_label=a=2", 'extra_label: "a" is given twice'),
            ("extra_label=__name__=m", "extra_label: it cannot set the metric name"),
            ("extra_label=a=%E9", "extra_label: "),
            ("&".join(f"extra_label=l{n}=x" for n in range(129)), "extra_label: "),
            ("timestamp=", "timestamp: expected Unix milliseconds"),
            ("timestamp=2026-01-01", "timestamp: expected Unix milliseconds"),
            ("timestamp=1&timestamp=2", "timestamp is given twice"),
            (f"timestamp={SECONDS}", f"timestamp {SECONDS} looks like seconds"),
            (f"timestamp={-2**63}", "is not after 1970"),
            (f"timestamp={2**63 - 1}", "looks like micro- or nanoseconds")):
        response = post(child, query, b"m 1\n")
        assert response.status == 400 and cause in response.text, query
    assert not child.export()


@pytest.mark.parametrize("retention", ["0", "36500d"])
def test_seconds_are_refused_however_long_the_retention(cluster, retention):
    with Target() as target:
        target.serve(b"pump 1 %d\n" % SECONDS)
        child = cluster.child(retention=retention, scrape=f"j={target.url}", interval="100ms")
        wait_for_error(child, "looks like seconds")
    response = post(child, "", b"pump 1 %d\nin_1974 1 130000000000\n" % SECONDS)
    assert response.status == 400 and "line 1: timestamp 1750000000 looks like sec" in response.text
    with pytest.raises(RpcError, match="looks like seconds"):
        child.ingest("Write", charts=[
            {"name": "pump", "rows": [{"time": timestamp(SECONDS), "values": [1]}]}])
    assert names(child.export(["pump", "in_1974"])) == {"in_1974"}
