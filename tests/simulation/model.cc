#include "tests/simulation/model.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/replication/upstream.h"
#include "tests/simulation/broken.h"
#include "tests/support/cluster/transcript.h"
#include "tests/support/parts.h"

namespace gapless {
namespace {

// Whether any part of the sample's chart has a gap there, for a reason that `matches`.
template <typename Predicate>
bool IsInGap(const store::ChildStore& child, const Labels& labels, Time time, Predicate matches) {
  const store::Chart* chart = child.catalog().FindChart(labels).value();
  return chart != nullptr && std::ranges::any_of(chart->PartIds(), [&](PartId id) {
           const store::Part* part = child.catalog().Find(id).value();
           const auto covers = [&](const auto& span) { return span.range.Contains(time); };
           const auto& absent = part->ledger().absent();
           const auto gap = std::ranges::find_if(absent, covers);
           return (gap != absent.end() && matches(gap->value)) ||
                  (std::ranges::any_of(part->ledger().wanted(), covers) &&
                   matches(GapReason::kBacklog));
         });
}

bool Has(const std::vector<bool>& set, size_t number) { return number < set.size() && set[number]; }

}  // namespace

// One look at one child in one store.
class Model::Audit {
 public:
  Audit(Model& model, const Machine& machine, const store::ChildStore& child, Account& account)
      : machine_(machine),
        child_(child),
        facts_(model.facts_[child.name()]),
        own_(account),
        may_miss_loss_(model.MayMissLoss(machine)) {
    const History& runs = replication::UpstreamOf(child).runs;
    if (!runs.empty()) upstream_ = &(*model.runs_.at(runs.back().id))[child.name()];
    own_.owed_since.resize(facts_.all.size());
  }

  absl::Status Run() {
    GAPLESS_RETURN_IF_ERROR(ReadHeld());
    for (size_t i = 0; i < facts_.all.size(); ++i) {
      if (!own_.owed_since[i] && (own_.held[i] || IsDue(i))) {
        own_.owed_since[i] = child_.last_change();
      }
      const Fact& fact = facts_.all[i];
      if (!own_.owed_since[i] || own_.held[i]) continue;
      if (!IsInLedger(fact) && !IsDropped(fact) && !may_miss_loss_) {
        return Broken(machine_, "claims ", fact.datum, " of ", child_.name(), ", and lacks it");
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status ReadHeld() {
    own_.held.assign(facts_.all.size(), false);
    for (store::Part* part : PartsOf(child_)) {
      for (const Datum& datum : ReadData(child_, *part)) {
        const std::optional<size_t> number = facts_.Find(datum);
        if (!number || facts_.all[*number].datum != datum || own_.held[*number]) {
          return Broken(machine_, "holds a wrong or second ", datum, " of ", child_.name());
        }
        own_.held[*number] = true;
      }
    }
    return absl::OkStatus();
  }

  bool IsDue(size_t number) const {
    if (upstream_ == nullptr || number >= upstream_->owed_since.size()) return false;
    const std::optional<Revision> since = upstream_->owed_since[number];
    return since && *since <= child_.replica().progress().complete_revision;
  }

  bool IsInLedger(const Fact& fact) const {
    return IsInGap(child_, fact.chart, fact.datum.time, [](GapReason) { return true; });
  }

  bool IsDropped(const Fact& fact) const {
    return child_.state().dropped.Overlaps(TimeRange::Closed(fact.datum.time, fact.datum.time));
  }

  const Machine& machine_;
  const store::ChildStore& child_;
  Facts& facts_;
  Account& own_;
  const bool may_miss_loss_;
  const Account* upstream_ = nullptr;
};

std::optional<size_t> Model::Facts::Find(const Datum& datum) const {
  const auto it = numbers.find({datum.metric, datum.number, ToUnixMillis(datum.time)});
  return it == numbers.end() ? std::nullopt : std::optional(it->second);
}

void Model::AddRoute(Machine& sender, const Machine& receiver) {
  stores_[receiver.name()].senders.push_back(&sender);
}

void Model::Expect(const std::string& child, std::span<const Datum> data) {
  Facts& facts = facts_[child];
  for (const Datum& datum : data) {
    const std::tuple key(datum.metric, datum.number, ToUnixMillis(datum.time));
    if (facts.numbers.try_emplace(key, facts.all.size()).second) {
      facts.all.push_back({datum, ChartLabels(datum.metric)});
    }
  }
}

bool Model::Holds(const Machine& child, const Datum& datum) {
  const std::optional<size_t> number = facts_[child.name()].Find(datum);
  return number && Has((*stores_[child.name()].accounts)[child.name()].held, *number);
}

void Model::Confirm(const Machine& child, std::span<const Datum> data, const WriteResult& result,
                    size_t conflicts) {
  if (result.total_refused() != conflicts ||
      result.stored + result.duplicates + conflicts != data.size()) {
    verdict_.Update(Broken(child, "miscounts a write"));
  }
  for (const Datum& datum : data) {
    if (!Holds(child, datum)) verdict_.Update(Broken(child, "confirms ", datum, ", and lacks it"));
  }
}

void Model::Restore(const Machine& machine, Accounts accounts) {
  stores_[machine.name()].accounts = std::make_shared<Accounts>(std::move(accounts));
}

bool Model::MayReportLoss(const Machine& machine) {
  const StoreModel& store = stores_[machine.name()];
  return store.record.has_removed || std::ranges::any_of(store.senders, [&](const Machine* sender) {
           return RecordOf(*sender).has_lost_data || MayReportLoss(*sender);
         });
}

// A parent that has lost the record of its source cannot tell that the source has gone back.
bool Model::MayMissLoss(const Machine& machine) {
  const StoreModel& store = stores_[machine.name()];
  return std::ranges::any_of(store.senders, [&](const Machine* sender) {
    return (store.record.has_lost_records && RecordOf(*sender).has_lost_data) ||
           MayMissLoss(*sender);
  });
}

void Model::OnRest(Machine& machine) {
  if (!machine.is_up()) return;
  const store::StoreStats stats = machine.store().stats();
  StoreModel& store = stores_[machine.name()];
  runs_[stats.run_id] = store.accounts;
  const std::tuple version(stats.run_id, stats.commits);
  if (std::exchange(store.checked, version) != version) verdict_.Update(CheckStore(machine));
  verdict_.Update(CheckStatus(machine));
}

absl::Status Model::CheckStore(Machine& machine) {
  StoreModel& store = stores_[machine.name()];
  const store::ReadView view = machine.store().Read().value();
  for (const auto& [name, account] : *store.accounts) {
    if (view.Find(name) == nullptr && std::ranges::count(account.held, true) > 0) {
      return Broken(machine, "has lost all of ", name);
    }
  }
  for (const auto& [name, child] : view.children()) {
    Account& account = (*store.accounts)[name];
    if (replication::UpstreamOf(child).forgotten) account = {};
    GAPLESS_RETURN_IF_ERROR(Audit(*this, machine, child, account).Run());

    bool reports_loss = !child.state().dropped.empty();
    for (store::Part* part : PartsOf(child)) {
      for (const auto& [range, reason] : part->ledger().absent()) {
        reports_loss |= StateOf(reason) == GapState::kLost;
      }
    }
    if (reports_loss && !MayReportLoss(machine)) {
      return Broken(machine, "reports a loss of ", name, ", though nothing was lost");
    }
  }
  return absl::OkStatus();
}

absl::Status Model::CheckStatus(Machine& machine) {
  const replication::NodeStatus status = machine.node().Status();
  const store::ReadView view = machine.store().Read().value();
  for (const replication::ChannelStatus& child : status.children) {
    if (child.queue_size > machine.config.max_requests_in_flight) {
      return Broken(machine, "has too many requests in flight");
    }
    if (child.counters.conflicts > 0) return Broken(machine, "was sent a conflicting value");
    if (child.has_duplicate && !MayReportLoss(machine)) {
      return Broken(machine, "takes ", child.child, " for a duplicate, though it has one history");
    }
    const Time complete_until =
        child.completion == 1 ? kAllTime.before : child.complete_until.value_or(Time());
    for (store::Part* part : PartsOf(*view.Find(child.child))) {
      for (const auto& [range, reason] : part->ledger().Gaps({Time(), complete_until})) {
        if (StateOf(reason) != GapState::kPending) continue;
        return Broken(machine, "shows ", ToText(range), " of ", child.child, " as complete");
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Model::CheckCopy(const Machine& sender, Machine& receiver, const std::string& child) {
  // The sender may have come to answer for more since the receiver's last commit.
  GAPLESS_RETURN_IF_ERROR(CheckStore(receiver));
  const Record& record = RecordOf(receiver);
  const Account& theirs = (*stores_[sender.name()].accounts)[child];
  const Account& own = (*stores_[receiver.name()].accounts)[child];
  const store::ReadView view = receiver.store().Read().value();
  const store::ChildStore& child_store = *view.Find(child);
  for (size_t i = 0; i < theirs.owed_since.size(); ++i) {
    const Fact& fact = facts_[child].all[i];
    if (!theirs.owed_since[i] || Has(own.held, i)) continue;
    if (i >= own.owed_since.size() || !own.owed_since[i]) {
      return Broken(receiver, "has not heard of ", fact.datum, " of ", child);
    }
    const auto is_its_choice = [&](GapReason reason) {
      return (reason == GapReason::kOperator && record.has_skipped) ||
             (reason == GapReason::kOutsideWindow && receiver.config.window != Millis(0)) ||
             (reason == GapReason::kReplicationOff && !receiver.config.backfill);
    };
    if (theirs.held[i] && fact.datum.time > record.evicted_until &&
        !IsInGap(child_store, fact.chart, fact.datum.time, is_its_choice)) {
      return Broken(receiver, "never fetched ", fact.datum, " of ", child);
    }
  }
  return absl::OkStatus();
}

}  // namespace gapless
