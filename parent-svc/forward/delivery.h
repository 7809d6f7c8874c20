#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "parent-svc/forward/receiver_client.h"
#include "parent-svc/forward/receiver_options.h"
#include "parent-svc/forward/receiver_state.h"
#include "parent-svc/forward/span_list.h"

namespace gapless::forward {

// Starts the reason of each refusal that is the parent's own.
inline constexpr const char* kNotSent = "not sent: ";

// Delivers samples by remote write, and finds out whose fault a failed request is. Status codes do
// not tell, so it probes with a request that the receiver is known to take:
//
// - The probe fails: the receiver is at fault, and the request is repeated after a pause.
// - Otherwise the request is split. If each part is taken, it was too large, and requests shrink.
// - What is refused even alone is to be set aside, with the receiver's reason.
//
// For one thread.
class Delivery {
 public:
  Delivery(ReceiverClient& client, ReceiverState& state, LabelLimits limits, replication::Lane lane)
      : client_(client), state_(state), limits_(limits), lane_(lane) {}

  // Gives for each run the spans that the receiver still lacks, in order. They are refused, or
  // queued: a search for the samples at fault is cut short after a moment, so that other work gets
  // a turn. It waits for a receiver that is down, so it fails only at a stop. No run may be empty,
  // and each must be of another series. A span counts as live if no later sample was taken.
  //
  // Before it repeats a request, it asks `is_outdated`. If so, all the rest is given as queued.
  absl::StatusOr<std::vector<std::vector<Span>>> Deliver(std::span<const SeriesRun> runs,
                                                         std::function<bool()> is_outdated = {});

  // Sends one request, and does not ask why it fails.
  absl::StatusOr<Answer> TryOnce(const SeriesRun& run);

 private:
  using Pieces = std::span<const Piece>;

  struct Leftover {
    Piece piece;
    std::string refusal;  // Empty if it has not had its turn.
  };

  struct Verdict {
    enum class Kind : uint8_t { kTaken, kRefused, kPutOff };

    Kind kind{};
    Answer answer;
  };

  enum class Health : uint8_t { kWorking, kUnclear, kDown };

  // What a request is for, which decides how much a failure of it is doubted.
  enum class Stage : uint8_t { kFirstSamples, kRest };

  absl::Status SendFirstSamples(const std::vector<Piece>& doubtful, std::vector<Piece>& rest);
  absl::Status Send(Pieces pieces);
  absl::Status SendOneRequest(Pieces pieces);
  absl::Status SendHalves(Pieces pieces);
  absl::Status SendAfterRefusedStart(Piece piece, Answer refusal);
  absl::StatusOr<Verdict> Ask(Pieces pieces);
  absl::StatusOr<Health> Probe(Pieces pieces, const Answer& failure);
  absl::StatusOr<Answer> Post(Pieces pieces);
  void Leave(Pieces pieces, const std::string& refusal);
  std::vector<std::vector<Span>> LeftoverSpans(std::span<const SeriesRun> runs);
  bool IsOutOfTime() const;

  ReceiverClient& client_;
  ReceiverState& state_;
  const LabelLimits limits_;
  const replication::Lane lane_;
  prompb::WriteRequest request_;  // Kept for its allocations.
  std::minstd_rand random_{std::random_device()()};
  size_t largest_taken_ = 0;

  // The state of one call of Deliver.
  std::function<bool()> is_outdated_;
  bool has_given_up_ = false;
  Stage stage_{};
  std::vector<Leftover> leftovers_;
  // The first samples that were refused, each with its answer.
  absl::flat_hash_map<const SeriesRun*, Answer> refused_starts_;
  std::optional<Instant> search_began_;
  bool has_progress_ = false;  // Since the search began.
  Instant probed_;             // When a probe last found the receiver working,
  int probed_code_ = 0;        // and the failure that it was for.
};

}  // namespace gapless::forward
