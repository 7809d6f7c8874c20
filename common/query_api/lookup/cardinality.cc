#include "common/query_api/lookup/cardinality.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <tuple>

#include "common/base/status.h"

namespace gapless::query_api {
namespace {

constexpr size_t kBytesPerKey = 112;
constexpr size_t kBytesPerHash = 16;

// `count` gives 0 for an entry that is left out.
template <typename Map, typename Count>
Cardinality::Ranking Highest(const Map& map, size_t limit, Count count) {
  std::vector<std::pair<std::string_view, uint64_t>> all;
  for (const auto& [key, value] : map) {
    if (const uint64_t number = count(key, value); number > 0) all.emplace_back(key, number);
  }
  const auto end = all.begin() + static_cast<ptrdiff_t>(std::min(limit, all.size()));
  std::ranges::partial_sort(all, end, [](const auto& a, const auto& b) {
    return std::tie(b.second, a.first) < std::tie(a.second, b.first);
  });
  return {all.begin(), end};
}

}  // namespace

void Cardinality::Take(const SeriesView& series) {
  ++series_;
  series.ForEachLabel([&](Label label) {
    CountValue(label);
    CountPair(label);
  });
}

void Cardinality::CountValue(Label label) {
  const auto [entry, is_new] = names_.try_emplace(ToAbsl(label.name));
  if (is_new) bytes_ += kBytesPerKey + label.name.size();
  Name& name = entry->second;
  name.bytes += label.name.size() + label.value.size() + 2;  // Each has its length before it.
  const uint64_t hash = std::hash<std::string_view>()(label.value);
  if (std::countr_zero(hash) < name.sparseness || !name.hashes.insert(hash).second) return;
  bytes_ += kBytesPerHash;
  if (name.hashes.size() <= limits_.values) return;
  is_exact_ = false;
  ++name.sparseness;
  bytes_ -= kBytesPerHash * name.hashes.size();
  absl::erase_if(name.hashes,
                 [&](uint64_t any) { return std::countr_zero(any) < name.sparseness; });
  bytes_ += kBytesPerHash * name.hashes.size();
}

void Cardinality::CountPair(Label label) {
  key_.assign(label.name).append("=").append(label.value);
  if (++pairs_[key_] > 1) return;
  bytes_ += kBytesPerKey + key_.size();
  if (pairs_.size() > limits_.pairs) ForgetRarePairs();
}

// At least half of them go. One that comes again is counted from then on.
void Cardinality::ForgetRarePairs() {
  is_exact_ = false;
  std::vector<uint64_t> counts;
  counts.reserve(pairs_.size());
  for (const auto& [pair, count] : pairs_) counts.push_back(count);
  const auto middle = counts.begin() + std::ssize(counts) / 2;
  std::ranges::nth_element(counts, middle);
  absl::erase_if(pairs_, [&](const auto& entry) {
    if (entry.second > *middle) return false;
    bytes_ -= kBytesPerKey + entry.first.size();
    return true;
  });
}

uint64_t Cardinality::pairs() const {
  uint64_t sum = 0;
  for (const auto& [text, name] : names_) sum += name.values();
  return sum;
}

Cardinality::Ranking Cardinality::SeriesByMetric(size_t limit) const {
  const std::string prefix = std::string(kNameLabel) + "=";
  Ranking ranking = Highest(pairs_, limit, [&](const std::string& pair, uint64_t count) {
    return pair.starts_with(prefix) ? count : 0;
  });
  for (auto& [pair, count] : ranking) pair.erase(0, prefix.size());
  return ranking;
}

Cardinality::Ranking Cardinality::SeriesByPair(size_t limit) const {
  return Highest(pairs_, limit, [](const std::string& /*pair*/, uint64_t count) { return count; });
}

Cardinality::Ranking Cardinality::ValuesByName(size_t limit) const {
  return Highest(names_, limit,
                 [](const std::string& /*text*/, const Name& name) { return name.values(); });
}

Cardinality::Ranking Cardinality::BytesByName(size_t limit) const {
  return Highest(names_, limit,
                 [](const std::string& /*text*/, const Name& name) { return name.bytes; });
}

}  // namespace gapless::query_api
