#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gapless {

struct Exemplar;
struct Histogram;

// What the samples of a series are. The numbers are stored and sent.
enum class ValueKind : uint8_t { kFloat = 0, kHistogram = 1, kExemplar = 2 };

// A value that does not fit into 64 bits is a "payload": a histogram, or the exemplars of one
// moment, as bytes. Equal values have equal bytes. The sample holds the payload's key, which is a
// hash. So whatever compares, counts or fingerprints samples treats every kind alike, and only the
// codec and the two ends of the way look inside. docs/block-format.md has the bytes.
inline constexpr size_t kMaxPayloadBytes = size_t{48} * 1024;

std::string PayloadOf(const Histogram& histogram);
std::string PayloadOf(std::span<const Exemplar> exemplars);

// These take bytes that PayloadOf has made, or none for a stale marker. That gives no exemplars,
// and a histogram whose sum is the marker, as Prometheus has it.
Histogram HistogramIn(std::string_view payload);
std::vector<Exemplar> ExemplarsIn(std::string_view payload);

// An empty payload is none, as with a float.
inline ValueKind KindIn(std::string_view payload) {
  return payload.empty() ? ValueKind::kFloat : static_cast<ValueKind>(payload.front());
}

// Never the stale marker, which is the one sample of a histogram's series that has no payload.
uint64_t KeyOf(std::string_view payload);

// Payloads by their keys. Copies share their memory until one of them changes, and a table that
// never had a payload costs a null pointer.
class Payloads {
 public:
  // Returns the key.
  uint64_t Add(std::string payload);
  void Add(const Payloads& other);
  // Takes from `other` only the payload of this sample, if it has one.
  void Add(const Payloads& other, uint64_t bits);

  // Empty for a sample that has none here. It lasts as long as the table has the payload.
  std::string_view Find(uint64_t bits) const;

  bool empty() const { return table_ == nullptr; }
  size_t bytes() const;  // Of memory, roughly.

 private:
  struct Table;

  Table& Edit();

  std::shared_ptr<Table> table_;
};

}  // namespace gapless
