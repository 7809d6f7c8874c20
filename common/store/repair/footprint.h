#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "common/store/samples/write_marks.h"

namespace gapless {

// Where in time the log of a collected child has written. A copy is kept outside the tables, so
// that a repair can say which spans a lost part of the log had, however old they were.
struct Footprint {
  static constexpr size_t kMaxSpans = 16;

  void Note(TimeRange range, Revision revision) { MarkWrite(writes, range, revision, kMaxSpans); }

  IntervalMap<Revision> writes;
  // The log's records up to here are sealed and deleted.
  Revision sealed_revision{};
  // Contains all of the child's samples, sealed ones too.
  TimeRange extent;
};

// By the child's name.
using Footprints = std::map<std::string, Footprint, std::less<>>;

}  // namespace gapless
