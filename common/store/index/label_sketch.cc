#include "common/store/index/label_sketch.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/hash/hash.h"

namespace gapless::store {
namespace {

constexpr size_t kMaxValuesOfName = 512;
// A sketch is built with the store's lock, in about a millisecond at most.
constexpr size_t kMaxLabelsRead = 8192;
// With 16 bits for each label, about one probe in 200 passes wrongly.
constexpr size_t kLabelsPerWord = 4;
constexpr size_t kMinWords = 16;
// The label index keeps only the start of a long value, though more than this.
constexpr size_t kHashedValueBytes = 96;

// Without a value, it stands for all values of the name.
uint64_t HashOfLabel(std::string_view name, std::string_view value = {}) {
  return absl::HashOf(name, value.substr(0, kHashedValueBytes));
}

// All in one word, so that a probe touches one line of the processor's cache.
uint64_t BitsOfHash(uint64_t hash) {
  uint64_t bits = 0;
  for (const int shift : {34, 40, 46, 52}) bits |= uint64_t{1} << (hash >> shift & 63);
  return bits;
}

}  // namespace

LabelSketch::Probe::Probe(std::string_view name, std::span<const std::string> values)
    : name_(HashOfLabel(name)) {
  for (const std::string& value : values) values_.push_back(HashOfLabel(name, value));
}

bool LabelSketch::Builder::Add(Label label) {
  ++added_;
  absl::flat_hash_set<uint64_t>& values = values_[HashOfLabel(label.name)];
  if (values.size() <= kMaxValuesOfName) values.insert(HashOfLabel(label.name, label.value));
  return values.size() <= kMaxValuesOfName;
}

bool LabelSketch::Builder::has_given_up() const { return added_ > kMaxLabelsRead; }

LabelSketch LabelSketch::Builder::Build() const {
  LabelSketch sketch;
  if (has_given_up()) {
    // The child may be in a catch-up, and have far fewer to read once its parts are indexed.
    sketch.room_ = kMaxLabelsRead;
    return sketch;
  }
  std::vector<uint64_t> hashes;
  for (const auto& [name, values] : values_) {
    if (values.size() > kMaxValuesOfName) {
      hashes.push_back(name);
    } else {
      hashes.insert(hashes.end(), values.begin(), values.end());
    }
  }
  sketch.words_.resize(std::bit_ceil(std::max(kMinWords, 2 * hashes.size() / kLabelsPerWord)));
  sketch.room_ = sketch.words_.size() * kLabelsPerWord;
  for (const uint64_t hash : hashes) sketch.Set(hash);
  return sketch;
}

bool LabelSketch::MayHave(const Probe& probe) const {
  return words_.empty() || Has(probe.name_) ||
         std::ranges::any_of(probe.values_, [&](uint64_t hash) { return Has(hash); });
}

void LabelSketch::Add(const Labels& labels) {
  if (words_.empty()) {
    if (room_ > 0) --room_;
    return;
  }
  for (const Label label : labels) {
    if (!Has(HashOfLabel(label.name))) Set(HashOfLabel(label.name, label.value));
  }
}

bool LabelSketch::Has(uint64_t hash) const {
  return (~words_[hash & (words_.size() - 1)] & BitsOfHash(hash)) == 0;
}

void LabelSketch::Set(uint64_t hash) {
  if (!Has(hash) && room_ > 0) --room_;
  words_[hash & (words_.size() - 1)] |= BitsOfHash(hash);
}

}  // namespace gapless::store
