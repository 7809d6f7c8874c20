#include "common/codec/payload_model.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <tuple>
#include <utility>

#include "common/base/raw.h"
#include "common/codec/value_model.h"
#include "common/model/bucket_spans.h"
#include "common/model/exemplar.h"
#include "common/model/payloads.h"

namespace gapless::codec {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

// Most float counts are whole numbers that have passed through a double.
bool IsWholeCount(uint64_t bits) {
  const double value = FromBits(bits);
  return value >= 0 && value < 0x1p53 && !std::signbit(value) && value == std::floor(value);
}

auto HeadOf(const Histogram& histogram) {
  return std::tuple(histogram.is_float, histogram.schema, ToBits(histogram.zero_threshold));
}

// Each cell's side and index, in rising order.
std::vector<std::pair<int, int64_t>> PlacesOf(const Histogram& shape) {
  std::vector<std::pair<int, int64_t>> places{{0, 0}};
  for (const auto& [side, buckets] : {std::pair(1, &shape.positive), {2, &shape.negative}}) {
    int64_t next = 0;
    for (const BucketSpan& span : buckets->spans) {
      next += span.offset;
      for (uint32_t i = 0; i < span.length; ++i) places.emplace_back(side, next++);
    }
  }
  return places;
}

// The cells of `track` for the buckets of `shape`. A new bucket starts from nothing.
std::vector<Cell> CellsFor(const Histogram& shape, const PayloadTrack& track) {
  const auto old_places = PlacesOf(track.shape);
  const auto places = PlacesOf(shape);
  std::vector<Cell> cells(places.size());
  for (size_t i = 0, old = 0; i < places.size(); ++i) {
    while (old < track.cells.size() && old_places[old] < places[i]) ++old;
    if (old < track.cells.size() && old_places[old] == places[i]) cells[i] = track.cells[old];
  }
  return cells;
}

}  // namespace

size_t PayloadTrack::bytes() const {
  constexpr size_t kFixedBytes = 384;
  return kFixedBytes + labels.size() + sizeof(Cell) * cells.size() +
         sizeof(BucketSpan) * (shape.positive.spans.size() + shape.negative.spans.size()) +
         sizeof(double) * shape.custom_values.size();
}

// Each method takes the value from an encoder's argument, and puts a decoder's there. It returns
// false if the decoder has read something impossible.
class PayloadModel::Models {
 public:
  template <typename Coder>
  bool CodeIsExemplar(Coder& coder, const PayloadTrack& track, bool is_exemplar) {
    return coder.Bit(is_exemplar_[track.cells.empty()], is_exemplar);
  }

  template <typename Coder>
  bool Code(Coder& coder, PayloadTrack& track, Histogram& histogram) {
    if (!CodeShape(coder, track, histogram)) return false;
    CodeCounts(coder, track, histogram);
    values_.Code(coder, track.value, ToBits(histogram.sum));
    histogram.sum = FromBits(track.value.bits());
    return true;
  }

  template <typename Coder>
  bool Code(Coder& coder, PayloadTrack& track, std::vector<Exemplar>& exemplars) {
    const uint64_t others = sizes_.Code(coder, exemplars.size() - 1);
    if (others >= kMaxExemplarsAtOnce) return false;
    exemplars.resize(others + 1);
    for (Exemplar& exemplar : exemplars) {
      values_.Code(coder, track.value, exemplar.bits);
      exemplar.bits = track.value.bits();
      if (!CodeLabels(coder, track.labels, exemplar.labels.packed())) return false;
      if constexpr (!Coder::kEncodes) {
        absl::StatusOr<Labels> labels = Labels::FromPacked(track.labels);
        if (!labels.ok()) return false;
        exemplar.labels = *std::move(labels);
      }
    }
    return true;
  }

 private:
  enum ByteForm : uint8_t { kAsBefore, kHexDigit, kOtherByte };

  template <typename Coder>
  bool CodeShape(Coder& coder, PayloadTrack& track, Histogram& histogram) {
    Histogram& last = track.shape;
    last.reset_hint = static_cast<ResetHint>(
        coder.Symbol(hints_[Raw(last.reset_hint)], Raw(histogram.reset_hint)));
    if (coder.Bit(has_new_head_, HeadOf(histogram) != HeadOf(last))) {
      last.is_float = coder.Digit(histogram.is_float, 1) != 0;
      last.schema = static_cast<int32_t>(CodePlainSigned(coder, int64_t{histogram.schema}));
      last.zero_threshold = FromBits(CodePlain(coder, ToBits(histogram.zero_threshold)));
    }
    const bool has_same_bounds =
        std::ranges::equal(histogram.custom_values, last.custom_values, {}, ToBits, ToBits);
    if (coder.Bit(has_new_bounds_, !has_same_bounds)) {
      if (!CodeBounds(coder, histogram.custom_values)) return false;
      last.custom_values = histogram.custom_values;
    }
    const bool has_same_spans = histogram.positive.spans == last.positive.spans &&
                                histogram.negative.spans == last.negative.spans;
    if (coder.Bit(has_new_spans_, !has_same_spans) || track.cells.empty()) {
      if (!CodeSpans(coder, last.positive.spans, histogram.positive.spans) ||
          !CodeSpans(coder, last.negative.spans, histogram.negative.spans)) {
        return false;
      }
      track.cells = CellsFor(histogram, track);
      last.positive.spans = histogram.positive.spans;
      last.negative.spans = histogram.negative.spans;
    }
    if constexpr (!Coder::kEncodes) histogram = last;
    return true;
  }

  template <typename Coder>
  bool CodeBounds(Coder& coder, std::vector<double>& bounds) {
    const uint64_t size = sizes_.Code(coder, bounds.size());
    if (size > kMaxBuckets) return false;
    bounds.resize(size);
    ValueTrack track;
    for (double& bound : bounds) {
      bounds_.Code(coder, track, ToBits(bound));
      bound = FromBits(track.bits());
    }
    return true;
  }

  // A new bucket mostly changes one span, so only those between the common ends are coded.
  template <typename Coder>
  bool CodeSpans(Coder& coder, const std::vector<BucketSpan>& last,
                 std::vector<BucketSpan>& spans) {
    const size_t shorter = std::min(last.size(), spans.size());
    size_t front = 0;
    size_t back = 0;
    while (front < shorter && last[front] == spans[front]) ++front;
    while (front + back < shorter && last[last.size() - 1 - back] == spans[spans.size() - 1 - back])
      ++back;
    const uint64_t between = sizes_.Code(coder, spans.size() - front - back);
    front = sizes_.Code(coder, front);
    back = sizes_.Code(coder, back);
    if (std::max({between, front, back}) > kMaxBuckets || front + back > last.size()) return false;
    spans.resize(front + between + back);
    std::copy_n(last.begin(), front, spans.begin());
    std::copy_n(last.rbegin(), back, spans.rbegin());
    for (BucketSpan& span : std::span(spans).subspan(front, between)) {
      span.offset = static_cast<int32_t>(offsets_.CodeSigned(coder, int64_t{span.offset}));
      span.length = static_cast<uint32_t>(lengths_.Code(coder, span.length));
    }
    return spans.size() <= kMaxBuckets && CountBuckets(spans) <= kMaxBuckets;
  }

  template <typename Coder>
  void CodeCounts(Coder& coder, PayloadTrack& track, Histogram& histogram) {
    std::vector<uint64_t> numbers;  // Those of the cells, and then the count of all.
    if constexpr (Coder::kEncodes) {
      numbers.reserve(track.cells.size() + 1);
      numbers.push_back(histogram.zero_count);
      for (const Buckets* side : {&histogram.positive, &histogram.negative}) {
        numbers.insert(numbers.end(), side->counts.begin(), side->counts.end());
      }
    }
    numbers.push_back(histogram.count);
    track.has_bits = histogram.is_float && coder.Bit(has_bits_[track.has_bits],
                                                     !std::ranges::all_of(numbers, IsWholeCount));
    const bool is_converted = histogram.is_float && !track.has_bits;
    if (is_converted) {
      for (uint64_t& number : numbers) number = static_cast<uint64_t>(FromBits(number));
    }
    counts_.Code(coder, track.cells, track.last_gain, numbers);

    uint64_t count = 0;
    if (!track.has_bits) {
      for (const Cell& cell : track.cells) count += cell.number;
    }
    count += uncounted_[track.has_bits].CodeSigned(coder, numbers.back() - count);
    if constexpr (Coder::kEncodes) return;
    const auto restored = [&](uint64_t number) {
      return is_converted ? ToBits(static_cast<double>(number)) : number;
    };
    histogram.count = restored(count);
    auto cell = track.cells.begin();
    histogram.zero_count = restored(cell++->number);
    for (Buckets* side : {&histogram.positive, &histogram.negative}) {
      side->counts.resize(CountBuckets(side->spans));
      for (uint64_t& number : side->counts) number = restored(cell++->number);
    }
  }

  // Exemplars of a series mostly differ only in the hexadecimal digits of their ids.
  template <typename Coder>
  bool CodeLabels(Coder& coder, std::string& last, std::string_view packed) {
    const uint64_t size = last.size() + growths_.CodeSigned(coder, packed.size() - last.size());
    if (size > kMaxExemplarLabelBytes) return false;
    last.resize(size);
    unsigned changes = 0;  // A bit for each byte so far, the newest lowest.
    for (size_t i = 0; i < size; ++i) {
      const char byte = Coder::kEncodes ? packed[i] : '\0';
      const size_t digit = kHexDigits.find(byte);
      const bool was_digit = kHexDigits.find(last[i]) != std::string_view::npos;
      const ByteForm other = digit == std::string_view::npos ? kOtherByte : kHexDigit;
      const size_t form = coder.Symbol(byte_forms_[was_digit][LowBits(changes, 2)],
                                       byte == last[i] ? kAsBefore : other);
      changes = changes << 1 | (form == kAsBefore ? 0 : 1);
      if (form == kHexDigit) last[i] = kHexDigits[coder.Digit(digit, 4)];
      if (form > kHexDigit) last[i] = static_cast<char>(coder.Digit(static_cast<uint8_t>(byte), 8));
    }
    return true;
  }

  std::array<BitModel, 2> is_exemplar_;
  std::array<SymbolModel<4>, 4> hints_;
  BitModel has_new_head_;
  BitModel has_new_bounds_;
  BitModel has_new_spans_;
  std::array<BitModel, 2> has_bits_;
  NumberModel sizes_;
  NumberModel offsets_;
  NumberModel lengths_;
  NumberModel growths_;
  std::array<NumberModel, 2> uncounted_;
  std::array<std::array<SymbolModel<4>, 4>, 2> byte_forms_;
  CountModel counts_;
  ValueModel values_;
  ValueModel bounds_;
};

PayloadModel::PayloadModel() : models_(std::make_unique<Models>()) {}
PayloadModel::~PayloadModel() = default;

std::optional<std::string> PayloadModel::Code(RangeEncoder& encoder, PayloadTrack& track,
                                              std::string_view payload) {
  bool is_coded = false;
  if (models_->CodeIsExemplar(encoder, track, KindIn(payload) == ValueKind::kExemplar)) {
    std::vector<Exemplar> exemplars = ExemplarsIn(payload);
    is_coded = models_->Code(encoder, track, exemplars);
  } else {
    Histogram histogram = HistogramIn(payload);
    is_coded = models_->Code(encoder, track, histogram);
  }
  return is_coded ? std::optional<std::string>(payload) : std::nullopt;
}

std::optional<std::string> PayloadModel::Code(RangeDecoder& decoder, PayloadTrack& track,
                                              std::string_view /*payload*/) {
  if (models_->CodeIsExemplar(decoder, track, false)) {
    std::vector<Exemplar> exemplars;
    if (!models_->Code(decoder, track, exemplars)) return std::nullopt;
    return PayloadOf(exemplars);
  }
  Histogram histogram;
  if (!models_->Code(decoder, track, histogram) || !histogram.Validate().ok()) return std::nullopt;
  return PayloadOf(histogram);
}

}  // namespace gapless::codec
