#include "child-svc/import/importer.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "child-svc/input/refusals.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::child {
namespace {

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
  if (line == "{" || line.starts_with('[')) {
    return "JSON needs one whole object on each line, and no array around them";
  }
  return MessageOf(error);
}

}  // namespace

Importer::Importer(SampleSink& sink, std::string child, Time request_time, ImportLimits limits,
                   ExtraLabels extra_labels, TextDialect dialect)
    : sink_(sink),
      child_(std::move(child)),
      request_time_(request_time),
      limits_(limits),
      extra_labels_(std::move(extra_labels)),
      dialect_(dialect) {}

absl::Status Importer::Feed(std::string_view chunk) {
  opening_ += chunk.substr(0, kOpeningBytes - opening_.size());
  if (opening_ == "\x1f\x8b") {
    return absl::InvalidArgumentError("the body is gzip: send it with Content-Encoding: gzip");
  }
  if (HasUtf16Mark(opening_)) return absl::InvalidArgumentError("the body is UTF-16: send UTF-8");
  return SplitLines(chunk);
}

absl::StatusOr<ImportReport> Importer::Finish() {
  const bool needs_end = dialect_ == TextDialect::kOpenMetrics;
  // What is left of a line that was cut may still read as a sample, with a wrong value or time.
  if (const std::string_view last = TrimLine(partial_line_);
      needs_end && !last.empty() && !last.starts_with('#')) {
    ++line_number_;
    has_ended_ = false;
    RefuseLine("the line has no end");
  } else {
    GAPLESS_RETURN_IF_ERROR(SplitLines("\n"));
  }
  // Of a body that was cut short, only the whole can tell what its last NaN is.
  if (has_ended_) ReleaseHeld(kStaleMarkerBits);
  GAPLESS_RETURN_IF_ERROR(Flush(std::launch::deferred));
  GAPLESS_RETURN_IF_ERROR(AwaitWrite());
  report_.lacks_end = needs_end && !has_ended_;
  report_.lacks_content_type = !needs_end && has_ended_;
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
  const size_t longest = std::max(limits_.line_bytes, limits_.json_line_bytes);
  partial_line_ += text.substr(0, longest + 1 - partial_line_.size());
}

absl::Status Importer::TakeLine(std::string_view line) {
  ++line_number_;
  const size_t length = line.size();
  line = TrimLine(line);
  const bool is_json = IsJsonLine(line);
  if (const size_t limit = is_json ? limits_.json_line_bytes : limits_.line_bytes; length > limit) {
    RefuseLine(absl::StrCat("the line is longer than the limit of ", limit, " bytes",
                            is_json ? ": export with max_rows_per_line=100000" : ""));
    return absl::OkStatus();
  }
  if (line.empty()) return absl::OkStatus();
  has_ended_ = false;
  if (is_json) return TakeJsonLine(line);
  if (!AddExpectedSample(line)) {
    const absl::Status added = line.front() == '#' ? AddComment(line) : AddSample(line);
    if (!added.ok()) RefuseLine(LikelyCause(line, added));
  }
  return FlushIfFull();
}

absl::Status Importer::TakeJsonLine(std::string_view line) {
  const absl::Status parsed = json_parser_.Parse(line);
  const absl::StatusOr<SeriesName> name = parsed.ok() ? NameOf(json_parser_.labels()) : parsed;
  if (!name.ok()) {
    RefuseLine(LikelyCause(line, name.status()));
    return absl::OkStatus();
  }
  for (std::span rest(json_parser_.points()); !rest.empty();) {
    const size_t count = std::min(rest.size(), limits_.batch_samples - draft_.batch.samples.size());
    AddPoints(*name, rest.first(count), line_number_);
    rest = rest.subspan(count);
    GAPLESS_RETURN_IF_ERROR(FlushIfFull());
  }
  return absl::OkStatus();
}

void Importer::AddPoints(const SeriesName& series, std::span<const Point> points, size_t line) {
  WriteBatch& batch = draft_.batch;
  const auto index = static_cast<uint32_t>(batch.series.size());
  batch.series.push_back(series);
  unshared_bytes_ +=
      2 * sizeof(SeriesName) + series.chart.packed().size() + series.dimension.packed().size();
  for (const Point point : points) batch.samples.push_back({index, point});
  draft_.line_of_sample.resize(batch.samples.size(), line);
}

absl::StatusOr<SeriesName> Importer::NameOf(std::vector<Label>& labels) const {
  extra_labels_.SetOn(labels);
  return SeriesName::From(labels, child_);
}

absl::Status Importer::FlushIfFull() {
  if (known_.bytes() + known_exemplars_.bytes() + unshared_bytes_ >= limits_.batch_series_bytes) {
    known_ = {};
    known_exemplars_ = {};
  } else if (draft_.batch.samples.size() < limits_.batch_samples &&
             draft_.batch.payloads.bytes() < kBatchPayloadBytes) {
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
  GAPLESS_ASSIGN_OR_RETURN(const Comment comment, ParseComment(line, dialect_));
  has_ended_ = comment.kind == Comment::Kind::kEnd || line == "# EOF";
  if (has_ended_ || comment.kind == Comment::Kind::kOther) return absl::OkStatus();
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
  const absl::StatusOr<Reading> reading = ParseReading(line, dialect_);
  if (reading.ok()) Add(*series, *reading, line);
  return reading.ok();
}

absl::Status Importer::AddSample(std::string_view line) {
  const std::string_view text = SeriesTextOf(line);
  KnownSeries::Entry* series = known_.Find(text);
  if (series == nullptr) GAPLESS_RETURN_IF_ERROR(series_parser_.Parse(text));
  GAPLESS_ASSIGN_OR_RETURN(const Reading reading, ParseReading(line.substr(text.size()), dialect_));
  if (series == nullptr) {
    GAPLESS_ASSIGN_OR_RETURN(SeriesName name, NameOf(series_parser_.labels()));
    series = known_.Add(text, std::move(name));
  }
  Add(*series, reading, line.substr(text.size()));
  return absl::OkStatus();
}

void Importer::Add(KnownSeries::Entry& series, const Reading& reading, std::string_view text) {
  WriteBatch& batch = draft_.batch;
  if (known_.Use(series, batch.series.size())) {
    batch.series.push_back(series.name);
    Describe(series.name.chart);
  }
  if (dialect_ == TextDialect::kOpenMetrics && HoldLoneNan(series.name, reading)) return;
  const Time time = reading.time.value_or(request_time_);
  batch.samples.push_back({series.index, {time, reading.bits}});
  draft_.line_of_sample.push_back(line_number_);
  if (!reading.has_exemplar) return;
  if (const absl::Status added = AddExemplar(series, time, text); !added.ok()) {
    RefuseLine(absl::StrCat(added.message(), "; its sample is kept"));
  }
}

// promtool dumps a stale marker as a NaN, as vmctl does, and it is told from a value in the same
// way. A dump has no types, and each series' samples together.
bool Importer::HoldLoneNan(const SeriesName& series, const Reading& reading) {
  const bool is_nan = reading.bits == kPlainNanBits;
  const bool is_same = series == last_.series;
  ReleaseHeld(is_same && is_nan ? kPlainNanBits : kStaleMarkerBits);
  const bool follows_value = is_same && !last_.is_nan;
  if (!is_same) last_.series = series;
  last_.is_nan = is_nan;
  last_.line = line_number_;
  if (is_nan && follows_value && !reading.has_exemplar &&
      families_.Find(series.chart.Get(kNameLabel)) == nullptr) {
    last_.held_time = reading.time;
  }
  return last_.held_time.has_value();
}

void Importer::ReleaseHeld(uint64_t bits) {
  if (const std::optional<Time> time = std::exchange(last_.held_time, std::nullopt)) {
    AddPoints(last_.series, std::array{Point{*time, bits}}, last_.line);
  }
}

absl::Status Importer::AddExemplar(const KnownSeries::Entry& series, Time sample_time,
                                   std::string_view text) {
  GAPLESS_ASSIGN_OR_RETURN(const ExemplarReading reading, ParseExemplar(text));
  KnownSeries::Entry* own = known_exemplars_.Find(series.spelling);
  if (own == nullptr) {
    own = known_exemplars_.Add(series.spelling, series.name.As(ValueKind::kExemplar));
  }
  WriteBatch& batch = draft_.batch;
  if (known_exemplars_.Use(*own, batch.series.size())) batch.series.push_back(own->name);
  GAPLESS_RETURN_IF_ERROR(
      batch.AddExemplar(own->index, reading.time.value_or(sample_time), reading.exemplar));
  draft_.line_of_sample.resize(batch.samples.size(), line_number_);
  return absl::OkStatus();
}

void Importer::Describe(const Labels& chart) {
  const Metadata* metadata = families_.Find(chart.Get(kNameLabel));
  if (metadata == nullptr || !described_.insert(chart).second) return;
  draft_.batch.descriptions.push_back({chart, *metadata});
  unshared_bytes_ += 2 * (sizeof(WriteBatch::Description) + chart.packed().size());
  unshared_bytes_ += metadata->help.size();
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
  draft_.batch.ClearSamples();
  draft_.batch.descriptions.clear();
  draft_.line_of_sample.clear();
  known_.BeginBatch();
  known_exemplars_.BeginBatch();
  described_.clear();
  unshared_bytes_ = 0;
  return absl::OkStatus();
}

absl::Status Importer::AwaitWrite() {
  if (!write_.valid()) return absl::OkStatus();
  GAPLESS_ASSIGN_OR_RETURN(const WriteResult result, write_.get());
  report_.stored += result.stored;
  report_.duplicates += result.duplicates;
  report_.refused += result.total_refused();
  for (const WriteResult::Refusal& refusal : result.first_refusals) {
    report_.List({written_.line_of_sample[refusal.sample], Explain(refusal)});
  }
  if (const size_t too_old = result.refused[Raw(RefusalCause::kTooOld)]; too_old > 0) {
    // No retention would take a time that is in the wrong unit.
    const size_t implausible =
        std::ranges::count_if(written_.batch.samples, [](const WriteBatch::Entry& sample) {
          return sample.point.time < kLooksLikeSecondsBefore;
        });
    report_.expired += too_old - std::min(too_old, implausible);
  }
  return absl::OkStatus();
}

std::string Importer::Explain(const WriteResult::Refusal& refusal) const {
  const auto& [series, point] = written_.batch.samples[refusal.sample];
  const bool is_exemplar = KindOf(written_.batch.series[series].dimension) == ValueKind::kExemplar;
  return absl::StrCat(is_exemplar ? "in the exemplar, " : "",
                      ExplainRefusal(refusal.cause, point.time,
                                     dialect_ == TextDialect::kOpenMetrics ? TimeUnit::kSeconds
                                                                           : TimeUnit::kMillis));
}

}  // namespace gapless::child
