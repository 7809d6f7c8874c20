#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "common/base/time.h"

namespace gapless::forward {

// A parent that holds a child, as it stands for forwarding it to one receiver.
struct Candidate {
  bool is_active = false;
  bool is_owner = false;
  bool is_failing = false;
  bool is_fed = false;  // It hears from upstream, and so gets rows sooner than by a sibling.
  Time done_until;
  uint64_t rank = 0;
};

// Decides for one child whether this parent is to forward it. The siblings need not agree: two
// active ones repeat samples, and without an active one the samples wait.
class Election {
 public:
  // Before its first claim, a parent listens this long for the others.
  static constexpr Millis kListening = std::chrono::seconds(3);
  // An active parent keeps the child unless another has been fitter for this long. That is twice
  // the longest pause between its tries, so a receiver's own outage moves nothing.
  static constexpr Millis kPatience = std::chrono::seconds(10);

  explicit Election(Instant now) { Listen(now); }

  void Listen(Instant now) { listens_until_ = now + kListening; }
  bool is_listening(Instant now) const { return now < listens_until_; }

  // `others` are the siblings that are present.
  bool IsToBeActive(const Candidate& own, std::span<const Candidate> others, Instant now);

 private:
  Instant listens_until_;
  std::optional<Instant> wanted_since_;  // No sibling that is as fit has been active since.
};

}  // namespace gapless::forward
