#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "common/model/ids.h"
#include "common/model/labels.h"
#include "common/model/series_name.h"

namespace gapless::store {

class Part;

// A series of a part that is in memory.
struct Series {
  SeriesRef ref() const;
  const Labels& labels() const;

  Part* part = nullptr;
  DimensionId dimension = 0;
};

// The series of one metric name, job and instance. It is in memory while any of its parts is.
class Chart {
 public:
  explicit Chart(Labels chart_labels);
  ~Chart();

  size_t part_count() const;
  // In order of number, and whether they are in memory or not.
  std::vector<PartId> PartIds() const;

  const Labels labels;
  Metadata metadata;

 private:
  friend class Catalog;
  struct Several;

  // Most charts never have a second part, and need no more than the first of these.
  Part* only_ = nullptr;
  std::unique_ptr<Several> several_;
};

}  // namespace gapless::store
