"""Bodies in Prometheus's protobuf format."""

from google.protobuf.internal.encoder import _VarintBytes

from harness.rpc import message_type

PROTOBUF = {"Content-Type": "application/vnd.google.protobuf; "
                            "proto=io.prometheus.client.MetricFamily; encoding=delimited"}


def family(name, kind, *metrics):
    message = message_type("MetricFamily", package="io.prometheus.client")(
        name=name, help=f"About {name}.", type=kind, metric=metrics).SerializeToString()
    return _VarintBytes(len(message)) + message


def exemplar(trace, value, time=None):
    stamp = {"timestamp": {"seconds": time // 1000, "nanos": time % 1000 * 10**6}} if time else {}
    return {"label": [{"name": "trace", "value": trace}], "value": value, **stamp}


def page(time):
    """One of each kind. The exemplars that have a time have this one."""
    def histogram(name, kind="HISTOGRAM", **fields):
        return family(name, kind, {"histogram": fields})

    return b"".join([
        family("sent_total", "COUNTER", {"label": [{"name": "to", "value": "a"}],
                                         "counter": {"value": 3, "exemplar": exemplar("c", 1)}}),
        family("stamped", "GAUGE", {"gauge": {"value": 4}, "timestamp_ms": time}),
        family("odd", "UNTYPED", {"untyped": {"value": -5}}),
        family("wait", "SUMMARY", {"summary": {"sample_count": 2, "sample_sum": 1.5,
                                               "quantile": [{"quantile": 1, "value": 0.75}]}}),
        histogram("classic", sample_count=3, sample_sum=9, bucket=[
            {"upper_bound": 1, "cumulative_count": 1, "exemplar": exemplar("b", 0.5, time)}]),
        histogram("both", sample_count=10, sample_sum=20, schema=3, zero_threshold=0.001,
                  zero_count=1, bucket=[{"upper_bound": 1e6, "cumulative_count": 10}],
                  positive_span=[{"offset": 1, "length": 4}], positive_delta=[2, -2, 3, 0],
                  negative_span=[{"offset": -2, "length": 1}], negative_delta=[1],
                  exemplars=[exemplar("n1", 1.1, time), exemplar("n2", 1.3, time),
                             exemplar("timeless", 1)]),
        histogram("level", "GAUGE_HISTOGRAM", sample_count_float=2.5, sample_sum=1,
                  positive_span=[{"offset": 0, "length": 2}], positive_count=[0.5, 2])])
