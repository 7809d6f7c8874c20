#include "tests/bench/tool/check.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>

#include "child-svc/input/series_text.h"
#include "common/base/status.h"
#include "tests/bench/tool/data_set.h"

namespace gapless {
namespace {

// Netdata keeps about seven digits.
constexpr double kRoundingError = 1e-5;

template <typename Number>
Number TakeNumber(std::string_view& list) {
  const size_t end = std::min(list.find(','), list.size());
  const char* begin = list.data() + (list.starts_with('+') ? 1 : 0);
  Number number{};
  GAPLESS_CHECK(std::from_chars(begin, list.data() + end, number).ptr == list.data() + end);
  list.remove_prefix(std::min(end + 1, list.size()));
  return number;
}

std::string_view TakeLastWord(std::string_view& line) {
  const size_t space = line.rfind(' ');
  GAPLESS_CHECK(space != std::string_view::npos);
  const std::string_view word = line.substr(space + 1);
  line = line.substr(0, space);
  return word;
}

Labels IdentityOf(std::string_view series) {
  child::SeriesParser parser;
  GAPLESS_CHECK(parser.Parse(series).ok());
  std::erase_if(parser.labels(),
                [](Label label) { return label.name == "child" || label.name == "instance"; });
  return Labels::From(parser.labels()).value();
}

class Checker {
 public:
  Checker(const Trace& trace, bool by_order)
      : trace_(trace), by_order_(by_order), seen_(trace.samples()), next_row_(trace.series.size()) {
    for (const Trace::Series& series : trace.series) {
      GAPLESS_CHECK(indexes_.emplace(IdentityOf(series.name), indexes_.size()).second);
    }
  }

  void TakeLine(std::string_view line) {
    std::string_view times = TakeLastWord(line);
    std::string_view values = TakeLastWord(line);
    if (line != series_text_) {
      series_text_ = line;
      const auto found = indexes_.find(IdentityOf(line));
      series_ = found == indexes_.end() ? std::nullopt : std::optional(found->second);
    }
    while (!times.empty()) {
      TakeSample(FromUnixMillis(TakeNumber<int64_t>(times)), TakeNumber<double>(values));
    }
  }

  std::string Report() const {
    size_t missing = 0;
    size_t missing_nans = 0;
    size_t samples = 0;
    for (size_t i = 0; i < trace_.series.size(); ++i) {
      const Trace::Series& series = trace_.series[i];
      samples += series.values.size();
      size_t index = i * trace_.times.size() + series.first_row;
      for (const uint64_t bits : series.values) {
        if (!seen_[index++]) ++(std::isnan(FromBits(bits)) ? missing_nans : missing);
      }
    }
    return absl::StrCat(R"({"samples":)", samples, R"(,"exact":)", exact_, R"(,"rounded":)",
                        rounded_, R"(,"wrong":)", wrong_, R"(,"missing":)", missing,
                        R"(,"missing_nans":)", missing_nans, R"(,"repeated":)", repeated_,
                        R"(,"unexpected":)", unexpected_, "}\n");
  }

 private:
  std::optional<size_t> RowOf(Time time) {
    const std::vector<Time>& times = trace_.times;
    size_t& next = next_row_[*series_];
    if (!by_order_ && (next >= times.size() || times[next] != time)) {
      const auto found = std::ranges::lower_bound(times, time);
      if (found == times.end() || *found != time) return std::nullopt;
      next = found - times.begin();
    }
    const Trace::Series& series = trace_.series[*series_];
    if (next < series.first_row || next >= series.end_row()) return std::nullopt;
    return next++;
  }

  void TakeSample(Time time, double value) {
    const std::optional<size_t> row = series_ ? RowOf(time) : std::nullopt;
    if (!row) {
      // Some stores export the marker with which a scraper ends a series.
      if (!by_order_ || !std::isnan(value)) ++unexpected_;
      return;
    }
    auto seen = seen_[*series_ * trace_.times.size() + *row];
    const Trace::Series& series = trace_.series[*series_];
    const double wanted = FromBits(series.values[*row - series.first_row]);
    if (seen) {
      ++repeated_;
    } else if (ToBits(value) == ToBits(wanted) || (std::isnan(value) && std::isnan(wanted))) {
      ++exact_;
    } else if (std::abs(value - wanted) <= kRoundingError * std::max(1.0, std::abs(wanted))) {
      ++rounded_;
    } else {
      ++wrong_;
    }
    seen = true;
  }

  const Trace& trace_;
  const bool by_order_;
  std::map<Labels, size_t> indexes_;
  std::vector<bool> seen_;
  std::vector<size_t> next_row_;
  std::string series_text_;
  std::optional<size_t> series_;
  size_t exact_ = 0;
  size_t rounded_ = 0;
  size_t wrong_ = 0;
  size_t repeated_ = 0;
  size_t unexpected_ = 0;
};

}  // namespace

std::string CheckCopy(const Trace& trace, std::istream& copy, bool by_order) {
  Checker checker(trace, by_order);
  for (std::string line; std::getline(copy, line);) checker.TakeLine(line);
  return checker.Report();
}

}  // namespace gapless
