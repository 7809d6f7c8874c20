#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "child-svc/input/filtered_sink.h"
#include "child-svc/input/row_sink.h"
#include "child-svc/scrape/exposition.h"
#include "child-svc/scrape/target_monitor.h"
#include "common/http/client/call.h"

namespace gapless::child {

inline constexpr std::string_view kScrapeOrigin = "scrape";

struct Scrape {
  SharedSettings target;
  Time stamp;  // When it was due.
  absl::StatusOr<http::HttpReply> reply = http::HttpReply();
  std::chrono::microseconds duration{0};
};

// Turns the replies of one target into rows.
class ScrapeRecorder {
 public:
  ScrapeRecorder(const Intake& intake, RowSink sink, std::shared_ptr<TargetMonitor> monitor);

  // Hands the row to the sink. The monitor learns of it later, once it has been written.
  void Record(Scrape scrape);

  // For a target that has been removed: a stale marker for each of its series, at `time` or else
  // after the last scrape. No scrape may follow.
  const WriteBatch& LastRow(const SharedSettings& target, Time time);

 private:
  absl::StatusOr<Exposition> Read(Scrape& scrape);
  absl::Status AddReport(const Scrape& scrape, bool up);
  void DescribeIfDue(const Exposition& read);

  Omissions& omissions_;
  const RowSink sink_;
  const std::shared_ptr<TargetMonitor> monitor_;
  BatchFilter filter_;
  TargetSeries series_;
  Time last_stamp_;
  uint64_t families_hash_ = 0;
  int rows_until_description_ = 0;
};

}  // namespace gapless::child
