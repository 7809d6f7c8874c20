#include "child-svc/scrape/scrape_recorder.h"

#include <algorithm>
#include <utility>

#include "child-svc/input/refusals.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::child {
namespace {

bool HasConflictAt(Time stamp, const WriteBatch& batch, const WriteResult& result) {
  return std::ranges::any_of(result.first_refusals, [&](const WriteResult::Refusal& refusal) {
    return refusal.cause == RefusalCause::kConflict &&
           batch.samples[refusal.sample].point.time == stamp;
  });
}

}  // namespace

ScrapeRecorder::ScrapeRecorder(const ScrapeTarget& target, const Intake& intake, RowSink sink,
                               std::function<void()> on_stamp_taken)
    : target_(target),
      omissions_(intake.omissions),
      sink_(std::move(sink)),
      on_stamp_taken_(std::move(on_stamp_taken)),
      filter_(intake),
      series_(target, intake.child) {}

void ScrapeRecorder::Record(Time stamp, const absl::StatusOr<http::HttpReply>& reply,
                            std::chrono::microseconds duration) {
  series_.Begin(stamp);
  absl::StatusOr<Exposition> read = Read(reply);
  if (!read.ok()) series_.Discard();
  Exposition nothing;
  Exposition& kept = read.ok() ? *read : nothing;
  AddReport(read.ok(), duration, kept);
  const WriteBatch& row = series_.End(kept.families);
  const WriteBatch& passed = filter_.Apply(row);
  omissions_.Add(kScrapeOrigin, Omission::kFiltered, row.samples.size() - passed.samples.size());
  omissions_.Add(kScrapeOrigin, Omission::kMalformed, kept.bad_lines);
  omissions_.Add(kScrapeOrigin, Omission::kRepeated, kept.repeated);
  omissions_.Add(kScrapeOrigin, Omission::kExemplar, kept.exemplars);

  sink_(passed, [this, stamp, up = read.ok(), of_read = FaultOf(read)](
                    const WriteBatch& batch, const absl::StatusOr<WriteResult>& written) {
    // Only one fault is shown: a failed scrape, or else a failed or refused write, or else bad
    // lines.
    const Fault of_write = FaultOf(batch, written);
    SetHealth(up, written.ok(), up && !of_write.kind.empty() ? of_write : of_read);
    if (written.ok() && HasConflictAt(stamp, batch, *written)) on_stamp_taken_();
  });
}

TargetHealth ScrapeRecorder::health() const {
  const MutexLock lock(mutex_);
  return health_;
}

absl::StatusOr<Exposition> ScrapeRecorder::Read(const absl::StatusOr<http::HttpReply>& reply) {
  if (absl::IsOutOfRange(reply.status())) {
    return absl::OutOfRangeError(absl::StrCat(reply.status().message(), " (max_body_size)"));
  }
  GAPLESS_RETURN_IF_ERROR(reply.status());
  // The body is not shown, since an error page may repeat the request's credentials.
  if (reply->code != 200) {
    return absl::UnavailableError(absl::StrCat("the target answered with HTTP ", reply->code));
  }
  return ReadExposition(reply->body, reply->content_type, target_, series_);
}

void ScrapeRecorder::AddReport(bool up, std::chrono::microseconds duration, Exposition& read) {
  const auto add = [&](const char* name, const char* help, double value) {
    GAPLESS_CHECK(series_.Add(name, ToBits(value)).ok());
    read.families.Set(name, {MetricType::kGauge, help});
  };
  add("up", "Whether the scrape succeeded.", up ? 1 : 0);
  add("scrape_duration_seconds", "How long the target took to answer.",
      std::chrono::duration<double>(duration).count());
  add("scrape_samples_scraped", "The samples that the target exposed.",
      static_cast<double>(read.samples));
}

ScrapeRecorder::Fault ScrapeRecorder::FaultOf(const absl::Status& error) {
  // Details that may change with each scrape come after a semicolon, and are no part of the kind.
  const std::string text = MessageOf(error);
  return {text.substr(0, text.find(';')), text};
}

ScrapeRecorder::Fault ScrapeRecorder::FaultOf(const absl::StatusOr<Exposition>& read) {
  if (!read.ok()) {
    // The body may be an error page that repeats the request's credentials, so it is not quoted.
    return FaultOf(absl::Status(read.status().code(), WithoutQuotations(MessageOf(read.status()))));
  }
  if (read->bad_lines == 0) return {};
  return {"bad lines", absl::StrCat(read->bad_lines, " bad lines; ", read->first_bad_line)};
}

ScrapeRecorder::Fault ScrapeRecorder::FaultOf(const WriteBatch& batch,
                                              const absl::StatusOr<WriteResult>& written) {
  if (!written.ok()) return FaultOf(written.status());
  if (written->total_refused() == 0) return {};
  return {std::string(NameOf(written->first_refusals.front().cause)),
          DescribeRefusals(batch, *written)};
}

void ScrapeRecorder::SetHealth(bool up, bool is_stored, Fault fault) {
  const MutexLock lock(mutex_);
  ++health_.scrapes;
  health_.failures += up ? 0 : 1;
  health_.skipped += is_stored ? 0 : 1;
  if (health_.up == up && fault.kind == fault_kind_) return;
  health_.up = up;
  health_.error = std::move(fault.detail);
  fault_kind_ = std::move(fault.kind);
  const std::string url = target_.endpoint.Redacted();
  if (fault_kind_.empty()) {
    LogInfo("a scrape target is up", {{"job", target_.job}, {"url", url}});
  } else {
    LogWarn(up ? "a scrape is incomplete" : "a scrape target is down",
            {{"job", target_.job}, {"url", url}, {"reason", health_.error}});
  }
}

}  // namespace gapless::child
