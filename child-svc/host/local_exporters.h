#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "child-svc/input/filtered_sink.h"
#include "common/base/clock.h"
#include "common/base/mutex.h"

namespace gapless::child {

// If a child both collects host metrics and receives this machine's node_exporter, queries count
// the machine twice. This class finds such exporters in the child's input, and says which host
// metrics they supply, so that the child can leave those out.
//
// Names and addresses do not identify the machine: `instance` may be anything, and localhost may be
// a tunnel. So an exporter is recognised by its values. One that reports this machine's boot time
// becomes a candidate. A candidate is local once three metrics, the "witnesses", agree with the
// child's own readings of /proc, as far as the candidate reports them. Thread-safe.
class LocalExporters {
 public:
  // PromQL takes a series as current for this long after its last sample.
  static constexpr Millis kLookback = std::chrono::minutes(5);
  // How far from its timestamp an exporter may have read a value, through delay or a wrong clock.
  static constexpr Millis kSlack = std::chrono::seconds(15);
  // Further candidates are ignored, and so taken for other machines.
  static constexpr size_t kMaxCandidates = 256;

  struct Supplied {
    absl::flat_hash_set<std::string> metrics;
    // The labels common to all series of one local exporter. Empty if there is no such exporter.
    Labels exporter;
    // Some target has the job and the instance of the host metrics, so their `up` is that target's.
    bool has_own_up = false;
  };

  // `child` must outlive this object.
  LocalExporters(std::string_view child, CurrentFilter filter,
                 std::function<Time()> wall_clock = WallNow);

  // Call this with every batch except the host metrics. It does nothing before the first reading.
  void Observe(const WriteBatch& batch);

  // Call these before and after each reading of /proc. An exporter's counter can only be compared
  // with a reading that began after the counter had arrived.
  void BeginReading();
  void EndReading(const WriteBatch& row);

  // Treats an exporter that was local in the last run as local, until its values disagree. Call
  // this after the first reading. `newest` gives the time of a chart's newest stored sample.
  void Restore(const Labels& exporter, const std::function<Time(const Labels& chart)>& newest);

  Supplied supplied() const;

 private:
  // The metrics by which an exporter is recognised.
  enum Witness : uint8_t { kBootTime, kContextSwitches, kMemoryTotal, kWitnesses };

  struct Reading {
    Time time;
    std::array<std::optional<double>, kWitnesses> values;
  };
  // What is known about one witness of one candidate.
  struct Evidence {
    std::optional<Point> arrived;  // The newest sample since the last reading began.
    std::optional<Point> due;      // The sample to compare when the reading under way ends.
    int agreements = 0;            // How many comparisons in a row have agreed, up to 2.
    bool differs = false;          // The last comparison did not agree.
  };
  struct Presence {
    Time sampled;  // The time of a metric's newest sample.
    Time ended;    // The time of its newest stale marker.

    void Note(Point point);
  };
  struct Exporter {
    Labels labels;
    Labels further_labels;  // Those beside job and instance, such as a sender's external labels.
    bool is_local = false;
    Presence boot_time;
    std::array<Evidence, kWitnesses> evidence;
    absl::flat_hash_map<std::string, Presence> metrics;
  };

  static Witness WitnessOf(std::string_view metric);
  Exporter* FindOrAdd(const SeriesName& boot_time) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Note(Exporter& exporter, const SeriesName& name, Point point) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Judge(Exporter& exporter) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool Agrees(Witness witness, Point point) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string_view child_;
  const CurrentFilter filter_;
  const std::function<Time()> wall_clock_;
  const SeriesName own_up_;

  mutable Mutex mutex_;
  Presence targets_up_ ABSL_GUARDED_BY(mutex_);
  std::deque<Reading> readings_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<std::string> host_metrics_ ABSL_GUARDED_BY(mutex_);
  std::multimap<std::string, Exporter, std::less<>> candidates_
      ABSL_GUARDED_BY(mutex_);  // By job and instance.
};

}  // namespace gapless::child
