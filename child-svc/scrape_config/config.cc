#include "child-svc/scrape_config/config.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "child-svc/scrape_config/discovery_keys.h"
#include "child-svc/scrape_config/external_labels.h"
#include "child-svc/scrape_config/http_keys.h"
#include "child-svc/scrape_config/path_pattern.h"
#include "child-svc/scrape_config/targets.h"
#include "child-svc/scrape_config/yaml_reader.h"
#include "common/base/read_file.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/http/client/url.h"

namespace gapless::child {
namespace {

constexpr uint64_t kMaxConfigFileBytes = 16 * kMiB;
// For all files together.
constexpr size_t kMaxJobs = 10'000;
constexpr size_t kMaxRelabelRules = 50'000;

constexpr const char* kNoRules = "a child evaluates no rules";
constexpr const char* kNoQueries = "a child runs no PromQL";
constexpr const char* kSetByFlags = "the child's flags set this";

// In the order of ScrapeProtocol.
constexpr auto kProtocolNames = std::to_array<std::string_view>(
    {"PrometheusProto", "PrometheusText0.0.4", "PrometheusText1.0.0", "OpenMetricsText0.0.1",
     "OpenMetricsText1.0.0"});
constexpr auto kEscapings =
    std::to_array<std::string_view>({"allow-utf-8", "underscores", "dots", "values"});

ScrapeProtocol ReadProtocol(const YamlValue& value) {
  const auto* name = std::ranges::find(kProtocolNames, value.Text());
  if (name != kProtocolNames.end()) {
    return static_cast<ScrapeProtocol>(name - kProtocolNames.begin());
  }
  value.Fail(absl::StrCat("unknown scrape protocol ", Quoted(value.Text())));
  return {};
}

std::vector<ScrapeProtocol> ReadProtocols(const YamlValue& list) {
  std::vector<ScrapeProtocol> protocols;
  for (const YamlValue& item : list.Items()) {
    const ScrapeProtocol protocol = ReadProtocol(item);
    if (std::ranges::count(protocols, protocol) == 0) {
      protocols.push_back(protocol);
    } else {
      item.Fail(absl::StrCat("the protocol ", Quoted(item.Text()), " is repeated"));
    }
  }
  if (protocols.empty()) list.Fail("scrape_protocols cannot be empty");
  return protocols;
}

// What a job takes from `global` unless it has its own.
struct Inherited {
  ScrapeJob job;  // Without protocols, unless they were written.
  std::optional<bool> scrape_native_histograms;
};

void ReadTimes(YamlKeys& keys, ScrapeJob& job) {
  if (const Millis interval = keys["scrape_interval"].Duration(); interval > Millis(0)) {
    job.interval = interval;
  }
  const YamlValue value = keys["scrape_timeout"];
  const Millis timeout = value.Duration();
  if (timeout > job.interval) value.Fail("scrape_timeout is longer than scrape_interval");
  job.timeout = timeout > Millis(0) ? timeout : std::min(job.timeout, job.interval);
}

void ReadLimits(YamlKeys& keys, ScrapeLimits& limits) {
  if (const uint64_t bytes = keys["body_size_limit"].Size()) limits.body_size_limit = bytes;
  for (const auto& [key, limit] : {std::pair{"sample_limit", &limits.sample_limit},
                                   {"target_limit", &limits.target_limit},
                                   {"label_limit", &limits.label_limit},
                                   {"label_name_length_limit", &limits.label_name_length_limit},
                                   {"label_value_length_limit", &limits.label_value_length_limit},
                                   {"keep_dropped_targets", &limits.keep_dropped_targets}}) {
    if (const uint64_t count = keys[key].Count()) *limit = count;
  }
}

void ReadNameSchemes(YamlKeys& keys, ScrapeJob& job) {
  const YamlValue validation = keys["metric_name_validation_scheme"];
  if (const std::string name = validation.Text(); !name.empty()) {
    if (name != "utf8" && name != "legacy") validation.Fail("expected the scheme utf8 or legacy");
    job.names = name == "utf8" ? NameScheme::kUtf8 : NameScheme::kLegacy;
    job.name_escaping = name == "utf8" ? "allow-utf-8" : "underscores";
  }
  const YamlValue escaping = keys["metric_name_escaping_scheme"];
  if (std::string name = escaping.Text(); !name.empty()) {
    if (std::ranges::count(kEscapings, name) == 0) {
      escaping.Fail("expected the scheme allow-utf-8, underscores, dots or values");
    }
    job.name_escaping = std::move(name);
  }
}

// Reads the keys that `global` and a job have in common.
Inherited ReadInherited(YamlKeys& keys, Inherited settings) {
  ScrapeJob& job = settings.job;
  ReadTimes(keys, job);
  ReadLimits(keys, job.limits);
  ReadNameSchemes(keys, job);
  if (const YamlValue list = keys["scrape_protocols"]; list.is_set()) {
    job.protocols = ReadProtocols(list);
  }
  if (const YamlValue value = keys["scrape_native_histograms"]; value.is_set()) {
    settings.scrape_native_histograms = value.Bool();
  }
  for (const auto& [key, setting] :
       {std::pair{"extra_scrape_metrics", &job.extra_scrape_metrics},
        {"always_scrape_classic_histograms", &job.histograms.always_scrape_classic_histograms},
        {"convert_classic_histograms_to_nhcb",
         &job.histograms.convert_classic_histograms_to_nhcb}}) {
    if (const YamlValue value = keys[key]; value.is_set()) *setting = value.Bool();
  }
  keys.Ignored("scrape_failure_log_file", "the child logs each change in a target's health");
  return settings;
}

// Returns whether releases of Prometheus 3 differ on what the job means.
bool ResolveProtocols(std::optional<bool> scrape_native_histograms, ScrapeJob& job) {
  using enum ScrapeProtocol;
  HistogramSettings& histograms = job.histograms;
  if (job.protocols.empty()) {
    histograms.is_native_implied = !scrape_native_histograms;
    histograms.scrape_native_histograms = scrape_native_histograms.value_or(true);
    if (histograms.scrape_native_histograms) job.protocols = {kPrometheusProto};
    job.protocols.insert(job.protocols.end(), {kOpenMetricsText100, kOpenMetricsText001,
                                               kPrometheusText100, kPrometheusText004});
  } else if (scrape_native_histograms) {
    histograms.scrape_native_histograms = *scrape_native_histograms;
  } else if (std::ranges::count(job.protocols, kPrometheusProto) > 0) {
    histograms.scrape_native_histograms = true;
    return true;
  }
  return false;
}

RelabelConfig ReadRelabelConfig(const YamlValue& section, NameScheme names) {
  if (!section.is_set()) section.Fail("a relabelling rule is empty");
  YamlKeys keys(section);
  RelabelConfig config{.modulus = keys["modulus"].Count(),
                       .target_label = keys["target_label"].Text(),
                       .names = names};
  config.separator = keys["separator"].Text(config.separator);
  config.replacement = keys["replacement"].Text(config.replacement);
  if (const YamlValue regex = keys["regex"]; regex.is_present()) config.regex = regex.Text();
  if (const YamlValue list = keys["source_labels"]; list.is_set()) {
    config.source_labels = list.Texts();
    if (std::ranges::count(*config.source_labels, "") > 0) list.Fail("a source label has no name");
  }
  const YamlValue action = keys["action"];
  if (const std::optional<RelabelAction> known = ParseRelabelAction(action.Text("replace"))) {
    config.action = *known;
  } else {
    action.Fail(absl::StrCat("unknown action ", Quoted(action.Text())));
  }
  keys.RefuseOthers();
  return config;
}

// Without rules that could make something of it, a URL in place of an address is a mistake.
void CheckStaticAddresses(const YamlValue& static_configs) {
  for (const YamlValue& group : static_configs.Items()) {
    for (const YamlValue& target : YamlKeys(group)["targets"].Items()) {
      if (target.Text().find('/') == std::string::npos) continue;
      target.Fail("a target is HOST:PORT. The rest of a URL goes in scheme and metrics_path");
    }
  }
}

absl::Status FirstFaultOf(const ResolvedGroup& group) {
  if (!group.errors.empty()) return group.errors.front();
  for (const ResolvedTarget& target : group.targets) {
    const absl::Status parsed = http::Url::Parse(target.url).status();
    if (!parsed.ok()) return AboutTarget(target.discovered_labels, parsed);
  }
  return absl::OkStatus();
}

// So that --check shows it. As in Prometheus, the job's other targets are scraped.
void NoticeBadStaticTargets(const YamlValue& static_configs, const ScrapeJob& job) {
  for (const DiscoveryConfig& source : job.discovery) {
    const auto* fixed = std::get_if<StaticDiscovery>(&source);
    if (fixed == nullptr) continue;
    for (const TargetGroup& group : fixed->groups) {
      const absl::Status fault = FirstFaultOf(ResolveTargets(job, group));
      if (!fault.ok()) static_configs.Notice("cannot scrape " + MessageOf(fault));
    }
  }
}

class ConfigReader {
 public:
  absl::StatusOr<LoadedScrapeConfig> Read(std::string_view text, const std::string& path) && {
    YamlFile file(text, path);
    YamlKeys keys(file.root());
    ReadGlobal(keys["global"]);
    ReadJobs(keys["scrape_configs"]);
    std::vector<std::string> patterns;
    for (const YamlValue& item : keys["scrape_config_files"].Items()) {
      patterns.push_back(item.PathPattern());
    }
    keys.Ignored("rule_files", kNoRules);
    keys.Ignored("alerting", kNoRules);
    keys.Ignored("remote_write", "a child replicates to its parents, and they can forward");
    keys.Ignored("remote_read", kNoQueries);
    keys.Ignored("storage", kSetByFlags);
    keys.Ignored("otlp", "this file only sets up scraping");
    keys.Ignored("tracing", "a child sends no traces");
    keys.Ignored("runtime", "it is for Go");
    keys.RefuseOthers();
    GAPLESS_RETURN_IF_ERROR(Finish(file));
    for (const std::string& pattern : patterns) {
      GAPLESS_ASSIGN_OR_RETURN(const std::vector<std::string> paths, ListMatches(pattern));
      if (paths.empty()) {
        loaded_.notices.push_back(absl::StrCat(path, ": no file matches ", Quoted(pattern)));
      }
      for (const std::string& included : paths) GAPLESS_RETURN_IF_ERROR(Include(included));
    }
    return std::move(loaded_);
  }

 private:
  absl::Status Finish(const YamlFile& file) {
    // An alias would repeat its anchor's.
    std::set<std::string_view> seen;
    for (const std::string& notice : file.notices()) {
      if (seen.insert(notice).second) loaded_.notices.push_back(notice);
    }
    return file.status();
  }

  absl::Status Include(const std::string& path) {
    GAPLESS_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, path, kMaxConfigFileBytes));
    YamlFile file(text, path);
    YamlKeys keys(file.root());
    ReadJobs(keys["scrape_configs"]);
    keys.RefuseOthers();
    return Finish(file);
  }

  void ReadGlobal(const YamlValue& section) {
    YamlKeys keys(section);
    global_ = ReadInherited(keys, {});
    loaded_.config.external_labels = ReadExternalLabels(keys["external_labels"], global_.job.names);
    keys.Ignored("evaluation_interval", kNoRules);
    keys.Ignored("rule_query_offset", kNoRules);
    keys.Ignored("query_log_file", kNoQueries);
    keys.RefuseOthers();
  }

  void ReadJobs(const YamlValue& list) {
    for (const YamlValue& section : list.Items()) {
      if (job_names_.size() == kMaxJobs) {
        section.Fail(absl::StrCat("the limit is ", kMaxJobs, " jobs"));
      }
      if (section.has_failed()) return;
      const ScrapeJob& job = loaded_.config.jobs.emplace_back(ReadJob(section));
      if (!job_names_.insert(job.name).second) {
        section.Fail(absl::StrCat("there is already a job called ", Quoted(job.name)));
      }
    }
  }

  ScrapeJob ReadJob(const YamlValue& section) {
    YamlKeys keys(section);
    Inherited settings = ReadInherited(keys, global_);
    ScrapeJob job = std::move(settings.job);
    if (ResolveProtocols(settings.scrape_native_histograms, job) &&
        !std::exchange(has_noticed_protobuf_, true)) {
      section.Notice(
          "a job that lists PrometheusProto stores native histograms, as in Prometheus before 3.8. "
          "For classic ones alone, set scrape_native_histograms: false");
    }
    if (const YamlValue value = keys["fallback_scrape_protocol"]; !value.Text().empty()) {
      job.fallback_protocol = ReadProtocol(value);
    }
    job.name = keys["job_name"].Text();
    job.scheme = keys["scheme"].Text(job.scheme);
    job.metrics_path = keys["metrics_path"].Text(job.metrics_path);
    for (const YamlValue& param : keys["params"].Entries()) {
      job.params.emplace(param.key(), param.Texts());
    }
    job.http = ReadHttpKeys(keys);
    job.enable_compression = keys["enable_compression"].Bool(true);
    job.honor_labels = keys["honor_labels"].Bool();
    job.honor_timestamps = keys["honor_timestamps"].Bool(true);
    job.track_timestamps_staleness = keys["track_timestamps_staleness"].Bool();
    job.native_histogram_bucket_limit = keys["native_histogram_bucket_limit"].Count();
    job.native_histogram_min_bucket_factor = keys["native_histogram_min_bucket_factor"].Number();
    job.discovery = ReadDiscoveryKeys(section, keys);
    job.relabel_rules = ReadRules(keys["relabel_configs"], job.names);
    job.metric_relabel_rules = ReadRules(keys["metric_relabel_configs"], job.names);
    keys.RefuseOthers();

    if (job.name.empty()) section.Fail("a job needs a job_name");
    if (job.names == NameScheme::kLegacy && job.name_escaping == "allow-utf-8") {
      section.Fail("the escaping allow-utf-8 needs metric_name_validation_scheme: utf8");
    }
    if (job.relabel_rules.empty()) CheckStaticAddresses(keys["static_configs"]);
    if (!section.has_failed()) NoticeBadStaticTargets(keys["static_configs"], job);
    return job;
  }

  RelabelRules ReadRules(const YamlValue& list, NameScheme names) {
    RelabelRules rules;
    for (const YamlValue& section : list.Items()) {
      const RelabelConfig config = ReadRelabelConfig(section, names);
      if (++rule_count_ > kMaxRelabelRules) {
        section.Fail(absl::StrCat("the limit is ", kMaxRelabelRules, " relabelling rules"));
      }
      if (section.has_failed()) break;
      if (const absl::Status status = rules.Add(config); !status.ok()) {
        section.Fail(MessageOf(status));
      }
    }
    return rules;
  }

  LoadedScrapeConfig loaded_;
  Inherited global_;
  std::set<std::string> job_names_;
  size_t rule_count_ = 0;
  bool has_noticed_protobuf_ = false;
};

}  // namespace

absl::StatusOr<LoadedScrapeConfig> ParseScrapeConfig(std::string_view text,
                                                     const std::string& path) {
  return ConfigReader().Read(text, path);
}

absl::StatusOr<LoadedScrapeConfig> LoadScrapeConfig(const std::string& path) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, path, kMaxConfigFileBytes));
  return ParseScrapeConfig(text, path);
}

}  // namespace gapless::child
