#pragma once

#include <cstddef>
#include <future>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "child-svc/input/extra_labels.h"
#include "child-svc/input/family_table.h"
#include "child-svc/input/import_report.h"
#include "child-svc/input/known_series.h"
#include "child-svc/input/series_text.h"
#include "child-svc/input/text_line.h"
#include "common/model/write_batch.h"

namespace gapless::child {

struct ImportLimits {
  size_t line_bytes = size_t{1} << 20;
  // A batch goes to the sink when it reaches either of these.
  size_t batch_samples = kBatchSamples;
  size_t batch_series_bytes = size_t{8} << 20;
  // Past this, the TYPE and HELP lines so far no longer apply to the samples that follow.
  size_t family_bytes = size_t{8} << 20;
};

// Streams one body of Prometheus text into a sink, in bounded memory. A bad line is refused and the
// rest is kept. An error from Feed or Finish ends the import: it is the sink's, or InvalidArgument
// for a body that is not text. Batches written before it stay, and may be sent again. Another
// thread writes each batch while the next is parsed.
class Importer {
 public:
  // `child` is this child's name. A line without a timestamp gets `request_time`.
  Importer(SampleSink& sink, std::string child, Time request_time, ImportLimits limits = {},
           ExtraLabels extra_labels = {});

  // A chunk may end anywhere.
  absl::Status Feed(std::string_view chunk);

  // Accepts a last line without a newline, so do not call this for a body that was cut short.
  // On success, every line that was not refused is durable.
  absl::StatusOr<ImportReport> Finish();

 private:
  struct Draft {
    WriteBatch batch;
    std::vector<size_t> line_of_sample;
  };

  absl::Status SplitLines(std::string_view text);
  void HoldPartialLine(std::string_view text);
  absl::Status TakeLine(std::string_view line);
  absl::Status AddComment(std::string_view line);
  bool AddExpectedSample(std::string_view line);
  absl::Status AddSample(std::string_view line);
  void Add(KnownSeries::Entry& series, const Reading& reading);
  void Describe(const Labels& chart);
  void RefuseLine(std::string cause);
  absl::Status Flush(std::launch policy);
  absl::Status AwaitWrite();

  SampleSink& sink_;
  const std::string child_;
  const Time request_time_;
  const ImportLimits limits_;
  const ExtraLabels extra_labels_;

  std::string opening_;  // The body's first bytes, which may show that it is not UTF-8.
  std::string partial_line_;
  size_t line_number_ = 0;
  SeriesParser series_parser_;
  FamilyTable families_;
  std::string last_family_;
  ImportReport report_;

  KnownSeries known_;
  Draft draft_;
  absl::flat_hash_set<Labels> described_;
  size_t described_bytes_ = 0;

  Draft written_;
  std::future<absl::StatusOr<WriteResult>> write_;  // Last: its destructor waits for the write.
};

}  // namespace gapless::child
