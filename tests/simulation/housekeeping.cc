#include <algorithm>

#include "common/maintenance/cap_marks.h"
#include "tests/simulation/broken.h"
#include "tests/simulation/simulation.h"
#include "tests/support/parts.h"

namespace gapless {
namespace {

// The samples of every child that are later than `after`, and not deleted.
size_t CountNewer(Model& model, Machine& machine, std::span<Machine* const> children, Time after) {
  size_t count = 0;
  machine.disk.reads_fail = false;
  for (const Machine* child : children) {
    count += std::ranges::count_if(machine.Read(child->name()), [&](const Datum& datum) {
      return datum.time > after && !model.IsDeleted(child->name(), datum);
    });
  }
  machine.disk.reads_fail = true;
  return count;
}

// How far the store has removed samples by its limits, or will not fetch them.
Time FloorOfAll(Machine& machine) {
  const store::ReadView view = machine.store().Read().value();
  Time floor = view.store_state().retention_time - machine.config.retention.usual();
  for (const auto& [name, child] : view.children()) {
    floor = std::max(floor, child.state().evicted_until);
    for (const auto& [range, dropped] : child.state().dropped) {
      if (IsUnwanted(dropped.reason)) floor = std::max(floor, range.before);
    }
    for (store::Part* part : PartsOf(child)) {
      for (const auto& [range, reason] : part->ledger().absent()) {
        const bool is_limit = reason == GapReason::kExpired || reason == GapReason::kEvicted ||
                              reason == GapReason::kTooOld;
        if (is_limit) floor = std::max(floor, range.before);
      }
    }
  }
  return floor;
}

}  // namespace

maintenance::HousekeepingOptions Simulation::RollLimits() {
  // Eviction starts at the cap less its headroom.
  constexpr uint64_t kTinyCap = maintenance::CapMarks::kMinHeadroomBytes + 3000;
  return {.retention = dice_.OneOf({0, 3, 15, 1000}) * interval_,
          .max_disk_bytes = dice_.OneOf<uint64_t>({0, 0, kTinyCap}),
          .names_retention = !dice_.OneIn(3),
          .names_max_disk = !dice_.OneIn(3)};
}

void Simulation::Housekeep(Machine& machine, bool purges) {
  machine.Recover();
  if (!machine.is_up()) return;
  Remark(machine, purges ? "purges" : "keeps house");
  machine.wall_clock = workloads_.at(dice_.Pick(children_)->name()).clock();
  Model::Record& record = model_.RecordOf(machine);
  record.has_removed = true;

  // No run lasts for three days, so only a Purge lets a limit remove more than the one before it.
  const bool is_remembered = !machine.disk.limits.empty();
  const maintenance::RememberedLimits limits =
      maintenance::RememberedLimits::Resolve(machine.disk, machine.housekeeping.asked());
  const maintenance::Limits& meant = purges ? limits.wanted : limits.in_force;
  const bool is_judged =
      meant.max_disk_bytes == 0 && machine.disk.unreadable.empty() && (is_remembered || !purges);
  const Time kept_after = ExpiredUntil(machine.wall_clock, meant.retention.usual());
  const size_t kept = CountNewer(model_, machine, children_, kept_after);

  // The model must see what the tick removes, so the process must outlive it.
  const std::optional<WriteFault> fault = std::exchange(machine.write_fault, std::nullopt);
  machine.KeepHouse();
  if (purges) machine.Purge();
  machine.write_fault = fault;

  record.evicted_until = std::max(record.evicted_until, FloorOfAll(machine));
  if (is_judged && CountNewer(model_, machine, children_, kept_after) < kept) {
    housekeeping_verdict_.Update(Broken(machine, "removed samples that its retention keeps"));
  }
}

}  // namespace gapless
