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
      : model_(model),
        machine_(machine),
        child_(child),
        facts_(model.facts_[child.name()]),
        own_(account),
        may_miss_loss_(model.MayMissLoss(machine)) {
    const History& runs = replication::UpstreamOf(child).runs;
    if (!runs.empty()) upstream_ = &(*model.runs_.at(runs.back().id))[child.name()];
    own_.owed_since.resize(facts_.all.size());
    own_.held_since.resize(facts_.all.size());
  }

  absl::Status Run() {
    GAPLESS_RETURN_IF_ERROR(ReadHeld());
    for (size_t i = 0; i < facts_.all.size(); ++i) {
      if (!own_.owed_since[i] && (own_.held[i] || IsDue(i))) {
        own_.owed_since[i] = child_.last_change();
      }
      const Fact& fact = facts_.all[i];
      if (own_.held[i] || (!own_.owed_since[i] && !IsDueFromSibling(i))) continue;
      if (!IsInLedger(fact) && !IsDropped(fact) && !may_miss_loss_ &&
          !model_.IsDeleted(child_.name(), fact.datum)) {
        return Broken(machine_, "claims ", fact.datum, " of ", child_.name(), ", and lacks it");
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status ReadHeld() {
    const std::vector<bool> was_held =
        std::exchange(own_.held, std::vector(facts_.all.size(), false));
    const std::set<uint64_t> knew = std::exchange(own_.deletions, {});
    for (const Deletion& deletion : child_.state().decisions.deletions) {
      own_.deletions.insert(deletion.id());
    }
    if (!std::ranges::includes(own_.deletions, knew)) return Broken(machine_, "forgets a deletion");
    for (store::Part* part : PartsOf(child_)) {
      for (const Datum& datum : ReadData(child_, *part)) {
        const std::optional<size_t> number = facts_.Find(datum);
        if (!number || facts_.all[*number].datum != datum || own_.held[*number]) {
          return Broken(machine_, "holds a wrong or second ", datum, " of ", child_.name());
        }
        if ((!Has(was_held, *number) && facts_.IsTakenBy(knew, datum)) ||
            (!child_.state().erasure.next && facts_.IsTakenBy(own_.deletions, datum))) {
          return Broken(machine_, "holds the deleted ", datum, " of ", child_.name());
        }
        own_.held[*number] = true;
        if (!Has(was_held, *number)) own_.held_since[*number] = child_.last_change();
      }
    }
    return absl::OkStatus();
  }

  bool IsDue(size_t number) const {
    if (upstream_ == nullptr || number >= upstream_->owed_since.size()) return false;
    const std::optional<Revision> since = upstream_->owed_since[number];
    const Revision complete = child_.replica().progress().complete_revision;
    const bool is_held = Has(upstream_->held, number) && upstream_->held_since[number] <= complete;
    return since && *since <= complete &&
           !model_.MayOverlook(machine_, facts_.all[number], is_held) &&
           !IsBeingCompared(facts_.all[number]);
  }

  // What is said of MayOverlook may come true before the comparison ends.
  bool IsBeingCompared(const Fact& fact) const {
    if (!model_.RecordOf(machine_).has_several_routes) return false;
    const store::Chart* chart = child_.catalog().FindChart(fact.chart).value();
    return chart != nullptr && std::ranges::any_of(chart->PartIds(), [&](PartId id) {
             const store::Part& part = *child_.catalog().Find(id).value();
             return std::ranges::any_of(part.ledger().wanted(), [&](const auto& span) {
               return span.value.recheck && span.range.Contains(fact.datum.time);
             });
           });
  }

  // The sibling has held it ever since the comparison that the store has finished.
  bool IsDueFromSibling(size_t number) const {
    if (facts_.all[number].datum.time <= model_.RecordOf(machine_).evicted_until) return false;
    return std::ranges::any_of(child_.state().siblings, [&](const auto& entry) {
      const store::SiblingMark& mark = entry.second;
      if (mark.revision == Revision{0}) return false;
      const Account& theirs = (*model_.runs_.at(mark.run))[child_.name()];
      return Has(theirs.held, number) && theirs.held_since[number] <= mark.revision;
    });
  }

  bool IsInLedger(const Fact& fact) const {
    return IsInGap(child_, fact.chart, fact.datum.time, [](GapReason) { return true; });
  }

  bool IsDropped(const Fact& fact) const {
    return child_.state().dropped.Overlaps(TimeRange::Closed(fact.datum.time, fact.datum.time));
  }

  Model& model_;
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

bool Model::Deleted::Takes(const Datum& datum) const {
  return metric.value_or(datum.metric) == datum.metric &&
         number.value_or(datum.number) == datum.number && range.Contains(datum.time);
}

bool Model::Facts::IsTakenBy(const std::set<uint64_t>& deletions, const Datum& datum) const {
  return std::ranges::any_of(deleted, [&](const Deleted& some) {
    return deletions.contains(some.id) && some.Takes(datum);
  });
}

void Model::Delete(const std::string& child, Deleted deleted) {
  facts_[child].deleted.push_back(std::move(deleted));
}

bool Model::IsDeleted(const std::string& child, const Datum& datum) {
  return std::ranges::any_of(facts_[child].deleted,
                             [&](const Deleted& some) { return some.Takes(datum); });
}

bool Model::KnowsDeleted(const Machine& machine, const std::string& child, const Datum& datum) {
  return facts_[child].IsTakenBy((*stores_[machine.name()].accounts)[child].deletions, datum);
}

void Model::AddRoute(Machine& sender, const Machine& receiver) {
  stores_[receiver.name()].senders.push_back(&sender);
}

void Model::AddSibling(Machine& lender, const Machine& asker) {
  stores_[asker.name()].siblings.push_back(&lender);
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
  const auto is_deleted = [&](const Datum& datum) {
    return KnowsDeleted(child, child.name(), datum);
  };
  const size_t refused = conflicts + std::ranges::count_if(data, is_deleted);
  if (result.total_refused() != refused ||
      result.stored + result.duplicates + refused != data.size()) {
    verdict_.Update(Broken(child, "miscounts a write"));
  }
  for (const Datum& datum : data) {
    if (!Holds(child, datum) && !is_deleted(datum))
      verdict_.Update(Broken(child, "confirms ", datum, ", and lacks it"));
  }
}

void Model::Restore(const Machine& machine, Accounts accounts) {
  stores_[machine.name()].accounts = std::make_shared<Accounts>(std::move(accounts));
}

std::set<const Machine*> Model::SourcesOf(const Machine& machine) {
  std::set<const Machine*> sources;
  for (std::vector<const Machine*> rest{&machine}; !rest.empty();) {
    const StoreModel& store = stores_[rest.back()->name()];
    rest.pop_back();
    for (const std::vector<Machine*>* peers : {&store.senders, &store.siblings}) {
      std::ranges::copy_if(*peers, std::back_inserter(rest),
                           [&](const Machine* peer) { return sources.insert(peer).second; });
    }
  }
  return sources;
}

bool Model::MayReportLoss(const Machine& machine) {
  return RecordOf(machine).has_removed ||
         std::ranges::any_of(SourcesOf(machine), [&](const Machine* source) {
           return RecordOf(*source).has_lost_data || RecordOf(*source).has_removed;
         });
}

// A parent that has lost the record of its source cannot tell that the source has gone back.
bool Model::MayMissLoss(const Machine& machine) {
  std::set<const Machine*> machines = SourcesOf(machine);
  machines.insert(&machine);
  return std::ranges::any_of(machines, [&](const Machine* receiver) {
    return RecordOf(*receiver).has_lost_records &&
           std::ranges::any_of(stores_[receiver->name()].senders, [&](const Machine* sender) {
             return RecordOf(*sender).has_lost_data;
           });
  });
}

// After a change of route, what the old way had whole is only compared. No gap comes of that if the
// new way lacks samples there, or if the store gives the comparison up.
bool Model::MayOverlook(const Machine& machine, const Fact& fact, bool is_held_upstream) {
  const Record& record = RecordOf(machine);
  return record.has_several_routes &&
         (!is_held_upstream || record.has_skipped || machine.config.window != Millis(0) ||
          fact.datum.time <= record.evicted_until);
}

bool Model::HasChosenToLack(const Machine& machine, const store::ChildStore* child,
                            const Fact& fact) {
  const Record& record = RecordOf(machine);
  const auto is_its_choice = [&](GapReason reason) {
    return (reason == GapReason::kOperator && record.has_skipped) ||
           (reason == GapReason::kOutsideWindow && machine.config.window != Millis(0)) ||
           (reason == GapReason::kReplicationOff && !machine.config.backfill);
  };
  return fact.datum.time <= record.evicted_until ||
         (child != nullptr && IsInGap(*child, fact.chart, fact.datum.time, is_its_choice));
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
    if (replication::UpstreamOf(child).forgotten) account = {.deletions = account.deletions};
    GAPLESS_RETURN_IF_ERROR(Audit(*this, machine, child, account).Run());

    bool reports_loss = !child.state().dropped.empty();
    for (store::Part* part : PartsOf(child)) {
      // A store may learn that a part is gone before it learns why.
      const auto may_take_part = [&](const Deleted& some) {
        return !some.metric || some.metric == part->chart().labels.Get(kNameLabel);
      };
      if (std::ranges::any_of(facts_[name].deleted, may_take_part)) continue;
      for (const auto& [range, reason] : part->ledger().absent()) {
        // The new way may not have heard of a span yet.
        reports_loss |= StateOf(reason) == GapState::kLost && reason != GapReason::kSourceChanged;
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
    GAPLESS_RETURN_IF_ERROR(CheckCopiedBy(machine, child));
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

// An operator lets a child go on the strength of this.
absl::Status Model::CheckCopiedBy(const Machine& machine, const replication::ChannelStatus& child) {
  const Account& own = (*stores_[machine.name()].accounts)[child.child];
  for (const Machine* sibling : stores_[machine.name()].siblings) {
    const Record& record = RecordOf(*sibling);
    if (std::ranges::count(child.copied_by, sibling->name()) == 0 || record.has_lost_data ||
        record.has_removed) {
      continue;
    }
    const Account& theirs = (*stores_[sibling->name()].accounts)[child.child];
    for (size_t i = 0; i < own.held.size(); ++i) {
      const Datum& datum = facts_[child.child].all[i].datum;
      if (!own.held[i] || Has(theirs.held, i) || IsDeleted(child.child, datum)) continue;
      return Broken(machine, "shows ", datum, " as copied by ", sibling->name());
    }
  }
  return absl::OkStatus();
}

absl::Status Model::CheckDeletions(const Machine& one, const Machine& other,
                                   const std::string& child) {
  if ((*stores_[one.name()].accounts)[child].deletions ==
      (*stores_[other.name()].accounts)[child].deletions) {
    return absl::OkStatus();
  }
  return Broken(one, "and ", other.name(), " know different deletions of ", child);
}

absl::Status Model::CheckCopy(const Machine& sender, Machine& receiver, const std::string& child) {
  // The sender may have come to answer for more since the receiver's last commit.
  GAPLESS_RETURN_IF_ERROR(CheckStore(receiver));
  const Account& theirs = (*stores_[sender.name()].accounts)[child];
  const Account& own = (*stores_[receiver.name()].accounts)[child];
  const store::ReadView view = receiver.store().Read().value();
  const store::ChildStore& child_store = *view.Find(child);
  for (size_t i = 0; i < theirs.owed_since.size(); ++i) {
    const Fact& fact = facts_[child].all[i];
    if (!theirs.owed_since[i] || Has(own.held, i) || IsDeleted(child, fact.datum)) continue;
    if (i >= own.owed_since.size() || !own.owed_since[i]) {
      if (MayOverlook(receiver, fact, theirs.held[i])) continue;
      return Broken(receiver, "has not heard of ", fact.datum, " of ", child);
    }
    if (theirs.held[i] && !HasChosenToLack(receiver, &child_store, fact)) {
      return Broken(receiver, "never fetched ", fact.datum, " of ", child);
    }
  }
  return absl::OkStatus();
}

absl::Status Model::CheckSibling(const Machine& lender, Machine& asker, const std::string& child) {
  if (!asker.config.backfill) return absl::OkStatus();
  const Account& theirs = (*stores_[lender.name()].accounts)[child];
  const Account& own = (*stores_[asker.name()].accounts)[child];
  const store::ReadView view = asker.store().Read().value();
  for (size_t i = 0; i < theirs.held.size(); ++i) {
    const Fact& fact = facts_[child].all[i];
    if (theirs.held[i] && !Has(own.held, i) && !HasChosenToLack(asker, view.Find(child), fact)) {
      return Broken(asker, "never got ", fact.datum, " of ", child, " from ", lender.name());
    }
  }
  return absl::OkStatus();
}

}  // namespace gapless
