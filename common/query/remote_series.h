#pragma once

#include <span>

#include "common/model/labels.h"
#include "common/model/sample.h"

namespace prompb {
class TimeSeries;
}

// Fills the messages of Prometheus's remote read and remote write 1.0.
namespace gapless::query {

template <typename Message>
void PutLabel(Label label, Message& message) {
  auto& added = *message.add_labels();
  added.set_name(label.name.data(), label.name.size());
  added.set_value(label.value.data(), label.value.size());
}

// Adds the points of a series of that kind.
void PutPoints(ValueKind kind, std::span<const Point> points, const Payloads& payloads,
               prompb::TimeSeries& series);

}  // namespace gapless::query
