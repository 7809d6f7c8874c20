#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/model/labels.h"
#include "common/model/sample.h"

namespace gapless::query {

// A series in Prometheus's text format, such as up{child="a"}, from the result of OutgoingLabels.
// A name that needs quotes is written as Prometheus 3 writes it: {"a.b","c.d"="e"}.
std::string SeriesPrefix(std::span<const Label> labels);

// Labels without a metric name, such as {cpu="0"}. Empty for none.
std::string LabelsText(const Labels& labels);

// The value reads back as the same bits, but for a NaN's payload.
void AppendValue(double value, std::string& out);

// Appends "PREFIX VALUE MILLIS\n". The value reads back as the same bits, but for a NaN's payload.
// Text has no stale marker, so the caller leaves those out.
void AppendSampleLine(std::string_view prefix, Point point, std::string& out);

}  // namespace gapless::query
