#include "common/model/write_batch.h"

#include <algorithm>
#include <numeric>

namespace gapless {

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
