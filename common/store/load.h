#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/store/damage.h"
#include "common/store/source.h"

namespace gapless {

using Sources = std::map<std::string, std::unique_ptr<Source>, std::less<>>;

// Reads the state table into `journal` and the result, and replays the log. It reads no blocks.
absl::StatusOr<Sources> Load(KeyValue& disk, Journal& journal);

// What a damaged state table lacks of one child.
struct Casualties {
  // Contains the samples that were found without a chart or a series.
  TimeRange nameless;
  // Part of the log is missing. Each chart that may have had rows in it is whole up to this time.
  std::map<ChartId, Time> whole_until;
  // Then, the revision of the last record before the first missing one.
  std::optional<Revision> log_whole_until;
};

struct Wreck {
  Sources sources;
  std::map<SourceId, Casualties> casualties;
};

// Load for a repair. It stages the deletion of each record that makes no sense, and adds it to the
// holes. The result breaks invariants, and the log no longer fits it.
absl::StatusOr<Wreck> LoadWreck(KeyValue& disk, Journal& journal, Damage& damage);

}  // namespace gapless
