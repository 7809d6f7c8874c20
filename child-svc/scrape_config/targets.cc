#include "child-svc/scrape_config/targets.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "child-svc/scrape_config/target_groups.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/http/client/url.h"
#include "common/model/series_name.h"

namespace gapless::child {
namespace {

constexpr const char* kSchemeLabel = "__scheme__";
constexpr const char* kPathLabel = "__metrics_path__";
constexpr const char* kIntervalLabel = "__scrape_interval__";
constexpr const char* kTimeoutLabel = "__scrape_timeout__";
constexpr const char* kNativeLabel = "__scrape_native_histograms__";
constexpr std::string_view kParamPrefix = "__param_";

struct HistogramLabel {
  const char* name;
  bool HistogramSettings::* setting;
};

constexpr auto kHistogramLabels = std::to_array<HistogramLabel>(
    {{kNativeLabel, &HistogramSettings::scrape_native_histograms},
     {"__always_scrape_classic_histograms__", &HistogramSettings::always_scrape_classic_histograms},
     {"__convert_classic_histograms_to_nhcb__",
      &HistogramSettings::convert_classic_histograms_to_nhcb}});

// As Prometheus spells it, since rules can see it.
std::string DurationLabel(Millis duration) {
  for (const auto& [unit, days] : {std::pair{"y", 365}, {"w", 7}}) {
    const std::chrono::days length(days);
    if (duration % length == Millis(0)) return absl::StrCat(duration / length, unit);
  }
  return FormatDuration(duration);
}

LabelMap DefaultLabels(const ScrapeJob& job) {
  LabelMap labels = {{std::string(kJobLabel), job.name},
                     {kSchemeLabel, job.scheme},
                     {kPathLabel, job.metrics_path},
                     {kIntervalLabel, DurationLabel(job.interval)},
                     {kTimeoutLabel, DurationLabel(job.timeout)}};
  for (const auto& [name, setting] : kHistogramLabels) {
    labels[name] = job.histograms.*setting ? "true" : "false";
  }
  if (job.histograms.is_native_implied) labels.erase(kNativeLabel);
  for (const auto& [name, values] : job.params) {
    if (!values.empty()) labels[std::string(kParamPrefix) + name] = values.front();
  }
  return labels;
}

// Adds what `labels` lacks. An empty value hides one that would be added, and is then dropped.
void AddAbsent(const LabelMap& more, LabelMap& labels) {
  labels.insert(more.begin(), more.end());
  std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
}

std::string QueryEscaped(std::string_view text) {
  return absl::StrReplaceAll(http::PercentEscaped(text, " "), {{" ", "+"}});
}

// Each part is escaped, so that no label can reach into another part.
std::string UrlOf(const ScrapeJob& job, const LabelSet& labels) {
  std::map<std::string, std::vector<std::string>> params = job.params;
  for (const Label& label : labels.labels()) {
    if (!label.name.starts_with(kParamPrefix)) continue;
    std::vector<std::string>& values = params[std::string(label.name.substr(kParamPrefix.size()))];
    if (values.empty()) values.emplace_back();
    values.front() = label.value;
  }
  const std::string_view path = labels.Get(kPathLabel);
  const std::string_view address = labels.Get(kAddressLabel);
  // As in Go, a port alone is one of this machine.
  const bool lacks_host = address.rfind(':') == 0;
  std::string url = absl::StrCat(
      http::PercentEscaped(labels.Get(kSchemeLabel)), "://", lacks_host ? "localhost" : "",
      http::PercentEscaped(address, ":[]"), path.empty() || path.starts_with('/') ? "" : "/",
      http::PercentEscaped(path, "$&+,/:;=@"));
  const char* separator = "?";
  for (const auto& [name, values] : params) {
    for (const std::string& value : values) {
      absl::StrAppend(&url, std::exchange(separator, "&"), QueryEscaped(name), "=",
                      QueryEscaped(value));
    }
  }
  return url;
}

absl::StatusOr<Millis> DurationIn(const LabelSet& labels, const char* name) {
  const std::optional<Millis> duration = ParseDuration(labels.Get(name));
  if (duration > Millis(0)) return *duration;
  return absl::InvalidArgumentError(
      absl::StrCat(name, " is ", Quoted(labels.Get(name)), ", which is not a duration above 0"));
}

absl::StatusOr<HistogramSettings> HistogramsIn(const LabelSet& labels, HistogramSettings settings) {
  for (const auto& [name, setting] : kHistogramLabels) {
    const std::string value = absl::AsciiStrToLower(ToAbsl(labels.Get(name)));
    if (value.empty()) continue;
    settings.*setting = value == "true" || value == "t" || value == "1";
    if (!(settings.*setting) && value != "false" && value != "f" && value != "0") {
      return absl::InvalidArgumentError(absl::StrCat(name, " is neither true nor false"));
    }
  }
  if (!labels.Get(kNativeLabel).empty()) settings.is_native_implied = false;
  return settings;
}

absl::StatusOr<ResolvedTarget> TargetOf(const ScrapeJob& job, const LabelSet& labels) {
  const std::string_view address = labels.Get(kAddressLabel);
  if (address.empty()) return absl::InvalidArgumentError("it has no address");
  if (address.find('/') != std::string_view::npos) {
    return absl::InvalidArgumentError("its address has a slash, and must be HOST:PORT");
  }
  if (!labels.Get("__unix_socket__").empty()) {
    return absl::InvalidArgumentError("__unix_socket__ is not supported");
  }
  ResolvedTarget target{.url = UrlOf(job, labels)};
  GAPLESS_ASSIGN_OR_RETURN(target.interval, DurationIn(labels, kIntervalLabel));
  GAPLESS_ASSIGN_OR_RETURN(target.timeout, DurationIn(labels, kTimeoutLabel));
  if (target.timeout > target.interval) {
    return absl::InvalidArgumentError(
        absl::StrCat("its timeout of ", FormatDuration(target.timeout),
                     " is longer than its interval of ", FormatDuration(target.interval)));
  }
  GAPLESS_ASSIGN_OR_RETURN(target.histograms, HistogramsIn(labels, job.histograms));
  for (const Label& label : labels.labels()) {
    if (label.name.starts_with("__")) continue;
    if (!IsValidLabelName(label.name, NameScheme::kUtf8) || !IsValidUtf8(label.value)) {
      return absl::InvalidArgumentError(
          absl::StrCat("its label ", Quoted(label.name), " has no name, or is not UTF-8"));
    }
    target.labels.emplace(label.name, label.value);
  }
  target.labels.emplace(kInstanceLabel, address);
  return target;
}

}  // namespace

absl::Status AboutTarget(const LabelMap& discovered, const absl::Status& fault) {
  const auto found = discovered.find(kAddressLabel);
  std::string_view address = found == discovered.end() ? "" : std::string_view(found->second);
  address.remove_prefix(address.rfind('@') + 1);
  return absl::InvalidArgumentError(absl::StrCat(
      "the target ", Quoted(address.substr(0, address.find('?'))), ": ", fault.message()));
}

ResolvedGroup ResolveTargets(const ScrapeJob& job, const TargetGroup& group) {
  const LabelMap defaults = DefaultLabels(job);
  ResolvedGroup resolved;
  LabelSet labels;
  for (LabelMap discovered : group.targets) {
    AddAbsent(group.labels, discovered);
    AddAbsent(defaults, discovered);
    labels.Clear();
    for (const auto& [name, value] : discovered) labels.Set(name, value);
    if (!job.relabel_rules.Apply(labels)) {
      resolved.dropped.push_back(std::move(discovered));
    } else if (absl::StatusOr<ResolvedTarget> target = TargetOf(job, labels); target.ok()) {
      target->discovered_labels = std::move(discovered);
      resolved.targets.push_back(*std::move(target));
    } else {
      resolved.errors.push_back(AboutTarget(discovered, target.status()));
    }
  }
  return resolved;
}

}  // namespace gapless::child
