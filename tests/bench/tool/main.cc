#include <snappy.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <deque>
#include <iostream>

#include "tests/bench/tool/bodies.h"
#include "tests/bench/tool/check.h"
#include "tests/bench/tool/data_set.h"
#include "tests/bench/tool/fleet.h"
#include "tests/bench/tool/netdata_plugin.h"
#include "tests/bench/tool/nodes.h"
#include "tests/bench/tool/pods.h"
#include "tests/bench/tool/recording.h"
#include "tests/bench/tool/relay.h"

namespace gapless {
namespace {

// Each body follows a line with its length.
void PrintBody(const std::string& body) { std::cout << body.size() << '\n' << body; }

void PrintRequest(const std::string& request) {
  std::string body;
  snappy::Compress(request.data(), request.size(), &body);
  PrintBody(body);
}

void PrintBodies(const Trace& trace, const std::string& format, size_t rows_per_body) {
  if (format == "shuffled") {
    std::ranges::for_each(ShuffledText(trace, rows_per_body * trace.series.size()), PrintBody);
    return;
  }
  const WriteRequests requests(trace);
  for (size_t first = 0; first < trace.times.size(); first += rows_per_body) {
    const size_t last = std::min(first + rows_per_body, trace.times.size());
    if (format == "text") {
      PrintBody(ImportText(trace, first, last));
    } else if (format == "page") {
      PrintBody(ExporterPage(trace, first));
    } else {
      PrintRequest(format == "write" ? requests.ByRow(first, last)
                                     : requests.BySeries(first, last));
    }
  }
}

// Each request's pods live ten minutes after those of the one before.
void PrintEndedPods(size_t pods, Time end) {
  constexpr size_t kPodsEach = 100;
  for (size_t first = 0; first < pods; first += kPodsEach) {
    const Time time = end - std::chrono::minutes((pods - 1 - first) / kPodsEach * 10);
    const Trace trace = BriefPods(first, std::min(kPodsEach, pods - first), time);
    PrintRequest(WriteRequests(trace).BySeries(0, trace.times.size()));
  }
}

// Prometheus refuses a sample that is an hour older than its newest, so a request has less.
constexpr size_t kNodeRowsEach = 120;

void PrintNodeRows(const WriteRequests& requests, size_t first, size_t rows) {
  const std::string request = requests.BySeries(first, std::min(first + kNodeRowsEach, rows));
  if (!request.empty()) PrintRequest(request);
}

// An empty body ends each node.
void PrintNodesApart(const Nodes& nodes) {
  for (size_t node = 0; node < nodes.count; ++node) {
    const Trace trace = NodeTrace(nodes, node, /*has_child_label=*/false);
    const WriteRequests requests(trace);
    for (size_t row = 0; row < nodes.rows; row += kNodeRowsEach) {
      PrintNodeRows(requests, row, nodes.rows);
    }
    PrintBody("");
  }
}

void PrintNodesTogether(const Nodes& nodes) {
  std::deque<Trace> traces;
  std::vector<WriteRequests> all;
  all.reserve(nodes.count);
  for (size_t node = 0; node < nodes.count; ++node) {
    all.emplace_back(traces.emplace_back(NodeTrace(nodes, node, /*has_child_label=*/true)));
  }
  for (size_t row = 0; row < nodes.rows; row += kNodeRowsEach) {
    for (const WriteRequests& requests : all) PrintNodeRows(requests, row, nodes.rows);
  }
}

int RunTool(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  CLI::App app("The parts of ./run bench that must be fast.");
  app.require_subcommand(1)->fallthrough();
  DataSet data;
  app.add_option("--kind", data.kind)
      ->check(CLI::IsMember({"backlog", "noisy", "trace", "chart", "charts", "churn"}));
  app.add_option("--series", data.series)->check(CLI::PositiveNumber);
  app.add_option("--rows", data.rows)->check(CLI::PositiveNumber);
  app.add_option("--interval", data.interval_seconds, "Seconds")->check(CLI::PositiveNumber);
  app.add_option("--squeeze", data.squeeze)->check(CLI::PositiveNumber);
  app.add_option("--end", data.end_millis, "The last row's time in Unix milliseconds");
  app.add_option("--first-rows", data.first_rows, "Leave out the rows after these");

  app.add_subcommand("names", "Prints the series")->callback([&] {
    data.rows = 1;
    for (const Trace::Series& series : Generate(data).series) std::cout << series.name << '\n';
  });

  std::string format;
  size_t rows_per_body = 1;
  CLI::App* bodies = app.add_subcommand("bodies", "Prints the data as HTTP bodies");
  bodies->add_option("format", format)
      ->required()
      ->check(CLI::IsMember({"text", "shuffled", "page", "write", "write-by-series"}));
  bodies->add_option("rows-per-body", rows_per_body)->check(CLI::PositiveNumber);
  bodies->callback([&] { PrintBodies(Generate(data), format, rows_per_body); });

  app.add_subcommand("ended", "Prints remote-write bodies of --series that have ended")
      ->callback(
          [&] { PrintEndedPods(data.series / kSeriesPerPod, FromUnixMillis(data.end_millis)); });
  size_t first_pod = 0;
  CLI::App* pods = app.add_subcommand("pods", "Prints --series of pods");
  pods->add_option("first", first_pod)->required();
  pods->callback([&] {
    for (size_t pod = 0; pod < data.series / kSeriesPerPod; ++pod) {
      for (const std::string& name : PodSeries(first_pod + pod)) std::cout << name << '\n';
    }
  });

  Nodes nodes;
  bool is_together = false;
  CLI::App* of_nodes = app.add_subcommand("nodes", "Prints remote-write bodies of node metrics");
  of_nodes->add_option("count", nodes.count)->required();
  of_nodes->add_option("whole", nodes.whole)->required();
  of_nodes->add_option("cpu-rows", nodes.cpu_rows)->required();
  of_nodes->add_option("recent-rows", nodes.recent_rows)->required();
  of_nodes->add_flag("--together", is_together, "In order of time, and with the label child");
  of_nodes->callback([&] {
    nodes.rows = data.rows;
    nodes.interval_seconds = data.interval_seconds;
    nodes.end = FromUnixMillis(data.end_millis);
    (is_together ? PrintNodesTogether : PrintNodesApart)(nodes);
  });

  bool by_order = false;
  CLI::App* check = app.add_subcommand("check", "Compares standard input with the data");
  check->add_flag("--by-order", by_order, "Ignore the times");
  check->callback([&] { std::cout << CheckCopy(Generate(data), std::cin, by_order); });

  std::string progress;
  bool is_history = false;
  CLI::App* plugin = app.add_subcommand("netdata-plugin", "Gives the data to Netdata");
  plugin->add_option("progress", progress)->required();
  plugin->add_flag("--history", is_history);
  plugin->callback(
      [&] { RunNetdataPlugin(Generate(data), data.interval_seconds, is_history, progress); });

  uint16_t port = 0;
  uint16_t target_port = 0;
  int delay_millis = 0;
  CLI::App* relay = app.add_subcommand("relay", "Counts and delays TCP on loopback");
  relay->add_option("port", port)->required();
  relay->add_option("target-port", target_port)->required();
  relay->add_option("delay", delay_millis, "Milliseconds each way");
  relay->callback([&] { RunRelay(port, target_port, Millis(delay_millis)); });

  app.add_subcommand("record", "Prints what a child sends as it collects the data")->callback([&] {
    WriteRecording(Record(Generate(data)), std::cout);
  });

  size_t children = 0;
  std::vector<std::string> recordings;
  CLI::App* fleet = app.add_subcommand("fleet", "Sends live rows to a parent, as many children");
  fleet->add_option("port", port)->required();
  fleet->add_option("children", children)->required()->check(CLI::PositiveNumber);
  fleet->add_option("recordings", recordings)->required()->check(CLI::ExistingFile);
  fleet->callback([&] { RunFleet(recordings, children, port); });

  CLI11_PARSE(app, argc, argv);
  return std::cout.flush() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace gapless

int main(int argc, char** argv) { return gapless::RunTool(argc, argv); }
