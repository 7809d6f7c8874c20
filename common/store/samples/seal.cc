// Sealing moves samples from the head into blocks.

#include <algorithm>
#include <utility>

#include "common/base/status.h"
#include "common/store/child_store.h"

namespace gapless::store {
namespace {

constexpr size_t kRowsPerPass = 1024;
constexpr size_t kHeadBytesPerSeries = 640;
constexpr size_t kMoreHeadBytesForPayloads = size_t{8} * 1024;
constexpr size_t kHeadBytesPerChild = size_t{64} * 1024;
// Bounds the replay at start-up for a child of few samples in many commits.
constexpr size_t kLogRecordsPerPass = 8192;
// Bounds the parts that a replay loads only to find them sealed.
constexpr size_t kUnloadedPartsPerPass = 4096;
// Samples that come out of order wait for longer, up to this much.
constexpr size_t kMaxShuffledHeadBytes = size_t{32} << 20;
constexpr size_t kPutBytesPerSample = 2;
// What a commit seals for one child: enough to outpace its writes, and little enough to be brief.
constexpr size_t kSealedSamplesPerCommit = size_t{256} * 1024;
constexpr size_t kSealedPerAppended = 8;
// A part with fewer takes as long to seal.
constexpr size_t kSamplesPerPart = 8;

// A parent's children start together. Unequal first passes keep their heads from peaking together.
double ShareOfThreshold(const ChildStore& child) {
  constexpr uint32_t kPhases = 16;
  if (child.log().passes > 0) return 1;
  return static_cast<double>(kPhases - Raw(child.id()) % kPhases) / kPhases;
}

}  // namespace

bool ChildStore::SealIsDue() const {
  const double share = ShareOfThreshold(*this);
  const auto reaches = [&](size_t amount, size_t threshold) {
    return static_cast<double>(amount) >= share * static_cast<double>(threshold);
  };
  // A pass rewrites every block that such samples fall in. So it waits until they have doubled.
  const bool may_wait =
      2 * head_.samples() < head_.shuffled_samples() && head_.bytes() < kMaxShuffledHeadBytes;
  const bool is_large =
      reaches(head_.samples(), kRowsPerPass * head_.series()) ||
      reaches(head_.bytes(), kHeadBytesPerChild + kHeadBytesPerSeries * head_.series() +
                                 kMoreHeadBytesForPayloads * head_.payload_series());
  return (is_large && !may_wait) || reaches(log_.records, kLogRecordsPerPass) ||
         log_.unloaded_parts >= std::max(kUnloadedPartsPerPass, head_.series());
}

absl::StatusOr<bool> ChildStore::Seal(size_t samples) {
  BeginSealPass();
  GAPLESS_RETURN_IF_ERROR(ContinueSealPass(samples));
  return !log_.pass;
}

absl::Status ChildStore::SealAlongside() {
  const size_t appended = std::exchange(log_.fresh_samples, 0);
  if (appended == 0) return absl::OkStatus();
  if (SealIsDue()) BeginSealPass();
  return ContinueSealPass(std::max(kSealedSamplesPerCommit, kSealedPerAppended * appended));
}

absl::Status ChildStore::SealPart(Part& part) {
  if (part.head_samples() == 0) return absl::OkStatus();
  dirty_.MarkPart(part);
  GAPLESS_RETURN_IF_ERROR(blocks_.Seal(part, Head::Decode(part, kAllTime), store_state_.Latest()));
  head_.Clear(part);
  return absl::OkStatus();
}

void ChildStore::BeginSealPass() {
  if (log_.pass || log_.records == 0) return;
  // The records that outlast the pass must decode without those before them.
  const Revision now = store_state_.Latest();
  log_ = {.pass = SealPass{.revision = now}, .passes = log_.passes + 1, .since = now};
}

absl::Status ChildStore::ContinueSealPass(size_t samples) {
  std::optional<SealPass>& pass = log_.pass;
  if (!pass) return absl::OkStatus();
  // Sealing also rewrites the small blocks that it joins, which can be far more than the head.
  const uint64_t bytes_limit = blocks_.put_bytes() + kPutBytesPerSample * samples;
  const PartSet& loaded = catalog_.loaded();
  size_t sealed = 0;
  for (auto id = loaded.First(pass->next); id; id = loaded.First(After(*id))) {
    if (sealed >= samples || blocks_.put_bytes() >= bytes_limit) {
      pass->next = *id;
      return absl::OkStatus();
    }
    Part& part = *catalog_.FindLoaded(*id);
    if (part.head_samples() > 0) sealed += std::max(Head::Weight(part), kSamplesPerPart);
    GAPLESS_RETURN_IF_ERROR(SealPart(part));
  }
  commit_.buffer.DeleteRange({tables::Table::kState, StateKey{RecordKind::kLog, id_, 0}.Encode(),
                              StateKey{RecordKind::kLog, id_, Raw(pass->revision) + 1}.Encode()});
  pass.reset();
  return absl::OkStatus();
}

}  // namespace gapless::store
