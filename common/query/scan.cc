#include "common/query/scan.h"

#include "common/base/status.h"

namespace gapless {
namespace {

// What it costs to look at a chart, as if it were bytes copied.
constexpr size_t kBytesPerPart = 32;

}  // namespace

std::shared_ptr<const PartNames> CopyNames(const ChildStore& child, const Part& part,
                                           DimensionMask chosen) {
  PartNames names{child.name(), part.id, part.chart->labels, chosen,
                  std::vector<Labels>(part.dimensions.size())};
  for (size_t i = 0; i < part.dimensions.size(); ++i) {
    if ((chosen & MaskOf(i)) != 0) names.dimensions[i] = part.dimensions[i].labels;
  }
  return std::make_shared<const PartNames>(std::move(names));
}

bool Scan::is_turn_over() const { return turn_bytes_ >= kScanBytesPerTurn; }

absl::StatusOr<std::optional<PartRows>> Scan::Next() {
  while (!fetched_.empty() || !is_at_end_) {
    if (fetched_.empty()) {
      GAPLESS_RETURN_IF_ERROR(Fetch());
      continue;
    }
    Fetched next = std::move(fetched_.front());
    fetched_.pop_front();
    GAPLESS_ASSIGN_OR_RETURN(Columns columns, next.slice.Decode(next.names->chosen));
    if (!columns.empty()) return PartRows{std::move(next.names), std::move(columns)};
  }
  return std::nullopt;
}

absl::Status Scan::Fetch() {
  GAPLESS_ASSIGN_OR_RETURN(WriteTxn transaction, store_.Begin());
  turn_bytes_ = 0;
  const ChildStores& children = transaction.children();
  for (auto it = children.lower_bound(position_.child); it != children.end(); ++it) {
    if (it->first != position_.child) position_ = {.child = it->first};
    if (!query_.MatchesChild(it->first)) continue;
    if (absl::Status status = FetchChild(*it->second); !status.ok()) {
      transaction.NoteReadFailure(status);
      return status;
    }
    if (is_turn_over()) return absl::OkStatus();
  }
  is_at_end_ = true;
  return absl::OkStatus();
}

absl::Status Scan::FetchChild(ChildStore& child) {
  const Catalog::Parts& charts = child.catalog().parts();
  for (auto it = charts.lower_bound(position_.part); it != charts.end() && !is_turn_over(); ++it) {
    if (it->first != position_.part) position_ = {std::move(position_.child), it->first};
    GAPLESS_RETURN_IF_ERROR(FetchPart(child, *it->second));
    turn_bytes_ += kBytesPerPart;
  }
  return absl::OkStatus();
}

absl::Status Scan::FetchPart(ChildStore& child, Part& part) {
  TimeRange rest = query_.range.Intersect(HeldRange(part));
  rest.after = std::max(rest.after, position_.after);
  const DimensionMask chosen = rest.empty() ? 0 : query_.Choose(child.name(), part);
  if (chosen != 0) {
    const auto names = CopyNames(child, part, chosen);
    for (const Labels& labels : names->dimensions) turn_bytes_ += labels.packed().size();
    do {
      GAPLESS_ASSIGN_OR_RETURN(PartSlice slice, ReadPart(child, part, rest, rest.before));
      position_.after = rest.after = slice.covered.before;
      turn_bytes_ += slice.bytes();
      fetched_.push_back({names, std::move(slice)});
    } while (!rest.empty() && !is_turn_over());
  }
  // A chart that is being written would otherwise never be finished.
  if (chosen == 0 || rest.empty()) position_.after = kAllTime.before;
  return absl::OkStatus();
}

}  // namespace gapless
