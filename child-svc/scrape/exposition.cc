#include "child-svc/scrape/exposition.h"

#include <algorithm>
#include <utility>

#include "child-svc/input/media_type.h"
#include "child-svc/input/text_line.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

// Past this, further TYPE and HELP lines are ignored.
constexpr size_t kMaxFamilyBytes = 8 * kMiB;
// Labels at their limit fit, even when every byte is escaped.
constexpr size_t kMaxSpanningLineBytes = 4 * kMaxLabelBytes;

class ExpositionParser {
 public:
  ExpositionParser(std::string_view body, TextDialect dialect, const ScrapeTarget& target,
                   TargetSeries& series)
      : rest_(body), dialect_(dialect), target_(target), series_(series) {}

  absl::StatusOr<Exposition> Parse() && {
    while (!rest_.empty()) {
      GAPLESS_RETURN_IF_ERROR(ParseNextLine());
      if (target_.max_samples != 0 && exposition_.samples > target_.max_samples) {
        return absl::OutOfRangeError(
            absl::StrCat("more samples than the limit max_samples of ", target_.max_samples));
      }
      if (exposition_.bad_lines > kMaxBadLinesPerScrape) {
        return absl::OutOfRangeError(absl::StrCat("more bad lines than the limit of ",
                                                  kMaxBadLinesPerScrape, "; ",
                                                  exposition_.first_bad_line));
      }
    }
    if (dialect_ == TextDialect::kOpenMetrics && !has_ended_) {
      return absl::DataLossError("the OpenMetrics body does not end with # EOF");
    }
    if (exposition_.samples == 0 && exposition_.bad_lines > 0) {
      return absl::InvalidArgumentError("the body has no metrics; " + exposition_.first_bad_line);
    }
    return std::move(exposition_);
  }

 private:
  absl::Status ParseNextLine() {
    ++line_number_;
    size_t length = rest_.find('\n');
    const std::string_view line = TrimLine(rest_.substr(0, length));
    if (has_ended_ && !line.empty()) {
      return absl::InvalidArgumentError(absl::StrCat("line ", line_number_, " comes after # EOF"));
    }
    if (line.starts_with('#')) {
      CountIfBad(AddComment(line));
    } else if (!line.empty()) {
      absl::Status added = AddSample(line);
      if (!added.ok() && AddSpanningSample(length)) added = absl::OkStatus();
      CountIfBad(added);
    }
    rest_.remove_prefix(length < rest_.size() ? length + 1 : rest_.size());
    return absl::OkStatus();
  }

  // Prometheus accepts a raw newline within a label's quotes, so a sample may span several lines.
  // On success, `length` is extended to cover them all.
  bool AddSpanningSample(size_t& length) {
    const std::string_view near = rest_.substr(0, kMaxSpanningLineBytes);
    const size_t end = std::min(near.find('\n', LengthThroughBrace(near)), rest_.size());
    if (end <= length || end > near.size()) return false;
    if (!AddSample(TrimLine(near.substr(0, end))).ok()) return false;
    line_number_ += std::ranges::count(near.substr(0, end), '\n');
    length = end;
    return true;
  }

  absl::Status AddSample(std::string_view line) {
    const std::string_view text = SeriesTextOf(line);
    const absl::StatusOr<Reading> reading = ParseReading(line.substr(text.size()), dialect_);
    if (!reading.ok()) {
      // A mistake in the series may be the cause of the bad value, so that mistake is reported
      // first.
      GAPLESS_RETURN_IF_ERROR(SeriesParser().Parse(text));
      return reading.status();
    }
    GAPLESS_ASSIGN_OR_RETURN(
        const bool is_new,
        series_.Add(text, reading->bits, target_.honor_timestamps ? reading->time : std::nullopt));
    ++exposition_.samples;
    exposition_.repeated += is_new ? 0 : 1;
    exposition_.exemplars += reading->has_exemplar ? 1 : 0;
    return absl::OkStatus();
  }

  absl::Status AddComment(std::string_view line) {
    GAPLESS_ASSIGN_OR_RETURN(const Comment comment, ParseComment(line, dialect_));
    if (comment.kind == Comment::Kind::kEnd) {
      has_ended_ = true;
    } else if (comment.kind != Comment::Kind::kOther &&
               exposition_.families.bytes() < kMaxFamilyBytes) {
      exposition_.families.Add(comment);
    }
    return absl::OkStatus();
  }

  void CountIfBad(const absl::Status& status) {
    if (status.ok() || exposition_.bad_lines++ > 0) return;
    exposition_.first_bad_line = absl::StrCat("line ", line_number_, ": ", status.message());
  }

  std::string_view rest_;
  const TextDialect dialect_;
  const ScrapeTarget& target_;
  TargetSeries& series_;
  Exposition exposition_;
  size_t line_number_ = 0;
  bool has_ended_ = false;
};

}  // namespace

absl::StatusOr<Exposition> ReadExposition(std::string_view body, std::string_view content_type,
                                          const ScrapeTarget& target, TargetSeries& series) {
  const std::string type = MediaType::Parse(content_type).name;
  if (type == "application/vnd.google.protobuf") {
    return absl::UnimplementedError("the body is protobuf; expected text or OpenMetrics");
  }
  // Many exporters name no type, or a wrong one, so any other type is read as Prometheus text.
  const TextDialect dialect =
      type == "application/openmetrics-text" ? TextDialect::kOpenMetrics : TextDialect::kPrometheus;
  return ExpositionParser(body, dialect, target, series).Parse();
}

}  // namespace gapless::child
