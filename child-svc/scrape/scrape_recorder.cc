#include "child-svc/scrape/scrape_recorder.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "child-svc/input/refusals.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::child {
namespace {

using Fault = TargetMonitor::Fault;

// Types and help go with a row when they or the series have changed, and also about this often: the
// store ignores them for a chart that it has refused, and loses them with one that is deleted.
constexpr int kRowsPerDescription = 64;

struct ReportSeries {
  std::string_view metric;
  const char* help;
};

// Each scrape adds the first few of these.
constexpr size_t kFlagReportLength = 3;
constexpr size_t kJobReportLength = 5;
constexpr auto kReport = std::to_array<ReportSeries>({
    {"up", "Whether the scrape succeeded."},
    {"scrape_duration_seconds", "How long the target took to answer."},
    {"scrape_samples_scraped", "The samples that the target exposed."},
    {"scrape_samples_post_metric_relabeling", "The samples that relabelling left."},
    {"scrape_series_added", "The series that are new in this scrape."},
    {"scrape_timeout_seconds", "How long the target may take to answer."},
    {"scrape_sample_limit", "The job's sample_limit, or 0."},
    {"scrape_body_size_bytes", "The size of the body after gunzip, or -1 past its limit."},
});

Fault FaultOf(const absl::Status& error) {
  // Details that may change with each scrape come after a semicolon, and are no part of the kind.
  const std::string text = MessageOf(error);
  return {text.substr(0, text.find(';')), text};
}

Fault FaultOf(const absl::StatusOr<Exposition>& read) {
  if (!read.ok()) {
    // The body may be an error page that repeats the request's credentials, so it is not quoted.
    return FaultOf(absl::Status(read.status().code(), WithoutQuotations(MessageOf(read.status()))));
  }
  if (read->bad_lines == 0) return {};
  return {"bad lines", absl::StrCat(read->bad_lines, " bad lines; ", read->first_bad_line)};
}

// Only one fault is shown: a failed scrape, or else a failed or refused write, or else bad lines.
void AddWrite(const WriteBatch& batch, const absl::StatusOr<WriteResult>& written,
              TargetMonitor::Outcome& outcome) {
  outcome.is_stored = written.ok();
  if (!written.ok()) {
    if (outcome.up) outcome.fault = FaultOf(written.status());
    return;
  }
  // A bucket that is seldom hit keeps an exemplar from before the retention, which is no fault.
  const WriteResult::Refusal* first = nullptr;
  for (const WriteResult::Refusal& refusal : written->first_refusals) {
    const auto& [series, point] = batch.samples[refusal.sample];
    if (KindOf(batch.series[series].dimension) == ValueKind::kExemplar) continue;
    if (first == nullptr) first = &refusal;
    outcome.is_stamp_taken |=
        refusal.cause == RefusalCause::kConflict && point.time == outcome.stamp;
  }
  if (outcome.up && first != nullptr) {
    outcome.fault = {std::string(NameOf(first->cause)), DescribeRefusals(batch, *written)};
  }
}

}  // namespace

ScrapeRecorder::ScrapeRecorder(const Intake& intake, RowSink sink,
                               std::shared_ptr<TargetMonitor> monitor)
    : omissions_(intake.omissions),
      sink_(std::move(sink)),
      monitor_(std::move(monitor)),
      filter_(intake),
      series_(intake.child) {}

void ScrapeRecorder::Record(Scrape scrape) {
  if (monitor_->TakeRowLost()) {
    rows_until_description_ = 0;
    series_.ForgetExemplars();
  }
  last_stamp_ = scrape.stamp;
  series_.Begin(scrape.target, scrape.stamp);
  absl::StatusOr<Exposition> read = Read(scrape);
  if (!read.ok()) series_.Discard();
  if (const absl::Status reported = AddReport(scrape, read.ok()); !reported.ok()) {
    read = reported;
  }
  read.ok() ? DescribeIfDue(*read) : DescribeIfDue({});
  const WriteBatch& row = filter_.Apply(series_.End());
  omissions_.Add(kScrapeOrigin, Omission::kFiltered, filter_.dropped());
  omissions_.Add(kScrapeOrigin, Omission::kMalformed, read.ok() ? read->bad_lines : 0);
  omissions_.Add(kScrapeOrigin, Omission::kRepeated, read.ok() ? series_.counts().repeated : 0);

  const TargetMonitor::Outcome of_read{scrape.stamp, scrape.duration, read.ok(), FaultOf(read)};
  sink_(row, [monitor = monitor_, of_read](const WriteBatch& batch,
                                           const absl::StatusOr<WriteResult>& written) {
    TargetMonitor::Outcome outcome = of_read;
    AddWrite(batch, written, outcome);
    monitor->Note(std::move(outcome));
  });
  series_.Rest();
}

const WriteBatch& ScrapeRecorder::LastRow(const SharedSettings& target, Time time) {
  series_.Begin(target, std::max(time, last_stamp_ + Millis(1)));
  return filter_.Apply(series_.End());
}

absl::StatusOr<Exposition> ScrapeRecorder::Read(Scrape& scrape) {
  absl::StatusOr<http::HttpReply>& reply = scrape.reply;
  if (reply.ok()) {
    if (absl::Status decoded = reply->Decode(scrape.target->max_body_bytes()); !decoded.ok()) {
      reply = std::move(decoded);
    }
  }
  if (absl::IsOutOfRange(reply.status())) {
    return absl::OutOfRangeError(
        absl::StrCat(reply.status().message(),
                     scrape.target->is_from_flag ? " (max_body_size)" : " (body_size_limit)"));
  }
  GAPLESS_RETURN_IF_ERROR(reply.status());
  // The body is not shown, since an error page may repeat the request's credentials.
  if (reply->code != 200) {
    return absl::UnavailableError(absl::StrCat("the target answered with HTTP ", reply->code));
  }
  return ReadExposition(reply->body, reply->content_type, series_);
}

// It fails only if the target's own labels are past a limit.
absl::Status ScrapeRecorder::AddReport(const Scrape& scrape, bool up) {
  const TargetSettings& target = *scrape.target;
  const TargetSeries::Counts& counts = series_.counts();
  const auto seconds = [](auto span) { return std::chrono::duration<double>(span).count(); };
  const bool has_body = scrape.reply.ok() && scrape.reply->code == 200;
  const double no_body = absl::IsOutOfRange(scrape.reply.status()) ? -1 : 0;
  const std::array<double, kReport.size()> values{
      up ? 1.0 : 0.0,
      seconds(scrape.duration),
      static_cast<double>(up || !target.is_from_flag ? counts.samples : 0),
      static_cast<double>(counts.kept),
      static_cast<double>(counts.new_series),
      seconds(target.timeout),
      static_cast<double>(target.job->limits.sample_limit),
      has_body ? static_cast<double>(scrape.reply->body.size()) : no_body};
  const size_t job_length = target.job->extra_scrape_metrics ? kReport.size() : kJobReportLength;
  for (size_t i = 0; i < (target.is_from_flag ? kFlagReportLength : job_length); ++i) {
    GAPLESS_RETURN_IF_ERROR(series_.AddReport(kReport.at(i).metric, values.at(i)));
  }
  return absl::OkStatus();
}

void ScrapeRecorder::DescribeIfDue(const Exposition& read) {
  const bool has_changed = std::exchange(families_hash_, read.families_hash) != read.families_hash;
  if (--rows_until_description_ > 0 && !has_changed && !series_.has_undescribed()) return;
  // Targets that start together must not all do this in the same round.
  const uint64_t chance = HashSpelling({}, ToUnixMillis(last_stamp_));
  rows_until_description_ =
      kRowsPerDescription / 2 + static_cast<int>(chance % kRowsPerDescription);
  FamilyTable families;
  if (read.add_families) read.add_families(families);
  for (const auto& [metric, help] : kReport) families.Set(metric, {MetricType::kGauge, help});
  series_.Describe(families);
}

}  // namespace gapless::child
