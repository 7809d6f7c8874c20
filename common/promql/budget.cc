#include "common/promql/budget.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/base/units.h"
#include "common/promql/histogram/float_histogram.h"

namespace gapless::promql {
namespace {

constexpr Millis kCheckInterval{5};
// Reserved beyond the need, so that few calls are made.
constexpr size_t kSpareBytes = 256 * kKiB;

class CountedHistogram {
 public:
  CountedHistogram(FloatHistogram histogram, std::shared_ptr<std::atomic<size_t>> bytes)
      : histogram_(std::move(histogram)), bytes_(std::move(bytes)) {
    *bytes_ += histogram_.bytes();
  }
  CountedHistogram(const CountedHistogram&) = delete;
  CountedHistogram& operator=(const CountedHistogram&) = delete;
  ~CountedHistogram() { *bytes_ -= histogram_.bytes(); }

  const FloatHistogram& histogram() const { return histogram_; }

 private:
  const FloatHistogram histogram_;
  const std::shared_ptr<std::atomic<size_t>> bytes_;
};

}  // namespace

absl::Status Budget::Check() {
  const Instant now = MonotonicNow();
  if (*bytes_ <= reserved_ && now < next_check_.load()) return absl::OkStatus();
  const MutexLock lock(mutex_);
  if (verdict_.ok()) verdict_ = CheckSlowly(now);
  if (!verdict_.ok()) next_check_ = Instant();
  return verdict_;
}

absl::Status Budget::CheckSlowly(Instant now) {
  const size_t limit = std::min(resources_.max_samples, SIZE_MAX / sizeof(Point)) * sizeof(Point);
  if (const size_t bytes = *bytes_; bytes > reserved_) {
    if (bytes > limit) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "query processing would load too many samples into memory: the limit is ",
          resources_.max_samples, "; ask for fewer series, a shorter time or a longer step"));
    }
    const size_t wanted = std::min(limit, bytes + kSpareBytes);
    if (resources_.reserve) GAPLESS_RETURN_IF_ERROR(resources_.reserve(wanted));
    reserved_ = wanted;
  }
  if (now < next_check_.load()) return absl::OkStatus();
  next_check_ = now + kCheckInterval;
  return resources_.check ? resources_.check() : absl::OkStatus();
}

HistogramPtr Budget::Keep(FloatHistogram histogram) {
  const auto counted = std::make_shared<const CountedHistogram>(std::move(histogram), bytes_);
  return {counted, &counted->histogram()};
}

}  // namespace gapless::promql
