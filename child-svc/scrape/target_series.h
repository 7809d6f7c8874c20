#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "child-svc/input/family_table.h"
#include "child-svc/input/series_text.h"
#include "child-svc/scrape/target.h"
#include "common/model/write_batch.h"

namespace gapless::child {

// Tracks the series of one target from scrape to scrape, in one reused batch. A series is parsed
// once, and from then on found by its text. A series that a scrape lacks gets a stale marker, and
// is then forgotten.
class TargetSeries {
 public:
  // Both arguments must outlive this object.
  TargetSeries(const ScrapeTarget& target, std::string_view child)
      : target_(target), child_(child) {}

  void Begin(Time stamp);

  // `text` comes from SeriesTextOf. A sample without `time` gets the stamp of the scrape. Returns
  // false, and adds nothing, if this scrape already has a sample of the series at that time.
  absl::StatusOr<bool> Add(std::string_view text, uint64_t bits, std::optional<Time> time = {});

  // Takes back all that was added since Begin.
  void Discard();

  // The batch lasts until the next Begin.
  const WriteBatch& End(const FamilyTable& families);

 private:
  struct Slot {
    std::optional<Time> time;  // The time of the series' last sample in this scrape.
    // Whether the series has a sample without a timestamp of its own, in this scrape and in the one
    // before. As in Prometheus, only such a series gets a stale marker.
    bool is_stamped = false;
    bool was_stamped = false;
  };
  struct Spelling {
    uint32_t series = 0;
    uint64_t last_scrape = 0;
  };

  absl::StatusOr<uint32_t> Resolve(std::string_view text);
  void ForgetAbsent();
  void Describe(const FamilyTable& families);

  const ScrapeTarget& target_;
  const std::string_view child_;
  Time stamp_;
  uint64_t scrape_ = 0;
  size_t spellings_used_ = 0;  // In this scrape.
  WriteBatch batch_;
  std::vector<Slot> slots_;  // One for each of batch_.series.
  // Texts that differ in blanks or in the order of labels spell one series.
  absl::flat_hash_map<std::string, Spelling> spellings_;
  absl::flat_hash_map<SeriesName, uint32_t> index_by_name_;
  SeriesParser parser_;
};

}  // namespace gapless::child
