#include "child-svc/input/importer.h"

#include <utility>

#include "child-svc/input/refusals.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::child {
namespace {

constexpr TextDialect kDialect = TextDialect::kPrometheus;
constexpr size_t kOpeningBytes = 2;
constexpr const char* kLoneCarriageReturn = "a line ends with CR alone; expected LF or CRLF";

// A wrong encoding or line ending shows as some syntax error, which would only mislead.
std::string LikelyCause(std::string_view line, const absl::Status& error) {
  if (line.find('\0') != std::string_view::npos)
    return "the line has NUL bytes, as UTF-16 has; expected UTF-8";
  if (line.find('\r') != std::string_view::npos) return kLoneCarriageReturn;
  if (line.find("\u00a0") != std::string_view::npos) {
    return absl::StrCat(error.message(), " (the line has a no-break space)");
  }
  return MessageOf(error);
}

}  // namespace

Importer::Importer(SampleSink& sink, std::string child, Time request_time, ImportLimits limits,
                   ExtraLabels extra_labels)
    : sink_(sink),
      child_(std::move(child)),
      request_time_(request_time),
      limits_(limits),
      extra_labels_(std::move(extra_labels)) {}

absl::Status Importer::Feed(std::string_view chunk) {
  opening_ += chunk.substr(0, kOpeningBytes - opening_.size());
  if (opening_ == "\x1f\x8b") {
    return absl::InvalidArgumentError("the body is gzip: send it with Content-Encoding: gzip");
  }
  if (HasUtf16Mark(opening_)) return absl::InvalidArgumentError("the body is UTF-16: send UTF-8");
  return SplitLines(chunk);
}

absl::StatusOr<ImportReport> Importer::Finish() {
  GAPLESS_RETURN_IF_ERROR(SplitLines("\n"));
  GAPLESS_RETURN_IF_ERROR(Flush(std::launch::deferred));
  GAPLESS_RETURN_IF_ERROR(AwaitWrite());
  return report_;
}

absl::Status Importer::SplitLines(std::string_view text) {
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    std::string_view line = text.substr(0, end);
    text.remove_prefix(end + 1);
    if (!partial_line_.empty()) {
      HoldPartialLine(line);
      line = partial_line_;
    }
    GAPLESS_RETURN_IF_ERROR(TakeLine(line));
    partial_line_.clear();
  }
  HoldPartialLine(text);
  return absl::OkStatus();
}

void Importer::HoldPartialLine(std::string_view text) {
  // One byte past the limit is enough to refuse the line.
  partial_line_ += text.substr(0, limits_.line_bytes + 1 - partial_line_.size());
}

absl::Status Importer::TakeLine(std::string_view line) {
  ++line_number_;
  if (line.size() > limits_.line_bytes) {
    RefuseLine(absl::StrCat("the line is longer than the limit of ", limits_.line_bytes, " bytes"));
    return absl::OkStatus();
  }
  line = TrimLine(line);
  if (line.empty()) return absl::OkStatus();
  if (!AddExpectedSample(line)) {
    const absl::Status added = line.front() == '#' ? AddComment(line) : AddSample(line);
    if (!added.ok()) RefuseLine(LikelyCause(line, added));
  }
  if (known_.bytes() + described_bytes_ >= limits_.batch_series_bytes) {
    known_ = {};
  } else if (draft_.batch.samples.size() < limits_.batch_samples) {
    return absl::OkStatus();
  }
  return Flush(std::launch::async | std::launch::deferred);
}

absl::Status Importer::AddComment(std::string_view line) {
  // A file whose lines end with CR alone would otherwise be ignored as one long comment.
  if (line.find('\r') != std::string_view::npos)
    return absl::InvalidArgumentError(kLoneCarriageReturn);
  // Metadata that was copied from a web page may have a no-break space, and would be ignored too.
  if (line.starts_with("#\u00a0HELP") || line.starts_with("#\u00a0TYPE")) {
    return absl::InvalidArgumentError("expected a plain space after #");
  }
  GAPLESS_ASSIGN_OR_RETURN(const Comment comment, ParseComment(line, kDialect));
  if (comment.kind == Comment::Kind::kOther) return absl::OkStatus();
  // A full table is cleared, but never between a family's HELP and its TYPE.
  if (families_.bytes() >= limits_.family_bytes && comment.family != last_family_) families_ = {};
  last_family_ = comment.family;
  families_.Add(comment);
  return absl::OkStatus();
}

bool Importer::AddExpectedSample(std::string_view line) {
  KnownSeries::Entry* series = known_.expected();
  if (series == nullptr || !line.starts_with(series->spelling)) return false;
  line.remove_prefix(series->spelling.size());
  if (!line.starts_with(' ')) return false;
  const absl::StatusOr<Reading> reading = ParseReading(line, kDialect);
  if (reading.ok()) Add(*series, *reading);
  return reading.ok();
}

absl::Status Importer::AddSample(std::string_view line) {
  const std::string_view text = SeriesTextOf(line);
  KnownSeries::Entry* series = known_.Find(text);
  if (series == nullptr) GAPLESS_RETURN_IF_ERROR(series_parser_.Parse(text));
  GAPLESS_ASSIGN_OR_RETURN(const Reading reading, ParseReading(line.substr(text.size()), kDialect));
  if (series == nullptr) {
    extra_labels_.SetOn(series_parser_.labels());
    GAPLESS_ASSIGN_OR_RETURN(SeriesName name, SeriesName::From(series_parser_.labels(), child_));
    series = known_.Add(text, std::move(name));
  }
  Add(*series, reading);
  return absl::OkStatus();
}

void Importer::Add(KnownSeries::Entry& series, const Reading& reading) {
  WriteBatch& batch = draft_.batch;
  if (known_.Use(series, batch.series.size())) {
    batch.series.push_back(series.name);
    Describe(series.name.chart);
  }
  batch.samples.push_back({series.index, {reading.time.value_or(request_time_), reading.bits}});
  draft_.line_of_sample.push_back(line_number_);
}

void Importer::Describe(const Labels& chart) {
  const Metadata* metadata = families_.Find(chart.Get(kNameLabel));
  if (metadata == nullptr || !described_.insert(chart).second) return;
  draft_.batch.descriptions.push_back({chart, *metadata});
  described_bytes_ += 2 * (sizeof(WriteBatch::Description) + chart.packed().size());
  described_bytes_ += metadata->help.size();
}

void Importer::RefuseLine(std::string cause) {
  ++report_.refused;
  ++report_.malformed;
  report_.List({line_number_, std::move(cause)});
}

absl::Status Importer::Flush(std::launch policy) {
  if (draft_.batch.samples.empty()) return absl::OkStatus();
  GAPLESS_RETURN_IF_ERROR(AwaitWrite());
  std::swap(draft_, written_);
  write_ = std::async(policy, [this] { return sink_.Write(written_.batch, "import"); });
  draft_.batch.series.clear();
  draft_.batch.samples.clear();
  draft_.batch.descriptions.clear();
  draft_.line_of_sample.clear();
  known_.BeginBatch();
  described_.clear();
  described_bytes_ = 0;
  return absl::OkStatus();
}

absl::Status Importer::AwaitWrite() {
  if (!write_.valid()) return absl::OkStatus();
  GAPLESS_ASSIGN_OR_RETURN(const WriteResult result, write_.get());
  report_.stored += result.stored;
  report_.duplicates += result.duplicates;
  report_.refused += result.total_refused();
  for (const auto& [sample, cause] : result.first_refusals) {
    report_.List({written_.line_of_sample[sample],
                  ExplainRefusal(cause, written_.batch.samples[sample].point.time)});
  }
  return absl::OkStatus();
}

}  // namespace gapless::child
