"""How a job calls its targets: credentials, TLS, proxies, redirects and formats."""

import base64
import gzip
import shutil
import ssl

from harness.credentials import Authority
from harness.failed_start import run
from harness.prometheus.scraping import TEXT, values
from harness.service import command_line
from harness.timing import millis, now, wait_until

from .sites import Scraping, Site, job


def test_secrets_follow_their_files_stay_at_their_host_and_are_not_shown(cluster, site):
    secret = cluster.directory / "secret"
    secret.write_bytes(b"\xef\xbb\xbfhunter1\r\n")
    with Site() as other:
        site.serve("/moved", b"", {"Location": f"http://{other.address}/there"}, 302)
        site.serve("/fixed", b"", {"Location": "/here"}, 302)
        site.serve("/denied", b"wrong hunter1", status=401)
        private = {"authorization": {"type": "Key", "credentials_file": "secret"},
                   "http_headers": {"X-Key": {"files": ["secret"], "values": ["plain"]}}}
        scraping = Scraping(
            cluster, job("basic", site, basic_auth={"username": "ann", "password_file": "secret"}),
            job("moved", site, **private), job("fixed", site, follow_redirects=False),
            job("denied", site, params={"key": ["hunter1", "a b"]}), log_level="debug")
        scraping.wait_up("basic", "moved")
        scraping.wait_error("fixed", "HTTP 302")
        scraping.wait_error("denied", "HTTP 401")
        assert not site.seen("/here")
        assert site.seen("/denied")[0].path == "/denied?key=hunter1&key=a+b"
        assert site.seen("/moved")[0].headers["Authorization"] == "Key hunter1"
        assert site.seen("/moved")[0].headers.get_all("X-Key") == ["plain", "hunter1"]
        assert "hunter" not in str(other.seen("/there")[0].headers)

        secret.write_text("hunter2")
        assert site.next_request("/basic").headers["Authorization"] == (
            "Basic " + base64.b64encode(b"ann:hunter2").decode())
        secret.write_text("hunter3\nX-Injected: 1")
        scraping.wait_error("moved", "not one line")
    child = scraping.child
    assert "hunter" not in f"{child.log()}{child.metrics().text}{child.status()}{child.export()}"
    secret.unlink()
    checked = run(command_line("child", {"scrape_config": scraping.file, "check": True}),
                  cwd=cluster.directory)
    assert checked.returncode != 0 and 'job "basic"' in checked.stdout + checked.stderr


def test_tls_settings_apply_and_new_certificates_replace_a_kept_connection(cluster, authority):
    home = cluster.directory
    served = authority.issue("target.example", on_loopback=False)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(served.cert, served.key)
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_verify_locations(authority.file)
    tls.maximum_version = ssl.TLSVersion.TLSv1_2

    def become(name):
        issued = authority.issue(name)
        shutil.copy(issued.cert, home / "cert")
        shutil.copy(issued.key, home / "key")

    def name_in(request):
        return request.certificate["subjectAltName"][0][1]

    become("first")
    shutil.copy(authority.file, home / "ca")
    unnamed = {"ca_file": "ca", "cert_file": "cert", "key_file": "key"}
    named = {**unnamed, "server_name": "target.example"}
    inline = {key: (home / key).read_text() for key in ("ca", "cert", "key")}
    with Site(tls) as site:
        site.serve("/inline", b"", {"Location": "/relative"}, 302)
        scraping = Scraping(cluster, *(
            job(name, site, scheme="https", tls_config=settings) for name, settings in {
                "files": named, "unnamed": unnamed, "modern": {**named, "min_version": "TLS13"},
                "inline": {**inline, "server_name": "target.example"}}.items()))
        scraping.wait_up("files", "inline")
        scraping.wait_error("unnamed", "subject name")
        scraping.wait_error("modern", "SSL")
        request = site.next_request("/files")
        assert request.port == site.seen("/files")[0].port
        assert (request.headers["Host"], name_in(request)) == (site.address, "first")
        assert name_in(site.seen("/relative")[0]) == "first"

        become("second")
        wait_until(lambda: name_in(site.seen("/files")[-1]) == "second", "the new certificate")
        shutil.copy(Authority(home, "another").file, home / "ca")
        scraping.wait_error("files", "certificate")


def test_a_proxy_is_used_only_where_the_job_says_so(cluster, site):
    with Site() as proxy:
        proxy.serve(site.address, b"", status=403)
        url = f"http://{proxy.address}"
        scraping = Scraping(
            cluster, job("proxied", site, proxy_url=url), job("direct", site),
            job("excepted", site, proxy_url=url, no_proxy="127.0.0.1"),
            job("tunnel", site, scheme="https", proxy_url=url,
                proxy_connect_header={"X-Pass": ["word"]}), start=False)
        scraping.child.environment["http_proxy"] = url
        scraping.child.start()
        scraping.wait_up("proxied", "direct", "excepted")
        assert proxy.next_request(site.address).headers["X-Pass"] == "word"
        assert {seen.path for seen in proxy.requests} == {
            f"http://{site.address}/proxied", site.address}
        assert {seen.path for seen in site.requests} == {"/direct", "/excepted"}


def test_it_takes_the_odd_addresses_and_headers_that_prometheus_takes(cluster, site):
    site.serve("/charset", b"m 1\n", {**TEXT, "Content-Encoding": "utf-8"})
    site.serve("/twice", b"m 1\n", {**TEXT, "content-type": "text/html"})
    port = f":{site.server_port}"
    scraping = Scraping(cluster, job("charset", site), job("twice", site),
                        job("port", site, static_configs=[{"targets": [port]}]))
    scraping.wait_up("charset", "twice", "port")
    assert scraping.target("port").labels["instance"] == port


def test_an_error_names_the_type_the_encoding_or_the_metric_but_no_other_text(cluster, site):
    site.serve("/json", b"m 1\n", {"Content-Type": "application/json; key=hunter1"})
    site.serve("/prose", b"m 1\n", {"Content-Type": "wrong key hunter1"})
    site.serve("/untyped", b"m 1\n", {})
    site.serve("/brotli", b"m 1\n", {**TEXT, "Content-Encoding": "br"})
    site.serve("/wide", b'my_metric{a="1",b="2"} 1\n')
    scraping = Scraping(cluster, job("wide", site, label_limit=4),
                        *(job(name, site) for name in ("json", "prose", "untyped", "brotli")))
    scraping.wait_error("json", "it is application/json")
    scraping.wait_error("prose", 'it is "..."')
    scraping.wait_error("untyped", "it is missing")
    scraping.wait_error("brotli", "Content-Encoding br")
    scraping.wait_error("wide", "my_metric has 5")
    assert "hunter" not in f"{scraping.child.log()}{scraping.child.status()}"


def test_negotiates_formats_and_compression_and_shows_each_target(cluster, site):
    packed = gzip.compress(b"m 7\n" + b"# padding\n" * 1000)
    for path in ("/usual", "/small"):
        site.serve(path, packed, {**TEXT, "Content-Encoding": "gzip"})
    began = now()
    scraping = Scraping(
        cluster, job("usual", site), job("small", site, body_size_limit="2KB"),
        job("plain", site, enable_compression=False, scrape_interval="2s", scrape_timeout="1500ms",
            scrape_protocols=["PrometheusText0.0.4", "OpenMetricsText1.0.0"]),
        job("crowded", site, target_limit=1,
            static_configs=[{"targets": [site.address], "labels": {"n": n}} for n in "12"]))
    scraping.wait_up("usual", "plain")
    scraping.wait_error("small", "body_size_limit")
    scraping.wait_error("crowded", "target_limit of 1")
    assert not site.seen("/crowded")
    assert set(values(scraping.child, 'm{job="usual"}')) == {7}
    usual, plain = (site.seen(path)[0].headers for path in ("/usual", "/plain"))
    assert usual["Accept"].startswith("application/vnd.google.protobuf;")
    assert plain["Accept"] == (
        "text/plain;version=0.0.4;q=0.3,"
        "application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.2,*/*;q=0.1")
    assert (usual["Accept-Encoding"], plain["Accept-Encoding"]) == ("gzip", "identity")
    assert plain["X-Prometheus-Scrape-Timeout-Seconds"] == "1.5"

    shown = scraping.target("plain")
    assert (shown.url, dict(shown.labels), millis(shown.interval)) == (
        f"http://{site.address}/plain", {"job": "plain", "instance": site.address}, 2000)
    assert began < millis(shown.last_scrape) <= now() and shown.last_duration.ToMicroseconds() > 0
    page = scraping.child.metrics()
    assert page.get("gapless_scrape_job_targets", scrape_job="small", health="down") == 1
    assert page.get("gapless_scrape_job_failures_total", scrape_job="small") >= 1
    assert page.get("gapless_scrape_job_attempts_total", scrape_job="plain") >= 1
