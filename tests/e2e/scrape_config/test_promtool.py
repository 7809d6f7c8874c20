"""The child takes the files that Prometheus 3 takes, and refuses those that it refuses."""

import subprocess

from harness.failed_start import run
from harness.service import command_line


def job(*keys):
    return [f"scrape_configs: [{{job_name: a, {text}}}]" for text in keys]


def rule(*keys, scheme="utf8"):
    return job(*(f"metric_name_validation_scheme: {scheme}, metric_name_escaping_scheme: dots, "
                 f"relabel_configs: [{{{text}}}]" for text in keys))


def kubernetes(*sources):
    return job(*(f"kubernetes_sd_configs: [{{{keys}}}]" for keys in sources))


def selector(key, *texts):
    return [f"role: pod, selectors: [{{role: pod, {key}: '{text}'}}]" for text in texts]


BOTH_TAKE = [
    "", "# nothing\n", "global:\nscrape_configs:\n", "\ufeffglobal: {}\r\n",
    "global: {}\n---\nnonsense: 1\n",
    '{"scrape_configs": [{"job_name": "json"}]}',
    "global: {scrape_interval: 1h30m, scrape_timeout: 0, evaluation_interval: 1m}",
    "global: {scrape_interval: 1s}",
    "global: {external_labels: {a.b: 1, é: true}}",
    "rule_files: ['*.yml']\nstorage: {tsdb: {}}\nruntime: {gogc: 50}\notlp: {}",
    "scrape_configs: [&a {job_name: a, scheme: https}, {<<: *a, job_name: b}]",
    "scrape_config_files: [absent/*.yml]",
    *job("honor_labels: yes, honor_timestamps: Off, enable_compression: n, enable_http2: ",
         "sample_limit: 1_000, label_limit: 0x10, target_limit: 1e3, keep_dropped_targets: 010",
         "body_size_limit: 10MB", "body_size_limit: 1.5GiB", "body_size_limit: 0",
         "native_histogram_bucket_limit: 100, native_histogram_min_bucket_factor: 1.1",
         "scrape_protocols: [PrometheusProto], fallback_scrape_protocol: PrometheusText0.0.4",
         "always_scrape_classic_histograms: true, convert_classic_histograms_to_nhcb: true",
         "params: {a: [1, b], c: [], d: }", "scheme: ftp", "scrape_failure_log_file: log",
         "basic_auth: {username_file: secret, password: 123}", "basic_auth: , bearer_token: t",
         "authorization: {type: ' Key ', credentials_file: secret}",
         "tls_config: {cert_file: cert, key_file: key, min_version: TLS12, max_version: TLS13}",
         "http_headers: {X-A: {values: [a], secrets: [b], files: [secret]}}",
         "proxy_url: 'http://localhost:1', no_proxy: a, proxy_connect_header: {A: [b]}",
         "static_configs: [{targets: [a, 'b:1', '[::1]:1'], labels: {a.b: 1, c: }}, {}]",
         "static_configs: [{targets: ['http://a/']}], "
         "relabel_configs: [{target_label: __address__, replacement: b}]",
         "file_sd_configs: [{files: ['a/b*.JSON', 'c?.yml'], refresh_interval: 1s}]",
         "dns_sd_configs: [{names: [a.test]}, {names: [a.test], type: aaaa, port: 1}]",
         "http_sd_configs: [{url: 'https://localhost/sd', bearer_token: t}]",
         "kubernetes_sd_configs: [], oauth2: "),
    *kubernetes("role: node", "role: ingress, namespaces: {own_namespace: true, names: [a]}",
                "role: pod, api_server: 'https://localhost', bearer_token: t",
                "role: pod, attach_metadata: {node: true}",
                "role: endpoints, selectors: [{role: pod}, {role: service}, {role: endpoints}]",
                *selector("label", "a", "!a.b/c", " a = b , c!=", "a==b", "a in (b, c),d notin (e)",
                          "a>1"),
                *selector("field", "a.b=c,d!=", "a==b", r"a=b\,c")),
    *rule("target_label: a.b", "target_label: '${1}', regex: '(?<a>.)(?P<a>.)'",
          "action: KEEP", "action: drop, regex: ", "action: labelmap, replacement: 'a.$1'",
          "action: labeldrop, regex: 1, separator: ';', replacement: $1",
          "action: hashmod, modulus: 2, target_label: a",
          "action: keepequal, source_labels: [a.b], target_label: c",
          r"action: keep, regex: '(?i)\pL[[:alpha:]]\Q(\E\z'"),
    *rule("target_label: 'a${1}_$b'", scheme="legacy"),
]

BOTH_REFUSE = [
    *kubernetes("", "role: Pod", "role: pod, a: 1", "role: pod, bearer_token: t",
                "role: pod, api_server: 'https://localhost', namespaces: {own_namespace: true}",
                "role: pod, selectors: [{role: pod}, {role: pod}]",
                "role: pod, selectors: [{label: a}]", "role: node, selectors: [{role: pod}]",
                *selector("label", "a b", "a=b,", "!a=b", "a in b", "a=-", "a>b"),
                *selector("field", "a", "a=b=c", r"a=\b")),
    "text", "[]", "nonsense: 1", "global: {}\nglobal: {}", "global: []", "global: {a: 1}",
    "global:\n\tscrape_interval: 1s", "global: {scrape_interval: '1s}", "global: *absent",
    "global: {scrape_interval: 1s, scrape_timeout: 2s}", "global: {scrape_protocols: []}",
    "global: {external_labels: {'': a}}",
    "global: {external_labels: {a: [b]}}", "global: {<<: text}",
    "scrape_configs: {job_name: a}", "scrape_configs: [~]", "scrape_configs: [{}]",
    "scrape_configs: [{job_name: a}, {job_name: a}]", "scrape_config_files: ['*/a.yml']",
    "scrape_configs: [&a {job_name: a}, {job_name: b, <<: *a}]",
    *job("job_name: b", "Scheme: http", "scrape_timeout: 2m",
         *(f"scrape_interval: {text}" for text in ("15", "1.5s", "1s1m", "-1s", "1S", "''", "1us")),
         "honor_labels: 'true'", "honor_labels: 1", "sample_limit: -1", "sample_limit: '1'",
         "sample_limit: 10k", "body_size_limit: 100", "body_size_limit: 10mb",
         "native_histogram_min_bucket_factor: x", "params: {a: b}", "metrics_path: [a]",
         "scrape_protocols: [prometheusproto]", "fallback_scrape_protocol: text",
         "scrape_protocols: [PrometheusProto, PrometheusProto]",
         "metric_name_escaping_scheme: other", "metric_name_validation_scheme: other",
         "metric_name_validation_scheme: legacy, metric_name_escaping_scheme: allow-utf-8",
         "bearer_token: a, bearer_token_file: b", "basic_auth: {}, bearer_token: a",
         "basic_auth: {}, authorization: {}", "authorization: {}, bearer_token_file: a",
         "basic_auth: {password: a, password_file: b}", "basic_auth: {user: a}",
         "authorization: {type: Basic}", "tls_config: {cert_file: a}", "tls_config: {key: a}",
         "tls_config: {ca: a, ca_file: b}", "tls_config: {min_version: 1.2}",
         "http_headers: {host: {values: [a]}}", "http_headers: {A: b}",
         "no_proxy: a", "proxy_connect_header: {A: [b]}",
         "proxy_url: 'http://localhost:1', proxy_from_environment: true",
         "static_configs: {targets: [a]}", "static_configs: [{targets: a}]",
         "static_configs: [{targets: ['http://a/']}]", "static_configs: [{target: [a]}]",
         "static_configs: [{labels: {a: 1, a: 2}}]", "static_configs: [{labels: {'': a}}]",
         "file_sd_configs: [{}]", "file_sd_configs: [{files: [a.txt]}]",
         "file_sd_configs: [{files: ['*/a.json']}]", "dns_sd_configs: [{}]",
         "dns_sd_configs: [{names: [a.test], type: A}]",
         "dns_sd_configs: [{names: [a.test], type: TXT, port: 1}]", "http_sd_configs: [{}]",
         "http_sd_configs: [{url: localhost/sd}]", "relabel_configs: [~]",
         "metric_relabel_configs: [{action: other}]"),
    *rule("", "action: ", "action: keep, regex: (", "action: keep, regex: '(?!a)'",
          "action: keep, regex: '(?<=a)'", r"action: keep, regex: '(a)\1'",
          "action: keep, regex: 'a{1001}'", "action: keep, source_labels: a",
          "action: keep, source_labels: ['']", "action: keep, if: a",
          "action: hashmod, target_label: a", "action: hashmod, modulus: 2", "action: lowercase",
          "action: uppercase, target_label: a, replacement: b",
          "action: labelmap, replacement: ''", "action: labeldrop, source_labels: []",
          "action: labelkeep, target_label: a", "action: keepequal, target_label: a, regex: (.*)",
          "action: dropequal, target_label: a, separator: '-'"),
]

# With the words that say why.
ONLY_PROMETHEUS_TAKES = dict(zip(
    job("kubernetes_sd_configs: [{role: pod, kubeconfig_file: a}]",
        "oauth2: {client_id: a, token_url: 'http://localhost:1'}",
        "basic_auth: {password_ref: a}",
        "http_headers: {'A B': {values: [a]}}",
        "dns_sd_configs: [{names: [a.test], refresh_interval: 0}]"),
    ['"kubeconfig_file" is not supported', '"oauth2" is not supported',
     '"password_ref" is not supported', "is not the name of a header", "must be above 0"]))


def test_the_child_and_promtool_agree(cluster, current, authority, tmp_path):
    texts = [*BOTH_TAKE, *BOTH_REFUSE, *ONLY_PROMETHEUS_TAKES]
    paths = [tmp_path / f"{number}.yml" for number in range(len(texts))]
    for path, text in zip(paths, texts):
        path.write_bytes(text.encode())
    report = subprocess.run(
        [current.program("promtool"), "check", "config", "--syntax-only", *paths],
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
    assert [text for path, text in zip(paths, texts)
            if f"SUCCESS: {path} is valid" in report] == [*BOTH_TAKE, *ONLY_PROMETHEUS_TAKES]

    issued = authority.issue("client")
    for name, content in {"secret": "s", "cert": issued.cert.read_text(),
                          "key": issued.key.read_text()}.items():
        (tmp_path / name).write_text(content)
    flags = cluster.child(start=False, check=True).flags
    wrong = []
    for path, text in zip(paths, texts):
        result = run(command_line("child", flags | {"scrape_config": path}))
        if text in BOTH_TAKE:
            is_right = result.returncode == 0
        else:
            is_right = (result.returncode > 0 and f"{path}:" in result.stderr
                        and ONLY_PROMETHEUS_TAKES.get(text, "") in result.stderr)
        if not is_right:
            wrong.append((text, result.stderr))
    assert not wrong
