#include "tests/bench/tool/netdata_plugin.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <fstream>
#include <iostream>
#include <thread>

#include "common/base/status.h"

namespace gapless {
namespace {

constexpr size_t kChartWidth = 10;
constexpr double kMaxCollected = 9e18;

class NetdataPlugin {
 public:
  NetdataPlugin(const Trace& trace, size_t interval) : trace_(trace), interval_(interval) {
    // A collected value is an integer, which Netdata divides.
    const auto has_fraction = [](uint64_t bits) { return std::fmod(FromBits(bits), 1) > 0; };
    for (size_t i = 0; i < trace.series.size(); ++i) {
      if (i % kChartWidth == 0) {
        std::cout << "CHART " << ChartOf(i) << " '' bench units bench bench.series line 1 "
                  << interval << '\n';
      }
      divisors_.push_back(std::ranges::any_of(trace.series[i].values, has_fraction) ? 1000 : 1);
      std::cout << "DIMENSION d" << i << " '' absolute 1 " << divisors_.back() << '\n';
    }
  }

  // Netdata's times are whole seconds at an even pace.
  void Replay() const {
    const size_t rows = trace_.times.size();
    const size_t last = ToUnixMillis(trace_.times.back()) / 1000;
    const size_t first = last - (rows - 1) * interval_;
    for (size_t chart = 0; chart < trace_.series.size(); chart += kChartWidth) {
      std::string text = absl::StrCat("RBEGIN ", ChartOf(chart), "\n");
      for (size_t row = 0, time = first; row < rows; ++row, time += interval_) {
        absl::StrAppend(&text, "RBEGIN '' ", time - interval_, " ", time, "\n");
        for (size_t i = chart; i < EndOf(chart); ++i) AppendReplayed(i, row, text);
      }
      std::cout << text << "REND " << interval_ << ' ' << first << ' ' << last << " true 0 0\n";
    }
  }

  void Collect(size_t row) const {
    for (size_t chart = 0; chart < trace_.series.size(); chart += kChartWidth) {
      std::cout << "BEGIN " << ChartOf(chart) << '\n';
      for (size_t i = chart; i < EndOf(chart); ++i) {
        const double value = FromBits(trace_.series[i].values[row]) * divisors_[i];
        if (std::isnan(value)) continue;
        std::cout << "SET d" << i << " = " << std::llround(std::min(value, kMaxCollected)) << '\n';
      }
      std::cout << "END\n";
    }
    GAPLESS_CHECK(std::cout.flush().good());
  }

 private:
  static std::string ChartOf(size_t series) {
    return absl::StrCat("bench.c", series / kChartWidth);
  }

  size_t EndOf(size_t chart) const { return std::min(chart + kChartWidth, trace_.series.size()); }

  void AppendReplayed(size_t series, size_t row, std::string& text) const {
    const double value = FromBits(trace_.series[series].values[row]);
    std::array<char, 400> digits;
    const char* end =
        std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed).ptr;
    absl::StrAppend(&text, "RSET d", series, " ",
                    absl::string_view(digits.data(), end - digits.data()),
                    std::isnan(value) ? " E\n" : " \"\"\n");
  }

  const Trace& trace_;
  const size_t interval_;
  std::vector<int> divisors_;
};

}  // namespace

void RunNetdataPlugin(const Trace& trace, size_t interval_seconds, bool is_history,
                      const std::string& progress) {
  const NetdataPlugin plugin(trace, interval_seconds);
  if (is_history) plugin.Replay();
  const size_t last = trace.times.size() - 1;
  std::ofstream marks(progress);
  for (size_t row = is_history ? last : 0;; row = std::min(row + 1, last)) {
    std::this_thread::sleep_until(
        std::chrono::ceil<std::chrono::seconds>(std::chrono::system_clock::now()));
    plugin.Collect(row);
    marks << '.' << std::flush;
  }
}

}  // namespace gapless
