#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "common/ctl/commands/listing.h"
#include "common/ctl/commands/selection.h"
#include "common/ctl/text/amounts.h"
#include "common/query/sample_text.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::ctl {
namespace {

std::string ShowValue(double value) {
  std::string text;
  query::AppendValue(value, text);
  return text;
}

std::string ShowSample(const v1::QueryResponse::Sample& sample) {
  if (sample.stale()) return "stale";
  if (sample.has_histogram()) {
    const auto& count = sample.histogram().count();
    return absl::StrCat(
        "count=", count.has_whole() ? absl::StrCat(count.whole()) : ShowValue(count.fractional()),
        ",sum=", ShowValue(sample.histogram().sum()));
  }
  if (sample.exemplars().empty()) return ShowValue(sample.value());
  return absl::StrJoin(sample.exemplars(), ",", [](std::string* text, const auto& exemplar) {
    *text += "exemplar=" + ShowValue(exemplar.value());
  });
}

std::string ShowSeries(const v1::QueryResponse::Series& series) {
  std::vector<Label> labels;
  for (const auto& [name, value] : series.labels()) labels.push_back({name, value});
  std::ranges::sort(labels);
  return query::SeriesPrefix(labels);
}

class QueryAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    syntax.AddOperands(flags::TextFlag("SELECTOR"), &selection_.match);
    syntax.flags.Add("child", "Only this child", "", flags::TextFlag("CHILD"), &selection_.child);
    selection_.DeclareDates(syntax);
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    GAPLESS_ASSIGN_OR_RETURN(const auto request, selection_.ToRequest<v1::QueryRequest>(session));
    Listing listing(session, "series",
                    {{"TIME", Column::kFixed}, {"VALUE", Column::kNumber}, {"SERIES"}});
    uint64_t samples = 0;
    const auto take = [&](const v1::QueryResponse& page) {
      for (const v1::QueryResponse::Series& series : page.series()) {
        listing.AddEntry(series);
        samples += series.samples_size();
        if (session.is_json()) continue;
        const std::string name = ShowSeries(series);
        for (const v1::QueryResponse::Sample& sample : series.samples()) {
          listing.AddRow({ShowTime(sample.time(), session.zone()), ShowSample(sample), name});
        }
      }
      session.terminal().SetProgress("Read " + Counted(samples, "sample"));
      return true;
    };
    GAPLESS_RETURN_IF_ERROR(session.ForEachPage<v1::QueryResponse>(request, take));
    listing.Finish(samples == 0 ? "No sample matches." : "");
    return YesIf(samples > 0);
  }

 private:
  Selection selection_;
};

}  // namespace

void AddQueryCommand(Commands& commands) {
  commands.push_back(
      {"query", "Print the stored samples of some series", Make<QueryAction>, "Query"});
}

}  // namespace gapless::ctl
