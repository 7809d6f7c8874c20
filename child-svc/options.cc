#include "child-svc/options.h"

#include <algorithm>

#include "common/access/enrolment.h"
#include "common/access/watched_files.h"
#include "common/base/read_file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/flags/flag_types.h"

namespace gapless::child {
namespace {

using Pair = std::pair<std::string, std::string>;

flags::FlagType<Pair> LabelFlag() {
  return {"NAME=VALUE", [](std::string_view text) -> absl::StatusOr<Pair> {
            const size_t equals = text.find('=');
            if (equals == 0 || equals == std::string_view::npos)
              return flags::Expected("NAME=VALUE", text);
            return Pair(text.substr(0, equals), text.substr(equals + 1));
          }};
}

flags::FlagType<replication::LinkBudget> BudgetFlag() {
  // A thirty-second of the least must pay for a handshake and some data.
  constexpr uint64_t kLeastBytes = 500'000;
  return {"SIZE/DURATION", [](std::string_view text) -> absl::StatusOr<replication::LinkBudget> {
            if (text == "none") return replication::LinkBudget();
            const size_t slash = std::min(text.find('/'), text.size());
            const auto bytes = ParseSize(text.substr(0, slash));
            const auto period = ParseDuration(text.substr(std::min(slash + 1, text.size())));
            if (!bytes || !period || *bytes < kLeastBytes || *period < std::chrono::seconds(1) ||
                *period > std::chrono::days(366)) {
              return flags::Expected("none, or at least 500kB for 1s to 366d, such as 50MB/30d",
                                     text);
            }
            return replication::LinkBudget{*bytes, *period};
          }};
}

// Takes the name and the parents. access::Access watches the file for the rest.
absl::Status ApplyEnrolment(ChildOptions& options) {
  std::string& path = options.service.access.enrolment_file;
  if (path.empty()) return absl::OkStatus();
  const std::string flag = "--enrolment " + Quoted(path);
  const absl::StatusOr<std::string> text = ReadFile(path, "the file", access::kMaxWatchedFileBytes);
  const auto enrolment = text.ok() ? access::Enrolment::Parse(*text) : text.status();
  if (!enrolment.ok()) {
    path.clear();  // Or --check would report it twice.
    return absl::InvalidArgumentError(absl::StrCat(flag, ": ", enrolment.status().message()));
  }
  if (options.service.is_named && options.service.name != enrolment->name) {
    return absl::InvalidArgumentError(absl::StrCat(flag, " is for the site ",
                                                   Quoted(enrolment->name), ", and --name is ",
                                                   Quoted(options.service.name)));
  }
  options.service.name = enrolment->name;
  if (options.parents.empty()) options.parents = enrolment->parents;
  return absl::OkStatus();
}

}  // namespace

void AddChildFlags(flags::FlagSet& flags, ChildOptions& options) {
  runtime::AddServiceFlags(flags, options.service);
  flags.Add("host-metrics", "Whether to collect this machine's CPU, memory, load, disk and network",
            "on", flags::OnOffFlag(), &options.host_metrics);
  flags.Add("health-metrics",
            "Whether to store this child's own health as series. auto follows --host-metrics",
            "auto",
            flags::ChoiceFlag<std::optional<bool>>(
                {{"auto", std::nullopt}, {"on", true}, {"off", false}}),
            &options.health_metrics);
  flags.Add("interval", "How often to collect and to scrape", "1s", IntervalFlag(),
            &options.interval);
  flags.Add("sync-interval",
            "How often what it collects by itself goes to the disk. A power cut loses the rest",
            "1s", flags::DurationFlag({.max = std::chrono::minutes(10)}), &options.sync_interval);
  flags.Add("proc-dir", "Where this machine's /proc is mounted", "/proc", flags::TextFlag("DIR"),
            &options.proc_directory);
  AddScrapeFlag(flags, &options.targets);
  flags.Add("scrape-config", "A prometheus.yml, whose jobs to scrape", "", flags::TextFlag("FILE"),
            &options.scrape_config);
  netdata::AddFlags(flags, options.netdata, options.service.access);
  const flags::FlagType<Selector> selector{
      "SELECTOR", [](std::string_view text) { return Selector::Parse(text); }};
  flags.AddList("keep", "Store only the series that match one of these, from every way in",
                selector, &options.filter.keep);
  flags.AddList("drop", "Store no series that matches one of these, from any way in", selector,
                &options.filter.drop);
  options.filter.labels.AddFlagTo(flags);
  flags.AddList("label", "A label of this child, which its parents show", LabelFlag(),
                &options.labels);
  flags.AddSwitch("ephemeral", "Parents expect it to go, and forget it once its data has expired",
                  &options.ephemeral);
  flags.Add("drain-timeout", "How long a stop may wait for the parents to have everything", "0",
            flags::DurationFlag({.max = std::chrono::days(1)}), &options.drain_timeout);
  flags.AddList("parent", "A parent to dial, for a child that parents cannot reach",
                flags::PeerAddressFlag(), &options.parents);
  flags.Add("enrolment", "A file of gaplessctl enroll, with this site's name, key and parents", "",
            flags::TextFlag("FILE"), &options.service.access.enrolment_file);
  flags.AddCheck([&options] { return ApplyEnrolment(options); });
  replication::LinkOptions& link = options.service.replication.link;
  flags.AddList("priority", "Series that are sent first and evicted last", selector,
                &options.priority);
  flags.Add("metered", "Whether only --priority series cross the link", "off", flags::OnOffFlag(),
            &link.metered);
  flags.Add(
      "send-interval", "Gathers rows, and sends them this often", "0",
      flags::DurationFlag(
          {.min = std::chrono::seconds(1), .max = replication::kLongestAbsence, .or_zero = true}),
      &link.send_interval);
  flags.Add("link-budget", "All bytes to and from parents, paced over the period", "none",
            BudgetFlag(), &link.budget);
}

}  // namespace gapless::child
