#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "common/replication/protocol.h"
#include "common/replication/referrals.h"
#include "common/store/child_store.h"

namespace gapless::replication {

using SpanSet = IntervalMap<bool>;

// Past a ledger's limit on spans, the nearest are joined.
void AddSpan(TimeRange range, SpanSet& spans);

// How a parent stands with one child, as it tells its siblings. gapless.v1.Standing explains each
// field.
struct Standing {
  // `referrals` are those of its subscription, if it has one.
  static Standing Of(const store::ChildStore& child, const Referrals* referrals);
  static absl::StatusOr<Standing> From(const v1::Standing& message);
  void Put(v1::Standing& message) const;

  // The upstream's revision up to which this parent's ledgers answer for every sample, if `own`
  // follows the same history of the same upstream.
  std::optional<Revision> RevisionFor(const store::ChildStore& own) const;
  // Likewise for one of `own`'s parts. This parent may have come further with the priority parts.
  std::optional<Revision> RevisionFor(const store::ChildStore& own, const store::Part& part) const;
  bool Hears(bool is_priority) const {
    return reach == Referrals::Reach::kAll || (is_priority && reach == Referrals::Reach::kPriority);
  }

  RunId run{};
  Revision revision{};
  Revision seals{};
  Labels labels;
  std::vector<StoreId> path;
  TimeRange extent;
  Time complete_until;
  Time pending_after = kAllTime.before;
  IntervalMap<store::Dropped> nameless;
  store::Sources sources;
  Referrals::Reach reach = Referrals::Reach::kNone;

  std::optional<StoreId> upstream;
  History upstream_runs;
  Revision complete{};
  Revision priority{};
  Revision seen{};
};

}  // namespace gapless::replication
