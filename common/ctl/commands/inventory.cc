#include <map>

#include "absl/strings/str_join.h"
#include "common/base/clock.h"
#include "common/ctl/commands/listing.h"
#include "common/ctl/commands/selection.h"
#include "common/ctl/commands/verdict.h"
#include "common/ctl/text/amounts.h"

namespace gapless::ctl {
namespace {

class ChildrenAction final : public Action {
 public:
  absl::StatusOr<Answer> Run(Session& session) override {
    Listing listing(session, "children",
                    {{"CHILD"},
                     {"STATE", Column::kFixed},
                     {"CHARTS", Column::kNumber},
                     {"SERIES", Column::kNumber},
                     {"NEWEST", Column::kNumber},
                     {"OLDEST", Column::kNumber, kOptional},
                     {"LABELS", Column::kProse, kOptional}});
    const auto take = [&](const v1::ListChildrenResponse& page) {
      const Time now = WallNow();
      for (const v1::Child& child : page.children()) {
        const std::map<std::string, std::string> labels(child.labels().begin(),
                                                        child.labels().end());
        listing.Add(child,
                    {child.name(),
                     std::string(child.has_replication()
                                     ? NameOf(StateOf(child.replication(), /*is_child=*/true))
                                     : "collected here"),
                     ShowCount(child.charts()), ShowCount(child.series()),
                     ShowAge(child.last_time(), now), ShowAge(child.first_time(), now),
                     absl::StrJoin(labels, ",", absl::PairFormatter("="))});
      }
      return true;
    };
    GAPLESS_RETURN_IF_ERROR(
        session.ForEachPage<v1::ListChildrenResponse>(v1::ListChildrenRequest(), take));
    listing.Finish(listing.size() == 0 ? "No child has connected yet." : "");
    return Answer::kYes;
  }
};

// A `limit` of 0 is none.
absl::StatusOr<Answer> PrintCharts(Session& session, v1::ListChartsRequest request,
                                   uint32_t limit) {
  Listing listing(session, "charts",
                  {{"CHILD"},
                   {"METRIC"},
                   {"SERIES", Column::kNumber},
                   {"SAMPLES", Column::kNumber},
                   {"SIZE", Column::kNumber},
                   {"JOB", Column::kName, kOptional},
                   {"INSTANCE", Column::kName, kOptional},
                   {"NEWEST", Column::kNumber, kOptional},
                   {"PENDING", Column::kNumber, kOptional},
                   {"STATE", Column::kFixed, kOptional}});
  const auto take = [&](const v1::ListChartsResponse& page) {
    const Time now = WallNow();
    for (const v1::Chart& chart : page.charts()) {
      listing.Add(chart, {chart.child(), chart.name(), ShowCount(chart.series()),
                          ShowCount(chart.samples()), ShowBytes(chart.bytes()), chart.job(),
                          chart.instance(), ShowAge(chart.last_time(), now),
                          chart.pending_seconds() > 0 ? ShowSeconds(chart.pending_seconds()) : "",
                          EnumWord(v1::ChartState_Name(chart.state()), "STATE_")});
      if (listing.size() == limit) return false;
    }
    return true;
  };
  request.set_page_size(limit);
  GAPLESS_RETURN_IF_ERROR(session.ForEachPage<v1::ListChartsResponse>(request, take));
  listing.Finish(listing.size() == 0 ? "No chart matches." : "");
  return Answer::kYes;
}

class ChartsAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    syntax.AddChild(Syntax::kOptional, &selection_.child);
    selection_.DeclareMatch(syntax);
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    GAPLESS_ASSIGN_OR_RETURN(auto request, selection_.ToRequest<v1::ListChartsRequest>(session));
    return PrintCharts(session, std::move(request), /*limit=*/0);
  }

 private:
  Selection selection_;
};

class TopAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    syntax.AddChild(Syntax::kOptional, &selection_.child);
    selection_.DeclareMatch(syntax);
    syntax.flags.Add("by", "What makes a chart large", "bytes",
                     flags::ChoiceFlag<v1::ChartOrder>({{"bytes", v1::CHART_ORDER_BYTES},
                                                        {"samples", v1::CHART_ORDER_SAMPLES},
                                                        {"series", v1::CHART_ORDER_SERIES}}),
                     &order_);
    syntax.flags.Add("limit", "How many to show", "20", flags::IntegerFlag({1, 1'000'000}),
                     &limit_);
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    GAPLESS_ASSIGN_OR_RETURN(auto request, selection_.ToRequest<v1::ListChartsRequest>(session));
    request.set_order_by(order_);
    return PrintCharts(session, std::move(request), limit_);
  }

 private:
  Selection selection_;
  v1::ChartOrder order_{};
  uint32_t limit_ = 0;
};

}  // namespace

void AddInventoryCommands(Commands& commands) {
  commands.push_back({"children", "List the children", Make<ChildrenAction>, "ListChildren"});
  commands.push_back({"charts", "List the charts", Make<ChartsAction>, "ListCharts"});
  commands.push_back({"top", "List the largest charts", Make<TopAction>});
}

}  // namespace gapless::ctl
