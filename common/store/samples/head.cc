#include "common/store/samples/head.h"

#include <utility>

namespace gapless::store {
namespace {

// For one child. That is some millions of rows.
constexpr size_t kMaxKnownBytes = size_t{96} << 20;
// One late sample is cheaper to search for than to prepare for.
constexpr uint32_t kSearchesWithoutTimes = 2;

}  // namespace

uint64_t Head::AddPayload(Part& part, std::string_view payload) {
  if (part.head_payloads() != nullptr) {
    bytes_ -= part.head_payloads()->heap_bytes();
  } else {
    part.SetExtra(&Part::Extras::head_payloads, std::make_unique<codec::PayloadBuffer>());
    ++payload_series_;
  }
  codec::PayloadBuffer& buffer = *part.extras_->head_payloads;
  const uint64_t bits = buffer.Append(payload);
  bytes_ += buffer.heap_bytes();
  return bits;
}

void Head::Clear(Part& part) {
  for (Dimension& dimension : part.dimensions_) {
    if (dimension.head.empty()) continue;
    --series_;
    bytes_ -= dimension.head.heap_bytes();
    dimension.head = codec::SeriesBuffer();
  }
  if (const codec::PayloadBuffer* payloads = part.head_payloads()) {
    --payload_series_;
    bytes_ -= payloads->heap_bytes();
    part.SetExtra(&Part::Extras::head_payloads, {});
  }
  samples_ -= part.head_samples();
  part.head_samples_ = 0;
  part.head_ = {};
  KnownTimes* const known = part.known_times();
  if (known != nullptr && std::exchange(known->searches, 0) == 0) Remove(part);
}

void Head::Remove(Part& part) {
  ForgetTimes(part);
  part.SetExtra(&Part::Extras::known_times, {});
}

void Head::ForgetTimes(Part& part) {
  if (!IsShuffled(part)) return;
  KnownTimes& known = *part.known_times();
  known_bytes_ -= known.bytes();
  shuffled_samples_ -= known.samples;
  known = {.empty_spans = std::move(known.empty_spans)};
}

void Head::NoteTime(KnownTimes& known, DimensionId dimension, Time time) {
  if (!known.has_rows()) return;
  known_bytes_ -= known.bytes();
  known.Add(dimension, time);
  known_bytes_ += known.bytes();
  ++shuffled_samples_;
}

const KnownTimes* Head::BeginSearch(Part& part) {
  KnownTimes& known = *part.known_times();
  if (known_bytes_ > kMaxKnownBytes) ForgetTimes(part);
  ++known.searches;
  if (known.has_rows()) return &known;
  if (known.searches <= kSearchesWithoutTimes || known_bytes_ > kMaxKnownBytes / 2) return nullptr;
  known.covered.Set({kAllTime.after - Millis(1), kAllTime.before}, true);
  known.covered.Erase(part.sealed());
  NoteSealedTimes(part, {}, Decode(part, kAllTime));
  return &known;
}

void Head::NoteSealedTimes(Part& part, TimeRange range, const Columns& sealed) {
  KnownTimes& known = *part.known_times();
  known.covered.Set(range, true);
  for (const auto& [dimension, points, payloads] : sealed) {
    for (const Point point : points) NoteTime(known, dimension, point.time);
  }
}

void Head::NoteOccupied(Part& part, TimeRange range) {
  for (Dimension& dimension : part.dimensions_) {
    if (dimension.vacant.range().Overlaps(range)) dimension.vacant.set_after(range.before);
  }
}

TimeRange Head::EmptySpanAround(Part& part, TimeRange range) {
  if (part.known_times() == nullptr) {
    part.SetExtra(&Part::Extras::known_times, std::make_unique<KnownTimes>());
  }
  return part.known_times()->empty_spans.Around(range);
}

Columns Head::Decode(const Part& part, TimeRange range, DimensionMask wanted) {
  Columns columns;
  if (!part.head().Overlaps(range)) return columns;
  for (size_t i = 0; i < part.dimensions().size(); ++i) {
    const codec::SeriesBuffer& buffer = part.dimensions()[i].head;
    if (buffer.empty() || (wanted & MaskOf(i)) == 0) continue;
    columns.push_back({static_cast<DimensionId>(i), buffer.Decode()});
    if (part.head_payloads() != nullptr) part.head_payloads()->Resolve(columns.back());
  }
  if (range.Contains(part.head())) return columns;
  return Slice(columns, range);
}

}  // namespace gapless::store
