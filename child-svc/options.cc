#include "child-svc/options.h"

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

}  // namespace

void AddChildFlags(flags::FlagSet& flags, ChildOptions& options) {
  runtime::AddServiceFlags(flags, options.service);
  flags.Add("host-metrics", "Whether to collect this machine's CPU, memory, load, disk and network",
            "on", flags::OnOffFlag(), &options.host_metrics);
  flags.Add("interval", "How often to collect and to scrape", "1s", IntervalFlag(),
            &options.interval);
  flags.Add("proc-dir", "Where this machine's /proc is mounted", "/proc", flags::TextFlag("DIR"),
            &options.proc_directory);
  AddScrapeFlag(flags, &options.targets);
  const flags::FlagType<Selector> selector{
      "SELECTOR", [](std::string_view text) { return Selector::Parse(text); }};
  flags.AddList("keep", "Store only the series that match one of these, from every way in",
                selector, &options.filter.keep);
  flags.AddList("drop", "Store no series that matches one of these, from any way in", selector,
                &options.filter.drop);
  flags.AddList("label", "A label of this child, which its parents show", LabelFlag(),
                &options.labels);
  flags.AddSwitch("ephemeral", "Parents expect it to go, and forget it once its data has expired",
                  &options.ephemeral);
  flags.AddList("parent", "A parent to dial, for a child that parents cannot reach",
                flags::PeerAddressFlag(), &options.parents);
}

}  // namespace gapless::child
