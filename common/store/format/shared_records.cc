#include "common/store/format/shared_records.h"

#include <utility>

#include "common/model/decisions.h"
#include "common/store/format/proto_fields.h"

namespace gapless::store {
namespace {

// RangeOf trusts a record of this store's own.
absl::StatusOr<TimeRange> CheckedRangeOf(const pb::Span& span) {
  const int64_t end = ToUnixMillis(kAllTime.before);
  if (span.after() < 0 || span.length() <= 0 || span.length() > end - span.after()) {
    return Malformed("span");
  }
  return RangeOf(span);
}

absl::StatusOr<Deletion> GetDeletion(const pb::Deletion& record) {
  Deletion::Selectors selectors;
  for (const pb::Deletion::Selector& selector : record.selectors()) {
    std::vector<Matcher>& matchers = selectors.emplace_back();
    for (const pb::Deletion::Matcher& matcher : selector.matchers()) {
      if (matcher.op() > Raw(MatchOperator::kNotRegex)) return Malformed("deletion");
      matchers.push_back(
          {matcher.name(), static_cast<MatchOperator>(matcher.op()), matcher.value()});
    }
  }
  GAPLESS_ASSIGN_OR_RETURN(const TimeRange range, CheckedRangeOf(record.span()));
  auto deletion = Deletion::FromConcealed(record.id(), range, std::move(selectors));
  if (!deletion.ok()) return Malformed("deletion");
  return deletion;
}

}  // namespace

std::string EncodeDeletions(const std::vector<Deletion>& deletions) {
  pb::Deletions all;
  for (const Deletion& deletion : deletions) {
    pb::Deletion& record = *all.add_deletions();
    record.set_id(deletion.id());
    PutSpan(deletion.range(), *record.mutable_span());
    for (const std::vector<Matcher>& matchers : deletion.concealed()) {
      pb::Deletion::Selector& selector = *record.add_selectors();
      for (const auto& [name, op, value] : matchers) {
        pb::Deletion::Matcher& matcher = *selector.add_matchers();
        matcher.set_name(name);
        matcher.set_op(Raw(op));
        matcher.set_value(value);
      }
    }
  }
  return all.SerializeAsString();
}

absl::StatusOr<std::vector<Deletion>> DecodeDeletions(std::string_view bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto all, Parse<pb::Deletions>(bytes));
  if (bytes.size() > kDeletionsFromPeers * kMaxDeletionBytes ||
      all.deletions_size() > static_cast<int>(kDeletionsFromPeers * kMaxDeletions)) {
    return Malformed("list of deletions");
  }
  std::vector<Deletion> deletions;
  for (const pb::Deletion& record : all.deletions()) {
    GAPLESS_ASSIGN_OR_RETURN(deletions.emplace_back(), GetDeletion(record));
  }
  return deletions;
}

std::string EncodeSeal(const Seal& seal) {
  pb::Seal record;
  record.set_origin(Raw(seal.origin));
  PutSpan(seal.span, *record.mutable_span());
  record.set_made(ToUnixMillis(seal.made));
  record.set_deletions(seal.deletions);
  record.set_is_partial(seal.is_partial);
  for (const TimeRange off : seal.off) PutSpan(off, *record.add_off());
  uint32_t last = 0;
  for (const auto& [group, samples] : seal.tally) {
    record.add_groups(group - std::exchange(last, group));
    record.add_samples(samples.samples);
    record.add_hashes(samples.hash);
  }
  return record.SerializeAsString();
}

absl::StatusOr<Seal> DecodeSeal(std::string_view bytes, bool wants_tally) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::Seal>(bytes));
  Seal seal{.origin = StoreId{record.origin()},
            .made = FromUnixMillis(record.made()),
            .deletions = record.deletions(),
            .is_partial = record.is_partial()};
  GAPLESS_ASSIGN_OR_RETURN(seal.span, CheckedRangeOf(record.span()));
  if (!SealPeriodOf(seal.span.before).Contains(seal.span) ||
      std::cmp_greater(record.off_size(), kMaxOffSpansPerSeal) || record.made() < 0 ||
      record.made() > ToUnixMillis(kAllTime.before) ||
      record.samples_size() != record.groups_size() ||
      record.hashes_size() != record.groups_size()) {
    return Malformed("seal");
  }
  for (const pb::Span& off : record.off()) {
    GAPLESS_ASSIGN_OR_RETURN(seal.off.emplace_back(), CheckedRangeOf(off));
    if (!seal.span.Contains(seal.off.back())) return Malformed("seal");
  }
  uint64_t group = 0;
  for (int i = 0; wants_tally && i < record.groups_size(); ++i) {
    group += record.groups(i);
    if (group >= kSealGroups || (i > 0 && record.groups(i) == 0) || record.samples(i) == 0)
      return Malformed("seal");
    seal.tally[static_cast<uint16_t>(group)] = {record.samples(i), record.hashes(i)};
  }
  return seal;
}

}  // namespace gapless::store
