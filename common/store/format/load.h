#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/store/contents.h"
#include "common/tables/damage.h"

namespace gapless::store {

// Reads into empty `contents` what a store keeps in memory, and replays the log. It reads no block,
// and of the parts only those that are unindexed, active or in the log.
absl::Status LoadContents(Contents& contents);

// What a damaged log lacks of one child.
struct LogLosses {
  // Some records may be missing between these two revisions.
  struct Break {
    Revision last{};
    Revision next{};
  };
  // Of a part that has rows in the log.
  struct Check {
    size_t breaks = 0;  // It has been checked against this many.
    std::optional<Time> whole_until;
  };

  std::vector<Break> breaks;
  absl::flat_hash_map<PartId, Check> checks;
  // Contains the samples that were found without a part or a series.
  TimeRange nameless;
};

// The steps of LoadContents, for a rebuild to take one at a time.
class Loader {
 public:
  // Without `damage`, the first record that makes no sense is an error. With it, the record's
  // deletion is staged and its key added to the holes.
  Loader(Contents& contents, tables::Damage* damage) : contents_(contents), damage_(damage) {}

  // `own_child` is the child that the store collects, if any.
  absl::Status ReadChildren(const std::string& own_child);
  absl::Status ReadCatalogs();
  absl::Status ReplayLogs();

  ChildStore* FindChild(ChildId id) const;
  void Reject(std::string_view key);

  const LogLosses& LossesOf(const ChildStore& child) { return losses_[child.id()]; }
  // If the part may have had rows in the missing records, it is whole up to this time. Ask before
  // the part is saved.
  absl::StatusOr<std::optional<Time>> WholeUntil(const ChildStore& child, const Part& part);

 private:
  using ReadRecord = absl::FunctionRef<absl::Status(const StateKey&, std::string_view)>;

  absl::Status ReadAll(RecordKind kind, ReadRecord read);
  absl::StatusOr<ChildStore*> ChildOf(const StateKey& key) const;
  absl::Status AddChild(ChildId id, const ChildState& state);
  absl::Status ReadNameBackups();
  void AddOwnChild(const std::string& name);
  absl::Status Replay(ChildStore& child, Revision revision, std::string_view value);
  absl::Status SkipNameless(const ChildStore& child, const Part* part, Time time);
  bool HasHoleBefore(const ChildStore& child, Revision next);

  Contents& contents_;
  tables::Damage* const damage_;
  std::map<ChildId, LogLosses> losses_;
  std::map<ChildId, ChildStore*> by_id_;
  std::map<ChildId, Revision> replayed_;
  // Of the parts of the child under way that the log has named: the rows up to here add nothing.
  absl::flat_hash_map<PartId, Revision> saved_until_;
  codec::FrameDecoder decoder_;
  bool rejected_last_ = false;
  bool has_replayed_ = false;
  // It is not the fault of the record at hand.
  absl::Status failed_load_;
};

}  // namespace gapless::store
