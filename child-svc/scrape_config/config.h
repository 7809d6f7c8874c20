#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "child-svc/relabel/relabel.h"
#include "common/base/time.h"
#include "common/kubernetes/objects.h"

// A prometheus.yml. Fields are named as its keys are, defaults and relative paths are resolved,
// and an empty text is an absent setting.
namespace gapless::child {

using LabelMap = std::map<std::string, std::string, std::less<>>;

// Text that is given in place or in a file, never both. Neither may be shown. A file is read for
// each use, and but for PEM its text is trimmed of white space.
struct Secret {
  std::string text;
  std::string file;

  bool empty() const { return text.empty() && file.empty(); }
  friend bool operator==(const Secret&, const Secret&) = default;
};

enum class TlsVersion : uint8_t { kDefault, kTls10, kTls11, kTls12, kTls13 };

struct TlsSettings {
  Secret ca;
  Secret cert;
  Secret key;
  std::string server_name;
  bool insecure_skip_verify = false;
  TlsVersion min_version = TlsVersion::kDefault;
  TlsVersion max_version = TlsVersion::kDefault;

  friend bool operator==(const TlsSettings&, const TlsSettings&) = default;
};

struct HeaderSetting {
  std::string name;  // Repeats, for a header with several values.
  Secret value;

  friend bool operator==(const HeaderSetting&, const HeaderSetting&) = default;
};

// How a job, or its discovery, calls its servers.
struct HttpSettings {
  bool has_basic_auth = false;
  Secret username;
  Secret password;
  // The header is the type, a space and the credentials. bearer_token comes here too.
  std::string authorization_type;
  Secret credentials;
  std::vector<HeaderSetting> headers;
  TlsSettings tls;
  // With neither proxy_url nor proxy_from_environment, no proxy is used.
  std::string proxy_url;
  std::string no_proxy;
  bool proxy_from_environment = false;
  std::vector<HeaderSetting> proxy_connect_headers;
  bool follow_redirects = true;
  bool enable_http2 = true;

  friend bool operator==(const HttpSettings&, const HttpSettings&) = default;
};

// Targets that were found together. A target's own labels, such as __address__, beat the group's.
struct TargetGroup {
  std::vector<LabelMap> targets;
  LabelMap labels;

  friend bool operator==(const TargetGroup&, const TargetGroup&) = default;
};

struct StaticDiscovery {
  std::vector<TargetGroup> groups;

  friend bool operator==(const StaticDiscovery&, const StaticDiscovery&) = default;
};

struct FileDiscovery {
  std::vector<std::string> files;  // Patterns.
  Millis refresh_interval = std::chrono::minutes(5);

  friend bool operator==(const FileDiscovery&, const FileDiscovery&) = default;
};

enum class DnsType : uint8_t { kSrv, kA, kAaaa, kMx, kNs };

struct DnsDiscovery {
  std::vector<std::string> names;
  DnsType type = DnsType::kSrv;
  uint16_t port = 0;
  Millis refresh_interval = std::chrono::seconds(30);

  friend bool operator==(const DnsDiscovery&, const DnsDiscovery&) = default;
};

struct HttpDiscovery {
  std::string url;
  HttpSettings http;
  Millis refresh_interval = std::chrono::minutes(1);

  friend bool operator==(const HttpDiscovery&, const HttpDiscovery&) = default;
};

struct KubernetesSelector {
  std::string label;
  std::string field;

  friend bool operator==(const KubernetesSelector&, const KubernetesSelector&) = default;
};

struct AttachedMetadata {
  bool node = false;
  bool namespace_labels = false;
  bool deployment = false;
  bool job = false;
  bool cronjob = false;

  friend bool operator==(const AttachedMetadata&, const AttachedMetadata&) = default;
};

struct KubernetesDiscovery {
  kubernetes::Kind role{};
  std::string api_server;  // Without it, that of the pod's own cluster.
  HttpSettings http;
  std::set<std::string> namespaces;  // With neither these nor its own, all.
  bool own_namespace = false;
  std::map<kubernetes::Kind, KubernetesSelector> selectors;
  AttachedMetadata attach_metadata;

  friend bool operator==(const KubernetesDiscovery&, const KubernetesDiscovery&) = default;
};

using DiscoveryConfig =
    std::variant<StaticDiscovery, FileDiscovery, DnsDiscovery, HttpDiscovery, KubernetesDiscovery>;

enum class ScrapeProtocol : uint8_t {
  kPrometheusProto,
  kPrometheusText004,
  kPrometheusText100,
  kOpenMetricsText001,
  kOpenMetricsText100,
};

// Zero is no limit.
struct ScrapeLimits {
  uint64_t body_size_limit = 0;
  uint64_t sample_limit = 0;
  uint64_t target_limit = 0;
  uint64_t label_limit = 0;
  uint64_t label_name_length_limit = 0;
  uint64_t label_value_length_limit = 0;
  uint64_t keep_dropped_targets = 0;

  friend bool operator==(const ScrapeLimits&, const ScrapeLimits&) = default;
};

// Relabelling can change these for one target.
struct HistogramSettings {
  bool scrape_native_histograms = false;
  bool always_scrape_classic_histograms = false;
  bool convert_classic_histograms_to_nhcb = false;
  // The file says nothing of native histograms. They are stored, and so is each classic series
  // that Prometheus would store in their place.
  bool is_native_implied = false;

  friend bool operator==(const HistogramSettings&, const HistogramSettings&) = default;
};

struct ScrapeJob {
  std::string name;
  Millis interval = std::chrono::minutes(1);
  Millis timeout = std::chrono::seconds(10);
  std::string scheme = "http";
  std::string metrics_path = "/metrics";
  std::map<std::string, std::vector<std::string>> params;
  HttpSettings http;
  bool enable_compression = true;

  bool honor_labels = false;
  bool honor_timestamps = true;
  bool track_timestamps_staleness = false;
  bool extra_scrape_metrics = false;

  std::vector<ScrapeProtocol> protocols;  // The best first. A loaded job has at least one.
  std::optional<ScrapeProtocol> fallback_protocol;
  NameScheme names = NameScheme::kUtf8;
  std::string name_escaping = "allow-utf-8";  // For `escaping=` in the Accept header.

  ScrapeLimits limits;
  HistogramSettings histograms;
  uint64_t native_histogram_bucket_limit = 0;
  double native_histogram_min_bucket_factor = 0;

  std::vector<DiscoveryConfig> discovery;
  RelabelRules relabel_rules;
  RelabelRules metric_relabel_rules;

  friend bool operator==(const ScrapeJob&, const ScrapeJob&) = default;
};

// The rest of `global` is in the jobs.
struct ScrapeConfig {
  LabelMap external_labels;  // No value is empty.
  std::vector<ScrapeJob> jobs;

  friend bool operator==(const ScrapeConfig&, const ScrapeConfig&) = default;
};

struct LoadedScrapeConfig {
  ScrapeConfig config;
  std::vector<std::string> notices;  // What is ignored or looks wrong, to log once.
};

// Reads the file and its scrape_config_files. An error starts with FILE:LINE, and shows no secret.
absl::StatusOr<LoadedScrapeConfig> LoadScrapeConfig(const std::string& path);
// The same for a file that has been read.
absl::StatusOr<LoadedScrapeConfig> ParseScrapeConfig(std::string_view text,
                                                     const std::string& path);

}  // namespace gapless::child
