#include "common/query/scan.h"

#include <utility>

#include "common/base/status.h"

namespace gapless::query {

absl::StatusOr<PartNameList> ChooseParts(store::Store& store, const Query& query,
                                         store::PartCursor& cursor, size_t bytes) {
  using enum store::PartCursor::Step;
  PartNameList parts;
  size_t copied = 0;
  const auto visit = [&](const store::ChildStore& child, const store::Part* part) {
    if (part == nullptr) return query.MatchesChild(child.name()) ? kNext : kSkipChild;
    if (copied >= bytes) return kStop;
    const DimensionMask chosen =
        part->held().Overlaps(query.range) ? query.Choose(child.name(), *part) : 0;
    if (chosen != 0) copied += parts.emplace_back(PartNames::Of(child, *part, chosen))->bytes();
    return kNext;
  };
  GAPLESS_RETURN_IF_ERROR(cursor.Walk(store, visit));
  return parts;
}

Scan::Scan(store::Store& store, Query query, ScanPosition from)
    : store_(store),
      query_(std::move(query)),
      from_(std::move(from)),
      cursor_(query_.PartsWithSamples(), {from_.child, from_.part}),
      reader_(store, {}, {}) {}

absl::StatusOr<std::optional<PartRows>> Scan::Next() {
  while (true) {
    GAPLESS_ASSIGN_OR_RETURN(const auto slice, reader_.Next());
    if (slice) {
      const auto& names = chosen_[slice->index];
      GAPLESS_ASSIGN_OR_RETURN(Columns columns, slice->samples.Decode(names->chosen));
      if (!columns.empty()) return PartRows{names, std::move(columns)};
    } else if (cursor_.is_at_end()) {
      return std::nullopt;
    } else {
      GAPLESS_RETURN_IF_ERROR(ChooseMore());
    }
  }
}

absl::Status Scan::ChooseMore() {
  GAPLESS_ASSIGN_OR_RETURN(chosen_, ChooseParts(store_, query_, cursor_, kScanBytesPerTurn / 4));
  std::vector<SliceReader::Wanted> wanted;
  for (const auto& names : chosen_) wanted.push_back({names.get(), names->chosen});
  const bool resumes = !chosen_.empty() && chosen_.front()->child == from_.child &&
                       chosen_.front()->id == from_.part;
  reader_ = SliceReader(store_, std::move(wanted), {query_.range, resumes ? from_.after : Time()});
  return absl::OkStatus();
}

}  // namespace gapless::query
