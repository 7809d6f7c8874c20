#include "tests/bench/tool/bodies.h"

#include <protozero/pbf_writer.hpp>
#include <set>

#include "common/base/status.h"
#include "common/query/sample_text.h"
#include "tests/bench/tool/data_set.h"

namespace gapless {

std::string ImportText(const Trace& trace, size_t first, size_t last) {
  std::string text;
  for (size_t row = first; row < last; ++row) {
    for (const Trace::Series& series : trace.series) {
      query::AppendSampleLine(series.name, {trace.times[row], series.values[row]}, text);
    }
  }
  return text;
}

std::string ExporterPage(const Trace& trace, size_t row) {
  std::string text;
  std::set<std::string> described;
  for (const Trace::Series& series : trace.series) {
    const std::string name = series.name.substr(0, series.name.find('{'));
    if (described.insert(name).second) {
      absl::StrAppend(&text, "# HELP ", name, " What the exporter has to say about this metric.\n",
                      "# TYPE ", name, name.ends_with("_total") ? " counter\n" : " gauge\n");
    }
    query::AppendSampleLine(series.name, {trace.times[row], series.values[row]}, text);
    text.replace(text.rfind(' '), std::string::npos, "\n");
  }
  return text;
}

// The field numbers are those of protos/prometheus/remote.proto.
WriteRequests::WriteRequests(const Trace& trace) : trace_(trace) {
  for (const Trace::Series& series : trace.series) {
    protozero::pbf_writer fields(label_fields_.emplace_back());
    for (const Label label : ParseLabels(series.name)) {
      protozero::pbf_writer pair(fields, 1);
      pair.add_string(1, label.name.data(), label.name.size());
      pair.add_string(2, label.value.data(), label.value.size());
    }
  }
}

std::string WriteRequests::ByRow(size_t first, size_t last) const {
  std::string request;
  for (size_t row = first; row < last; ++row) request += BySeries(row, row + 1);
  return request;
}

std::string WriteRequests::BySeries(size_t first, size_t last) const {
  std::string request;
  std::string series;
  for (size_t i = 0; i < trace_.series.size(); ++i) {
    series = label_fields_[i];
    protozero::pbf_writer fields(series);
    for (size_t row = first; row < last; ++row) {
      protozero::pbf_writer sample(fields, 2);
      sample.add_fixed64(1, trace_.series[i].values[row]);
      sample.add_int64(2, ToUnixMillis(trace_.times[row]));
    }
    protozero::pbf_writer(request).add_message(1, series);
  }
  return request;
}

}  // namespace gapless
