"""A parent answers random queries as Prometheus 3 does. QUERY_SEED and QUERY_COUNT vary them."""

import contextlib
import http.client
import json
import math
import os
import re
import urllib.parse
from collections import Counter

from harness.cluster import wait_complete
from harness.peers import Prometheus
from harness.prometheus.histograms import read_series, write, write_body
from harness.prometheus.prompb import post
from harness.timing import MINUTE, wait_until

from .awkward_data import CHILDREN, END, START, Series, awkward_series, requests_for
from .random_queries import Grammar

SEED = int(os.environ.get("QUERY_SEED", 1))
COUNT = int(os.environ.get("QUERY_COUNT", 3000))
TOLERANCE = 1e-9  # Of a value, for rounding.
MAX_SHOWN = 25


def fill_prometheus(prometheus, all_series):
    for first in range(START, END + 1, 30 * MINUTE):
        for request in requests_for(all_series, lambda time: first <= time < first + 30 * MINUTE):
            status, body = post(prometheus.address, "/api/v1/write", write_body(request))
            assert status == 204, body


def fill_parent(parent, children, all_series):
    """Most samples end up in blocks. The newest stay in the head, and so do some that come late."""
    def is_late(time):
        return time // MINUTE % 23 == 0 or time // 1000 % 97 == 0

    def is_early(time):
        return time < END - 30 * MINUTE and not is_late(time)

    def send(is_wanted):
        for child in children:
            own = [Series({name: value for name, value in series.labels.items() if name != "child"},
                          series.points)
                   for series in all_series if series.labels["child"] == child.name]
            for request in requests_for(own, is_wanted):
                response = write(child, request)
                assert response.status == 204, response.text
        return sum(is_wanted(time) for series in all_series for time, _ in series.points)

    def held():
        return sum(len(series.samples) + len(series.histograms)
                   for series in read_series(parent.http_address))

    sealed = send(is_early)
    wait_until(lambda: held() == sealed, "the early samples")
    parent.restart()
    fresh = send(lambda time: not is_early(time))
    wait_until(lambda: held() == sealed + fresh, "all samples")
    for child in children:
        wait_complete(parent, child)
    assert parent.metrics().get("gapless_store_head_bytes") > 0


def ask(address, route, parameters):
    with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        connection.request("GET", f"/api/v1/{route}?{urllib.parse.urlencode(parameters)}")
        response = connection.getresponse()
        return {"code": response.status, **json.load(response)}


def notes_of(answer):
    notes = set()
    for note in answer.get("warnings", []) + answer.get("infos", []):
        # Positions changed after 3.5, and so did the name that follows a link.
        note = re.sub(r"( \(see .*| \(\d+:\d+\))$", "", note)
        # Of the pairs of types that an operator fails on, Prometheus names only its last.
        notes.add(re.sub(r'": (float|histogram) \S+ \w+$', '"', note))
    # This one is new in 3.7.
    return sorted(note for note in notes if "conflicting counter resets" not in note)


def comparable(answer, query):
    if answer["status"] != "success":
        return {"code": answer["code"], "errorType": answer["errorType"]}
    data = answer["data"]
    result = data["result"]
    if data["resultType"] == "vector" and not re.match(r"sort(_desc)?\(temperature", query):
        result = sorted(result, key=lambda series: sorted(series["metric"].items()))
    return {"code": answer["code"], "type": data["resultType"], "result": result,
            "notes": notes_of(answer)}


def is_near(ours, theirs):
    try:
        return math.isclose(float(ours), float(theirs), rel_tol=TOLERANCE)
    except ValueError:
        return False


def difference(ours, theirs, path=""):
    """The first place where two pieces of JSON differ. Values are strings there, and times not."""
    if ours == theirs:
        return ""
    if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
        if not path.endswith("metric"):
            where = f"{path}{ours.get('metric', '')}"
            return next(filter(None, (difference(ours[key], theirs[key], f"{where}.{key}")
                                      for key in ours)), "")
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        return next(filter(None, (difference(*pair, f"{path}[{index}]")
                                  for index, pair in enumerate(zip(ours, theirs)))), "")
    elif isinstance(ours, str) and isinstance(theirs, str) and is_near(ours, theirs):
        return ""
    return f"{path}\n    ours:   {str(ours)[:500]}\n    theirs: {str(theirs)[:500]}"


def test_a_parent_answers_as_prometheus_does(cluster, current, tmp_path, figure):
    all_series = awkward_series(SEED)
    children = [cluster.child(name, retention="100y") for name in CHILDREN]
    parent = cluster.parent(*children, retention="100y")
    fill_parent(parent, children, all_series)
    grammar, kinds, faults = Grammar(SEED), Counter(), []
    with Prometheus(tmp_path / "prometheus", flags=["--enable-feature=native-histograms"],
                    release=current) as prometheus:
        fill_prometheus(prometheus, all_series)
        for _ in range(COUNT):
            route, parameters = grammar.request()
            ours, theirs = (comparable(ask(address, route, parameters), parameters["query"])
                            for address in (parent.http_address, prometheus.address))
            kinds[theirs.get("errorType") or ("filled" if theirs["result"] else "empty")] += 1
            if fault := difference(ours, theirs):
                faults.append(f"{route} {parameters}\n  {fault}")
    figure(f"{COUNT} queries of seed {SEED}: {dict(kinds)}")
    shortest = "\n".join(sorted(faults, key=lambda fault: fault.index("\n"))[:MAX_SHOWN])
    assert not faults, f"{len(faults)} of {COUNT} differ. The shortest:\n{shortest}"
    assert kinds["filled"] > 0.75 * COUNT
    assert kinds["bad_data"] and kinds["execution"]
