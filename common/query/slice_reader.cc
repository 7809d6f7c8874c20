#include "common/query/slice_reader.h"

#include <algorithm>

#include "common/base/status.h"

namespace gapless::query {
namespace {

// Loading a part takes about as long as copying this much.
constexpr size_t kBytesPerLoad = 1024;

struct PinnedPart {
  size_t index = 0;
  TimeRange rest;
  store::ReadBudget budget;
  store::PartImage image;
};

}  // namespace

std::shared_ptr<const PartNames> PartNames::Of(const store::ChildStore& child,
                                               const store::Part& part, DimensionMask chosen) {
  PartNames names{child.name(),
                  part.id(),
                  part.chart().labels,
                  chosen,
                  std::vector<Labels>(part.dimensions().size()),
                  part.kind()};
  for (size_t i = 0; i < part.dimensions().size(); ++i) {
    if ((chosen & MaskOf(i)) != 0) names.dimensions[i] = part.dimensions()[i].labels;
  }
  return std::make_shared<const PartNames>(std::move(names));
}

size_t PartNames::bytes() const {
  size_t total = sizeof(*this) + child.size() + labels.packed().size();
  for (const Labels& dimension : dimensions) total += sizeof(dimension) + dimension.packed().size();
  return total;
}

absl::StatusOr<std::optional<SliceReader::Slice>> SliceReader::Next() {
  while (fetched_.empty()) {
    if (next_ == parts_.size()) return std::nullopt;
    GAPLESS_RETURN_IF_ERROR(Fetch());
  }
  Slice next = std::move(fetched_.front());
  fetched_.pop_front();
  return next;
}

absl::Status SliceReader::Fetch() {
  const size_t first = next_;
  const size_t limit = std::min(parts_.size(), first + parts_per_turn_);
  std::vector<PinnedPart> pinned;
  size_t end = first;
  GAPLESS_ASSIGN_OR_RETURN(store::ReadView view, store_->Read());
  for (size_t bytes = 0; end < limit && bytes < kScanBytesPerTurn / 2; ++end) {
    const auto [names, dimensions] = parts_[end];
    const store::ChildStore* child = view.Find(names->child);
    if (child == nullptr) continue;
    if (child->catalog().FindLoaded(names->id) == nullptr) bytes += kBytesPerLoad;
    GAPLESS_ASSIGN_OR_RETURN(const store::Part* part, child->catalog().Find(names->id));
    if (part == nullptr) continue;
    TimeRange rest = options_.range.Intersect(part->held());
    if (end == first) rest.after = std::max(rest.after, after_);
    if (rest.empty()) continue;
    const size_t samples =
        std::min(codec::kMaxBlockSamples, options_.samples_per_series * part->dimensions().size());
    pinned.push_back({end,
                      rest,
                      {.samples = samples, .wants_block = options_.wants_block},
                      store::PartImage(*child, *part, rest, dimensions)});
    bytes += pinned.back().image.bytes();
  }

  store::Snapshot snapshot = std::move(view).Unlock();
  size_t bytes = 0;
  for (PinnedPart& part : pinned) {
    while (!part.rest.empty()) {
      next_ = part.index;
      after_ = part.rest.after;
      if (bytes >= kScanBytesPerTurn) {
        parts_per_turn_ = 2 * (next_ - first + 1);
        return absl::OkStatus();
      }
      GAPLESS_ASSIGN_OR_RETURN(store::PartSlice slice,
                               snapshot.Read(part.image, part.rest, part.budget));
      part.rest.after = slice.covered.before;
      bytes += slice.bytes();
      fetched_.push_back({part.index, std::move(slice)});
    }
  }
  next_ = end;
  after_ = {};
  parts_per_turn_ = 2 * (end - first);
  return absl::OkStatus();
}

}  // namespace gapless::query
