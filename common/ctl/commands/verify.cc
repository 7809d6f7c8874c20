#include "common/ctl/commands/selection.h"
#include "common/ctl/session.h"
#include "common/ctl/text/amounts.h"
#include "common/ctl/text/table.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::ctl {
namespace {

using Verified = v1::VerifyResponse;

void PrintDifferences(const Verified& verified, absl::TimeZone zone, const Printer& out) {
  Table table(out, {{"CHART"},
                    {"FROM", Column::kFixed},
                    {"MISSING", Column::kNumber},
                    {"CONFLICTING", Column::kNumber},
                    {"EXTRA", Column::kNumber},
                    {"LOST", Column::kNumber},
                    {"TO", Column::kFixed, kOptional},
                    {"FOUND BY", Column::kFixed, kOptional}});
  for (const Verified::Difference& one : verified.differences()) {
    const ShownSpan span(one.after(), one.before(), zone);
    table.Add({one.chart(), span.from, ShowCount(one.missing()), ShowCount(one.conflicting()),
               ShowCount(one.extra()), ShowCount(one.lost()), span.to,
               one.by_seal() ? "seal" : "source"});
  }
  table.Flush();
  for (const Verified::Uncompared& one : verified.uncompared()) {
    const ShownSpan span(one.after(), one.before(), zone);
    out.Line(absl::StrCat("Not compared from ", span.from, " to ", span.to, ": ", one.reason()));
  }
}

template <typename Result>
bool Differs(const Result& result) {
  return result.missing() + result.conflicting() + result.lost() > 0;
}

void PrintFleet(const Verified& verified, const Printer& out) {
  Table table(out, {{"CHILD"},
                    {"RESULT", Column::kFixed},
                    {"MISSING", Column::kNumber},
                    {"CONFLICTING", Column::kNumber},
                    {"WHY", Column::kProse},
                    {"LOST", Column::kNumber, kOptional},
                    {"EXTRA", Column::kNumber, kOptional}});
  for (const Verified::Child& child : verified.children()) {
    // On a terminal, the few that differ would scroll away.
    if (child.identical() && out.width() != 0) continue;
    const auto& uncompared = child.uncompared();
    table.Add({child.child(),
               child.identical() ? "identical"
               : Differs(child)  ? "differs"
                                 : "unproven",
               ShowCount(child.missing()), ShowCount(child.conflicting()),
               child.error().empty() && !uncompared.empty() ? uncompared.rbegin()->reason()
                                                            : child.error(),
               ShowCount(child.lost()), ShowCount(child.extra())});
  }
  table.Flush();
  out.Line(absl::StrCat(ShowCount(verified.identical_child_count()), " of ",
                        Counted(verified.child_count(), "child", "children"), " identical."));
}

void PrintTotals(const Verified& verified, bool repairs, absl::TimeZone zone, const Printer& out) {
  std::string compared =
      absl::StrCat("Compared ", Counted(verified.samples(), "sample"), " with the source and ",
                   ShowCount(verified.sealed_samples()), " with seals");
  if (verified.has_before()) {
    const ShownSpan span(verified.after(), verified.before(), zone);
    absl::StrAppend(&compared, ", from ", span.from, " to ", span.to);
  }
  out.Line(compared + ".", 0);
  if (verified.identical()) {
    out.Line(verified.extra() == 0
                 ? "Identical."
                 : absl::StrCat("Identical, but for ", ShowCount(verified.extra()),
                                " that only this parent has."));
  } else if (!Differs(verified)) {
    out.Line("Not proven identical: not all of the range could be compared.", 0);
  } else {
    out.Line(absl::StrCat("Differs: ", ShowCount(verified.missing()), " missing, ",
                          ShowCount(verified.conflicting()), " conflicting, ",
                          ShowCount(verified.lost()), " lost. ",
                          repairs ? ShowCount(verified.corrected()) +
                                        " corrected, and the missing are asked for: verify again."
                                  : "--repair mends what it can."),
             0);
  }
}

class VerifyAction final : public Action {
 public:
  void Declare(Syntax& syntax) override {
    syntax.AddChild(Syntax::kOptional, &selection_.child);
    syntax.flags.Add("chart", "Only this metric", "", flags::TextFlag("NAME"), &chart_);
    selection_.DeclareDates(syntax);
    syntax.flags.AddSwitch("repair", "Fetch what is missing, and correct what a seal proves wrong",
                           &repairs_);
  }

  absl::StatusOr<Answer> Run(Session& session) override {
    GAPLESS_ASSIGN_OR_RETURN(auto request, selection_.ToRequest<v1::VerifyRequest>(session));
    request.set_chart(chart_);
    request.set_repair(repairs_);
    const bool is_fleet = request.child().empty();
    session.terminal().SetProgress("Verifying " + (is_fleet ? "every child" : request.child()));
    GAPLESS_ASSIGN_OR_RETURN(const auto verified, session.Call<Verified>(request));
    if (session.is_json()) {
      session.PrintJson(verified);
    } else {
      is_fleet ? PrintFleet(verified, session.out())
               : PrintDifferences(verified, session.zone(), session.out());
      PrintTotals(verified, repairs_, session.zone(), session.out());
    }
    return YesIf(verified.identical());
  }

 private:
  Selection selection_;
  std::string chart_;
  bool repairs_ = false;
};

}  // namespace

void AddVerifyCommand(Commands& commands) {
  commands.push_back({"verify", "Compare a parent's copies with their sources and seals",
                      Make<VerifyAction>, "Verify"});
}

}  // namespace gapless::ctl
