#include "common/replication/protocol.h"

#include <span>

#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::replication {

void PutSpan(TimeRange range, v1::Span& span) {
  span.set_after(ToUnixMillis(range.after));
  span.set_before(ToUnixMillis(range.before));
}

absl::StatusOr<TimeRange> GetSpan(const v1::Span& span) {
  const TimeRange range{FromUnixMillis(span.after()), FromUnixMillis(span.before())};
  if (range.after > range.before || !kAllTime.Contains(range)) {
    return absl::InvalidArgumentError(
        absl::StrCat("(", span.after(), ", ", span.before(), "] is not a range of valid times"));
  }
  return range;
}

void PutFingerprint(Fingerprint fingerprint, v1::Fingerprint& message) {
  message.set_samples(fingerprint.samples);
  message.set_hash(fingerprint.hash);
}

void PutRuns(const History& history, Runs& runs) {
  for (const Run& run : std::span(history).last(std::min(history.size(), kRunsInHello))) {
    v1::Run& sent = *runs.Add();
    sent.set_id(Raw(run.id));
    sent.set_start_revision(Raw(run.start));
  }
}

absl::StatusOr<History> GetRuns(const Runs& runs) {
  if (runs.size() > static_cast<int>(kRunsInHello)) {
    return absl::InvalidArgumentError(absl::StrCat("more than ", kRunsInHello, " runs"));
  }
  History history;
  for (const v1::Run& run : runs)
    history.push_back({RunId{run.id()}, Revision{run.start_revision()}});
  return history;
}

std::string PeerText(std::string_view text) {
  constexpr size_t kMaxBytes = 2048;
  return text.size() <= kMaxBytes && IsValidUtf8(text) ? std::string(text) : Quoted(text);
}

}  // namespace gapless::replication
