#include "common/model/write_batch.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/model/exemplar.h"
#include "common/model/histogram.h"

namespace gapless {

absl::Status WriteBatch::AddHistogram(uint32_t index, Time time, const Histogram& histogram) {
  uint64_t bits = kStaleMarkerBits;
  if (ToBits(histogram.sum) != kStaleMarkerBits) {
    GAPLESS_RETURN_IF_ERROR(histogram.Validate());
    bits = payloads.Add(PayloadOf(histogram));
  }
  samples.push_back({index, {time, bits}});
  return absl::OkStatus();
}

absl::Status WriteBatch::AddExemplar(uint32_t index, Time time, const Exemplar& exemplar) {
  if (const size_t bytes = exemplar.labels.packed().size(); bytes > kMaxExemplarLabelBytes) {
    return absl::InvalidArgumentError(absl::StrCat(
        "an exemplar has ", bytes, " bytes of labels, and the limit is ", kMaxExemplarLabelBytes));
  }
  std::vector<Exemplar> all;
  if (!samples.empty() && samples.back().series == index && samples.back().point.time == time) {
    all = ExemplarsIn(payloads.Find(samples.back().point.bits));
    if (std::ranges::count(all, exemplar) > 0) return absl::OkStatus();
    if (all.size() == kMaxExemplarsAtOnce) {
      return absl::InvalidArgumentError(absl::StrCat("a series has more than ", kMaxExemplarsAtOnce,
                                                     " exemplars in one millisecond"));
    }
    samples.pop_back();
  }
  all.push_back(exemplar);
  samples.push_back({index, {time, payloads.Add(PayloadOf(all))}});
  return absl::OkStatus();
}

std::string_view NameOf(RefusalCause cause) {
  constexpr std::array<std::string_view, kRefusalCauses> kNames{"conflict", "too_old", "too_new",
                                                                "series_limit", "deleted"};
  return kNames.at(Raw(cause));
}

void WriteResult::Refuse(size_t sample, RefusalCause cause) {
  ++refused.at(Raw(cause));
  const auto place = std::ranges::upper_bound(first_refusals, sample, {}, &Refusal::sample);
  first_refusals.insert(place, {sample, cause});
  if (first_refusals.size() > kMaxListedRefusals) first_refusals.pop_back();
}

size_t WriteResult::total_refused() const { return std::reduce(refused.begin(), refused.end()); }

std::vector<absl::StatusOr<WriteResult>> SampleSink::WriteAll(std::span<const Request> requests) {
  std::vector<absl::StatusOr<WriteResult>> results;
  results.reserve(requests.size());
  for (const auto& [batch, origin, child] : requests) results.push_back(Write(batch, origin));
  return results;
}

}  // namespace gapless
