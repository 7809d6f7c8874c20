#include "common/ctl/commands/status_view.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/str_join.h"
#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/ctl/commands/fields.h"
#include "common/ctl/text/amounts.h"
#include "common/ctl/text/table.h"

namespace gapless::ctl {
namespace {

using Link = v1::ReplicationStatus;
using Rows = std::vector<std::vector<std::string>>;

std::string ShowRate(double bytes_per_second) {
  if (!(bytes_per_second >= 1)) return "";
  return ShowBytes(static_cast<uint64_t>(std::min(bytes_per_second, 1e18))) + "/s";
}

template <typename Entry>
std::string ShowCompletion(const Entry& entry) {
  return entry.has_completion() ? ShowShare(entry.completion()) : "unknown";
}

class StatusView {
 public:
  StatusView(const v1::GetStatusResponse& status, absl::TimeZone zone, size_t max_rows,
             const Printer& out)
      : status_(status), zone_(zone), max_rows_(max_rows), out_(out) {}

  void Print(const Verdict& verdict) const {
    PrintHead();
    out_.Line();
    out_.Line(verdict.ToText());
    PrintLines("Faults", Faults());
    PrintLinks("Children", status_.children(), /*are_children=*/true);
    PrintLinks("Parents", status_.parents(), /*are_children=*/false);
    PrintWaitingSites();
    PrintSiblings();
    PrintForwards();
    PrintDiscovery();
    PrintLines("Denials", Denials());
    PrintLines("Notes", Notes());
  }

 private:
  void PrintHead() const {
    const v1::StoreStatus& store = status_.store();
    out_.Line(absl::StrCat(
        status_.name(), ": ", status_.role(), ", version ", status_.version(), ", started ",
        ShowAge(status_.started(), now_),
        status_.shard().empty() || status_.shard() == "0/1" ? "" : ", shard " + status_.shard(),
        store.read_only() ? ", read-only" : ""));
    out_.Line(absl::StrCat(
        "Store: ", Counted(store.series(), "series", "series"), " in ",
        Counted(store.charts(), "chart"), ", ", ShowBytes(store.disk_bytes()),
        store.max_disk_bytes() == 0 ? "" : " of " + ShowBytes(store.max_disk_bytes()),
        store.has_retention() ? ", kept for " + ShowLength(LengthOf(store.retention())) : ""));
  }

  std::vector<std::string> Faults() const {
    std::vector<std::string> lines;
    const auto add = [&](const std::string& subject, const std::string& fault) {
      if (!fault.empty()) lines.push_back(subject + ": " + fault);
    };
    add("store", status_.store().fault());
    add("sites", status_.sites().fault());
    for (const std::string& fault : status_.access().faults()) add("access", fault);
    for (const auto& source : status_.discovery()) add(source.source(), source.fault());
    for (const auto& forward : status_.forwards()) add(forward.url(), forward.fault());
    for (const auto& flaw : status_.store().scrub().flaws()) {
      const ShownSpan span(flaw.after(), flaw.before(), zone_);
      add(flaw.child(),
          absl::StrCat("samples from ", span.from, " to ", span.to, " contradict their seal"));
    }
    for (const Link& link : status_.children()) {
      if (StateOf(link, /*is_child=*/true) <= LinkState::kDisconnected)
        add(link.child(), link.fault());
    }
    for (const Link& link : status_.parents()) {
      if (StateOf(link, /*is_child=*/false) <= LinkState::kDisconnected)
        add("parent " + link.peer(), link.fault());
    }
    for (const v1::Target& target : status_.targets()) {
      if (target.sibling()) add("sibling " + target.address(), target.last_error());
    }
    for (const v1::Target* target : SilentTargets(status_)) {
      if (!target->sibling()) add(target->address(), target->last_error());
    }
    return lines;
  }

  std::vector<std::string> Denials() const {
    std::vector<std::string> lines;
    for (const v1::Denial& denial : status_.access().denials()) {
      std::string line = absl::StrCat(denial.child(), denial.child().empty() ? "" : " at ",
                                      denial.address(), ", ", denial.call());
      if (denial.count() > 1) absl::StrAppend(&line, ", ", Counted(denial.count(), "time"));
      if (denial.has_last_time()) absl::StrAppend(&line, ", ", ShowAge(denial.last_time(), now_));
      lines.push_back(absl::StrCat(line, ": ", denial.reason()));
    }
    return lines;
  }

  std::vector<std::string> Notes() const {
    std::vector<std::string> lines;
    const v1::StoreStatus& store = status_.store();
    if (store.has_pending_removal()) {
      const v1::PendingRemoval& removal = store.pending_removal();
      lines.push_back(absl::StrCat("A lowered limit removes about ",
                                   Counted(removal.samples(), "sample"), " at ",
                                   ShowTime(removal.due(), zone_), ". `purge` does it now."));
    }
    if (!store.last_repair().empty()) lines.push_back("Last repair: " + store.last_repair());
    if (status_.metered()) lines.emplace_back("The link is metered.");
    if (status_.has_budget_available_bytes()) {
      lines.push_back(absl::StrCat(
          "The link's budget allows ",
          ShowBytes(std::max<int64_t>(status_.budget_available_bytes(), 0)), " at once."));
    }
    const auto down = std::ranges::count(status_.scrape_targets(), v1::SCRAPE_HEALTH_DOWN,
                                         &v1::ScrapeTargetStatus::health);
    if (down > 0) {
      lines.push_back(Counted(down, "scrape target is", "scrape targets are") +
                      " down. `targets` says why.");
    }
    return lines;
  }

  std::string RemarksOn(const Link& link, LinkState state) const {
    constexpr Millis kNotableSkew = std::chrono::seconds(5);
    std::vector<std::string> remarks;
    if (link.paused() && state != LinkState::kPaused) remarks.emplace_back("paused");
    if (link.has_expected_by()) remarks.push_back("due " + ShowAge(link.expected_by(), now_));
    if (link.lacks_deletions()) remarks.emplace_back("lacks deletions");
    if (const Millis skew = LengthOf(link.clock_skew()); std::chrono::abs(skew) > kNotableSkew) {
      remarks.push_back("clock " + ShowLength(std::chrono::abs(skew)) +
                        (skew > Millis(0) ? " ahead" : " behind"));
    }
    return absl::StrJoin(remarks, ", ");
  }

  void PrintLinks(const std::string& title, const google::protobuf::RepeatedPtrField<Link>& links,
                  bool are_children) const {
    std::multimap<std::pair<LinkState, double>, const Link*> worst_first;
    std::map<LinkState, size_t> counts;
    for (const Link& link : links) {
      const LinkState state = StateOf(link, are_children);
      worst_first.emplace(std::pair(state, link.completion()), &link);
      ++counts[state];
    }
    // A parent above copies many children from this one.
    const bool names_both = !are_children && status_.role() != "child";
    Rows rows;
    for (const auto& [order, link] : worst_first) {
      rows.push_back(
          {are_children ? link->child() : link->peer() + (names_both ? "/" + link->child() : ""),
           std::string(NameOf(order.first)), ShowCompletion(*link),
           link->has_time_left() ? ShowLength(LengthOf(link->time_left())) : "",
           ShowRate(link->backfill_bytes_per_second()), ShowAge(link->complete_until(), now_),
           RemarksOn(*link, order.first), ShowAge(link->last_contact(), now_), link->address()});
    }
    const auto show_count = [](std::string* text, const auto& count) {
      absl::StrAppend(text, ShowCount(count.second), " ", ToAbsl(NameOf(count.first)));
    };
    PrintTable(absl::StrCat(title, ": ", absl::StrJoin(counts, ", ", show_count)),
               {{are_children ? "CHILD" : "PARENT"},
                {"STATE", Column::kFixed},
                {"DONE", Column::kNumber},
                {"LEFT", Column::kNumber},
                {"RATE", Column::kNumber, kOptional},
                {"COPIED TO", Column::kNumber, kOptional},
                {"REMARKS", Column::kProse, kOptional},
                {"HEARD", Column::kNumber, kOptional},
                {"ADDRESS", Column::kName, kOptional}},
               rows);
  }

  void PrintWaitingSites() const {
    Rows rows;
    for (const v1::Site& site : status_.sites().waiting_sites()) {
      rows.push_back({site.child(), ShowAge(site.enrolled(), now_)});
    }
    PrintTable(
        absl::StrCat("Never connected: ", Counted(status_.sites().waiting(), "enrolled site")),
        {{"SITE"}, {"ENROLLED", Column::kNumber}}, rows);
  }

  void PrintSiblings() const {
    Rows rows;
    for (const v1::SiblingStatus& sibling : status_.siblings()) {
      rows.push_back({sibling.name(),
                      !sibling.connected()        ? "disconnected"
                      : sibling.lacks_deletions() ? "lacks deletions"
                                                  : "connected",
                      ShowCount(sibling.children()), ShowCount(sibling.queue_size()),
                      ShowCount(sibling.conflicts()), ShowCount(sibling.samples()),
                      sibling.address()});
    }
    PrintTable("Siblings:",
               {{"SIBLING"},
                {"STATE", Column::kFixed},
                {"CHILDREN", Column::kNumber},
                {"QUEUE", Column::kNumber},
                {"CONFLICTS", Column::kNumber},
                {"SAMPLES GIVEN", Column::kNumber, kOptional},
                {"ADDRESS", Column::kName, kOptional}},
               rows);
  }

  void PrintForwards() const {
    Rows rows;
    for (const v1::ForwardStatus& forward : status_.forwards()) {
      rows.push_back(
          {forward.url(), ShowCompletion(forward), ShowCount(forward.queue_size()),
           ShowCount(forward.set_aside_samples()), ShowAge(forward.last_loss(), now_),
           forward.has_sharing() ? ShowCount(forward.sharing().standby_children()) : ""});
    }
    PrintTable("Forwards:",
               {{"RECEIVER"},
                {"DONE", Column::kNumber},
                {"QUEUE", Column::kNumber},
                {"SET ASIDE", Column::kNumber},
                {"LAST LOSS", Column::kNumber, kOptional},
                {"LEFT TO SIBLINGS", Column::kNumber, kOptional}},
               rows);
  }

  void PrintDiscovery() const {
    Rows rows;
    for (const v1::DiscoverySource& source : status_.discovery()) {
      rows.push_back({source.source(), ShowCount(source.addresses()),
                      source.fault().empty() ? "fine" : "fails"});
    }
    PrintTable("Discovery:",
               {{"SOURCE"}, {"ADDRESSES", Column::kNumber}, {"STATE", Column::kFixed}}, rows);
  }

  void PrintTable(const std::string& title, std::vector<Column> columns, const Rows& rows) const {
    if (rows.empty()) return;
    out_.Line();
    out_.Line(title);
    Table table(out_, std::move(columns));
    for (size_t i = 0; i < std::min(rows.size(), max_rows_); ++i) table.Add(rows[i]);
    table.Flush();
    PrintRest(rows.size());
  }

  // Their remedies come last, so they are wrapped and never cut.
  void PrintLines(const std::string& title, const std::vector<std::string>& lines) const {
    if (lines.empty()) return;
    out_.Line();
    out_.Line(title + ":");
    for (size_t i = 0; i < std::min(lines.size(), max_rows_); ++i) out_.Line("  " + lines[i], 4);
    PrintRest(lines.size());
  }

  void PrintRest(size_t rows) const {
    if (rows <= max_rows_) return;
    out_.Line(absl::StrCat("and ", ShowCount(rows - max_rows_), " more, which --all shows"));
  }

  const v1::GetStatusResponse& status_;
  const absl::TimeZone zone_;
  const size_t max_rows_;
  const Printer& out_;
  const Time now_ = WallNow();
};

}  // namespace

void PrintStatus(const v1::GetStatusResponse& status, const Verdict& verdict, absl::TimeZone zone,
                 size_t max_rows, const Printer& out) {
  StatusView(status, zone, max_rows, out).Print(verdict);
}

std::string SummaryOf(const v1::GetStatusResponse& status, const Verdict& verdict) {
  const Link* slowest = nullptr;
  for (const auto* links : {&status.children(), &status.parents()}) {
    for (const Link& link : *links) {
      const LinkState state = StateOf(link, /*is_child=*/links == &status.children());
      if (state != LinkState::kCatchingUp || !link.has_completion()) continue;
      if (slowest == nullptr || link.completion() < slowest->completion()) slowest = &link;
    }
  }
  if (slowest == nullptr) return verdict.ToText();
  return absl::StrCat(
      verdict.ToText(), " ", slowest->child(), " is at ", ShowShare(slowest->completion()),
      slowest->has_time_left() ? ", " + ShowLength(LengthOf(slowest->time_left())) + " left" : "",
      ".");
}

}  // namespace gapless::ctl
