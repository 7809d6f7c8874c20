#include "child-svc/scrape/text_exposition.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "child-svc/input/series_text.h"
#include "child-svc/scrape/histogram_shapes.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

// Labels at their limit fit, even when every byte is escaped.
constexpr size_t kMaxSpanningLineBytes = 4 * kMaxLabelBytes;

std::optional<double> BoundIn(std::string_view text) {
  double bound = 0;
  return absl::SimpleAtod(ToAbsl(text), &bound) ? std::optional(bound) : std::nullopt;
}

class TextReader {
 public:
  TextReader(std::string_view body, TextDialect dialect, TargetSeries& series)
      : rest_(body), dialect_(dialect), series_(series), target_(series.target()) {}

  absl::StatusOr<Exposition> Read() && {
    while (!rest_.empty()) GAPLESS_RETURN_IF_ERROR(ReadLine());
    GAPLESS_RETURN_IF_ERROR(Note(EndGathering()));
    GAPLESS_RETURN_IF_ERROR(CheckFamilyLines());
    if (dialect_ == TextDialect::kOpenMetrics && !has_ended_) {
      return absl::DataLossError("the OpenMetrics body does not end with # EOF");
    }
    exposition_.add_families = [lines = std::move(family_lines_),
                                dialect = dialect_](FamilyTable& families) {
      for (const auto& [number, line] : lines) {
        if (families.bytes() >= kMaxFamilyBytesPerScrape) break;
        const Comment comment = ParseComment(line, dialect).value_or(Comment());
        if (comment.kind != Comment::Kind::kOther) families.Add(comment);
      }
    };
    return std::move(exposition_);
  }

 private:
  // The lines so far of a classic histogram that is to become a native one.
  struct Gathered {
    Labels labels;
    std::optional<Time> time;
    ClassicHistogram histogram;
    std::vector<ExemplarReading> exemplars;
  };

  absl::Status Note(const absl::Status& status) {
    return status.ok() ? status : exposition_.Skip(status, absl::StrCat("line ", line_number_));
  }

  absl::Status ReadLine() {
    ++line_number_;
    size_t length = rest_.find('\n');
    const std::string_view line = TrimLine(rest_.substr(0, length));
    if (has_ended_ && !line.empty()) {
      return absl::InvalidArgumentError(absl::StrCat("line ", line_number_, " comes after # EOF"));
    }
    if (line.starts_with('#')) {
      GAPLESS_RETURN_IF_ERROR(Note(AddComment(line)));
    } else if (!line.empty()) {
      const absl::Status added = AddSample(line);
      if (!added.ok() && (absl::IsOutOfRange(added) || !AddSpanningSample(length))) {
        GAPLESS_RETURN_IF_ERROR(Note(added));
      }
    }
    rest_.remove_prefix(length < rest_.size() ? length + 1 : rest_.size());
    return side_fault_.ok() ? absl::OkStatus() : Note(std::exchange(side_fault_, {}));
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
    const std::string_view rest = line.substr(text.size());
    const absl::StatusOr<Reading> reading = ParseReading(rest, dialect_);
    if (!reading.ok()) {
      // A mistake in the series may be the cause of the bad value, so that mistake is reported
      // first.
      GAPLESS_RETURN_IF_ERROR(parser_.Parse(text));
      return reading.status();
    }
    exemplars_.clear();
    if (reading->has_exemplar) {
      absl::StatusOr<ExemplarReading> exemplar = ParseExemplar(rest);
      side_fault_.Update(exemplar.status());
      if (exemplar.ok()) exemplars_.push_back(*std::move(exemplar));
    }
    const HistogramSettings& histograms = target_.histograms;
    if (histograms.convert_classic_histograms_to_nhcb &&
        LastType().metadata.type == MetricType::kHistogram) {
      GAPLESS_ASSIGN_OR_RETURN(const bool is_gathered, Gather(text, *reading));
      if (is_gathered && !histograms.always_scrape_classic_histograms) return absl::OkStatus();
    }
    const auto labels = [&] { return LabelsOf(text); };
    GAPLESS_RETURN_IF_ERROR(
        series_.Add({HashSpelling(text), labels, reading->time}, reading->bits));
    if (!exemplars_.empty()) side_fault_.Update(series_.AddExemplars(exemplars_));
    return absl::OkStatus();
  }

  absl::StatusOr<std::span<Label>> LabelsOf(std::string_view text) {
    GAPLESS_RETURN_IF_ERROR(parser_.Parse(text));
    const std::span labels(parser_.labels());
    const MetricType type = LastType().metadata.type;
    const auto label = std::ranges::find_if(labels, [&](const Label& one) {
      return (type == MetricType::kHistogram && one.name == "le") ||
             (type == MetricType::kSummary && one.name == "quantile");
    });
    if (label == labels.end() || target_.is_from_flag) return labels;
    if (const auto bound = BoundIn(label->value)) label->value = bound_ = FormatBound(*bound);
    return labels;
  }

  // Returns whether the line is a part of a classic histogram.
  absl::StatusOr<bool> Gather(std::string_view text, const Reading& reading) {
    GAPLESS_RETURN_IF_ERROR(parser_.Parse(text));
    const std::string& family = LastType().family;
    std::string_view suffix;
    std::optional<double> bound;
    for (auto& [name, value] : parser_.labels()) {
      if (name == "le") bound = BoundIn(std::exchange(value, {}));
      if (name == kNameLabel && value.starts_with(family)) {
        suffix = std::exchange(value, family).substr(family.size());
      }
    }
    const bool is_bucket = suffix == "_bucket" && bound && !std::isnan(*bound);
    if (!is_bucket && suffix != "_count" && suffix != "_sum") return false;
    GAPLESS_ASSIGN_OR_RETURN(Labels labels, Labels::From(parser_.labels()));
    if (gathered_ && gathered_->labels != labels) side_fault_.Update(EndGathering());
    Gathered& gathered =
        gathered_ ? *gathered_ : gathered_.emplace(Gathered{std::move(labels), reading.time});
    const double value = FromBits(reading.bits);
    if (is_bucket) {
      gathered.histogram.buckets.push_back({*bound, value});
    } else if (suffix == "_count") {
      gathered.histogram.count = value;
    } else {
      gathered.histogram.sum = value;
    }
    for (const ExemplarReading& exemplar : exemplars_) {
      if (exemplar.time) gathered.exemplars.push_back(exemplar);
    }
    return true;
  }

  absl::Status EndGathering() {
    std::optional<Gathered> gathered = std::exchange(gathered_, std::nullopt);
    if (!gathered) return absl::OkStatus();
    GAPLESS_ASSIGN_OR_RETURN(Histogram histogram, gathered->histogram.ToNative());
    std::vector<Label> own;
    for (const Label label : gathered->labels) own.push_back(label);
    const auto labels = [&]() -> absl::StatusOr<std::span<Label>> { return std::span(own); };
    GAPLESS_RETURN_IF_ERROR(series_.AddHistogram(
        {HashSpelling(gathered->labels.packed()), labels, gathered->time}, std::move(histogram)));
    return series_.AddExemplars(gathered->exemplars);
  }

  // Half of a body may be TYPE and HELP lines, which seldom change. So they are only hashed here.
  absl::Status AddComment(std::string_view line) {
    bool is_type = line.starts_with("# TYPE ");
    if (!is_type && !line.starts_with("# HELP ")) {
      GAPLESS_ASSIGN_OR_RETURN(const Comment comment, ParseComment(line, dialect_));
      has_ended_ = comment.kind == Comment::Kind::kEnd;
      if (has_ended_ || comment.kind == Comment::Kind::kOther) return absl::OkStatus();
      is_type = comment.kind == Comment::Kind::kType;
    }
    if (is_type) unread_type_line_ = line;
    exposition_.families_hash = HashSpelling(line, exposition_.families_hash);
    family_lines_.emplace_back(line_number_, line);
    return gathered_ ? EndGathering() : absl::OkStatus();
  }

  // What the last TYPE line says.
  const Comment& LastType() {
    if (!unread_type_line_.empty()) {
      last_type_ = ParseComment(std::exchange(unread_type_line_, {}), dialect_).value_or(Comment());
    }
    return last_type_;
  }

  absl::Status CheckFamilyLines() {
    if (exposition_.families_hash == series_.sound_families_hash()) return absl::OkStatus();
    const size_t bad_before = exposition_.bad_lines;
    for (const auto& [number, line] : family_lines_) {
      line_number_ = number;
      GAPLESS_RETURN_IF_ERROR(Note(ParseComment(line, dialect_).status()));
    }
    if (exposition_.bad_lines == bad_before) {
      series_.set_sound_families_hash(exposition_.families_hash);
    }
    return absl::OkStatus();
  }

  std::string_view rest_;
  const TextDialect dialect_;
  TargetSeries& series_;
  const TargetSettings& target_;
  Exposition exposition_;
  std::vector<std::pair<size_t, std::string_view>> family_lines_;  // With their numbers.
  size_t line_number_ = 0;
  bool has_ended_ = false;
  std::string_view unread_type_line_;
  Comment last_type_;
  std::optional<Gathered> gathered_;
  // These are about the present line.
  SeriesParser parser_;
  std::string bound_;
  std::vector<ExemplarReading> exemplars_;
  absl::Status side_fault_;  // One that does not cost the line's own sample.
};

}  // namespace

absl::StatusOr<Exposition> ReadTextExposition(std::string_view body, TextDialect dialect,
                                              TargetSeries& series) {
  return TextReader(body, dialect, series).Read();
}

}  // namespace gapless::child
