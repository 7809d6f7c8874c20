#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "child-svc/input/family_table.h"
#include "child-svc/input/text_line.h"
#include "child-svc/scrape/series_namer.h"
#include "child-svc/scrape/target_settings.h"
#include "common/model/histogram.h"
#include "common/model/write_batch.h"

namespace gapless::child {

// Hashes the bytes that spell a series in a body. `seed` may be the hash of the bytes before them.
uint64_t HashSpelling(std::string_view bytes, uint64_t seed = 0);

// A sample as a body has it, but for its value.
struct Exposed {
  uint64_t spelling = 0;  // From HashSpelling.
  // Called only for a spelling that is new.
  absl::FunctionRef<absl::StatusOr<std::span<Label>>()> labels;
  std::optional<Time> time;
  // A native histogram that Prometheus would not store under the job's settings. It counts towards
  // no limit and no report, so that the scrape succeeds where Prometheus's does.
  bool is_extra = false;
};

// Tracks the series of one target from scrape to scrape, in one reused batch. A series is parsed
// and relabelled once, and from then on found by its spelling. A series that a scrape lacks gets a
// stale marker, and is then forgotten.
//
// A scrape is Begin, the samples, perhaps Discard, the report, End and Rest. An error of the kind
// OutOfRange fails the scrape, and any other costs only its sample.
class TargetSeries {
 public:
  struct Counts {
    size_t samples = 0;
    size_t kept = 0;  // Of those, what relabelling left, the repeated ones included.
    size_t repeated = 0;
    size_t new_series = 0;
  };

  // `child` must outlive this object.
  explicit TargetSeries(std::string_view child) : child_(child) {}

  // Under other settings than the last, each series is named anew.
  void Begin(const SharedSettings& target, Time stamp);
  const TargetSettings& target() const { return *target_; }

  // Of two samples for one series and time, the first wins.
  absl::Status Add(const Exposed& sample, uint64_t bits);
  absl::Status AddHistogram(const Exposed& sample, Histogram histogram);
  // They go with the sample that was added last. Those that the last scrape had too are left out.
  absl::Status AddExemplars(std::span<ExemplarReading> exemplars);
  const Counts& counts() const { return counts_; }

  // For a reader to remember the hash of types and help in which it has found no fault.
  uint64_t sound_families_hash() const { return sound_families_hash_; }
  void set_sound_families_hash(uint64_t hash) { sound_families_hash_ = hash; }

  // Takes back all samples since Begin.
  void Discard();
  absl::Status AddReport(std::string_view metric, double value);

  // Whether a series has come that no Describe has seen.
  bool has_undescribed() const { return has_undescribed_; }
  void Describe(const FamilyTable& families);
  // Adds the stale markers. The batch lasts until Rest.
  const WriteBatch& End();
  // Frees what is not needed between scrapes.
  void Rest();

  // Has the next scrape add the exemplars that it repeats, after a row was lost.
  void ForgetExemplars() { known_exemplars_.clear(); }

 private:
  static constexpr uint32_t kNoSeries = std::numeric_limits<uint32_t>::max();

  struct Slot {
    bool has_sample : 1 = false;
    bool has_stamp : 1 = false;  // A sample without a timestamp of its own.
    // Whether the series is to get a stale marker if it goes, by this scrape and by the one before.
    bool is_tracked : 1 = false;
    bool was_tracked : 1 = false;
  };
  struct Spelling {
    uint32_t series = kNoSeries;  // None if relabelling drops it.
    uint32_t last_scrape = 0;
  };

  absl::StatusOr<uint32_t> Place(const Exposed& sample, ValueKind kind);
  absl::StatusOr<Spelling*> Learn(uint64_t key, std::optional<SeriesName> name);
  uint32_t Use(Spelling& spelling);
  bool Occupy(uint32_t series, std::optional<Time> time);
  void ForgetAbsent();

  const std::string_view child_;
  SharedSettings target_;
  WriteBatch batch_;
  std::vector<Slot> slots_;  // One for each of batch_.series.
  // Texts that differ in blanks or in the order of labels spell one series.
  absl::flat_hash_map<uint64_t, Spelling> spellings_;
  absl::flat_hash_set<uint64_t> known_exemplars_;  // Hashes of those in the last good scrape.
  uint64_t sound_families_hash_ = 0;
  size_t name_bytes_ = 0;
  size_t usual_spellings_ = 0;  // Those of the last good scrape.
  bool has_unspelled_ = false;  // Some series may have no spelling.
  bool has_undescribed_ = false;
  uint32_t scrape_ = 0;

  // These are about the scrape under way.
  Time stamp_;
  std::vector<Time> times_;  // Of each series' last sample, if it has one.
  uint64_t max_samples_ = 0;
  Counts counts_;
  size_t spellings_used_ = 0;
  bool is_discarded_ = false;
  uint32_t last_series_ = kNoSeries;
  uint64_t last_spelling_ = 0;
  absl::flat_hash_set<uint64_t> exemplars_;
  // Most scrapes have no new series, and need neither of these.
  std::unique_ptr<SeriesNamer> namer_;
  absl::flat_hash_map<uint64_t, uint32_t> series_by_hash_;
};

}  // namespace gapless::child
