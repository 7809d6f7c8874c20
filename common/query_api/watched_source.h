#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/query_api/fleet.h"
#include "common/query_api/shortfall.h"
#include "common/query_api/store_source.h"
#include "common/replication/presence_board.h"

namespace gapless::query_api {

// The children that a request may see.
struct Audience {
  std::string only_child;             // Of a credential that is bound to one.
  std::vector<std::string> children;  // Of the parameter `child`. Every child, when empty.
};

// A StoreSource for one request, which notes what the answer lacks. Make one selection at a time.
//
//   WatchedSource source(fleet, {only_child}, now);
//   answer = query.Evaluate(source);
//   shortfalls = source.Finish();
class WatchedSource final : public promql::Source, private SelectionObserver {
 public:
  WatchedSource(const Fleet& fleet, Audience audience, Time now);
  WatchedSource(const WatchedSource&) = delete;
  WatchedSource& operator=(const WatchedSource&) = delete;

  absl::StatusOr<std::vector<promql::Batch>> Select(const Selector& selector,
                                                    const promql::Windows& windows,
                                                    Admit admit) override;

  // For a request that lists series or labels: notes what it lacks of the series that `selector`
  // chooses. Call it before the lookup.
  absl::Status WatchLookup(const Selector& selector, TimeRange range);

  // Call it once the samples are read, since some may have been lost after their selection.
  absl::StatusOr<std::vector<Shortfall>> Finish();
  // Finishes, and puts the texts before the other warnings.
  absl::Status AddWarnings(std::vector<std::string>& warnings);

 private:
  // A child as a selection found it.
  struct Seen {
    std::string child;
    store::PartSet parts;          // Those that were selected.
    bool has_unread_gaps = false;  // See NoteUnselectedGaps.
  };
  struct Selection {
    Selector selector;
    promql::Windows windows;
    bool is_lookup = false;
    std::vector<Seen> children;  // In order of name.
    // The last priority selectors met, and whether they choose all that this selector does.
    std::vector<std::vector<Matcher>> priority;
    bool is_within_priority = false;
  };

  void OnChild(const store::ChildStore& child, const promql::Windows& windows) override;
  void OnPart(const store::ChildStore& child, const store::Part& part, DimensionMask chosen,
              const promql::Windows& windows) override;

  void Note(Lack lack, std::string_view child, TimeRange span, const promql::Windows& windows);
  bool NoteUnselectedGaps(const store::ChildStore& child, const Selection& selection);
  void NoteUnheard(const Selection& selection);
  void NoteLedger(const store::ChildStore& child, const store::Part& part,
                  const promql::Windows& windows);
  absl::Status NoteUnreadGaps(const Selection& selection, const Seen& seen);
  absl::Status LookAgain(Selection& selection);

  const Fleet fleet_;
  const Time now_;
  const bool is_bound_;
  const replication::PresenceBoard::Unheard unheard_;
  std::optional<std::vector<std::string>> visible_;  // In order. Every child, without it.
  std::deque<StoreSource> sources_;                  // One for each of those.
  std::vector<Selection> selections_;
  ShortfallTally tally_;
};

}  // namespace gapless::query_api
