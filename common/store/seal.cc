#include "common/store/seal.h"

#include "common/model/status.h"

namespace gapless {
namespace {

constexpr size_t kRowsPerPass = 1024;
constexpr size_t kHeadBytesPerSeries = 640;
constexpr size_t kHeadBytesPerSource = size_t{64} * 1024;
// Bounds the replay at start-up for a child of few samples in many commits.
constexpr size_t kLogRecordsPerPass = 8192;
constexpr size_t kPutBytesPerSample = 2;

// A parent's children start together. Unequal first passes keep their heads from peaking together.
double ShareOfThreshold(Source& source) {
  constexpr uint32_t kPhases = 16;
  if (source.log().passes > 0) return 1;
  return static_cast<double>(kPhases - Raw(source.id()) % kPhases) / kPhases;
}

}  // namespace

absl::Status SealChart(Source& source, Chart& chart) {
  if (chart.head_samples == 0) return absl::OkStatus();
  source.SaveState(chart);
  GAPLESS_RETURN_IF_ERROR(source.blocks(chart).Add(Head::Decode(chart, kAllTime)));
  source.head().Clear(chart);
  chart.sealed_revision = source.journal().revision;
  return absl::OkStatus();
}

bool SealIsDue(Source& source) {
  const Head& head = source.head();
  const double share = ShareOfThreshold(source);
  const auto reaches = [&](size_t amount, size_t threshold) {
    return static_cast<double>(amount) >= share * static_cast<double>(threshold);
  };
  return reaches(head.samples(), kRowsPerPass * head.series()) ||
         reaches(head.bytes(), kHeadBytesPerSource + kHeadBytesPerSeries * head.series()) ||
         reaches(source.log().records, kLogRecordsPerPass);
}

void BeginSealPass(Source& source) {
  Log& log = source.log();
  if (log.pass || log.records == 0) return;
  // The records that outlast the pass must decode without those before them.
  log = {.pass = SealPass{.revision = source.journal().revision}, .passes = log.passes + 1};
}

absl::Status ContinueSealPass(Source& source, size_t samples) {
  std::optional<SealPass>& pass = source.log().pass;
  if (!pass) return absl::OkStatus();
  const Catalog::Charts& charts = source.catalog().charts();
  // Sealing also rewrites the small blocks that it joins, which can be far more than the head.
  const Staging& staging = source.journal().staging;
  const uint64_t bytes_limit = staging.put_bytes() + kPutBytesPerSample * samples;
  size_t sealed = 0;
  for (auto it = charts.lower_bound(pass->next); it != charts.end(); ++it) {
    if (sealed >= samples || staging.put_bytes() >= bytes_limit) {
      pass->next = it->first;
      return absl::OkStatus();
    }
    sealed += it->second->head_samples;
    GAPLESS_RETURN_IF_ERROR(SealChart(source, *it->second));
  }
  source.journal().staging.DeleteRange(
      {Table::kState, StateKey{RecordKind::kLog, source.id(), 0}.Encode(),
       StateKey{RecordKind::kLog, source.id(), Raw(pass->revision) + 1}.Encode()});
  source.NoteLogSealed(pass->revision);
  pass.reset();
  return absl::OkStatus();
}

}  // namespace gapless
