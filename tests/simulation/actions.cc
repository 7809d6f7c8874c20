#include <algorithm>
#include <sstream>

#include "common/base/status.h"
#include "common/replication/receive/commands.h"
#include "common/replication/upstream.h"
#include "common/store/child_store.h"
#include "tests/simulation/simulation.h"
#include "tests/support/parts.h"

namespace gapless {
namespace {

// Only a fault that the simulation has injected may fail an edit.
void ExpectNoOtherError(const absl::Status& status) {
  GAPLESS_CHECK(status.ok() || absl::IsUnavailable(status) || absl::IsNotFound(status) ||
                absl::IsDataLoss(status));
}

}  // namespace

// Each run has only some kinds of fault, so that one kind does not excuse the harm of another.
std::vector<Simulation::Action> Simulation::RollActions() {
  const auto sometimes = [&](int one_in, int weight) { return dice_.OneIn(one_in) ? weight : 0; };
  const int restores = sometimes(3, 3);
  const int bundles = sometimes(3, 4);
  const int deletions = sometimes(3, 3);
  return {
      {20, &Simulation::Collect},
      {sometimes(4, 2), &Simulation::CollectBurst},
      {5, &Simulation::CollectLate},
      {dice_.OneOf({0, 4, 12}), &Simulation::Import},
      {3, &Simulation::ChangeCharts},
      {sometimes(3, 2), &Simulation::StepClock},
      {dice_.OneOf({0, 2, 6}), &Simulation::SealSome},
      {sometimes(3, 4), &Simulation::EvictSome},
      {dice_.OneOf({6, 20}), &Simulation::Revive},
      {dice_.OneOf({0, 3, 6}), &Simulation::CutLink},
      {sometimes(2, 3), &Simulation::Stall},
      {sometimes(4, 1), &Simulation::BreakCompressor},
      {sometimes(2, 2), &Simulation::Crash},
      {sometimes(2, 3), &Simulation::FailWrite},
      {restores, &Simulation::TakeBackup},
      {restores, &Simulation::RestoreBackup},
      {sometimes(4, 1), &Simulation::Wipe},
      {sometimes(4, 2), &Simulation::DamageBlocks},
      {sometimes(6, 1), &Simulation::DamageState},
      {sometimes(4, 3), &Simulation::SpoilBlocks},
      {sometimes(3, 3), &Simulation::SlowDisk},
      {sometimes(3, 8), &Simulation::KeepHouse},
      {sometimes(4, 1), &Simulation::PurgeSome},
      {sometimes(4, 3), &Simulation::PauseOrResume},
      {sometimes(4, 3), &Simulation::SkipSome},
      {sometimes(4, 3), &Simulation::ResyncSome},
      {sometimes(6, 1), &Simulation::ForgetChild},
      {deletions, &Simulation::DeleteSome},
      {2 * deletions, &Simulation::EraseSome},
      {has_link_policies_ ? 3 : 0, &Simulation::SwitchMetering},
      {has_shards_ ? 2 : 0, &Simulation::Reshard},
      {has_siblings_ ? sometimes(4, 1) : 0, &Simulation::CloseSite},
      {rerouted_ != nullptr ? 3 : 0, &Simulation::ChangeRoute},
      {bundles, &Simulation::MakeBundle},
      {bundles, &Simulation::CarryBundle},
      {bundles, &Simulation::CarryReceipt},
  };
}

void Simulation::Remark(const Machine& machine, std::string_view what) {
  if (transcript_) transcript_->Remark(absl::StrCat(machine.name(), " ", ToAbsl(what)));
}

Simulation::Copy Simulation::SomeReplica() {
  Route& route = dice_.Pick(routes_);
  return {*route.receiver, dice_.Pick(route.children)};
}

Simulation::Copy Simulation::SomeCopy() {
  if (dice_.OneIn(2)) return SomeReplica();
  Machine& child = *dice_.Pick(children_);
  return {child, child.name()};
}

TimeRange Simulation::SomeRange(const std::string& child) {
  if (dice_.OneIn(2)) return kAllTime;
  const Time a = workloads_.at(child).SomeTime();
  const Time b = workloads_.at(child).SomeTime();
  return {std::min(a, b), std::max(a, b)};
}

void Simulation::Write(Machine& child, std::vector<Datum> data, Time live_after) {
  if (!child.is_up() || data.empty()) return;
  child.wall_clock = workloads_.at(child.name()).clock();
  model_.Expect(child.name(), data);
  if (dice_.OneIn(8)) data.push_back(Datum(dice_.Pick(data)));
  size_t conflicts = 0;
  std::ostringstream remark;
  for (Datum& datum : data) {
    if (transcript_) remark << " " << datum;
    if (!model_.Holds(child, datum) || model_.KnowsDeleted(child, child.name(), datum) ||
        !dice_.OneIn(4)) {
      continue;
    }
    datum.bits ^= 1;
    ++conflicts;
  }
  Remark(child, "writes" + remark.str());
  const auto result = child.Write(data, live_after);
  ExpectNoOtherError(result.status());
  if (result.ok()) model_.Confirm(child, data, *result, conflicts);
}

void Simulation::Collect() {
  Machine& child = *dice_.Pick(children_);
  Write(child, workloads_.at(child.name()).NextRow(), Time());
}

// Overflows small buffers.
void Simulation::CollectBurst() {
  Machine& child = *dice_.Pick(children_);
  for (int rows = dice_.Between(5, 40); rows > 0; --rows) {
    Write(child, workloads_.at(child.name()).NextRow(), Time());
  }
}

void Simulation::CollectLate() {
  Machine& child = *dice_.Pick(children_);
  Workload& workload = workloads_.at(child.name());
  Write(child, workload.Stragglers(), workload.clock() - 4 * interval_);
}

void Simulation::Import() {
  Machine& child = *dice_.Pick(children_);
  Workload& workload = workloads_.at(child.name());
  const Time live_after = dice_.OneOf({Time(), workload.clock(), workload.clock()});
  Write(child, workload.History(), live_after);
}

void Simulation::ChangeCharts() { workloads_.at(dice_.Pick(children_)->name()).ChangeCharts(); }

void Simulation::StepClock() {
  workloads_.at(dice_.Pick(children_)->name()).StepClock();
  Machine& parent = SomeReplica().machine;
  parent.wall_clock += std::chrono::hours(dice_.OneOf({-1, 1, 24 * 365}));
}

void Simulation::Edit(Copy copy, std::string_view what,
                      const std::function<absl::Status(store::ChildStore&)>& edit) {
  if (!copy.machine.is_up()) return;
  Remark(copy.machine, absl::StrCat(ToAbsl(what), " ", copy.child));
  absl::Status status = copy.machine.Edit(copy.child, edit);
  // Its commit may be the first to meet a bad sector. An operator would then try again.
  while (is_mending_ && absl::IsDataLoss(status)) {
    copy.machine.Recover();
    status = copy.machine.Edit(copy.child, edit);
  }
  ExpectNoOtherError(status);
}

void Simulation::Command(Copy copy, std::string_view what,
                         const std::function<void(store::ChildStore&)>& command) {
  Edit(copy, what, [&](store::ChildStore& child) {
    command(child);
    return absl::OkStatus();
  });
}

void Simulation::SealSome() {
  Edit(SomeCopy(), "seals",
       [&](store::ChildStore& child) { return child.Seal(dice_.OneOf({1, 10, 10000})).status(); });
}

void Simulation::EvictSome() {
  const Copy copy = SomeCopy();
  const Time until = workloads_.at(copy.child).SomeTime();
  const GapReason reason = dice_.OneOf({GapReason::kExpired, GapReason::kEvicted});
  Edit(copy, "evicts " + ToText({Time(), until}) + " of", [&](store::ChildStore& child) {
    Model::Record& record = model_.RecordOf(copy.machine);
    record.has_removed = true;
    record.evicted_until = std::max(record.evicted_until, until);
    if (reason == GapReason::kExpired) {
      copy.machine.transaction().SetRetentionTime(std::max(
          child.store_state().retention_time, until + copy.machine.config.retention.usual()));
    }
    const store::EvictionLimits limits{dice_.OneOf<size_t>({1, 1000, 1000}),
                                       dice_.OneOf<size_t>({0, 500, 100'000})};
    return child.Evict(store::Cutoff::At(until), reason, limits).status();
  });
}

void Simulation::Revive() {
  for (Machine& machine : cluster_.machines()) {
    if (dice_.OneIn(2)) machine.Recover();
    if (machine.is_up() || IsClosed(machine.name()) || dice_.OneIn(3)) continue;
    if (dice_.OneIn(3)) machine.housekeeping = RollLimits();
    Remark(machine, "starts");
    machine.config.catch_up =
        dice_.OneOf({replication::CatchUp::kLiveFirst, replication::CatchUp::kInOrder,
                     replication::CatchUp::kNewestFirst});
    if (!machine.config.offers_all_children && dice_.OneIn(2)) RollLinkPolicy(machine);
    machine.Start();
  }
  for (Route* route : RoutesInUse()) {
    if (dice_.OneIn(3)) continue;
    Dial(*route, RollLink());
  }
}

void Simulation::CutLink() {
  const std::vector<Route*> routes = RoutesInUse();
  Cut(*dice_.Pick(routes));
}

// Each end finds out in its own time, and is half open until then.
void Simulation::Cut(const Route& route) {
  if (route.connection == nullptr) return;
  Remark(*route.sender, "is cut off from " + route.receiver->name());
  for (Endpoint* end : {&route.connection->sender, &route.connection->receiver}) {
    end->Cut(dice_.OneOf({Millis(0), Millis(0), Millis(30), replication::kSilenceTimeout}));
  }
}

void Simulation::Stall() {
  Machine& machine = dice_.Pick(cluster_.machines());
  Remark(machine, "stalls");
  machine.Stall(Millis(dice_.OneOf({5, 200, 5000})));
}

void Simulation::SlowDisk() {
  Machine& machine = dice_.Pick(cluster_.machines());
  machine.sync_time = Millis(dice_.OneOf({0, 1, 50, 4000}));
  Remark(machine, absl::StrCat("takes ", machine.sync_time.count(), " ms to sync"));
}

void Simulation::BreakCompressor() {
  Machine& machine = dice_.Pick(cluster_.machines());
  machine.compressor_fails = !machine.compressor_fails;
}

void Simulation::Crash() {
  Machine& machine = dice_.Pick(cluster_.machines());
  Remark(machine, "crashes");
  machine.Crash(dice_.OneOf({Millis(0), replication::kSilenceTimeout}));
}

void Simulation::FailWrite() {
  using enum MemoryDisk::Outcome;
  Machine& machine = dice_.Pick(cluster_.machines());
  Remark(machine, "will fail a write");
  machine.write_fault = {dice_.Between(0, 6), dice_.OneOf({kFailedAndLost, kFailedButKept}),
                         !dice_.OneIn(3)};
}

void Simulation::TakeBackup() {
  Machine& machine = dice_.Pick(cluster_.machines());
  std::vector<Backup>& backups = backups_[machine.name()];
  Remark(machine, absl::StrCat("takes backup ", backups.size()));
  backups.push_back({machine.disk, model_.AccountsOf(machine)});
}

void Simulation::Replace(Machine& machine, const Backup& backup) {
  machine.Crash();
  machine.disk = backup.disk;
  model_.Restore(machine, backup.accounts);
  model_.RecordOf(machine).has_lost_data = true;
  if (dice_.OneIn(2) && !IsClosed(machine.name())) machine.Start();
}

void Simulation::RestoreBackup() {
  Machine& machine = dice_.Pick(cluster_.machines());
  std::vector<Backup>& backups = backups_[machine.name()];
  if (backups.empty()) return;
  const Backup& backup = dice_.Pick(backups);
  Remark(machine, absl::StrCat("restores backup ", &backup - backups.data()));
  Replace(machine, backup);
}

void Simulation::Wipe() {
  Machine& machine = dice_.Pick(cluster_.machines());
  Remark(machine, "is wiped");
  Replace(machine, {});
}

void Simulation::DamageBlocks() {
  Machine& machine = dice_.Pick(cluster_.machines());
  Remark(machine, "loses blocks");
  machine.Crash();
  const auto keys = static_cast<int>(machine.disk.table(tables::Table::kBlocks).size());
  machine.disk.Damage(tables::Table::kBlocks, dice_.Between(0, keys), dice_.OneOf({1, 1, 3, 100}));
  model_.RecordOf(machine).has_removed = true;
  if (dice_.OneIn(2) && !IsClosed(machine.name())) machine.Start();
}

// They fail only once they are read.
void Simulation::SpoilBlocks() {
  Machine& machine = dice_.Pick(cluster_.machines());
  const MemoryDisk::Map& blocks = machine.disk.table(tables::Table::kBlocks);
  if (blocks.empty()) return;
  Remark(machine, "gets a bad sector");
  auto it = std::next(blocks.begin(), dice_.Between(0, static_cast<int>(blocks.size()) - 1));
  for (int left = dice_.OneOf({1, 1, 3}); left > 0 && it != blocks.end(); --left, ++it) {
    machine.disk.unreadable.insert(it->first);
  }
  model_.RecordOf(machine).has_removed = true;
}

// The ledger itself may be among what is lost, so the store answers only for what it is left with.
void Simulation::DamageState() {
  Machine& machine = dice_.Pick(cluster_.machines());
  Remark(machine, "loses records");
  Backup damaged{.disk = machine.disk};
  const auto keys = static_cast<int>(damaged.disk.table(tables::Table::kState).size());
  damaged.disk.Damage(tables::Table::kState, dice_.Between(0, keys), dice_.OneOf({1, 1, 3, 100}));
  model_.RecordOf(machine).has_removed = true;
  model_.RecordOf(machine).has_lost_records = true;
  Replace(machine, damaged);
}

void Simulation::PauseOrResume() {
  Command(SomeReplica(), "pauses or resumes", [](store::ChildStore& child) {
    replication::SetPaused(child, !replication::UpstreamOf(child).paused);
  });
}

void Simulation::SkipSome() {
  const Copy copy = SomeReplica();
  const TimeRange range = SomeRange(copy.child);
  model_.RecordOf(copy.machine).has_skipped = true;
  Command(copy, "skips " + ToText(range) + " of", [&](store::ChildStore& child) {
    for (store::Part* part : PartsOf(child)) replication::Skip(child, *part, range);
  });
}

void Simulation::ResyncRange(Copy copy, TimeRange range) {
  Command(copy, "resyncs " + ToText(range) + " of", [&](store::ChildStore& child) {
    range.after = std::max(
        range.after, child.store_state().retention_time - copy.machine.config.retention.usual());
    replication::Readmit(child, range);
    for (store::Part* part : PartsOf(child)) replication::Refetch(child, *part, range);
  });
}

void Simulation::ResyncSome() {
  const Copy copy = SomeReplica();
  ResyncRange(copy, SomeRange(copy.child));
}

void Simulation::DeleteSome() {
  const Copy copy = SomeCopy();
  Model::Deleted deleted{.id = dice_.Bits(), .range = SomeRange(copy.child)};
  deleted.range.before = std::min(deleted.range.before, workloads_.at(copy.child).clock());
  std::vector<Matcher> matchers;
  if (!dice_.OneIn(4)) {
    deleted.metric = dice_.OneOf({"m1", "m1", "m2", "wide"});
    matchers.push_back({std::string(kNameLabel), MatchOperator::kEqual, *deleted.metric});
  }
  if (!deleted.metric || dice_.OneIn(2)) {
    deleted.number = dice_.Between(0, 2);
    matchers.push_back({"n", dice_.OneOf({MatchOperator::kEqual, MatchOperator::kRegex}),
                        std::to_string(*deleted.number)});
  }
  if (deleted.range.empty()) return;
  model_.Delete(copy.child, deleted);
  const Decisions decisions{{Deletion::Of(deleted.id, deleted.range, {matchers}).value()}};
  Command(copy,
          absl::StrCat("deletes ", deleted.metric.value_or("any"),
                       " n=", deleted.number.value_or(-1), " ", ToText(deleted.range), " of"),
          [&](store::ChildStore& child) { child.Decide(decisions); });
}

void Simulation::EraseSome() {
  Machine& machine = dice_.Pick(cluster_.machines());
  Remark(machine, "erases");
  machine.Erase(/*cleans_files=*/dice_.OneIn(2));
}

void Simulation::ForgetChild() {
  const Copy copy = SomeReplica();
  model_.RecordOf(copy.machine).has_lost_data = true;
  Command(copy, "forgets", replication::Forget);
}

}  // namespace gapless
