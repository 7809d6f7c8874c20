#include "common/store/repair/rebuild.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "common/store/format/load.h"
#include "common/store/format/part_records.h"
#include "common/store/format/proto_fields.h"
#include "common/store/format/records.h"
#include "common/store/repair/block_survey.h"
#include "common/store/repair/repairer.h"
#include "common/tables/key_bytes.h"

namespace gapless::store {
namespace {

// For one commit.
constexpr size_t kRebuiltRecords = 4096;
constexpr size_t kRebuiltBytes = size_t{8} << 20;

std::string RebuildKey() { return StateKey{.kind = RecordKind::kRebuild}.Encode(); }

// A parent takes the time before a new store's start for lost. This store is new in name only, and
// records its own losses.
void DateFromFirstSample(const ChildStores& children, StoreState& store_state) {
  Time& started = store_state.runs.front().started;
  for (const auto& [name, child] : children) {
    if (!child.extent().empty()) started = std::min(started, child.extent().first());
  }
}

// A part whose deletion was lost may be back beside its successor, which has a higher id.
absl::Status DropSuperseded(ChildStore& child, const SavedDefinition& successor) {
  const Catalog& catalog = child.catalog();
  GAPLESS_ASSIGN_OR_RETURN(Part * same, catalog.FindPart(successor.labels, successor.number));
  if (same != nullptr) child.DropPart(*same, GapReason::kDamaged);
  for (const Labels& dimension : successor.dimensions) {
    GAPLESS_ASSIGN_OR_RETURN(const auto series, catalog.FindSeries({successor.labels, dimension}));
    if (series) child.DropPart(*series->part, GapReason::kDamaged);
  }
  return absl::OkStatus();
}

}  // namespace

class Rebuilder {
 public:
  Rebuilder(tables::Tables& tables, const RebuildOptions& options)
      : options_(options),
        contents_(tables, options.cache),
        buffer_(contents_.commit.buffer),
        loader_(contents_, &damage_) {
    // Sealing would join blocks across one that is lost, before that is noticed.
    contents_.cache.StopSealing();
  }

  absl::Status Run() {
    GAPLESS_RETURN_IF_ERROR(Begin());
    if (place_.stage() == pb::Rebuild::STAGE_BLOCKS) {
      GAPLESS_RETURN_IF_ERROR(CheckBlocks());
      GAPLESS_RETURN_IF_ERROR(Enter(pb::Rebuild::STAGE_CATALOG));
    }
    GAPLESS_RETURN_IF_ERROR(loader_.ReadCatalogs());
    if (place_.stage() == pb::Rebuild::STAGE_CATALOG) {
      if (place_.is_from_scratch()) GAPLESS_RETURN_IF_ERROR(AdoptParts());
      GAPLESS_RETURN_IF_ERROR(Enter(pb::Rebuild::STAGE_PARTS));
    }
    GAPLESS_RETURN_IF_ERROR(CheckParts());
    if (is_repair()) StageRepair(buffer_, place_.cause(), damage_, RangeOf(place_.lost()));
    buffer_.Delete(tables::Table::kState, RebuildKey());
    GAPLESS_RETURN_IF_ERROR(contents_.Commit());
    contents_.tables.NoteHolesRecorded();
    return absl::OkStatus();
  }

 private:
  bool is_repair() const {
    return !place_.cause().empty() || !damage_.holes.empty() || damage_.lost_last_commits;
  }

  // Goes on with a rebuild that was cut short, unless there has been more damage since.
  absl::Status Begin() {
    GAPLESS_ASSIGN_OR_RETURN(const auto saved, buffer_.Get(tables::Table::kState, RebuildKey()));
    if (!place_.ParseFromString(saved.value_or("")) ||
        !tables::DecodeDamage(place_.damage(), damage_).ok()) {
      damage_.DoubtEverything();
      place_.Clear();
    }
    GAPLESS_ASSIGN_OR_RETURN(const bool was_salvaged, TakeDamageRecords());
    bool has_new_holes = false;
    for (tables::KeyRange& hole : contents_.tables.SkipBadBlocks()) {
      if (std::ranges::count(damage_.holes, hole) > 0) continue;
      damage_.holes.push_back(std::move(hole));
      has_new_holes = true;
    }
    if (!options_.cause.ok()) place_.set_cause(MessageOf(options_.cause));
    const bool is_format_1 = IsOfFormat1(buffer_).value_or(true);
    GAPLESS_RETURN_IF_ERROR(loader_.ReadChildren(options_.own_child));
    damage_.last_write = std::max(damage_.last_write, contents_.state.retention_time);
    if (place_.stage() != pb::Rebuild::STAGE_UNSPECIFIED && options_.cause.ok() && !was_salvaged &&
        !has_new_holes) {
      return absl::OkStatus();
    }

    // Without a salvage, it was the records themselves that made no sense.
    if (is_format_1 || !was_salvaged || damage_.Touches(tables::Table::kState) ||
        place_.is_from_scratch()) {
      place_.set_is_from_scratch(true);
      buffer_.DeleteRange({tables::Table::kState, StateKey::All(kDerivedKinds.front()).begin,
                           StateKey::All(kDerivedKinds.back()).end});
    }
    for (auto& [name, child] : contents_.children) child.EditState();
    StageIdentity(contents_.state, buffer_);
    return Enter(pb::Rebuild::STAGE_BLOCKS);
  }

  absl::StatusOr<bool> TakeDamageRecords() {
    const tables::KeyRange keys = tables::kDamageKeys.All();
    bool has_any = false;
    GAPLESS_RETURN_IF_ERROR(buffer_.Scan(keys, [&](auto /*key*/, std::string_view value) {
      if (!tables::DecodeDamage(value, damage_).ok()) damage_.DoubtEverything();
      return has_any = true;
    }));
    if (!has_any) return false;
    buffer_.DeleteRange(keys);
    // The findings of an earlier salvage may be among what a later one lost.
    if (damage_.Touches(keys) || damage_.Touches(StateKey::All(RecordKind::kRebuild))) {
      damage_.DoubtEverything();
    }
    return true;
  }

  absl::Status Enter(pb::Rebuild::Stage stage) {
    place_.set_stage(stage);
    return Commit("");
  }

  absl::Status Commit(std::string next_key) {
    if (is_repair() && !options_.may_repair) {
      return absl::FailedPreconditionError("the store is damaged, and cannot be written");
    }
    place_.set_next_key(std::move(next_key));
    place_.set_damage(is_repair() ? tables::EncodeDamage(damage_) : "");
    buffer_.Put(tables::Table::kState, RebuildKey(), place_.SerializeAsString());
    return contents_.Commit();
  }

  // By the sizes of `all` and of what is left of it.
  void Report(std::string_view stage, const tables::KeyRange& all) {
    if (!options_.report) return;
    const auto left = static_cast<double>(
        buffer_.EstimateBytes({all.table, std::max(all.begin, place_.next_key()), all.end}));
    options_.report(
        is_repair() ? RebuildNeed::kRepair : RebuildNeed::kMigration, stage,
        1 - left / std::max({static_cast<double>(buffer_.EstimateBytes(all)), left, 1.0}));
  }

  // Gives `take` each entry of `all` from the saved place on, and commits after every few.
  absl::Status ForEach(std::string_view stage, const tables::KeyRange& all,
                       absl::FunctionRef<absl::Status(const tables::Entry&)> take) {
    while (true) {
      Report(stage, all);
      std::vector<tables::Entry> entries;
      size_t bytes = 0;
      const auto gather = [&](std::string_view key, std::string_view value) {
        entries.push_back({std::string(key), std::string(value)});
        bytes += value.size();
        return entries.size() < kRebuiltRecords && bytes < kRebuiltBytes;
      };
      GAPLESS_RETURN_IF_ERROR(
          buffer_.Scan({all.table, std::max(all.begin, place_.next_key()), all.end}, gather));
      if (entries.empty()) return absl::OkStatus();
      for (const tables::Entry& entry : entries) GAPLESS_RETURN_IF_ERROR(take(entry));
      GAPLESS_RETURN_IF_ERROR(Commit(entries.back().key + '\0'));
    }
  }

  absl::Status CheckBlocks() {
    const tables::KeyRange all{tables::Table::kBlocks, "", BlockKey::All(kNameBackups).begin};
    return ForEach("blocks", all, [&](const tables::Entry& entry) {
      const auto key = BlockKey::Decode(entry.key);
      ChildStore* child = key ? loader_.FindChild(key->child) : nullptr;
      if (child == nullptr) {
        buffer_.Delete(tables::Table::kBlocks, entry.key);
        return absl::OkStatus();
      }
      if (key->part >= child->state().next_part_id) {
        child->EditState().next_part_id = After(key->part);
      }
      return place_.is_from_scratch() ? AdoptBlock(buffer_, *key, entry.value, damage_)
                                      : DropIfStray(buffer_, *key, entry.value, damage_);
    });
  }

  absl::Status AdoptParts() {
    const tables::KeyRange all{tables::Table::kState,
                               StateKey::All(RecordKind::kPartDefinition).begin,
                               StateKey::All(RecordKind::kPartState).end};
    return ForEach("catalog", all, [&](const tables::Entry& entry) {
      const auto key = StateKey::Decode(entry.key);
      ChildStore* child = key ? loader_.FindChild(key->child) : nullptr;
      if (child != nullptr && key->kind == RecordKind::kPartDefinition) {
        return AdoptPart(*child, static_cast<PartId>(key->number), entry);
      }
      if (child == nullptr || !child->catalog().Has(static_cast<PartId>(key->number))) {
        loader_.Reject(entry.key);
      }
      return absl::OkStatus();
    });
  }

  absl::Status AdoptPart(ChildStore& child, PartId id, const tables::Entry& entry) {
    absl::StatusOr<SavedDefinition> definition = DecodeDefinition(entry.value);
    if (absl::IsDataLoss(definition.status())) {
      loader_.Reject(entry.key);
      return absl::OkStatus();
    }
    GAPLESS_RETURN_IF_ERROR(definition.status());
    const std::string state_key = StateKey{RecordKind::kPartState, child.id(), Raw(id)}.Encode();
    GAPLESS_ASSIGN_OR_RETURN(const auto record, buffer_.Get(tables::Table::kState, state_key));
    if (!record || !DecodePartState(*record).ok()) {
      if (record) loader_.Reject(state_key);
      buffer_.Put(tables::Table::kState, state_key, "");
    }
    GAPLESS_ASSIGN_OR_RETURN(SavedPartState state, child.ReadState(id));
    // The record of the counters may be older than the others.
    Revision& revision = contents_.state.revision;
    revision = std::max({revision, definition->revision, state.revision, state.sealed_revision});
    if (id >= child.state().next_part_id) child.EditState().next_part_id = After(id);
    if (damage_.Touches(tables::Table::kState)) {
      GAPLESS_RETURN_IF_ERROR(DropSuperseded(child, *definition));
    }
    child.dirty_.MarkEdited();
    return child.catalog_.Adopt(id, *std::move(definition), std::move(state)).status();
  }

  absl::Status CheckParts() {
    GAPLESS_RETURN_IF_ERROR(loader_.ReplayLogs());
    StoreState& state = contents_.state;
    std::map<ChildId, ChildStore*> children;
    for (auto& [name, child] : contents_.children) {
      state.revision = std::max(state.revision, child.last_change());
      children[child.id()] = &child;
    }
    if (is_repair()) {
      // Peers may have seen revisions and part ids that are about to be used again.
      if (damage_.Touches(tables::Table::kState)) state.runs.clear();
      options_.begin_run(state);
      if (state.runs.size() == 1) DateFromFirstSample(contents_.children, state);
      StageIdentity(state, buffer_);
    }
    const StateKey from = StateKey::Decode(place_.next_key()).value_or(StateKey());
    for (auto it = children.lower_bound(from.child); it != children.end(); ++it) {
      GAPLESS_RETURN_IF_ERROR(
          CheckChild(*it->second, static_cast<PartId>(it->first == from.child ? from.number : 0)));
    }
    return absl::OkStatus();
  }

  absl::Status CheckChild(ChildStore& child, PartId from) {
    Repairer repairer(child, damage_);
    const auto commit = [&](ChildId next_child, PartId next) {
      PutSpan(RangeOf(place_.lost()).Hull(repairer.lost()), *place_.mutable_lost());
      return Commit(StateKey{RecordKind::kPartDefinition, next_child, Raw(next)}.Encode());
    };
    while (true) {
      Report("parts", StateKey::All(RecordKind::kPartDefinition));
      const PartSet ids = child.catalog().Select(AnyPart, from, kRebuiltRecords);
      if (ids.empty()) break;
      for (const PartId id : ids) {
        GAPLESS_ASSIGN_OR_RETURN(Part * part, child.catalog().Find(id));
        GAPLESS_ASSIGN_OR_RETURN(const auto whole_until, loader_.WholeUntil(child, *part));
        GAPLESS_ASSIGN_OR_RETURN(const IntactBlocks intact,
                                 place_.is_from_scratch()
                                     ? CountBlocks(buffer_, child.id(), *part, damage_)
                                     : CheckInHoles(buffer_, child.id(), *part, damage_.holes));
        repairer.Repair(*part, intact, whole_until);
        from = After(id);
      }
      GAPLESS_RETURN_IF_ERROR(repairer.WantFromOtherParts());
      GAPLESS_RETURN_IF_ERROR(commit(child.id(), from));
    }
    for (std::optional<PartId> next = PartId{}; next && is_repair();) {
      TimeRange dropped;
      GAPLESS_ASSIGN_OR_RETURN(next, DropOrphans(buffer_, child, *next, dropped));
      if (damage_.Touches(tables::Table::kState)) repairer.RecordNameless(dropped);
      GAPLESS_RETURN_IF_ERROR(commit(child.id(), from));
    }
    if (is_repair()) GAPLESS_RETURN_IF_ERROR(repairer.Finish(loader_.LossesOf(child)));
    return commit(ChildId{Raw(child.id()) + 1}, {});
  }

  const RebuildOptions& options_;
  Contents contents_;
  tables::WriteBuffer& buffer_;
  tables::Damage damage_;
  Loader loader_;
  pb::Rebuild place_;
};

absl::StatusOr<RebuildNeed> FindRebuildNeed(tables::Tables& tables) {
  tables::FrozenReader reader(tables);
  GAPLESS_ASSIGN_OR_RETURN(const auto damage, reader.First(tables::kDamageKeys.All()));
  if (damage) return RebuildNeed::kRepair;
  GAPLESS_ASSIGN_OR_RETURN(const auto saved, reader.Get(tables::Table::kState, RebuildKey()));
  if (saved) {
    const auto place = Parse<pb::Rebuild>(*saved);
    return place.ok() && place->damage().empty() && place->cause().empty() ? RebuildNeed::kMigration
                                                                           : RebuildNeed::kRepair;
  }
  GAPLESS_ASSIGN_OR_RETURN(const bool is_format_1, IsOfFormat1(reader));
  return is_format_1 ? RebuildNeed::kMigration : RebuildNeed::kNone;
}

absl::Status Rebuild(tables::Tables& tables, const RebuildOptions& options) {
  return Rebuilder(tables, options).Run();
}

}  // namespace gapless::store
