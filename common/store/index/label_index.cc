#include "common/store/index/label_index.h"

#include <xxhash.h>

#include <algorithm>
#include <iterator>

#include "common/base/status.h"
#include "common/store/format/derived_records.h"
#include "common/tables/key_bytes.h"

namespace gapless::store {
namespace {

constexpr uint32_t kGroupParts = 4096;
constexpr int kGroupBytes = 3;
// A longer value is cut, and told from others by a hash.
constexpr size_t kMaxValueBytes = 200;
// UTF-8 has neither byte.
constexpr char kCutMark = '\xfe';
constexpr char kEndMark = '\xff';
// It is quicker to load this many parts than to read another label's keys.
constexpr size_t kFewParts = 32;

uint32_t GroupOf(PartId id) { return Raw(id) / kGroupParts; }

std::string NamePrefix(ChildId child, std::string_view name) {
  return KeyPrefix(RecordKind::kLabel, child).append(name) + kEndMark;
}

void AppendValue(std::string_view value, std::string& key) {
  key += value.substr(0, kMaxValueBytes);
  if (value.size() > kMaxValueBytes) {
    key += kCutMark;
    tables::AppendBigEndian(key, XXH3_64bits(value.data(), value.size()), 8);
  }
  key += kEndMark;
}

// What the keys start with that may meet `need`.
std::string PrefixOf(ChildId child, const Selector::Need& need) {
  std::string prefix = NamePrefix(child, need.name);
  if (need.accepts) return prefix + need.value.substr(0, kMaxValueBytes);
  AppendValue(need.value, prefix);
  return prefix;
}

// No group starts with that byte.
std::string EndOf(const std::string& prefix) { return prefix + std::string(2, kEndMark); }

void ForEachPageAmong(std::span<const PartId> ids, const PartSet& among,
                      absl::FunctionRef<bool(uint32_t, PageMask)> take) {
  for (size_t i = 0; i < ids.size();) {
    const uint32_t page = PageOf(ids[i]);
    PageMask parts = 0;
    for (; i < ids.size() && PageOf(ids[i]) == page; ++i) parts |= BitOf(ids[i]);
    parts &= among.In(page);
    if (parts != 0 && !take(page, parts)) return;
  }
}

// One need, and the keys that may meet it.
class Lookup {
 public:
  Lookup(ChildId child, const Selector::Need& need)
      : need_(&need),
        prefix_(PrefixOf(child, need)),
        value_start_(NamePrefix(child, need.name).size()) {}

  bool is_exact() const { return !need_->accepts; }

  // Gives nothing once it has met more than `max_keys` keys or found more than `max_parts` parts.
  absl::StatusOr<std::optional<PartSet>> Read(tables::Reader& reader, size_t max_keys,
                                              size_t max_parts) const {
    PartSet parts;
    size_t keys = 0;
    absl::Status status;
    const auto is_within = [&] { return keys <= max_keys && parts.size() <= max_parts; };
    const auto visit = [&](std::string_view key, std::string_view postings) {
      ++keys;
      if (Accepts(key)) status = AddPostings(postings, parts);
      return status.ok() && is_within();
    };
    GAPLESS_RETURN_IF_ERROR(reader.Scan({tables::Table::kState, prefix_, EndOf(prefix_)}, visit));
    GAPLESS_RETURN_IF_ERROR(status);
    return is_within() ? std::optional(std::move(parts)) : std::nullopt;
  }

  // For an exact need: reads only the groups of `candidates`.
  absl::StatusOr<PartSet> Narrow(tables::Reader& reader, const PartSet& candidates) const {
    PartSet parts;
    for (auto id = candidates.First(); id;) {
      std::string key = prefix_;
      tables::AppendBigEndian(key, GroupOf(*id), kGroupBytes);
      GAPLESS_ASSIGN_OR_RETURN(const auto postings, reader.Get(tables::Table::kState, key));
      GAPLESS_RETURN_IF_ERROR(AddPostings(postings.value_or(""), parts));
      const uint64_t end = LabelIndexWriter::GroupAround(*id).second;
      id = end > UINT32_MAX ? std::nullopt : candidates.First(static_cast<PartId>(end));
    }
    return parts.Intersect(candidates);
  }

 private:
  bool Accepts(std::string_view key) const {
    if (is_exact()) return true;
    key.remove_prefix(value_start_);
    const std::string_view value = key.substr(0, key.find(kEndMark));
    return value.size() > kMaxValueBytes || need_->accepts(value);
  }

  static absl::Status AddPostings(std::string_view postings, PartSet& parts) {
    GAPLESS_ASSIGN_OR_RETURN(const std::vector<PartId> ids, DecodePostings(postings));
    for (const PartId id : ids) parts.Add(id);
    return absl::OkStatus();
  }

  const Selector::Need* need_;
  std::string prefix_;
  size_t value_start_;
};

// Nothing says which need is met by the fewest parts. So all are tried with a growing allowance,
// which costs a small multiple of the best choice.
absl::StatusOr<PartSet> TakeNarrowest(tables::Reader& reader, std::vector<Lookup>& lookups) {
  for (size_t allowance = lookups.size() == 1 ? SIZE_MAX : kFewParts;; allowance *= 4) {
    for (auto lookup = lookups.begin(); lookup != lookups.end(); ++lookup) {
      GAPLESS_ASSIGN_OR_RETURN(auto parts, lookup->Read(reader, allowance, allowance));
      if (!parts) continue;
      lookups.erase(lookup);
      return *std::move(parts);
    }
  }
}

}  // namespace

absl::StatusOr<std::optional<PartSet>> LookUpLabels(tables::Reader& reader, ChildId child,
                                                    std::span<const Selector::Need> needs) {
  if (needs.empty()) return std::nullopt;
  std::vector<Lookup> lookups;
  for (const Selector::Need& need : needs) lookups.emplace_back(child, need);
  std::ranges::stable_partition(lookups, &Lookup::is_exact);
  GAPLESS_ASSIGN_OR_RETURN(PartSet parts, TakeNarrowest(reader, lookups));
  for (const Lookup& lookup : lookups) {
    if (parts.size() <= kFewParts) break;
    if (lookup.is_exact()) {
      GAPLESS_ASSIGN_OR_RETURN(parts, lookup.Narrow(reader, parts));
      continue;
    }
    GAPLESS_ASSIGN_OR_RETURN(const auto others,
                             lookup.Read(reader, kFewParts * parts.size(), SIZE_MAX));
    if (others) parts = parts.Intersect(*others);
  }
  return parts;
}

LabelCursor::LabelCursor(ChildId child, std::string_view name)
    : name_start_(KeyPrefix(RecordKind::kLabel, child).size()) {
  Bound(name.empty() ? KeyPrefix(RecordKind::kLabel, child) : NamePrefix(child, name));
}

LabelCursor::LabelCursor(ChildId child, const Selector::Need& need)
    : name_start_(KeyPrefix(RecordKind::kLabel, child).size()) {
  Bound(PrefixOf(child, need));
}

void LabelCursor::Bound(const std::string& prefix) {
  rest_ = {tables::Table::kState, prefix, EndOf(prefix)};
}

absl::Status LabelCursor::Read(tables::Reader& reader, const PartSet& among, size_t max_keys,
                               Visit visit) {
  constexpr size_t kKeysPerRead = 2048;
  // A seek takes about as long as this many steps.
  constexpr size_t kStepsPerSeek = 6;
  const size_t limit = keys_read_ + std::min(max_keys, kKeysPerRead);
  while (!is_at_end() && keys_read_ < limit) {
    absl::Status status;
    size_t skipped = 0;
    bool goes_on = true;
    const auto take = [&](std::string_view key, std::string_view postings) {
      ++keys_read_;
      if (key < rest_.begin) return goes_on = ++skipped < kStepsPerSeek;
      skipped = 0;
      status = Pass(key, postings, among, visit);
      return goes_on = status.ok() && keys_read_ < limit;
    };
    GAPLESS_RETURN_IF_ERROR(reader.Scan(tables::KeyRange(rest_), take));
    GAPLESS_RETURN_IF_ERROR(status);
    if (goes_on) rest_ = {};
  }
  return absl::OkStatus();
}

absl::Status LabelCursor::Pass(std::string_view key, std::string_view postings,
                               const PartSet& among, Visit visit) {
  const size_t value_start = key.find(kEndMark, name_start_) + 1;
  if (value_start == 0 || key.size() <= value_start + kGroupBytes) {
    return absl::DataLossError("a key of the label index is malformed");
  }
  const size_t group_start = key.size() - kGroupBytes;
  uint64_t group = 0;
  for (const char byte : key.substr(group_start)) group = group << 8 | static_cast<uint8_t>(byte);
  const auto first_from = [&](uint64_t number) {
    const uint64_t id = number * kGroupParts;
    return id > UINT32_MAX ? std::nullopt : among.First(static_cast<PartId>(id));
  };

  absl::Status status;
  const auto for_each = [&](absl::FunctionRef<bool(uint32_t, PageMask)> take) {
    const absl::StatusOr<std::vector<PartId>> ids = DecodePostings(postings);
    status = ids.status();
    if (ids.ok()) ForEachPageAmong(*ids, among, take);
  };
  Step step = Step::kGroup;
  std::optional<PartId> next = first_from(group);
  if (next && GroupOf(*next) == group) {
    const std::string_view value = key.substr(value_start, group_start - 1 - value_start);
    step = visit({key.substr(name_start_, value_start - 1 - name_start_), value,
                  value.size() > kMaxValueBytes, for_each});
    next = step == Step::kGroup ? first_from(group + 1) : std::nullopt;
  }
  rest_.begin.assign(key.substr(0, step == Step::kName ? value_start : group_start));
  if (next) {
    tables::AppendBigEndian(rest_.begin, GroupOf(*next), kGroupBytes);
  } else {
    rest_.begin += kEndMark;  // Neither a value nor a group starts with that byte.
  }
  return status;
}

std::pair<PartId, uint64_t> LabelIndexWriter::GroupAround(PartId id) {
  const uint32_t first = GroupOf(id) * kGroupParts;
  return {PartId{first}, uint64_t{first} + kGroupParts};
}

void LabelIndexWriter::Note(PartId part, Label label, std::vector<PartId> Change::* list,
                            bool is_new_group) {
  key_.assign(KeyPrefix(RecordKind::kLabel, child_)).append(label.name) += kEndMark;
  AppendValue(label.value, key_);
  tables::AppendBigEndian(key_, GroupOf(part), kGroupBytes);
  std::vector<PartId>& ids = changes_.try_emplace(key_, Change{is_new_group}).first->second.*list;
  if (ids.empty() || ids.back() != part) ids.push_back(part);
}

void LabelIndexWriter::Note(const Part& part, std::vector<PartId> Change::* list,
                            bool is_new_group) {
  for (const Label label : part.chart().labels) Note(part.id(), label, list, is_new_group);
  for (const Dimension& series : part.dimensions()) {
    for (const Label label : series.labels) Note(part.id(), label, list, is_new_group);
  }
}

void LabelIndexWriter::RemoveSeries(Series series) {
  for (const Label label : series.labels()) {
    const auto has_it = [&](const Dimension& any) {
      return any.labels.Get(label.name) == label.value;
    };
    if (std::ranges::count_if(series.part->dimensions(), has_it) > 1) continue;
    Note(series.part->id(), label, &Change::removed, /*is_new_group=*/false);
  }
}

absl::Status LabelIndexWriter::Save() {
  if (changes_.empty()) return absl::OkStatus();
  for (auto& [key, change] : std::exchange(changes_, {})) {
    std::vector<PartId> old;
    if (!change.is_new_key) {
      GAPLESS_ASSIGN_OR_RETURN(const auto postings, buffer_.Get(tables::Table::kState, key));
      GAPLESS_ASSIGN_OR_RETURN(old, DecodePostings(postings.value_or("")));
    }
    std::vector<PartId>& all = change.added;
    std::ranges::sort(all);
    const auto middle = all.insert(all.end(), old.begin(), old.end());
    std::ranges::inplace_merge(all, middle);
    all.erase(std::ranges::unique(all).begin(), all.end());
    std::ranges::sort(change.removed);
    std::erase_if(all, [&removed = change.removed](PartId id) {
      return std::ranges::binary_search(removed, id);
    });
    if (all == old) continue;
    all.empty() ? buffer_.Delete(tables::Table::kState, key)
                : buffer_.Put(tables::Table::kState, key, EncodePostings(all));
  }
  return absl::OkStatus();
}

}  // namespace gapless::store
