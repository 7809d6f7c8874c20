#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/payloads.h"
#include "common/model/sample.h"
#include "common/model/series_name.h"

namespace gapless {

// How far ahead of the child's clock a sample may be.
inline constexpr Millis kMaxTimeAhead = std::chrono::minutes(10);

// A sender may give a timestamp in seconds by mistake. Read as milliseconds, it falls in January
// 1970, long before this time in March 1973.
inline constexpr Time kLooksLikeSecondsBefore = FromUnixMillis(100'000'000'000);

// The most samples that an input gathers for one commit. The disk cap is enforced only between
// commits, so this bounds by how much a commit can exceed the cap.
inline constexpr size_t kBatchSamples = size_t{128} * 1024;
// The same in bytes of payloads, which count by their weight.
inline constexpr size_t kBatchPayloadBytes = kBatchSamples * sizeof(Point);

// Samples on their way into a child, in any order. Of two for one series and time, the first wins.
struct WriteBatch {
  struct Entry {
    uint32_t series = 0;  // An index into `series`.
    Point point;
  };
  struct Description {
    Labels chart;
    Metadata metadata;
  };

  std::vector<SeriesName> series;
  std::vector<Entry> samples;
  Payloads payloads;                      // Those of `samples`.
  std::vector<Description> descriptions;  // Ignored for a chart that the store lacks.
  // Each scrape of a target usually has the same `series`, which are costly to copy and compare. So
  // a writer may number them: two of its batches with the same version have the same `series`. The
  // version 0 promises nothing.
  uint64_t series_version = 0;

  // These add a sample of the series with that index, which must be of their kind: see
  // SeriesName::As. They fail on a value that is invalid or past a limit, and then add nothing. A
  // histogram whose sum is the stale marker is added as that marker. Exemplars of one series and
  // time become one sample, provided that they are added one after the other.
  absl::Status AddHistogram(uint32_t index, Time time, const Histogram& histogram);
  absl::Status AddExemplar(uint32_t index, Time time, const Exemplar& exemplar);

  size_t weight() const { return WeightOf(samples.size(), payloads.bytes()); }
  bool IsFull() const { return weight() >= kBatchSamples; }
  void ClearSamples() {
    samples.clear();
    payloads = {};
  }

  bool IsKnownToHave(uint64_t version) const { return version != 0 && version == series_version; }
};

enum class RefusalCause : uint8_t { kConflict, kTooOld, kTooNew, kSeriesLimit, kDeleted };
inline constexpr size_t kRefusalCauses = 5;

// The value of the `cause` label.
std::string_view NameOf(RefusalCause cause);

struct WriteResult {
  static constexpr size_t kMaxListedRefusals = 16;

  struct Refusal {
    size_t sample = 0;  // An index into WriteBatch::samples.
    RefusalCause cause{};
  };

  size_t stored = 0;
  size_t duplicates = 0;
  std::array<size_t, kRefusalCauses> refused{};
  // Of those, the samples of such series.
  size_t refused_histograms = 0;
  size_t refused_exemplars = 0;
  std::vector<Refusal> first_refusals;  // The earliest in the batch, in order.

  void Refuse(size_t sample, RefusalCause cause);
  size_t total_refused() const;
};

// Where every input of a child puts its samples. Safe to call from any thread.
class SampleSink {
 public:
  struct Request {
    const WriteBatch& batch;
    std::string_view origin;
    std::string_view child;  // The name to store it under. Empty for the service's own.
  };

  virtual ~SampleSink() = default;

  // Returns once every sample that was not refused is durable. After an error, none is confirmed
  // and the whole batch may be sent again. `origin` names the input, such as "import".
  virtual absl::StatusOr<WriteResult> Write(const WriteBatch& batch, std::string_view origin) = 0;

  // Like Write for each request in order, but the requests may share one sync.
  virtual std::vector<absl::StatusOr<WriteResult>> WriteAll(std::span<const Request> requests);
};

}  // namespace gapless
