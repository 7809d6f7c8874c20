#pragma once

#include <cstddef>
#include <utility>

#include "common/promql/window.h"

namespace gapless::promql {

// Turns samples, as a store has them, into those that functions see.
class SampleBuffer {
 public:
  struct Options {
    bool keeps_stale_markers = false;  // Among the floats.
    bool shows_resets = false;         // As Expression has it.
  };

  SampleBuffer(Options options, Budget& budget) : options_(options), lease_(budget) {}

  // Both take samples that follow all earlier ones.
  void Append(const Column& column);
  void Append(const Series& series, const Steps& steps);

  // Drops the first samples of each list.
  void Drop(size_t floats, size_t histograms);

  const Samples& samples() const { return samples_; }
  // The time of the last float that is NaN or below the one before it.
  Time last_fall() const { return last_fall_; }

 private:
  void AppendFloats(std::span<const Point> points);
  void AppendHistogram(Time time, FloatHistogram histogram);
  void UpdateLease();

  Options options_;
  Lease lease_;
  Samples samples_;
  Time last_fall_ = Time::min();
  double last_float_ = -kInfinity;
  HistogramPtr last_histogram_;
};

// Slides the windows over one series while its samples come in, and holds only those of the windows
// that are not complete yet.
class WindowScan {
 public:
  struct Plan {
    Steps steps;
    Windows windows;  // One for each of the steps.
    Reduction reduction;
    SampleBuffer::Options options;
  };

  // `plan` must outlive it.
  WindowScan(const Plan& plan, Labels labels, Budget& budget)
      : plan_(&plan), buffer_(plan.options, budget), result_(std::move(labels), budget) {}

  absl::Status Add(const Column& column);
  absl::Status Add(const Series& series, const Steps& steps);
  // Call it after the last samples.
  absl::Status Finish();

  Series& result() { return result_; }
  Notes notes() const { return notes_; }

 private:
  // The samples of a list that lie in a window.
  struct Cursor {
    template <typename T>
    std::span<const T> MoveTo(const std::vector<T>& samples, TimeRange range);
    // How many of the samples up to `time` the caller must drop: all, or none while they are too
    // few to be worth moving the rest.
    template <typename T>
    size_t Release(const std::vector<T>& samples, Time time);

    size_t begin = 0;
    size_t end = 0;
    size_t stride = 0;  // How far the end last moved.
  };

  // Reduces each window that ends by then.
  absl::Status AdvanceTo(Time time);
  Time NextSampleTime() const;

  const Plan* plan_;
  SampleBuffer buffer_;
  Cursor floats_;
  Cursor histograms_;
  size_t next_step_ = 0;
  Series result_;
  Notes notes_;
};

}  // namespace gapless::promql
