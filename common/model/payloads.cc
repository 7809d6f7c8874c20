#include "common/model/payloads.h"

#include <xxhash.h>

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "common/base/raw.h"
#include "common/model/bucket_spans.h"
#include "common/model/exemplar.h"
#include "common/model/histogram.h"
#include "common/model/sample.h"

namespace gapless {
namespace {

constexpr uint64_t kFloatCountsFlag = 4;
constexpr size_t kBytesForEachPayload = 96;

class PayloadWriter {
 public:
  void Number(uint64_t number) { protozero::add_varint_to_buffer(&bytes_, number); }
  void Signed(int32_t number) { Number(protozero::encode_zigzag32(number)); }
  void Bits(uint64_t bits) {
    for (int shift = 0; shift < 64; shift += 8) bytes_ += static_cast<char>(bits >> shift);
  }
  void Text(std::string_view text) {
    Number(text.size());
    bytes_ += text;
  }
  std::string Finish() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

class PayloadReader {
 public:
  explicit PayloadReader(std::string_view bytes)
      : next_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  bool done() const { return next_ == end_; }
  uint64_t Number() { return protozero::decode_varint(&next_, end_); }
  int32_t Signed() { return protozero::decode_zigzag32(static_cast<uint32_t>(Number())); }
  uint64_t Bits() {
    uint64_t bits = 0;
    for (int shift = 0; shift < 64; shift += 8) {
      bits |= uint64_t{static_cast<uint8_t>(*next_++)} << shift;
    }
    return bits;
  }
  std::string_view Text() {
    const size_t size = Number();
    return {std::exchange(next_, next_ + size), size};
  }

 private:
  const char* next_;
  const char* end_;
};

}  // namespace

std::string PayloadOf(const Histogram& histogram) {
  PayloadWriter out;
  const auto count = [&](uint64_t n) { histogram.is_float ? out.Bits(n) : out.Number(n); };
  out.Number(Raw(ValueKind::kHistogram));
  out.Number(Raw(histogram.reset_hint) | (histogram.is_float ? kFloatCountsFlag : 0));
  out.Signed(histogram.schema);
  out.Bits(ToBits(histogram.zero_threshold));
  out.Bits(ToBits(histogram.sum));
  count(histogram.count);
  count(histogram.zero_count);
  for (const Buckets* side : {&histogram.positive, &histogram.negative}) {
    out.Number(side->spans.size());
    for (const BucketSpan& span : side->spans) {
      out.Signed(span.offset);
      out.Number(span.length);
    }
    for (const uint64_t n : side->counts) count(n);
  }
  out.Number(histogram.custom_values.size());
  for (const double bound : histogram.custom_values) out.Bits(ToBits(bound));
  return out.Finish();
}

Histogram HistogramIn(std::string_view payload) {
  if (payload.empty()) return {.sum = FromBits(kStaleMarkerBits)};
  PayloadReader in(payload.substr(1));
  Histogram histogram;
  const auto count = [&] { return histogram.is_float ? in.Bits() : in.Number(); };
  const uint64_t flags = in.Number();
  histogram.reset_hint = static_cast<ResetHint>(flags % kFloatCountsFlag);
  histogram.is_float = flags >= kFloatCountsFlag;
  histogram.schema = in.Signed();
  histogram.zero_threshold = FromBits(in.Bits());
  histogram.sum = FromBits(in.Bits());
  histogram.count = count();
  histogram.zero_count = count();
  for (Buckets* side : {&histogram.positive, &histogram.negative}) {
    side->spans.resize(in.Number());
    for (BucketSpan& span : side->spans) {
      span.offset = in.Signed();
      span.length = static_cast<uint32_t>(in.Number());
    }
    side->counts.resize(CountBuckets(side->spans));
    for (uint64_t& n : side->counts) n = count();
  }
  histogram.custom_values.resize(in.Number());
  for (double& bound : histogram.custom_values) bound = FromBits(in.Bits());
  return histogram;
}

std::string PayloadOf(std::span<const Exemplar> exemplars) {
  PayloadWriter out;
  out.Number(Raw(ValueKind::kExemplar));
  for (const Exemplar& exemplar : exemplars) {
    out.Bits(exemplar.bits);
    out.Text(exemplar.labels.packed());
  }
  return out.Finish();
}

std::vector<Exemplar> ExemplarsIn(std::string_view payload) {
  std::vector<Exemplar> exemplars;
  if (payload.empty()) return exemplars;
  for (PayloadReader in(payload.substr(1)); !in.done();) {
    const uint64_t bits = in.Bits();
    exemplars.push_back({Labels::FromPacked(in.Text()).value_or(Labels()), bits});
  }
  return exemplars;
}

uint64_t KeyOf(std::string_view payload) {
  const uint64_t key = XXH3_64bits(payload.data(), payload.size());
  return key == kStaleMarkerBits ? key + 1 : key;
}

struct Payloads::Table {
  void Insert(uint64_t key, const std::shared_ptr<const std::string>& payload) {
    if (by_key.try_emplace(key, payload).second) bytes += payload->size() + kBytesForEachPayload;
  }

  absl::flat_hash_map<uint64_t, std::shared_ptr<const std::string>> by_key;
  size_t bytes = 0;
};

Payloads::Table& Payloads::Edit() {
  if (table_ == nullptr) {
    table_ = std::make_shared<Table>();
  } else if (const std::shared_ptr<Table> held = table_; held.use_count() > 2) {
    // Taking a reference first orders this after the reads of a thread that has let go of its own.
    table_ = std::make_shared<Table>(*held);
  }
  return *table_;
}

uint64_t Payloads::Add(std::string payload) {
  const uint64_t key = KeyOf(payload);
  if (Find(key).empty()) {
    Edit().Insert(key, std::make_shared<const std::string>(std::move(payload)));
  }
  return key;
}

void Payloads::Add(const Payloads& other) {
  if (empty()) table_ = other.table_;
  if (other.empty() || table_ == other.table_) return;
  Table& table = Edit();
  for (const auto& [key, payload] : other.table_->by_key) table.Insert(key, payload);
}

void Payloads::Add(const Payloads& other, uint64_t bits) {
  if (other.empty() || table_ == other.table_) return;
  const auto found = other.table_->by_key.find(bits);
  if (found != other.table_->by_key.end()) Edit().Insert(bits, found->second);
}

std::string_view Payloads::Find(uint64_t bits) const {
  if (empty()) return {};
  const auto found = table_->by_key.find(bits);
  return found == table_->by_key.end() ? std::string_view() : *found->second;
}

size_t Payloads::bytes() const { return empty() ? 0 : table_->bytes; }

}  // namespace gapless
