#include "common/store/samples/seal.h"

#include "common/base/status.h"

namespace gapless {
namespace {

constexpr size_t kRowsPerPass = 1024;
constexpr size_t kHeadBytesPerSeries = 640;
constexpr size_t kHeadBytesPerChild = size_t{64} * 1024;
// Bounds the replay at start-up for a child of few samples in many commits.
constexpr size_t kLogRecordsPerPass = 8192;
constexpr size_t kPutBytesPerSample = 2;

// A parent's children start together. Unequal first passes keep their heads from peaking together.
double ShareOfThreshold(ChildStore& child) {
  constexpr uint32_t kPhases = 16;
  if (child.log().passes > 0) return 1;
  return static_cast<double>(kPhases - Raw(child.id()) % kPhases) / kPhases;
}

}  // namespace

absl::Status SealPart(ChildStore& child, Part& part) {
  if (part.head_samples == 0) return absl::OkStatus();
  child.SaveState(part);
  GAPLESS_RETURN_IF_ERROR(child.blocks(part).Add(Head::Decode(part, kAllTime)));
  child.head().Clear(part);
  part.sealed_revision = child.store_state().revision;
  return absl::OkStatus();
}

bool SealIsDue(ChildStore& child) {
  const Head& head = child.head();
  const double share = ShareOfThreshold(child);
  const auto reaches = [&](size_t amount, size_t threshold) {
    return static_cast<double>(amount) >= share * static_cast<double>(threshold);
  };
  return reaches(head.samples(), kRowsPerPass * head.series()) ||
         reaches(head.bytes(), kHeadBytesPerChild + kHeadBytesPerSeries * head.series()) ||
         reaches(child.log().records, kLogRecordsPerPass);
}

void BeginSealPass(ChildStore& child) {
  Log& log = child.log();
  if (log.pass || log.records == 0) return;
  // The records that outlast the pass must decode without those before them.
  log = {.pass = SealPass{.revision = child.store_state().revision}, .passes = log.passes + 1};
}

absl::Status ContinueSealPass(ChildStore& child, size_t samples) {
  std::optional<SealPass>& pass = child.log().pass;
  if (!pass) return absl::OkStatus();
  const Catalog::Parts& parts = child.catalog().parts();
  // Sealing also rewrites the small blocks that it joins, which can be far more than the head.
  const WriteBuffer& buffer = child.store_state().buffer;
  const uint64_t bytes_limit = buffer.put_bytes() + kPutBytesPerSample * samples;
  size_t sealed = 0;
  for (auto it = parts.lower_bound(pass->next); it != parts.end(); ++it) {
    if (sealed >= samples || buffer.put_bytes() >= bytes_limit) {
      pass->next = it->first;
      return absl::OkStatus();
    }
    sealed += it->second->head_samples;
    GAPLESS_RETURN_IF_ERROR(SealPart(child, *it->second));
  }
  child.store_state().buffer.DeleteRange(
      {Table::kState, StateKey{RecordKind::kLog, child.id(), 0}.Encode(),
       StateKey{RecordKind::kLog, child.id(), Raw(pass->revision) + 1}.Encode()});
  child.NoteLogSealed(pass->revision);
  pass.reset();
  return absl::OkStatus();
}

}  // namespace gapless
