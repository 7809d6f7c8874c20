#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "child-svc/input/filtered_sink.h"
#include "child-svc/input/row_builder.h"
#include "child-svc/input/row_sink.h"
#include "common/base/periodic.h"

namespace gapless::child {

inline constexpr std::string_view kHealthJob = "gapless-health";
inline constexpr std::string_view kHealthOrigin = "health";
// Often enough for an alert, and seldom enough for a link that is paid by the byte.
inline constexpr Millis kShortestHealthInterval = std::chrono::minutes(1);

// Stores a few figures of the child's own /metrics as ordinary series. They then reach the parents,
// even from a site that nothing can scrape.
class HealthCollector {
 public:
  HealthCollector(const Intake& intake, RowSink sink);

  // Collects at once, and then every `interval`, on a thread that the destructor ends.
  void Start(Millis interval, std::function<std::string()> read_metrics);

  // Makes one row of `page`, which is the body of /metrics.
  void Collect(std::string_view page, Time time);

 private:
  Omissions& omissions_;
  const RowSink sink_;
  RowBuilder row_;
  BatchFilter filter_;
  std::optional<Periodic> periodic_;  // Last, since its thread uses the other members.
};

}  // namespace gapless::child
