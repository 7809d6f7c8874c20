#include <string>
#include <vector>

#include "common/ctl/commands/consent.h"
#include "common/ctl/commands/listing.h"
#include "common/ctl/commands/selection.h"
#include "common/ctl/text/amounts.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::ctl {
namespace {

constexpr uint64_t kPreviewRows = 10;

// What differs between the gaps of a store and those of a receiver.
struct StoreGaps {
  using Request = v1::ListGapsRequest;
  using Response = v1::ListGapsResponse;

  static std::vector<Column> Columns() {
    return {{"CHILD"},
            {"CHART"},
            {"STATE", Column::kFixed},
            {"FROM", Column::kFixed},
            {"LENGTH", Column::kNumber},
            {"REASON", Column::kProse, kOptional},
            {"TO", Column::kFixed, kOptional},
            {"EXPLANATION", Column::kProse, kOptional}};
  }
  static std::vector<std::string> Cells(const v1::Gap& gap, absl::TimeZone zone) {
    const ShownSpan span(gap.after(), gap.before(), zone);
    return {gap.child(),
            gap.chart().empty() ? "(any)" : gap.chart(),
            EnumWord(v1::GapState_Name(gap.state()), "STATE_"),
            span.from,
            span.length,
            EnumWord(v1::GapReason_Name(gap.reason()), "REASON_"),
            span.to,
            gap.explanation()};
  }
  // Skip and CloseGaps with a selector leave the gaps that name no chart.
  static bool WouldGo(const v1::Gap& gap, const Request& request) {
    return request.match().empty() || !gap.chart().empty();
  }
};

struct ReceiverGaps {
  using Request = v1::ListForwardGapsRequest;
  using Response = v1::ListForwardGapsResponse;

  static std::vector<Column> Columns() {
    return {{"CHILD"},
            {"SERIES"},
            {"STATE", Column::kFixed},
            {"FROM", Column::kFixed},
            {"SAMPLES", Column::kNumber},
            {"REASON", Column::kProse, kOptional},
            {"RECEIVER", Column::kName, kOptional},
            {"TO", Column::kFixed, kOptional}};
  }
  static std::vector<std::string> Cells(const v1::ForwardGap& gap, absl::TimeZone zone) {
    return {gap.child(),
            gap.series().empty() ? "(any)" : gap.series(),
            EnumWord(v1::ForwardGap::State_Name(gap.state()), "STATE_"),
            ShowTime(gap.first_time(), zone),
            gap.samples() == 0 ? "" : ShowCount(gap.samples()),
            gap.reason(),
            gap.receiver(),
            ShowTime(gap.last_time(), zone)};
  }
  static bool WouldGo(const v1::ForwardGap& gap, const Request& /*request*/) {
    return gap.state() == v1::ForwardGap::STATE_SET_ASIDE;
  }
};

template <typename Kind>
absl::StatusOr<Answer> PrintGaps(Session& session, const typename Kind::Request& request) {
  Listing listing(session, "gaps", Kind::Columns());
  const auto take = [&](const typename Kind::Response& page) {
    for (const auto& gap : page.gaps()) listing.Add(gap, Kind::Cells(gap, session.zone()));
    return true;
  };
  GAPLESS_RETURN_IF_ERROR(session.ForEachPage<typename Kind::Response>(request, take));
  listing.Finish(listing.size() == 0 ? "No gaps are known." : Counted(listing.size(), "gap") + ".");
  return YesIf(listing.size() == 0);
}

// Before a question, only the first few are listed. `fate` is what would happen to them.
template <typename Kind>
absl::Status PreviewGaps(Session& session, const typename Kind::Request& request,
                         const Printer& out, bool is_json, bool lists_all,
                         const std::string& fate) {
  Listing listing(session, "gaps", Kind::Columns());
  Table table(out, Kind::Columns());
  uint64_t count = 0;
  const auto take = [&](const typename Kind::Response& page) {
    for (const auto& gap : page.gaps()) {
      if (!Kind::WouldGo(gap, request)) continue;
      if (is_json) {
        listing.AddEntry(gap);
      } else if (++count <= kPreviewRows || lists_all) {
        table.Add(Kind::Cells(gap, session.zone()));
      }
    }
    return true;
  };
  GAPLESS_RETURN_IF_ERROR(session.ForEachPage<typename Kind::Response>(request, take));
  table.Flush();
  is_json ? listing.Finish("") : out.Line(absl::StrCat(Counted(count, "gap"), " would ", fate), 0);
  return absl::OkStatus();
}

void DeclareReceiver(Syntax& syntax, const std::string& help, std::string* receiver) {
  syntax.flags.Add("receiver", help, "", flags::TextFlag("URL"), receiver);
}

class GapsAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    selection_.Declare(syntax, Syntax::kOptional);
    syntax.flags.Add("state", "Only the gaps in this state", "",
                     flags::ChoiceFlag<v1::GapState>({{"pending", v1::GAP_STATE_PENDING},
                                                      {"skipped", v1::GAP_STATE_SKIPPED},
                                                      {"lost", v1::GAP_STATE_LOST}}),
                     &state_);
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    GAPLESS_ASSIGN_OR_RETURN(auto request, selection_.ToRequest<StoreGaps::Request>(session));
    request.set_state(state_);
    return PrintGaps<StoreGaps>(session, request);
  }

 private:
  Selection selection_;
  v1::GapState state_ = v1::GAP_STATE_UNSPECIFIED;
};

class ForwardGapsAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    selection_.Declare(syntax, Syntax::kOptional);
    DeclareReceiver(syntax, "Only this receiver", &receiver_);
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    GAPLESS_ASSIGN_OR_RETURN(auto request, selection_.ToRequest<ReceiverGaps::Request>(session));
    request.set_receiver(receiver_);
    return PrintGaps<ReceiverGaps>(session, request);
  }

 private:
  Selection selection_;
  std::string receiver_;
};

class SkipAction final : public Destructive {
  void DeclareOwn(Syntax& syntax) override {
    selection_.Declare(syntax, Syntax::kRequired);
    DeclareReceiver(syntax, "Give up what this receiver refuses instead", &receiver_);
  }

  absl::Status Preview(Session& session, const Printer& out, bool is_json) override {
    if (!receiver_.empty()) {
      GAPLESS_ASSIGN_OR_RETURN(auto request, selection_.ToRequest<ReceiverGaps::Request>(session));
      request.set_receiver(receiver_);
      return PreviewGaps<ReceiverGaps>(session, request, out, is_json, is_dry_run(),
                                       "no longer be sent.");
    }
    GAPLESS_ASSIGN_OR_RETURN(auto request, selection_.ToRequest<StoreGaps::Request>(session));
    request.set_state(v1::GAP_STATE_PENDING);
    return PreviewGaps<StoreGaps>(
        session, request, out, is_json, is_dry_run(),
        "no longer be fetched. `resync` takes that back only while the source has the samples.");
  }

  std::string Question() const override { return "Skip that of " + selection_.child; }

  absl::Status Destroy(Session& session) override {
    GAPLESS_ASSIGN_OR_RETURN(auto request, selection_.ToRequest<v1::SkipRequest>(session));
    request.set_receiver(receiver_);
    GAPLESS_ASSIGN_OR_RETURN(const auto skipped, session.Call<v1::SkipResponse>(request));
    session.Report(skipped,
                   receiver_.empty()
                       ? absl::StrCat("Skipped ", ShowSeconds(skipped.skipped_chart_seconds()),
                                      ", added up over the charts.")
                       : "Skipped " + Counted(skipped.skipped_samples(), "sample") + ".");
    return absl::OkStatus();
  }

  Selection selection_;
  std::string receiver_;
};

class CloseGapsAction final : public Destructive {
  void DeclareOwn(Syntax& syntax) override { selection_.Declare(syntax, Syntax::kRequired); }

  absl::Status Preview(Session& session, const Printer& out, bool is_json) override {
    GAPLESS_ASSIGN_OR_RETURN(auto request, selection_.ToRequest<StoreGaps::Request>(session));
    request.set_state(v1::GAP_STATE_LOST);
    return PreviewGaps<StoreGaps>(
        session, request, out, is_json, is_dry_run(),
        absl::StrCat("no longer be listed, or warned of in queries.",
                     selection_.match.empty()
                         ? " Nor would what the scrub has found wrong in that time."
                         : ""));
  }

  std::string Question() const override { return "Close the lost gaps of " + selection_.child; }

  absl::Status Destroy(Session& session) override {
    GAPLESS_ASSIGN_OR_RETURN(auto request, selection_.ToRequest<v1::CloseGapsRequest>(session));
    GAPLESS_ASSIGN_OR_RETURN(const auto closed, session.Call<v1::CloseGapsResponse>(request));
    session.Report(closed, "Closed.");
    return absl::OkStatus();
  }

  Selection selection_;
};

}  // namespace

void AddGapCommands(Commands& commands) {
  commands.push_back(
      {"gaps", "List the spans that are pending, skipped or lost", Make<GapsAction>, "ListGaps"});
  commands.push_back({"forward-gaps", "List the spans that a receiver of --forward lacks",
                      Make<ForwardGapsAction>, "ListForwardGaps"});
  commands.push_back({"skip", "Give up what is pending", Make<SkipAction>, "Skip"});
  commands.push_back(
      {"close-gaps", "Stop listing spans that are lost", Make<CloseGapsAction>, "CloseGaps"});
}

}  // namespace gapless::ctl
