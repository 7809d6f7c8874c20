#include <cstdint>
#include <string>

#include "common/base/text.h"
#include "common/ctl/commands/listing.h"
#include "common/ctl/commands/selection.h"
#include "common/ctl/text/amounts.h"
#include "common/ctl/text/display.h"
#include "common/query/coverage_csv.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::ctl {
namespace {

std::string StateWord(const v1::CoverageSpan& span) {
  return EnumWord(v1::CoverageState_Name(span.state()), "STATE_");
}

std::string ReasonWord(const v1::CoverageSpan& span) {
  return EnumWord(span.reason() == v1::COVERAGE_REASON_GAP ? v1::GapReason_Name(span.gap_reason())
                                                           : v1::CoverageReason_Name(span.reason()),
                  "REASON_");
}

// CsvSink never fails.
void AddCsvRows(const v1::ChartCoverage& chart, query::CoverageCsv& csv) {
  const auto range_of = [](const auto& span) {
    return TimeRange{TimeOf(span.after()), TimeOf(span.before())};
  };
  csv.BeginChart(chart.child(), chart.chart(), range_of(chart), chart.samples()).IgnoreError();
  for (const v1::CoverageSpan& span : chart.spans()) {
    csv.AddSpan(range_of(span), StateWord(span), ReasonWord(span), span.explanation())
        .IgnoreError();
  }
}

// A terminal would obey what a label has in it. A file gets the exact text.
query::CsvWriter::Sink CsvSink(const Printer& out) {
  return [out](std::string_view rows) {
    for (size_t end = 0; out.width() != 0 && (end = rows.find("\r\n")) != std::string_view::npos;) {
      out.Verbatim(Harmless(WithoutUtf8Mark(rows.substr(0, end))) + "\n");
      rows.remove_prefix(end + 2);
    }
    out.Verbatim(rows);
    return absl::OkStatus();
  };
}

class CoverageAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    selection_.Declare(syntax, Syntax::kOptional);
    syntax.flags.Add("max-interval",
                     "Samples further apart have a silence between them. Give it for an audit", "",
                     flags::DurationFlag({.min = Millis(1)}), &max_interval_);
    syntax.flags.AddSwitch("all", "List the charts that are whole too", &lists_all_);
    syntax.flags.AddSwitch("csv", "Print CSV for a spreadsheet, with times in UTC", &is_csv_);
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    if (is_csv_ && session.is_json()) return absl::InvalidArgumentError("give --csv or --json");
    GAPLESS_ASSIGN_OR_RETURN(auto request, selection_.ToRequest<v1::CoverageRequest>(session));
    if (max_interval_ != Millis(0)) {
      request.mutable_max_interval()->set_seconds(max_interval_.count() / 1000);
      request.mutable_max_interval()->set_nanos(max_interval_.count() % 1000 * 1'000'000);
    }
    Listing listing(session, "charts",
                    {{"CHILD"},
                     {"CHART"},
                     {"STATE", Column::kFixed},
                     {"FROM", Column::kFixed},
                     {"LENGTH", Column::kNumber},
                     {"REASON", Column::kProse, kOptional},
                     {"TO", Column::kFixed, kOptional}});
    const query::CsvWriter::Sink sink = CsvSink(session.out());
    query::CoverageCsv csv(sink);
    const auto take = [&](const v1::CoverageResponse& page) {
      for (const v1::ChartCoverage& chart : page.charts()) {
        is_csv_ ? AddCsvRows(chart, csv) : List(chart, session.zone(), listing);
        spans_ += chart.spans_size();
        samples_ += chart.samples();
        if (!chart.chart().empty()) ++(chart.spans().empty() ? whole_charts_ : other_charts_);
        session.terminal().SetProgress(absl::StrCat("Examined ",
                                                    Counted(whole_charts_ + other_charts_, "chart"),
                                                    ", up to ", chart.child()));
      }
      return true;
    };
    GAPLESS_RETURN_IF_ERROR(session.ForEachPage<v1::CoverageResponse>(request, take));
    if (is_csv_) GAPLESS_RETURN_IF_ERROR(csv.Finish());
    listing.Finish(Summary());
    return YesIf(spans_ == 0 && samples_ > 0);
  }

 private:
  void List(const v1::ChartCoverage& chart, absl::TimeZone zone, Listing& listing) const {
    listing.AddEntry(chart);
    const auto add = [&](const auto& range, const std::string& state, const std::string& reason) {
      const ShownSpan span(range.after(), range.before(), zone);
      listing.AddRow({chart.child(), chart.chart().empty() ? "(any)" : chart.chart(), state,
                      span.from, span.length, reason, span.to});
    };
    if (lists_all_ && chart.spans().empty()) add(chart, "whole", "");
    for (const auto& span : chart.spans()) add(span, StateWord(span), ReasonWord(span));
  }

  std::string Summary() const {
    if (samples_ == 0 && spans_ == 0) return "No sample matches, so nothing is known to be whole.";
    return absl::StrCat(
        ShowCount(whole_charts_), " of ", Counted(whole_charts_ + other_charts_, "chart"),
        " whole, ", Counted(samples_, "sample"), " held, ", Counted(spans_, "span"), " not whole.");
  }

  Selection selection_;
  Millis max_interval_{0};
  bool lists_all_ = false;
  bool is_csv_ = false;
  uint64_t whole_charts_ = 0;
  uint64_t other_charts_ = 0;
  uint64_t spans_ = 0;
  uint64_t samples_ = 0;
};

}  // namespace

void AddCoverageCommand(Commands& commands) {
  commands.push_back({"coverage", "List each span that is not whole, silences too, with the reason",
                      Make<CoverageAction>, "Coverage"});
}

}  // namespace gapless::ctl
