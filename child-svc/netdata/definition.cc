#include "child-svc/netdata/definition.h"

#include <deque>

#include "absl/strings/ascii.h"
#include "common/base/status.h"

namespace gapless::child::netdata {
namespace {

constexpr Release kExportsChartLabels{1, 40};
// From this release on, a name keeps its colons, and a character of several bytes counts as one.
constexpr Release kKeepsColons{2, 0};

std::string PrometheusName(std::string_view text, Release release) {
  const bool is_recent = release >= kKeepsColons;
  std::string name;
  for (const char c : text) {
    if (is_recent && (c & 0xc0) == 0x80) continue;
    name += absl::ascii_isalnum(c) || (is_recent && c == ':') ? c : '_';
  }
  return name;
}

std::string UnitsInName(std::string_view units) {
  if (units == "%") return "percent";
  const bool is_rate = units.size() > 2 && units.ends_with("/s");
  if (is_rate) units.remove_suffix(2);
  return PrometheusName(units, Release()) + (is_rate ? "_persec" : "");
}

}  // namespace

absl::StatusOr<Definition> Definition::Of(const Fields& line) {
  if (line.size() < 10 || line[1].empty()) {
    return absl::InvalidArgumentError("expected a chart's id, and eight fields after it");
  }
  Definition chart{.id = std::string(line[1]),
                   .name = std::string(line[1]),
                   .title = std::string(line[3]),
                   .units = std::string(line[4]),
                   .family = std::string(line[5]),
                   .context = std::string(line[6].empty() ? line[1] : line[6]),
                   .is_obsolete = line[10].find("obsolete") != std::string_view::npos};
  // An id is TYPE.ID, and the name comes without its type.
  if (!line[2].empty()) {
    chart.name = absl::StrCat(chart.id.substr(0, chart.id.find('.')), ".", ToAbsl(line[2]));
  }
  GAPLESS_ASSIGN_OR_RETURN(chart.interval, line.SecondsAt(9));
  if (chart.interval == 0) return absl::InvalidArgumentError("the chart's interval is 0");
  return chart;
}

absl::StatusOr<SeriesName> Definition::NameOf(const Dimension& dimension, bool shares_name,
                                              const Agent& agent, std::string_view child) const {
  const std::string metric = absl::StrCat("netdata_", PrometheusName(context, agent.release), "_",
                                          UnitsInName(units), "_average");
  // An empty label is dropped, but keeps a chart label from taking its name.
  std::vector<Label> all{
      {kNameLabel, metric}, {kInstanceLabel, agent.hostname}, {kJobLabel, ""},
      {"chart", name},      {"dimension", dimension.name},    {"family", family}};
  if (shares_name) all.push_back({"dimension_id", dimension.id});
  std::deque<std::string> keys;
  for (const auto& [key, value] : labels) {
    if (agent.release < kExportsChartLabels || key.starts_with('_')) continue;
    all.push_back(
        {keys.emplace_back(FreeExportedName(PrometheusName(key, agent.release), all)), value});
  }
  return SeriesName::From(all, child);
}

}  // namespace gapless::child::netdata
