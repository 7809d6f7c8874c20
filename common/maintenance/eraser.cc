#include "common/maintenance/eraser.h"

#include <vector>

#include "common/base/status.h"
#include "common/maintenance/steps.h"

namespace gapless::maintenance {
namespace {

// For one transaction.
constexpr size_t kPartsPerStep = 1024;
constexpr size_t kRewrittenPerStep = size_t{1} << 20;
// A peer that lacks a deletion names its series again, and may be about to send other samples of
// them. Erasing the names at once would make it start afresh, over and over.
constexpr Millis kPauseBeforeErasingAgain = std::chrono::minutes(1);

}  // namespace

absl::StatusOr<bool> Eraser::Tick(Instant now, bool at_once) {
  std::vector<std::string> due;
  {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
    DropNotesOfRemoved(view.children(), notes_);
    for (const auto& [name, child] : view.children()) {
      if (!child.state().erasure.next) continue;
      Note& note = notes_[name];
      const uint64_t deletions = child.state().decisions.HashOfDeletions();
      if (note.deletions != deletions) {
        note = {deletions, now};
      } else if (std::exchange(note.is_done, false)) {
        note.due = now + kPauseBeforeErasingAgain;
      }
      if (at_once || note.due <= now) due.push_back(name);
    }
  }
  size_t steps = 0;
  for (const std::string& name : due) {
    for (bool& is_done = notes_[name].is_done; !is_done;) {
      if (++steps > kMaxStepsPerTick) return false;
      GAPLESS_ASSIGN_OR_RETURN(is_done, Step(name));
    }
  }
  return true;
}

absl::StatusOr<bool> Eraser::Step(const std::string& name) {
  bool is_done = true;
  size_t samples = 0;
  const auto erase_some = [&](store::ChildStore& child) -> absl::Status {
    if (!child.state().erasure.next) return absl::OkStatus();
    PartId next = *child.state().erasure.next;
    const store::PartSet ids = child.catalog().Select(store::AnyPart, next, kPartsPerStep);
    is_done = ids.size() < kPartsPerStep;
    size_t rewritten = 0;
    for (const PartId id : ids) {
      GAPLESS_ASSIGN_OR_RETURN(store::Part * part, child.catalog().Find(id));
      GAPLESS_ASSIGN_OR_RETURN(const store::Erased erased, child.Erase(*part, keeps_samples_));
      samples += erased.samples;
      rewritten += erased.rewritten;
      next = erased.is_done ? store::After(id) : id;
      if (erased.is_done && rewritten < kRewrittenPerStep) continue;
      is_done = false;
      break;
    }
    child.EditState().erasure.next = is_done ? std::nullopt : std::optional(next);
    return absl::OkStatus();
  };
  GAPLESS_RETURN_IF_ERROR(EditChild(store_, name, erase_some));
  erased_samples_ += samples;
  return is_done;
}

absl::Status Eraser::CleanFiles() {
  struct Leftovers {
    std::string child;
    store::ChildId id{};
    store::Erasure erasure;
  };
  std::vector<Leftovers> all;
  {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_.Read());
    for (const auto& [name, child] : view.children()) {
      const store::Erasure& erasure = child.state().erasure;
      if (!erasure.next && (erasure.has_samples_in_files || erasure.has_labels_in_files)) {
        all.push_back({name, child.id(), erasure});
      }
    }
  }
  bool must_reopen = false;
  for (const auto& [name, id, erasure] : all) {
    // Only the end of a whole pass deletes the log, and one may have been under way.
    for (int passes = 0; erasure.has_samples_in_files && passes < 2;) {
      GAPLESS_ASSIGN_OR_RETURN(const bool has_ended, SealStep(store_, name));
      passes += has_ended ? 1 : 0;
    }
    using enum store::RecordKind;
    for (const store::RecordKind kind : {kPartDefinition, kLog, kLabel, kName}) {
      GAPLESS_RETURN_IF_ERROR(store_.Reclaim(store::StateKey::All(kind, id)));
    }
    if (erasure.has_samples_in_files)
      GAPLESS_RETURN_IF_ERROR(store_.Reclaim(store::BlockKey::All(id)));
    must_reopen |= erasure.has_labels_in_files;
  }
  // RocksDB's manifest has the first and the last key of each file that it has had since it was
  // opened, and a key of the label index has a label.
  if (must_reopen) GAPLESS_RETURN_IF_ERROR(store_.Reopen());
  for (const Leftovers& cleaned : all) {
    GAPLESS_RETURN_IF_ERROR(EditChild(store_, cleaned.child, [](store::ChildStore& child) {
      child.EditState().erasure = {.next = child.state().erasure.next};
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

}  // namespace gapless::maintenance
