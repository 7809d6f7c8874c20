#include "common/query/csv.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <utility>

#include "common/query/sample_text.h"

namespace gapless::query {
namespace {

constexpr size_t kCsvPieceBytes = size_t{64} * 1024;

// Spreadsheets pass over these on their way to a formula.
bool IsBlankOrQuote(char c) { return c == '"' || static_cast<unsigned char>(c) <= ' '; }

// Some take the full-width signs too.
bool BeginsFormula(std::string_view text) {
  constexpr std::array<std::string_view, 8> kSigns{"=",      "+",      "-",      "@",
                                                   "\uff1d", "\uff0b", "\uff0d", "\uff20"};
  return std::ranges::any_of(kSigns, [&](std::string_view sign) { return text.starts_with(sign); });
}

// Where a spreadsheet is set to split at semicolons or tabs, it does not see our quotes.
bool MayEndCell(char c) { return c == ';' || c == '\t' || c == '\r' || c == '\n'; }

void AppendPadded(int64_t number, size_t digits, char then, std::string& out) {
  out.append(digits, '0');
  for (auto digit = out.rbegin(); digits-- > 0; ++digit, number /= 10) {
    *digit = static_cast<char>('0' + number % 10);
  }
  if (then != 0) out += then;
}

}  // namespace

CsvText::CsvText(std::string_view text) {
  const bool needs_quotes = text.find_first_of("\",;\t\r\n") != std::string_view::npos;
  if (needs_quotes) cell_ += '"';
  for (size_t i = 0, sign = 0; i < text.size(); ++i) {
    sign = std::max(sign, i);
    while (sign < text.size() && IsBlankOrQuote(text[sign])) ++sign;
    if ((i == 0 || MayEndCell(text[i - 1])) && BeginsFormula(text.substr(sign))) cell_ += '\'';
    if (text[i] == '"') cell_ += '"';
    cell_ += text[i];
  }
  if (needs_quotes) cell_ += '"';
}

CsvWriter::CsvWriter(const Sink& sink, std::initializer_list<std::string_view> header)
    : sink_(sink), text_("\xef\xbb\xbf") {
  for (const std::string_view name : header) Add(CsvText(name));
  text_ += "\r\n";
  is_in_row_ = false;
}

void CsvWriter::BeginCell() {
  if (std::exchange(is_in_row_, true)) text_ += ',';
}

CsvWriter& CsvWriter::Add(const CsvText& text) {
  BeginCell();
  text_ += text.cell();
  return *this;
}

CsvWriter& CsvWriter::Add(Time time) {
  BeginCell();
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  AppendPadded(static_cast<int>(date.year()), 4, '-', text_);
  AppendPadded(static_cast<unsigned>(date.month()), 2, '-', text_);
  AppendPadded(static_cast<unsigned>(date.day()), 2, ' ', text_);
  AppendPadded(clock.hours().count(), 2, ':', text_);
  AppendPadded(clock.minutes().count(), 2, ':', text_);
  AppendPadded(clock.seconds().count(), 2, '.', text_);
  AppendPadded(clock.subseconds().count(), 3, 0, text_);
  return *this;
}

CsvWriter& CsvWriter::Add(uint64_t count) {
  BeginCell();
  text_ += std::to_string(count);
  return *this;
}

CsvWriter& CsvWriter::Add(double value) {
  if (std::isinf(value)) return Add(CsvText(value > 0 ? "Inf" : "-Inf"));
  BeginCell();
  AppendValue(value, text_);
  return *this;
}

absl::Status CsvWriter::EndRow() {
  text_ += "\r\n";
  is_in_row_ = false;
  return text_.size() < kCsvPieceBytes ? absl::OkStatus() : Finish();
}

absl::Status CsvWriter::Finish() {
  absl::Status status = text_.empty() ? absl::OkStatus() : sink_(text_);
  text_.clear();
  return status;
}

}  // namespace gapless::query
