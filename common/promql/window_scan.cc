#include "common/promql/window_scan.h"

#include <algorithm>

#include "common/base/status.h"
#include "common/model/series_name.h"
#include "common/promql/histogram/algebra.h"

namespace gapless::promql {
namespace {

// How many samples the windows may have between two checks of the budget.
constexpr size_t kWorkBetweenChecks = 1 << 16;
constexpr size_t kWorkPerHistogram = 64;

// The index of the first sample after `time`, which is not before `from`. At a steady interval it
// lies `stride` further on, or next to that.
template <typename T>
size_t FirstAfter(const std::vector<T>& samples, size_t from, size_t stride, Time time) {
  size_t index = std::min(from + stride, samples.size());
  for (int tries = 0; tries < 3; ++tries) {
    if (index < samples.size() && samples[index].time <= time) {
      ++index;
    } else if (index > from && samples[index - 1].time > time) {
      --index;
    } else {
      return index;
    }
  }
  return std::ranges::upper_bound(samples.begin() + from, samples.end(), time, {}, &T::time) -
         samples.begin();
}

bool IsNamedAsCounter(std::string_view name) {
  return name.empty() || name.ends_with("_total") || name.ends_with("_sum") ||
         name.ends_with("_count") || name.ends_with("_bucket");
}

}  // namespace

void SampleBuffer::Append(const Column& column) {
  if (column.payloads.empty()) {
    AppendFloats(column.points);
  } else {
    for (const Point& point : column.points) {
      if (point.bits == kStaleMarkerBits) {
        AppendFloats({&point, 1});
      } else {
        AppendHistogram(point.time,
                        FloatHistogram::Of(HistogramIn(column.payloads.Find(point.bits))));
      }
    }
  }
  UpdateLease();
}

void SampleBuffer::Append(const Series& series, const Steps& steps) {
  for (const size_t step : series.steps()) {
    if (const Number number = series.FloatAt(step)) {
      const Point point{steps.At(step), ToBits(*number)};
      AppendFloats({&point, 1});
    } else if (const FloatHistogram* histogram = series.HistogramAt(step)) {
      AppendHistogram(steps.At(step), *histogram);
    }
  }
  UpdateLease();
}

void SampleBuffer::AppendFloats(std::span<const Point> points) {
  std::vector<Point>& floats = samples_.floats;
  const auto old_size = static_cast<ptrdiff_t>(floats.size());
  floats.insert(floats.end(), points.begin(), points.end());
  double last = last_float_;
  Time last_fall = last_fall_;
  for (const Point& point : points) {
    if (!(ValueOf(point) >= last)) last_fall = point.time;
    last = ValueOf(point);
  }
  last_float_ = last;
  // A stale marker is a NaN, so there is none without a fall.
  if (std::exchange(last_fall_, last_fall) != last_fall && !options_.keeps_stale_markers) {
    const auto is_stale = [](const Point& point) { return point.bits == kStaleMarkerBits; };
    floats.erase(std::remove_if(floats.begin() + old_size, floats.end(), is_stale), floats.end());
  }
}

void SampleBuffer::AppendHistogram(Time time, FloatHistogram histogram) {
  // A sender's hint is about the sample before it there, which a hole or a subquery may have
  // hidden. So, as in Prometheus, the samples themselves decide.
  if (histogram.hint != ResetHint::kGauge) {
    histogram.hint = ResetHint::kUnknown;
    if (last_histogram_ && !WasReset(*last_histogram_, histogram)) {
      histogram.hint = ResetHint::kNo;
    } else if (last_histogram_ && options_.shows_resets) {
      histogram.hint = ResetHint::kYes;
    }
  }
  last_histogram_ = lease_.budget().Keep(std::move(histogram));
  samples_.histograms.push_back({time, last_histogram_});
}

void SampleBuffer::Drop(size_t floats, size_t histograms) {
  samples_.floats.erase(samples_.floats.begin(), samples_.floats.begin() + floats);
  samples_.histograms.erase(samples_.histograms.begin(), samples_.histograms.begin() + histograms);
}

void SampleBuffer::UpdateLease() {
  lease_.Set(samples_.floats.capacity() * sizeof(Point) +
             samples_.histograms.capacity() * sizeof(HistogramPoint));
}

template <typename T>
std::span<const T> WindowScan::Cursor::MoveTo(const std::vector<T>& samples, TimeRange range) {
  if (samples.empty()) return {};
  const size_t old_end = std::exchange(end, FirstAfter(samples, end, stride, range.before));
  stride = end - old_end;
  begin = FirstAfter(samples, begin, stride, range.after);
  return {samples.data() + begin, end - begin};
}

template <typename T>
size_t WindowScan::Cursor::Release(const std::vector<T>& samples, Time time) {
  const size_t count = FirstAfter(samples, begin, stride, time);
  if (2 * count < samples.size()) return 0;
  begin = 0;
  end = std::max(end, count) - count;
  return count;
}

absl::Status WindowScan::Add(const Column& column) {
  if (column.points.empty() || next_step_ == plan_->steps.count) return absl::OkStatus();
  buffer_.Append(column);
  return AdvanceTo(column.points.back().time);
}

absl::Status WindowScan::Add(const Series& series, const Steps& steps) {
  buffer_.Append(series, steps);
  return result_.floats.budget().Check();
}

absl::Status WindowScan::Finish() {
  const Samples& samples = buffer_.samples();
  Time last = Time::min();
  if (!samples.floats.empty()) last = samples.floats.back().time;
  if (!samples.histograms.empty()) last = std::max(last, samples.histograms.back().time);
  if (!samples.empty()) GAPLESS_RETURN_IF_ERROR(AdvanceTo(last + plan_->windows.width - Millis(1)));
  buffer_ = SampleBuffer(plan_->options, result_.floats.budget());
  if (plan_->reduction.expects_counter && !IsNamedAsCounter(result_.labels.Get(kNameLabel)) &&
      std::ranges::any_of(result_.floats.steps(),
                          [&](size_t step) { return static_cast<bool>(result_.floats[step]); })) {
    notes_.Add(Note::kPerhapsNoCounter);
  }
  return absl::OkStatus();
}

Time WindowScan::NextSampleTime() const {
  const auto& [floats, histograms] = buffer_.samples();
  // Far beyond any step, and yet safe to calculate with.
  constexpr Time kNever = FromUnixMillis(int64_t{1} << 60);
  return std::min(floats_.end < floats.size() ? floats[floats_.end].time : kNever,
                  histograms_.end < histograms.size() ? histograms[histograms_.end].time : kNever);
}

absl::Status WindowScan::AdvanceTo(Time time) {
  const auto& [steps, windows, reduction, options] = *plan_;
  const auto& [floats, histograms] = buffer_.samples();
  Budget& budget = result_.floats.budget();
  const size_t end_step = windows.ends.FirstFrom(time + Millis(1));
  Window window{.budget = &budget};
  for (size_t work = 0; next_step_ < end_step;) {
    window.range = windows.At(next_step_);
    window.floats = floats_.MoveTo(floats, window.range);
    window.histograms = histograms_.MoveTo(histograms, window.range);
    if (window.size() == 0) {
      next_step_ = std::clamp(windows.ends.FirstFrom(NextSampleTime()), next_step_ + 1, end_step);
      continue;
    }
    window.is_rising = !window.floats.empty() && buffer_.last_fall() < window.floats.front().time;
    window.step_time = steps.At(next_step_);
    if (reduction.parameters != nullptr) window.parameter = *(*reduction.parameters)[next_step_];
    Value value = reduction.reduce(window, notes_);
    if (value.number && !result_.floats.Covers(next_step_)) {
      result_.floats.Cover(next_step_, end_step);
    }
    result_.Put(next_step_++, std::move(value));
    work += window.floats.size() + kWorkPerHistogram * window.histograms.size();
    if (work > kWorkBetweenChecks) {
      GAPLESS_RETURN_IF_ERROR(budget.Check());
      work = 0;
    }
  }
  if (next_step_ < steps.count) {
    const Time start = windows.At(next_step_).after;
    buffer_.Drop(floats_.Release(floats, start), histograms_.Release(histograms, start));
  }
  return budget.Check();
}

}  // namespace gapless::promql
