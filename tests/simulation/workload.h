#pragma once

#include <string>
#include <vector>

#include "tests/simulation/dice.h"
#include "tests/support/cluster/datum.h"

namespace gapless {

// Makes up what one child collects. Rows lie on a grid, and a sample's value follows from its
// place.
class Workload {
 public:
  Workload(Dice& dice, Millis interval, bool has_wide_chart);

  Time clock() const { return TimeOf(row_); }
  // A time at or near a row that may have been written.
  Time SomeTime();

  // The next row of the charts that are running. Some of it may be held back.
  std::vector<Datum> NextRow();
  // What NextRow has held back.
  std::vector<Datum> Stragglers();
  // Old rows, which may be written already, or have dimensions that are new.
  std::vector<Datum> History();

  // Starts or ends a chart, or gives it another dimension.
  void ChangeCharts();
  void StepClock();

 private:
  struct Metric {
    std::string name;
    int dimensions = 0;
    bool is_running = false;
  };

  Time TimeOf(int row) const;
  Datum At(const Metric& metric, int number, int row) const;
  void Shuffle(std::vector<Datum>& data);

  Dice& dice_;
  const Millis interval_;
  const uint64_t salt_;
  std::vector<Metric> metrics_;
  int row_ = 20;
  int highest_row_ = row_;
  std::vector<Datum> stragglers_;
};

}  // namespace gapless
