#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tests/support/cluster/cluster.h"

namespace gapless {

// Knows every sample that was ever written, and which of them each store must answer for: those
// that it has held, and those that its source answered for at its complete revision. After each
// step, it checks that each of them is held, deleted, or lies in a gap.
class Model final : public Observer {
 public:
  // What one store answers for, of one child. Each vector is by the sample's number.
  struct Account {
    std::vector<std::optional<Revision>> owed_since;
    std::vector<bool> held;
    std::vector<Revision> held_since;
    std::set<uint64_t> deletions;  // The ids of those that it knows.
  };
  using Accounts = std::map<std::string, Account>;

  // What the test has done to a machine, and so what its gaps may say.
  struct Record {
    bool has_lost_data = false;
    bool has_lost_records = false;
    bool has_skipped = false;
    bool has_removed = false;
    bool has_several_routes = false;
    // Since the last Resync of everything.
    Time evicted_until;
  };

  // The first broken promise.
  const absl::Status& verdict() const { return verdict_; }

  // `receiver` copies the children of `sender`.
  void AddRoute(Machine& sender, const Machine& receiver);
  // `asker` mends its copies from those of `lender`.
  void AddSibling(Machine& lender, const Machine& asker);
  // Call it before the samples are written.
  void Expect(const std::string& child, std::span<const Datum> data);
  bool Holds(const Machine& child, const Datum& datum);
  // Call it once they are. `conflicts` of them had another value than the stored one.
  void Confirm(const Machine& child, std::span<const Datum> data, const WriteResult& result,
               size_t conflicts);

  // What a deletion takes: the series of one metric or of all, with one number or with any.
  struct Deleted {
    uint64_t id = 0;
    std::optional<std::string> metric;
    std::optional<int> number;
    TimeRange range;
    bool Takes(const Datum& datum) const;
  };
  // Call it before any store is told.
  void Delete(const std::string& child, Deleted deleted);
  // By any deletion, or by one that `machine` knows.
  bool IsDeleted(const std::string& child, const Datum& datum);
  bool KnowsDeleted(const Machine& machine, const std::string& child, const Datum& datum);

  Record& RecordOf(const Machine& machine) { return stores_[machine.name()].record; }
  const Accounts& AccountsOf(const Machine& machine) { return *stores_[machine.name()].accounts; }
  // The machine's disk has been replaced.
  void Restore(const Machine& machine, Accounts accounts);

  void OnRest(Machine& machine) override;

  // For a cluster at rest: `receiver` has all that `sender` has, unless it chose not to.
  absl::Status CheckCopy(const Machine& sender, Machine& receiver, const std::string& child);
  // Likewise, both know the same deletions of the child.
  absl::Status CheckDeletions(const Machine& one, const Machine& other, const std::string& child);
  // Likewise, `asker` has all that its sibling has.
  absl::Status CheckSibling(const Machine& lender, Machine& asker, const std::string& child);

 private:
  struct Fact {
    Datum datum;
    Labels chart;
  };
  struct Facts {
    std::vector<Fact> all;
    absl::flat_hash_map<std::tuple<std::string, int, int64_t>, size_t> numbers;

    std::vector<Deleted> deleted;
    bool IsTakenBy(const std::set<uint64_t>& deletions, const Datum& datum) const;
    std::optional<size_t> Find(const Datum& datum) const;
  };
  struct StoreModel {
    std::shared_ptr<Accounts> accounts = std::make_shared<Accounts>();
    Record record;
    std::vector<Machine*> senders;
    std::vector<Machine*> siblings;
    std::tuple<RunId, uint64_t> checked;  // The run and its commits.
  };
  class Audit;

  // All from which data can come to `machine`, by any number of steps.
  std::set<const Machine*> SourcesOf(const Machine& machine);
  bool MayOverlook(const Machine& machine, const Fact& fact, bool is_held_upstream);
  bool HasChosenToLack(const Machine& machine, const store::ChildStore* child, const Fact& fact);
  bool MayMissLoss(const Machine& machine);
  bool MayReportLoss(const Machine& machine);
  absl::Status CheckStore(Machine& machine);
  absl::Status CheckStatus(Machine& machine);
  absl::Status CheckCopiedBy(const Machine& machine, const replication::ChannelStatus& child);

  absl::Status verdict_;
  std::map<std::string, Facts> facts_;
  std::map<std::string, StoreModel> stores_;
  // The accounts as each run left them, or as the runs that continued it have.
  std::map<RunId, std::shared_ptr<Accounts>> runs_;
};

}  // namespace gapless
