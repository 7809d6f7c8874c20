#include "child-svc/scrape_config/config.h"

#include <gmock/gmock.h>

#include <chrono>
#include <cstdlib>
#include <string>

#include "absl/strings/str_replace.h"
#include "common/base/status.h"
#include "tests/unit/scrape_config/scratch.h"

namespace gapless::child {
namespace {

using std::chrono::seconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

ScrapeConfig Parsed(const std::string& text) {
  const absl::StatusOr<LoadedScrapeConfig> loaded = ParseScrapeConfig(text, "p.yml");
  EXPECT_EQ(loaded.status(), absl::OkStatus());
  return loaded.value_or(LoadedScrapeConfig()).config;
}

std::string Refusal(const std::string& text) {
  return MessageOf(ParseScrapeConfig(text, "p.yml").status());
}

TEST(ScrapeConfigTest, AJobTakesWhatItLacksFromGlobal) {
  const ScrapeConfig config = Parsed(R"(
global:
  {scrape_interval: 1m30s, scrape_timeout: 20s, sample_limit: 1_000, body_size_limit: 1MB512KB,
   scrape_protocols: [PrometheusText0.0.4], always_scrape_classic_histograms: yes,
   metric_name_validation_scheme: legacy}
scrape_configs:
- {job_name: a, sample_limit: 0}
- {job_name: b, scrape_interval: 5s, sample_limit: 1e4, always_scrape_classic_histograms: off,
   metric_name_validation_scheme: utf8}
)");
  ScrapeJob expected{.name = "a",
                     .interval = seconds(90),
                     .timeout = seconds(20),
                     .protocols = {ScrapeProtocol::kPrometheusText004},
                     .names = NameScheme::kLegacy,
                     .name_escaping = "underscores",
                     .limits = {.body_size_limit = 1'572'864, .sample_limit = 1000},
                     .histograms = {.always_scrape_classic_histograms = true}};
  EXPECT_EQ(config.jobs.at(0), expected);
  expected.name = "b";
  expected.interval = expected.timeout = seconds(5);
  expected.limits.sample_limit = 10'000;
  expected.histograms = {};
  expected.names = NameScheme::kUtf8;
  expected.name_escaping = "allow-utf-8";
  EXPECT_EQ(config.jobs.at(1), expected);
}

TEST(ScrapeConfigTest, NativeHistogramsAreScrapedUnlessTheFileRulesThemOut) {
  using enum ScrapeProtocol;
  EXPECT_EQ(JobWith("").histograms,
            (HistogramSettings{.scrape_native_histograms = true, .is_native_implied = true}));
  EXPECT_EQ(JobWith("").protocols.front(), kPrometheusProto);
  for (const char* keys :
       {"scrape_native_histograms: true", "scrape_protocols: [PrometheusProto]"}) {
    EXPECT_EQ(JobWith(keys).histograms, HistogramSettings{.scrape_native_histograms = true});
    EXPECT_EQ(JobWith(keys).protocols.front(), kPrometheusProto);
  }
  const ScrapeJob classic = JobWith("scrape_native_histograms: false");
  EXPECT_EQ(classic.histograms, HistogramSettings());
  EXPECT_THAT(classic.protocols, ElementsAre(kOpenMetricsText100, kOpenMetricsText001,
                                             kPrometheusText100, kPrometheusText004));
}

TEST(ScrapeConfigTest, ReadsHowToCallAndResolvesPaths) {
  const ScrapeJob job = JobWith(R"(
    bearer_token_file: ../token, follow_redirects: false, enable_http2: false,
    http_headers: {X-A: {values: [1], secrets: [2], files: [/three]}},
    tls_config: {ca_file: tls/ca, cert: C, key: K, server_name: s, min_version: TLS13},
    proxy_url: 'http://proxy', no_proxy: near, proxy_connect_header: {X-P: [p]})",
                                "/etc/site/p.yml");
  EXPECT_EQ(job.http,
            (HttpSettings{.authorization_type = "Bearer",
                          .credentials = {.file = "/etc/token"},
                          .headers = {{"X-A", {"1"}}, {"X-A", {"2"}}, {"X-A", {.file = "/three"}}},
                          .tls = {.ca = {.file = "/etc/site/tls/ca"},
                                  .cert = {"C"},
                                  .key = {"K"},
                                  .server_name = "s",
                                  .min_version = TlsVersion::kTls13},
                          .proxy_url = "http://proxy",
                          .no_proxy = "near",
                          .proxy_connect_headers = {{"X-P", {"p"}}},
                          .follow_redirects = false,
                          .enable_http2 = false}));
}

TEST(ScrapeConfigTest, ExternalLabelsTakeVariables) {
  ::setenv("SCRAPE_TEST_SITE", "oslo", 1);
  EXPECT_EQ(Parsed(R"(global: {external_labels: {a: '${SCRAPE_TEST_SITE}1', b: $SCRAPE_TEST_SITE-1,
                      c: $$5 $ $1x$, d: $SCRAPE_TEST_UNSET, e: 1.10}})")
                .external_labels,
            (LabelMap{{"a", "oslo1"}, {"b", "oslo-1"}, {"c", "$5 $ x$"}, {"e", "1.10"}}));
}

TEST(ScrapeConfigTest, MergeKeysWorkAsInPrometheus) {
  const ScrapeConfig config = Parsed(R"(
scrape_configs:
- &a {job_name: a, scheme: https, metrics_path: /a, tls_config: {ca: A}}
- &b {job_name: b, metrics_path: /b}
- {<<: [*b, *a], job_name: c, tls_config: {server_name: c}}
- {metrics_path: /d, <<: *a, job_name: d}
)");
  EXPECT_EQ(config.jobs.at(2).scheme + config.jobs.at(2).metrics_path, "https/b");
  EXPECT_EQ(config.jobs.at(2).http.tls, (TlsSettings{.ca = {"A"}, .server_name = "c"}));
  EXPECT_EQ(config.jobs.at(0).http.tls, TlsSettings{.ca = {"A"}});
  EXPECT_EQ(config.jobs.at(3).metrics_path, "/a");
}

TEST(ScrapeConfigTest, AFileAsPeopleSaveItGivesTheSameAsACleanOne) {
  const std::string clean = "# sites\nscrape_configs:\n- job_name: a\n  metrics_path: /x\n";
  std::string utf16 = "\xFF\xFE";
  for (const char c : clean) utf16 += {c, '\0'};
  for (const std::string& text :
       {"\xEF\xBB\xBF" + clean, absl::StrReplaceAll(clean, {{"\n", "\r\n"}}), utf16,
        clean.substr(0, clean.size() - 1), "---\n" + clean + "...\n"}) {
    EXPECT_EQ(Parsed(text), Parsed(clean)) << text;
  }
  EXPECT_EQ(Parsed(""), ScrapeConfig());
}

TEST(ScrapeConfigTest, ARefusalNamesTheFileTheLineAndTheKey) {
  const std::string job = "scrape_configs:\n- job_name: a\n";
  EXPECT_EQ(Refusal(job + "  consul_sd_configs:\n  - server: x\n"),
            "p.yml:3: \"consul_sd_configs\" is not supported");
  EXPECT_EQ(Refusal(job + "  oauth2: {}\n"), "p.yml:3: \"oauth2\" is not supported");
  EXPECT_EQ(Refusal(job + "  tls_config:\n    ca_fil: x\n"),
            "p.yml:4: unknown key \"ca_fil\" in \"tls_config\"");
  EXPECT_EQ(Refusal(job + "  job_name: b\n"), "p.yml:3: the key \"job_name\" is repeated");
  EXPECT_EQ(Refusal(job + "  scrape_interval: 15\n"),
            "p.yml:3: expected a duration such as 15s or 1m30s for \"scrape_interval\"");
  EXPECT_EQ(Refusal(job + "  relabel_configs:\n  - action: keep\n    regex: (\n"),
            "p.yml:4: the regex \"(\" is not valid: missing )");
  EXPECT_THAT(Refusal(job + "\tscheme: http\n"), StartsWith("p.yml:3: not valid YAML"));
  EXPECT_THAT(Refusal(job + "  scheme: \xE9\n"), StartsWith("p.yml:3: not valid YAML"));
}

TEST(ScrapeConfigTest, ARefusalShowsNoSecret) {
  for (const char* keys :
       {"basic_auth: hunter2", "basic_auth: {password:hunter2}", "bearer_token: [hunter2]",
        "bearer_token: *hunter2", "bearer_token: !hunter2 x", "bearer_token: 'hunter2",
        "static_configs: [{targets: ['http://u:hunter2@h/']}]",
        "http_sd_configs: [{url: 'ftp://u:hunter2@h/'}]",
        R"(http_headers: {A: {secrets: ["hunter2\n"]}})"}) {
    EXPECT_THAT(Refusal(absl::StrCat("scrape_configs: [{job_name: a, ", keys, "}]")),
                testing::AllOf(StartsWith("p.yml:"), Not(HasSubstr("hunter2"))));
  }
}

TEST(ScrapeConfigTest, SectionsForOthersAreNoticed) {
  const auto loaded = ParseScrapeConfig(
      "global: {evaluation_interval: 5s}\nrule_files: [a.yml]\nalerting:\n---\nx: 1\n", "p.yml");
  EXPECT_THAT(loaded.value().notices,
              ElementsAre("p.yml: all after the first YAML document is ignored",
                          "p.yml:1: evaluation_interval is ignored: a child evaluates no rules",
                          "p.yml:2: rule_files is ignored: a child evaluates no rules"));
}

TEST(ScrapeConfigTest, WhatWillFailLaterIsNoticed) {
  const auto loaded = ParseScrapeConfig(
      "scrape_configs:\n- job_name: a\n  bearer_token_file: t\n  static_configs: [targets: ['']]",
      "/absent/p.yml");
  EXPECT_THAT(loaded.value().notices,
              ElementsAre(StartsWith("/absent/p.yml:3: cannot read \"/absent/t\""),
                          "/absent/p.yml:4: cannot scrape the target \"\": it has no address"));
}

TEST(ScrapeConfigTest, AStaticTargetWithABadUrlIsNoticed) {
  const auto notices = [](const std::string& scheme, const std::string& address) {
    const std::string job = "{job_name: a, scheme: " + scheme +
                            ", static_configs: [targets: [':1', '" + address + "']]}";
    return ParseScrapeConfig("scrape_configs: [" + job + "]", "p.yml").value().notices;
  };
  EXPECT_THAT(notices("http", "[::1]:9100"), ElementsAre());
  EXPECT_THAT(notices("htps", "a:1"), ElementsAre(HasSubstr("not start with http:// or https://")));
  for (const std::string address : {"a:91000", "::1:9100", "a:9100, a:9101", "a:9100 "}) {
    EXPECT_THAT(notices("http", address),
                ElementsAre(StartsWith("p.yml:1: cannot scrape the target \"" + address + "\": ")));
  }
}

TEST(ScrapeConfigTest, AliasesAndDepthAreBounded) {
  std::string doubling = "storage:\n- &a0 [x]\n";
  std::string deepening = doubling;
  for (int i = 1; i < 100; ++i) {
    absl::StrAppend(&doubling, "- &a", i, " [*a", i - 1, ", *a", i - 1, "]\n");
    absl::StrAppend(&deepening, "- &a", i, " [*a", i - 1, "]\n");
  }
  std::string long_text = "storage:\n- &a " + std::string(1 << 20, 'x') + "\n";
  for (int i = 0; i < 64; ++i) long_text += "- *a\n";
  for (const std::string& text : {doubling, deepening, long_text, std::string(100'000, '[')}) {
    EXPECT_THAT(Refusal(text), HasSubstr("1000000 values, 64MiB of text and 64 levels"));
  }
  EXPECT_THAT(Refusal("storage: &a [*a]"), HasSubstr("no anchor ends before this alias"));
}

TEST(ScrapeConfigTest, TheNumberOfJobsIsBounded) {
  std::string text = "scrape_configs:\n";
  for (int i = 0; i < 10'000; ++i) absl::StrAppend(&text, "- job_name: j", i, "\n");
  EXPECT_EQ(Parsed(text).jobs.size(), 10'000);
  EXPECT_EQ(Refusal(text + "- job_name: more\n"), "p.yml:10002: the limit is 10000 jobs");
}

TEST(ScrapeConfigTest, FurtherFilesAddJobsWithTheirOwnDirectory) {
  const Scratch scratch;
  const std::string path = scratch.Write(
      "p.yml", "global: {scrape_interval: 3s}\nscrape_config_files: [jobs/*, absent/*.yml]");
  scratch.Write("jobs/b.yml", "scrape_configs: [{job_name: b, bearer_token_file: b.yml}]");
  scratch.Write("jobs/.a.yml", "scrape_configs: [{job_name: a}]");
  const LoadedScrapeConfig loaded = LoadScrapeConfig(path).value();
  ASSERT_EQ(loaded.config.jobs.size(), 2);
  EXPECT_EQ(loaded.config.jobs[1].interval, seconds(3));
  EXPECT_EQ(loaded.config.jobs[1].http.credentials.file, scratch.Path("jobs/b.yml"));
  EXPECT_THAT(loaded.notices, ElementsAre(HasSubstr("no file matches")));

  const std::string again = scratch.Write("jobs/c.yml", "scrape_configs:\n- job_name: a");
  EXPECT_EQ(MessageOf(LoadScrapeConfig(path).status()),
            again + ":2: there is already a job called \"a\"");
}

}  // namespace
}  // namespace gapless::child
