#pragma once

#include <string>

#include "child-svc/input/filtered_sink.h"
#include "child-svc/input/row_sink.h"
#include "tests/unit/child/fake_sink.h"

namespace gapless::child {

// A fixture's intake, for a child called edge.
struct FakeIntake {
  uint64_t Omitted(const std::string& origin, Omission omission) const {
    return omissions.Snapshot()[origin].at(Raw(omission));
  }

  // Writes each row at once.
  RowSink Rows() {
    return [this](const WriteBatch& row, const RowWritten& written) {
      written(row, sink.Write(row, ""));
    };
  }

  SeriesFilter filter;
  FakeSink sink;
  Omissions omissions;
  const Intake intake{"edge", filter, sink, omissions};
};

}  // namespace gapless::child
