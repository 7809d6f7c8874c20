#include "common/ctl/text/table.h"

#include <algorithm>
#include <utility>

#include "common/base/status.h"
#include "common/ctl/text/display.h"

namespace gapless::ctl {
namespace {

constexpr size_t kColumnGap = 2;
// Cells are cut to the first width before a column is left out, and never below the second.
constexpr size_t kComfortableWidth = 24;
constexpr size_t kLeastWidth = 10;
// In a file, one very long cell must not pad all other rows.
constexpr size_t kMaxPaddedWidth = 100;

bool MayCut(const Column& column) {
  return column.kind == Column::kName || column.kind == Column::kProse;
}

size_t TotalWidth(const std::vector<size_t>& widths) {
  size_t total = 0;
  for (const size_t width : widths) total += width == 0 ? 0 : width + kColumnGap;
  return total - std::min(total, kColumnGap);
}

}  // namespace

Table::Table(Printer printer, std::vector<Column> columns)
    : printer_(std::move(printer)), columns_(std::move(columns)) {
  for (const Column& column : columns_) widest_.push_back(WidthOf(column.heading));
}

void Table::Add(std::vector<std::string> cells) {
  GAPLESS_CHECK(cells.size() == columns_.size());
  for (size_t i = 0; i < cells.size(); ++i) {
    cells[i] = cells[i].empty() ? "-" : Harmless(cells[i]);
    widest_[i] = std::max(widest_[i], WidthOf(cells[i]));
  }
  rows_.push_back(std::move(cells));
  if (rows_.size() == kMaxHeldRows) Flush();
}

std::vector<size_t> Table::Fit() const {
  std::vector<size_t> wanted = widest_;
  const auto cut_to = [&](size_t limit) {
    std::vector<size_t> widths = wanted;
    for (size_t i = 0; i < widths.size(); ++i) {
      if (MayCut(columns_[i])) widths[i] = std::min(widths[i], limit);
    }
    return widths;
  };
  const size_t room = printer_.width();
  if (room == 0) return cut_to(kMaxPaddedWidth);
  for (size_t i = wanted.size(); i-- > 0 && TotalWidth(cut_to(kComfortableWidth)) > room;) {
    if (columns_[i].is_optional) wanted[i] = 0;
  }
  for (size_t limit = room; limit >= kLeastWidth; --limit) {
    if (std::vector<size_t> widths = cut_to(limit); TotalWidth(widths) <= room) return widths;
  }
  return {};
}

void Table::PrintRow(const std::vector<std::string>& cells,
                     const std::vector<size_t>& widths) const {
  std::string line;
  size_t owed = 0;  // Spaces that are written only if something follows them.
  for (size_t i = 0; i < cells.size(); ++i) {
    if (widths[i] == 0) continue;
    const Column::Kind kind = columns_[i].kind;
    const auto cut = kind == Column::kName ? CutMiddle : CutEnd;
    const std::string cell = printer_.width() == 0 ? cells[i] : cut(cells[i], widths[i]);
    const size_t padding = widths[i] - std::min(widths[i], WidthOf(cell));
    line.append(owed + (kind == Column::kNumber ? padding : 0), ' ').append(cell);
    owed = kColumnGap + (kind == Column::kNumber ? 0 : padding);
  }
  printer_.Verbatim(line + "\n");
}

void Table::PrintRecord(const std::vector<std::string>& cells) const {
  for (size_t i = 0; i < cells.size(); ++i) printer_.Line(columns_[i].heading + ": " + cells[i]);
  printer_.Line();
}

void Table::Flush() {
  if (rows_.empty()) return;
  const std::vector<size_t> widths = Fit();
  // On a terminal, later rows may have other columns.
  if ((!std::exchange(has_printed_, true) || printer_.width() != 0) && !widths.empty()) {
    std::vector<std::string> headings;
    headings.reserve(columns_.size());
    for (const Column& column : columns_) headings.push_back(column.heading);
    PrintRow(headings, widths);
  }
  for (const std::vector<std::string>& row : std::exchange(rows_, {})) {
    widths.empty() ? PrintRecord(row) : PrintRow(row, widths);
  }
}

}  // namespace gapless::ctl
