#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "child-svc/host/host_metrics.h"
#include "child-svc/host/local_exporters.h"
#include "child-svc/input/row_sink.h"
#include "child-svc/input/ticker.h"

namespace gapless::child {

inline constexpr std::string_view kHostOrigin = "host";

// Collects this machine's metrics at each tick, apart from those that a node_exporter supplies.
// The collector must outlive the writes of its rows.
class HostCollector {
 public:
  struct Options {
    std::string proc_directory = "/proc";
    TickerOptions ticks;
    // The first rows are held back this long, so that the first scrapes can show whether a
    // node_exporter supplies the same metrics.
    Millis first_wait{0};
  };
  // Called when a fault begins, and not again while it lasts.
  using FaultCallback = std::function<void(const absl::Status&)>;

  // Gives `exporters` a first reading of /proc. `intake.observe` must not pass this collector's
  // rows to `exporters`, which would take the collector for a node_exporter.
  HostCollector(Options options, const Intake& intake, LocalExporters& exporters, RowSink sink,
                FaultCallback on_fault);

  void Start();
  void Stop();

  // The ticks that left no row in the store. From any thread.
  uint64_t skipped() const { return ticker_.skipped() + unwritten_; }

 private:
  struct HeldRow {
    WriteBatch batch;
    std::vector<absl::Status> faults;
  };

  void Collect(Time time);
  void SubmitHeld();
  void Submit(const WriteBatch& row, std::vector<absl::Status> faults);
  const WriteBatch& WithoutSupplied(const WriteBatch& row);
  void OnRowWritten(std::vector<absl::Status> faults, const absl::StatusOr<WriteResult>& written);

  const std::string_view child_;
  Omissions& omissions_;
  LocalExporters& exporters_;
  const RowSink sink_;
  const FaultCallback on_fault_;
  HostMetrics metrics_;
  BatchFilter filter_;

  const Millis interval_;
  Millis wait_left_;
  std::vector<HeldRow> held_;

  // The metrics that were left out of the last row, because an exporter supplies them. Absent
  // before the first row.
  std::optional<absl::flat_hash_set<std::string>> left_out_;
  WriteBatch rest_;

  std::vector<absl::Status> lasting_faults_;
  std::atomic<uint64_t> unwritten_ = 0;
  Ticker ticker_;  // Last, so that its thread ends before the other members do.
};

}  // namespace gapless::child
