#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "common/base/time.h"

namespace gapless::query {

// Text from outside as a cell of CSV, which no spreadsheet takes for a formula.
class CsvText {
 public:
  explicit CsvText(std::string_view text);

  const std::string& cell() const { return cell_; }

 private:
  std::string cell_;
};

// Writes CSV for a spreadsheet, in pieces: RFC 4180, after UTF-8's byte order mark.
class CsvWriter {
 public:
  using Sink = std::function<absl::Status(std::string_view)>;

  // `sink` must outlive the writer.
  CsvWriter(const Sink& sink, std::initializer_list<std::string_view> header);

  // Each adds a cell to the row.
  CsvWriter& Add(const CsvText& text);
  // In UTC, as 2026-01-31 12:00:00.000. With a T or a zone, spreadsheets would take it for text.
  CsvWriter& Add(Time time);
  CsvWriter& Add(uint64_t count);
  CsvWriter& Add(double value);

  absl::Status EndRow();
  // Writes what is left.
  absl::Status Finish();

 private:
  void BeginCell();

  const Sink& sink_;
  std::string text_;
  bool is_in_row_ = false;
};

}  // namespace gapless::query
