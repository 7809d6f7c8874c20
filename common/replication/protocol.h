#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/base/time.h"
#include "common/model/fingerprint.h"
#include "common/model/gap.h"
#include "common/model/history.h"
#include "gapless/v1/replication.pb.h"

// The protocol's limits, and the checks that turn a peer's numbers into our types. A peer that
// fails a check loses its stream, and no other stream is touched.
namespace gapless::replication {

using Message = v1::ReplicationMessage;

inline constexpr uint32_t kProtocolVersion = 1;

// Before and after decompression.
inline constexpr size_t kMaxMessageBytes = size_t{512} * 1024;
inline constexpr size_t kMinBufferBytes = 4 * kMaxMessageBytes;
// A batch is closed at this size. Its last part or answer still fits in the message.
inline constexpr size_t kMaxBatchBytes = size_t{192} * 1024;
inline constexpr size_t kMaxLiveSamplesPerBatch = 8192;
inline constexpr size_t kMaxLivePayloadBytesPerBatch = size_t{48} * 1024;
// The weight that one batch may decode to, which bounds the time that it takes.
inline constexpr size_t kMaxBatchSamples = size_t{16} << 20;

// For each child on a stream.
inline constexpr size_t kMaxRequestsInFlight = 8192;
// What a receiver edits in one turn at the store's lock, when it must edit many parts.
inline constexpr size_t kChorePartsPerTurn = 2048;
inline constexpr size_t kMaxChannels = 16384;
inline constexpr size_t kMaxPathLength = 16;
inline constexpr size_t kRunsInHello = 16;

// Of a busy stream: how soon a side speaks again, and when its peer gives it up. See Liveness.
inline constexpr Millis kShortestPromise = std::chrono::seconds(2);
inline constexpr Millis kSilenceTimeout = std::chrono::seconds(12);
// The most that a side may ask to be left alone for.
inline constexpr Millis kLongestAbsence = std::chrono::days(90);
inline constexpr Millis kProbeTimeout = std::chrono::seconds(3);

enum class Lane : uint8_t { kLive, kBackfill };

using Runs = google::protobuf::RepeatedPtrField<v1::Run>;

inline Time ClampedTime(int64_t millis) {
  return std::clamp(FromUnixMillis(millis), kAllTime.after, kAllTime.before);
}

void PutSpan(TimeRange range, v1::Span& span);
absl::StatusOr<TimeRange> GetSpan(const v1::Span& span);

void PutFingerprint(Fingerprint fingerprint, v1::Fingerprint& message);
inline Fingerprint GetFingerprint(const v1::Fingerprint& message) {
  return {message.samples(), message.hash()};
}

// The reason that a receiver records. One that only a later release knows still counts as a loss.
inline GapReason ReasonFromSender(v1::GapReason reason) {
  return SeenFromReceiver(GapReasonFrom(reason).value_or(GapReason::kDamaged));
}

// Writes the latest kRunsInHello.
void PutRuns(const History& history, Runs& runs);
absl::StatusOr<History> GetRuns(const Runs& runs);

// A peer's explanation, cut to a length that suits a status.
std::string PeerText(std::string_view text);

}  // namespace gapless::replication
