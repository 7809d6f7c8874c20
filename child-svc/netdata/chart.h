#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "child-svc/netdata/definition.h"
#include "child-svc/netdata/destination.h"

namespace gapless::child::netdata {

// The samples of one agent that wait for the next write.
struct Unwritten {
  WriteBatch batch;
  uint64_t number = 1;  // Rises whenever the batch is emptied.
};

// The series of one of an agent's charts. It turns the chart's rows into samples, and ends a series
// with a stale marker where the agent has no value for it.
//
// A marker is dated 999 ms after the last value. An agent's points lie on whole seconds, so it is
// never in the way of one, and rounding it down gives the time of that value.
class Chart {
 public:
  struct Value {
    uint32_t dimension = 0;
    double value = 0;
  };

  // What the store has of the dimensions that a definition adds. Each is absent if it has nothing.
  struct Stored {
    std::optional<Seconds> newest;
    // The earliest time at which a series stops without a marker. Its next points may be missing.
    std::optional<Seconds> oldest_loose_end;
  };

  // Replaces the dimensions, and ends the series that are gone. Looks no further back than `after`.
  // A dimension that has no valid name is left out, and `refuse` is told.
  absl::StatusOr<Stored> Define(const Definition& definition, const Agent& agent,
                                const Destination& destination, Time after, Unwritten& out,
                                absl::FunctionRef<void(const absl::Status&)> refuse);

  size_t dimensions() const { return series_.size(); }
  // False if --keep and --drop leave nothing of it.
  bool is_wanted() const;
  std::optional<uint32_t> Find(std::string_view dimension) const;

  // The row's values stand for (time - interval, time]. A series skips a row that it has had.
  void AddRow(Seconds time, Seconds interval, std::span<const Value> values, Unwritten& out);
  // There are no more rows up to `time`.
  void NoteCompleteUntil(Seconds time, Unwritten& out);
  void EndAll(Unwritten& out);

 private:
  struct Series {
    SeriesName name;
    bool is_wanted = true;
    bool is_open = false;  // Its newest sample is no marker.
    Seconds newest = 0;
    // Its place in the batch with that number.
    uint64_t batch = 0;
    uint32_t index = 0;
  };

  void Add(Series& series, Point point, Unwritten& out);
  void End(Series& series, Unwritten& out);

  std::vector<Series> series_;
  absl::flat_hash_map<std::string, uint32_t> by_id_;
  Seconds interval_ = 1;             // The longest of the definition's and its rows'.
  std::optional<std::string> help_;  // Until it is in a batch.
};

}  // namespace gapless::child::netdata
