#pragma once

#include <cstddef>
#include <cstdint>
#include <future>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "child-svc/import/import_report.h"
#include "child-svc/import/json_line.h"
#include "child-svc/input/extra_labels.h"
#include "child-svc/input/family_table.h"
#include "child-svc/input/known_series.h"
#include "child-svc/input/series_text.h"
#include "child-svc/input/text_line.h"
#include "common/model/write_batch.h"

namespace gapless::child {

struct ImportLimits {
  size_t line_bytes = size_t{1} << 20;
  // VictoriaMetrics itself takes 10 MiB.
  size_t json_line_bytes = size_t{16} << 20;
  // A batch goes to the sink when it reaches either of these.
  size_t batch_samples = kBatchSamples;
  size_t batch_series_bytes = size_t{8} << 20;
  // Past this, the TYPE and HELP lines so far no longer apply to the samples that follow.
  size_t family_bytes = size_t{8} << 20;
};

// Streams one body of Prometheus text, OpenMetrics or JSON lines into a sink, in bounded memory.
// vmctl names no content type, so a JSON line is known by its start. A bad line is refused and the
// rest is kept. An error from Feed or Finish ends the import: it is the sink's, or InvalidArgument
// for a body that is not text. Batches written before it stay, and may be sent again. Another
// thread writes each batch while the next is parsed.
class Importer {
 public:
  // `child` is this child's name. A line without a timestamp gets `request_time`.
  Importer(SampleSink& sink, std::string child, Time request_time, ImportLimits limits = {},
           ExtraLabels extra_labels = {}, TextDialect dialect = TextDialect::kPrometheus);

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

  // The sample of the last line.
  struct LastSample {
    SeriesName series;
    bool is_nan = false;
    // Set for a NaN that is a stale marker unless the next line has another.
    std::optional<Time> held_time;
    size_t line = 0;
  };

  absl::Status SplitLines(std::string_view text);
  void HoldPartialLine(std::string_view text);
  absl::Status TakeLine(std::string_view line);
  absl::Status AddComment(std::string_view line);
  bool AddExpectedSample(std::string_view line);
  absl::Status AddSample(std::string_view line);
  absl::Status TakeJsonLine(std::string_view line);
  absl::StatusOr<SeriesName> NameOf(std::vector<Label>& labels) const;
  // `text` is what follows the series on its line.
  void Add(KnownSeries::Entry& series, const Reading& reading, std::string_view text);
  void AddPoints(const SeriesName& series, std::span<const Point> points, size_t line);
  bool HoldLoneNan(const SeriesName& series, const Reading& reading);
  void ReleaseHeld(uint64_t bits);
  absl::Status AddExemplar(const KnownSeries::Entry& series, Time sample_time,
                           std::string_view text);
  void Describe(const Labels& chart);
  void RefuseLine(std::string cause);
  std::string Explain(const WriteResult::Refusal& refusal) const;
  absl::Status FlushIfFull();
  absl::Status Flush(std::launch policy);
  absl::Status AwaitWrite();

  SampleSink& sink_;
  const std::string child_;
  const Time request_time_;
  const ImportLimits limits_;
  const ExtraLabels extra_labels_;
  const TextDialect dialect_;

  std::string opening_;  // The body's first bytes, which may show that it is not UTF-8.
  std::string partial_line_;
  size_t line_number_ = 0;
  bool has_ended_ = false;  // The last line that was not empty is "# EOF".
  SeriesParser series_parser_;
  JsonLineParser json_parser_;
  FamilyTable families_;
  std::string last_family_;
  LastSample last_;  // In OpenMetrics.
  ImportReport report_;

  KnownSeries known_;
  KnownSeries known_exemplars_;  // By the spelling of the series that they go with.
  Draft draft_;
  absl::flat_hash_set<Labels> described_;
  size_t unshared_bytes_ = 0;  // Of the descriptions and names in `draft_` that no cache counts.

  Draft written_;
  std::future<absl::StatusOr<WriteResult>> write_;  // Last: its destructor waits for the write.
};

}  // namespace gapless::child
