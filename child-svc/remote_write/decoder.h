#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/model/histogram.h"
#include "common/model/labels.h"
#include "common/model/sample.h"

namespace gapless::child {

inline constexpr size_t kMaxRemoteWriteSymbols = size_t{1} << 20;

// The messages of both versions are defined in protos/prometheus.
enum class RemoteWriteVersion : bool { k1, k2 };

// Receives the contents of a request as they are decoded. Nothing has been validated, and the views
// point into the message. Returning an error ends the decoding.
class RemoteWriteVisitor {
 public:
  struct RawMetadata {
    uint32_t type = 0;
    std::string_view help;
  };

  virtual ~RemoteWriteVisitor() = default;

  // Version 1 gives metadata for each metric family. All these calls precede the first series.
  virtual void OnFamily(std::string_view name, RawMetadata metadata) = 0;
  // Parsing labels is most of the work, and senders repeat them in every request. So in version 1 a
  // series begins with its "spelling", the encoded bytes of its labels. Returning true says that
  // the visitor knows the spelling and has started the series. Otherwise OnSeries follows. The
  // spelling is empty unless all labels are at the start of the series.
  virtual absl::StatusOr<bool> OnSpelling(std::string_view spelling) = 0;
  // A guess at the next spelling, from among those that OnSpelling has been given. Empty for none.
  virtual std::string_view LikelySpelling() const { return {}; }
  // Only version 2 gives `metadata`. A list of over kMaxLabels labels is cut to kMaxLabels + 1.
  virtual absl::Status OnSeries(const absl::StatusOr<std::span<Label>>& labels,
                                RawMetadata metadata) = 0;
  // These belong to the series that was started last.
  virtual absl::Status OnSample(Point point) = 0;
  virtual absl::Status OnHistogram(Time time, const absl::StatusOr<Histogram>& histogram) = 0;
  virtual absl::Status OnExemplar(Point point, const absl::StatusOr<std::span<Label>>& labels) = 0;
};

// Reads the message in place: generated classes would take up to fifty times its size in memory.
absl::Status DecodeRemoteWrite(RemoteWriteVersion version, std::string_view message,
                               RemoteWriteVisitor& visitor);

}  // namespace gapless::child
