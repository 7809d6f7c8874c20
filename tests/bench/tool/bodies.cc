#include "tests/bench/tool/bodies.h"

#include <algorithm>
#include <numeric>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <set>

#include "common/base/status.h"
#include "common/query/sample_text.h"
#include "tests/bench/tool/data_set.h"

namespace gapless {

std::string ImportText(const Trace& trace, size_t first, size_t last) {
  std::string text;
  for (size_t row = first; row < last; ++row) {
    for (const Trace::Series& series : trace.series) {
      if (row < series.first_row || row >= series.end_row()) continue;
      query::AppendSampleLine(series.name,
                              {trace.times[row], series.values[row - series.first_row]}, text);
    }
  }
  return text;
}

std::vector<std::string> ShuffledText(const Trace& trace, size_t lines_each) {
  std::vector<size_t> order(trace.samples());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937_64(order.size()));
  std::vector<std::string> bodies((order.size() + lines_each - 1) / lines_each);
  for (size_t i = 0; i < order.size(); ++i) {
    const Trace::Series& series = trace.series[order[i] % trace.series.size()];
    const size_t row = order[i] / trace.series.size();
    query::AppendSampleLine(series.name, {trace.times[row], series.values[row]},
                            bodies[i / lines_each]);
  }
  return bodies;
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
    const Trace::Series& given = trace_.series[i];
    if (last <= given.first_row || first >= given.end_row()) continue;
    series = label_fields_[i];
    protozero::pbf_writer fields(series);
    for (size_t row = std::max(first, given.first_row); row < std::min(last, given.end_row());
         ++row) {
      protozero::pbf_writer sample(fields, 2);
      sample.add_fixed64(1, given.values[row - given.first_row]);
      sample.add_int64(2, ToUnixMillis(trace_.times[row]));
    }
    protozero::pbf_writer(request).add_message(1, series);
  }
  return request;
}

}  // namespace gapless
