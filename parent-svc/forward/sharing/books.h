#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/fingerprint.h"
#include "common/model/ids.h"
#include "parent-svc/forward/sharing/spans.h"

namespace gapless::forward {

// What a Share needs of the parent's store, the forwarder's store and the receiver's ledger. A
// sample is first wanted by the forwarder, then queued or left to a sibling, and then delivered.
class Books {
 public:
  // What outlasts a restart.
  struct Page {
    Spans unconfirmed;
    // Backfill from before this time may be a sibling's history.
    Time known_after = kAllTime.before;

    friend bool operator==(const Page&, const Page&) = default;
  };

  struct Progress {
    bool is_owned = false;
    Revision heard{};    // It moves while upstream sends.
    TimeRange extent;    // Of the child, as it was at the survey before.
    Time passed_until;   // Of that, nothing up to here is wanted or queued.
    Time expired_until;  // Retention keeps nothing up to here for its own sake.
    bool mends = false;
    std::vector<StoreId> copied;  // The siblings whose past the parent has.
  };
  using Survey = std::map<std::string, Progress, std::less<>>;

  enum class Urgency : uint8_t {
    kBacklog,
    kBeforeLiveRows,  // As far as a receiver that demands order could take it.
    kPinned,          // As the first, and never handed back.
  };

  virtual ~Books() = default;

  // These are slow, and stand still while the live lane waits for the receiver.
  virtual absl::StatusOr<Survey> TakeSurvey() = 0;
  // Of the parent's samples in each range.
  virtual absl::StatusOr<std::vector<Fingerprint>> Measure(const std::string& child,
                                                           std::span<const TimeRange> ranges) = 0;
  // Contains those of the parent's present samples that the forwarder is yet to come to.
  virtual absl::StatusOr<Spans> Wanted(const std::string& child) = 0;

  // Queues every series of the child in `spans`.
  virtual absl::Status Enqueue(const std::string& child, const Spans& spans, Urgency urgency) = 0;

  // These are quick. Edits become durable in their order, and before the forwarder's progress does.
  virtual std::map<std::string, Page> ReadPages() = 0;
  virtual void WritePage(const std::string& child, const Page& page) = 0;
  // What is queued or being sent. The second leaves out what is pinned or set aside.
  virtual Spans Queued(const std::string& child) = 0;
  virtual Spans Movable(const std::string& child) = 0;
  // Takes what is movable in `spans` off the queue, unless it is being sent.
  virtual void Dequeue(const std::string& child, const Spans& spans) = 0;
  // While the child is paused, nothing of its queue is begun.
  virtual void SetPaused(const std::string& child, bool is_paused) = 0;
};

}  // namespace gapless::forward
