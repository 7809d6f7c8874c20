#include "child-svc/host/host_collector.h"

#include <algorithm>
#include <utility>

#include "common/base/log.h"
#include "common/base/status.h"

namespace gapless::child {

HostCollector::HostCollector(Options options, const Intake& intake, LocalExporters& exporters,
                             RowSink sink, FaultCallback on_fault)
    : child_(intake.child),
      omissions_(intake.omissions),
      exporters_(exporters),
      sink_(std::move(sink)),
      on_fault_(std::move(on_fault)),
      metrics_(Machine::At(options.proc_directory), std::string(child_)),
      filter_(intake),
      interval_(options.ticks.interval),
      wait_left_(options.first_wait),
      ticker_(std::move(options.ticks)) {
  HostMetrics first(Machine::At(options.proc_directory), std::string(child_));
  exporters_.EndReading(first.Read({}).batch);
}

void HostCollector::Start() {
  ticker_.Start([this](Time time) { Collect(time); });
}

void HostCollector::Stop() {
  ticker_.Stop();
  SubmitHeld();
}

void HostCollector::Collect(Time time) {
  exporters_.BeginReading();
  auto [batch, faults] = metrics_.Read(time);
  exporters_.EndReading(batch);
  if (wait_left_ > Millis(0)) {
    wait_left_ -= interval_;
    held_.push_back({batch, std::move(faults)});
    return;
  }
  SubmitHeld();
  Submit(batch, std::move(faults));
}

void HostCollector::SubmitHeld() {
  for (auto& [batch, faults] : std::exchange(held_, {})) Submit(batch, std::move(faults));
}

void HostCollector::Submit(const WriteBatch& row, std::vector<absl::Status> faults) {
  const WriteBatch& rest = WithoutSupplied(row);
  const WriteBatch& passed = filter_.Apply(rest);
  omissions_.Add(kHostOrigin, Omission::kFiltered, filter_.dropped());
  sink_(passed, [this, faults = std::move(faults)](const WriteBatch& /*batch*/,
                                                   const absl::StatusOr<WriteResult>& written) {
    OnRowWritten(faults, written);
  });
}

const WriteBatch& HostCollector::WithoutSupplied(const WriteBatch& row) {
  LocalExporters::Supplied supplied = exporters_.supplied();
  const std::string_view job = supplied.exporter.Get(kJobLabel);
  const std::string_view instance = supplied.exporter.Get(kInstanceLabel);
  const auto before = std::exchange(left_out_, std::move(supplied.metrics));
  const bool was_whole = !before || before->empty();
  if (!was_whole && left_out_->empty()) {
    LogInfo("host metrics are collected in full again");
  } else if (was_whole && !left_out_->empty()) {
    LogInfo("host metrics leave out what this machine's node_exporter supplies",
            {{"job", job}, {"instance", instance}});
  }

  // A series that is now left out gets a stale marker, unless the exporter has the same job and
  // instance as the host metrics. The exporter then continues the very same series.
  const bool goes_on = supplied.exporter == HostLabels(child_);
  rest_.series = row.series;
  rest_.descriptions = row.descriptions;
  rest_.samples.clear();
  for (const auto& [series, point] : row.samples) {
    const absl::string_view metric = ToAbsl(row.series[series].chart.Get(kNameLabel));
    if (supplied.has_own_up && metric == ToAbsl(kHostUp)) continue;
    if (!left_out_->contains(metric)) {
      rest_.samples.push_back({series, point});
    } else if (before && !before->contains(metric) && !goes_on) {
      rest_.samples.push_back({series, {point.time, kStaleMarkerBits}});
    }
  }
  return rest_;
}

void HostCollector::OnRowWritten(std::vector<absl::Status> faults,
                                 const absl::StatusOr<WriteResult>& written) {
  if (!written.ok()) {
    ++unwritten_;
    faults.push_back(written.status());
  } else if (!written->first_refusals.empty()) {
    // The message has no time or count in it, so that a refusal that lasts is reported only once.
    faults.push_back(absl::FailedPreconditionError(absl::StrCat(
        "samples were refused: ", ToAbsl(NameOf(written->first_refusals.front().cause)))));
    if (written->refused[Raw(RefusalCause::kConflict)] > 0) ticker_.ShiftPhase();
  }
  for (const absl::Status& fault : faults) {
    if (std::ranges::find(lasting_faults_, fault) == lasting_faults_.end()) on_fault_(fault);
  }
  lasting_faults_ = std::move(faults);
}

}  // namespace gapless::child
