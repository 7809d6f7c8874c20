#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/codec/block.h"
#include "common/codec/frame.h"
#include "common/codec/series_buffer.h"
#include "tests/bench/report.h"
#include "tests/bench/tool/data_set.h"

namespace gapless {
namespace {

using ChildStore = const Trace& (*)();
using Batches = std::vector<std::vector<Sample>>;

const Trace& Backlog() {
  static const Trace backlog = MakeBacklog(2000, 7200);
  return backlog;
}

const Trace& NoisyGauges() {
  static const Trace gauges = Generate({.kind = "noisy", .series = 100, .rows = 7200});
  return gauges;
}

size_t BytesOf(const std::vector<std::string>& pieces) {
  size_t bytes = 0;
  for (const std::string& piece : pieces) bytes += piece.size();
  return bytes;
}

std::vector<std::string> BlocksOf(const std::vector<Columns>& charts) {
  std::vector<std::string> blocks;
  for (const Columns& chart : charts) {
    for (codec::Block& block : codec::EncodeBlocks(chart)) blocks.push_back(std::move(block.bytes));
  }
  return blocks;
}

void BlockEncode(benchmark::State& state, ChildStore child) {
  const std::vector<Columns> charts = child().Charts();
  size_t bytes = 0;
  while (state.KeepRunning()) bytes = BytesOf(BlocksOf(charts));
  Report(state, child().samples(), bytes);
}

void BlockValidate(benchmark::State& state, ChildStore child) {
  const std::vector<std::string> blocks = BlocksOf(child().Charts());
  while (state.KeepRunning()) {
    for (const std::string& block : blocks) GAPLESS_CHECK(codec::ValidateBlock(block).ok());
  }
  Report(state, child().samples(), BytesOf(blocks));
}

void BlockDecode(benchmark::State& state, ChildStore child) {
  const std::vector<std::string> blocks = BlocksOf(child().Charts());
  while (state.KeepRunning()) {
    for (const std::string& block : blocks) GAPLESS_CHECK(codec::DecodeBlock(block).ok());
  }
  Report(state, child().samples(), BytesOf(blocks));
}

std::vector<std::string> FramesOf(const Batches& batches) {
  codec::FrameEncoder encoder;
  std::vector<std::string> frames;
  for (const std::vector<Sample>& batch : batches) frames.push_back(encoder.Encode(batch));
  return frames;
}

void FrameEncode(benchmark::State& state, Arrival arrival) {
  const Batches batches = RecordedTrace().Batches(arrival);
  size_t bytes = 0;
  while (state.KeepRunning()) bytes = BytesOf(FramesOf(batches));
  Report(state, RecordedTrace().samples(), bytes);
}

void FrameDecode(benchmark::State& state, Arrival arrival) {
  const std::vector<std::string> frames = FramesOf(RecordedTrace().Batches(arrival));
  while (state.KeepRunning()) {
    codec::FrameDecoder decoder;
    for (const std::string& frame : frames) GAPLESS_CHECK(decoder.Decode(frame).ok());
  }
  Report(state, RecordedTrace().samples(), BytesOf(frames));
}

std::vector<codec::SeriesBuffer> BuffersOf(const Batches& rows) {
  std::vector<codec::SeriesBuffer> buffers(rows.front().size());
  for (const std::vector<Sample>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) buffers[i].Append(row[i].point);
  }
  return buffers;
}

size_t BytesOf(const std::vector<codec::SeriesBuffer>& buffers) {
  size_t bytes = 0;
  for (const codec::SeriesBuffer& buffer : buffers) bytes += buffer.heap_bytes();
  return bytes;
}

void BufferAppend(benchmark::State& state) {
  const Batches rows = RecordedTrace().Batches(Arrival::kRows);
  size_t bytes = 0;
  while (state.KeepRunning()) bytes = BytesOf(BuffersOf(rows));
  Report(state, RecordedTrace().samples(), bytes);
}

void BufferDecode(benchmark::State& state) {
  const std::vector<codec::SeriesBuffer> buffers =
      BuffersOf(RecordedTrace().Batches(Arrival::kRows));
  while (state.KeepRunning()) {
    for (const codec::SeriesBuffer& buffer : buffers) benchmark::DoNotOptimize(buffer.Decode());
  }
  Report(state, RecordedTrace().samples(), BytesOf(buffers));
}

BENCHMARK_CAPTURE(BlockEncode, trace, RecordedTrace);
BENCHMARK_CAPTURE(BlockEncode, backlog, Backlog);
BENCHMARK_CAPTURE(BlockEncode, noisy, NoisyGauges);
BENCHMARK_CAPTURE(BlockValidate, trace, RecordedTrace);
BENCHMARK_CAPTURE(BlockValidate, backlog, Backlog);
BENCHMARK_CAPTURE(BlockValidate, noisy, NoisyGauges);
BENCHMARK_CAPTURE(BlockDecode, trace, RecordedTrace);
BENCHMARK_CAPTURE(BlockDecode, backlog, Backlog);
BENCHMARK_CAPTURE(BlockDecode, noisy, NoisyGauges);
BENCHMARK_CAPTURE(FrameEncode, rows, Arrival::kRows);
BENCHMARK_CAPTURE(FrameEncode, series, Arrival::kSeries);
BENCHMARK_CAPTURE(FrameEncode, targets, Arrival::kTargets);
BENCHMARK_CAPTURE(FrameEncode, shards, Arrival::kShards);
BENCHMARK_CAPTURE(FrameEncode, subsets, Arrival::kSubsets);
BENCHMARK_CAPTURE(FrameDecode, rows, Arrival::kRows);
BENCHMARK_CAPTURE(FrameDecode, subsets, Arrival::kSubsets);
BENCHMARK(BufferAppend);
BENCHMARK(BufferDecode);

}  // namespace
}  // namespace gapless
