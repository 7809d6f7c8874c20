#include "child-svc/scrape/target.h"

#include <set>
#include <utility>

#include "common/base/text.h"
#include "common/model/series_name.h"

namespace gapless::child {
namespace {

constexpr flags::Bounds<Millis> kPeriods{.min = Millis(10), .max = std::chrono::hours(24)};

absl::StatusOr<std::string> ParseName(std::string_view text) {
  GAPLESS_RETURN_IF_ERROR(CheckNodeName(text));
  return std::string(text);
}

absl::StatusOr<ScrapeTarget> ParseTarget(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals >= text.find("://")) {
    return absl::InvalidArgumentError(
        "expected JOB=URL, such as node=http://localhost:9100/metrics");
  }
  ScrapeTarget target;
  GAPLESS_ASSIGN_OR_RETURN(target.endpoint,
                           http::HttpEndpointFlag().parse(text.substr(equals + 1)));
  GAPLESS_ASSIGN_OR_RETURN(target.job, ParseName(text.substr(0, equals)));
  return target;
}

void AddKeys(flags::FlagSet& keys, ScrapeTarget& target) {
  const flags::FlagType<std::string> name{"NAME", ParseName};
  keys.Add("job", "The label job", "", name, &target.job);
  keys.Add("instance", "The label instance; by default the URL's host and port", "", name,
           &target.instance);
  http::AddHttpEndpointKeys(keys, target.endpoint);
  keys.Add("interval", "How often to scrape; by default --interval", "", IntervalFlag(),
           &target.interval);
  keys.Add("timeout", "How long a scrape may take", "", flags::DurationFlag(kPeriods),
           &target.timeout);
  keys.Add("honor_labels", "Whether the body's own job and instance win", "", flags::OnOffFlag(),
           &target.honor_labels);
  keys.Add("honor_timestamps", "Whether to use the body's own timestamps", "", flags::OnOffFlag(),
           &target.honor_timestamps);
  keys.Add("max_body_size", "The largest body, after gunzip", "", flags::SizeFlag(),
           &target.max_body_bytes);
  keys.Add("max_samples", "The most samples in a body", "", flags::IntegerFlag(),
           &target.max_samples);
  keys.AddCheck([&] {
    return target.job.empty() ? absl::InvalidArgumentError("job is missing") : absl::OkStatus();
  });
}

absl::Status NameInstances(std::vector<ScrapeTarget>& targets) {
  if (targets.size() > kMaxScrapeTargets) {
    return absl::InvalidArgumentError(
        absl::StrCat(targets.size(), " scrape targets, and the limit is ", kMaxScrapeTargets,
                     "; list them in a --scrape-config file"));
  }
  std::set<std::pair<std::string, std::string>> names;
  for (ScrapeTarget& target : targets) {
    if (target.instance.empty()) target.instance = target.endpoint.url.address.ToString();
    if (names.emplace(target.job, target.instance).second) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("two scrape targets have job ", Quoted(target.job), " and instance ",
                     Quoted(target.instance),
                     "; give one another job, or set instance in its [[scrape]] table"));
  }
  return absl::OkStatus();
}

}  // namespace

flags::FlagType<Millis> IntervalFlag() { return flags::DurationFlag(kPeriods); }

void AddScrapeFlag(flags::FlagSet& flags, std::vector<ScrapeTarget>* targets) {
  flags.AddTables("scrape", "A Prometheus or OpenMetrics endpoint to scrape",
                  flags::FlagType<ScrapeTarget>{"JOB=URL", ParseTarget}, AddKeys, targets);
  flags.AddCheck([=] { return NameInstances(*targets); });
}

}  // namespace gapless::child
