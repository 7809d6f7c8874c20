#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "child-svc/input/filtered_sink.h"
#include "child-svc/input/row_sink.h"
#include "child-svc/scrape/exposition.h"
#include "common/base/mutex.h"
#include "common/http/client/client.h"

namespace gapless::child {

inline constexpr std::string_view kScrapeOrigin = "scrape";

struct TargetHealth {
  std::optional<bool> up;  // Unknown before the first scrape.
  uint64_t scrapes = 0;
  uint64_t failures = 0;
  uint64_t skipped = 0;  // Scrapes that were due, and left nothing in the store.
  // What was wrong with the last scrape. A target that is up may have an error too, such as bad
  // lines. The text becomes a label, so it stays the same for as long as the kind of fault does.
  std::string error;
};

// Turns the replies of one target into samples, and keeps and logs its health.
class ScrapeRecorder {
 public:
  // `target` must outlive the recorder, and the recorder the writes of its rows. `on_stamp_taken`
  // is called when the store already has other values at a scrape's stamp, as after a clock step.
  ScrapeRecorder(const ScrapeTarget& target, const Intake& intake, RowSink sink,
                 std::function<void()> on_stamp_taken);

  // Hands the samples to the sink. health() changes later, once they have been written.
  void Record(Time stamp, const absl::StatusOr<http::HttpReply>& reply,
              std::chrono::microseconds duration);

  // From any thread.
  TargetHealth health() const;

 private:
  struct Fault {
    std::string kind;  // The same for each scrape that has this fault. Empty for none.
    std::string detail;
  };

  absl::StatusOr<Exposition> Read(const absl::StatusOr<http::HttpReply>& reply);
  void AddReport(bool up, std::chrono::microseconds duration, Exposition& read);
  static Fault FaultOf(const absl::Status& error);
  static Fault FaultOf(const absl::StatusOr<Exposition>& read);
  static Fault FaultOf(const WriteBatch& batch, const absl::StatusOr<WriteResult>& written);
  void SetHealth(bool up, bool is_stored, Fault fault);

  const ScrapeTarget& target_;
  Omissions& omissions_;
  const RowSink sink_;
  const std::function<void()> on_stamp_taken_;
  BatchFilter filter_;
  TargetSeries series_;

  mutable Mutex mutex_;
  TargetHealth health_ ABSL_GUARDED_BY(mutex_);
  std::string fault_kind_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gapless::child
