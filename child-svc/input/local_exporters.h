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

namespace gapless {

// Finds the node_exporters of this machine among all that comes into a child, and says which host
// metrics they supply, so that the child does not store those a second time.
//
// Names and addresses cannot tell: `instance` may be anything, and localhost may be a tunnel. So an
// exporter is known by its values, which must agree with the child's own readings of /proc.
// Thread-safe.
class LocalExporters {
 public:
  // PromQL takes a series as current for this long after its last sample.
  static constexpr Millis kLookback = std::chrono::minutes(5);
  // How far from its timestamp an exporter may have read a value, through delay or a wrong clock.
  static constexpr Millis kSlack = std::chrono::seconds(15);
  // Of the exporters that have this machine's boot time.
  static constexpr size_t kMaxCandidates = 256;

  struct Supplied {
    absl::flat_hash_set<std::string> metrics;
    // The labels that all series of one such exporter have. Empty for none.
    Labels exporter;
  };

  // `child` and `filter` outlive it.
  LocalExporters(std::string_view child, const SeriesFilter& filter,
                 std::function<Time()> wall_clock = WallNow)
      : child_(child), filter_(filter), wall_clock_(std::move(wall_clock)) {}

  // For every batch but the host metrics' own. It does nothing before the first reading.
  void Observe(const WriteBatch& batch);

  // Call these before and after each reading of /proc. An exporter's counter can only be compared
  // with a reading that began after the counter had arrived.
  void BeginReading();
  void EndReading(const WriteBatch& row);

  // After a reading, takes an exporter from the last run as this machine's until its values differ.
  // `newest` gives the time of a chart's newest stored sample.
  void Restore(const Labels& exporter, const std::function<Time(const Labels& chart)>& newest);

  Supplied supplied() const;

 private:
  // The metrics by which an exporter is recognised.
  enum Witness : uint8_t { kBootTime, kContextSwitches, kMemoryTotal, kWitnesses };

  struct Reading {
    Time time;
    std::array<std::optional<double>, kWitnesses> values;
  };
  struct Evidence {
    std::optional<Point> arrived;
    std::optional<Point> due;  // It arrived before the reading that is under way.
    int agreements = 0;        // In a row.
    bool differs = false;
  };
  struct Presence {
    Time sampled;
    Time ended;  // By a stale marker.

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
  const SeriesFilter& filter_;
  const std::function<Time()> wall_clock_;

  mutable Mutex mutex_;
  std::deque<Reading> readings_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<std::string> host_metrics_ ABSL_GUARDED_BY(mutex_);
  std::multimap<std::string, Exporter, std::less<>> candidates_
      ABSL_GUARDED_BY(mutex_);  // By job and instance.
};

}  // namespace gapless
