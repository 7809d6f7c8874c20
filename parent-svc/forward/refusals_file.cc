#include "parent-svc/forward/refusals_file.h"

#include <google/protobuf/util/time_util.h>

#include <fstream>
#include <map>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/query/sample_text.h"
#include "common/store/part_cursor.h"
#include "gapless/v1/admin.pb.h"
#include "parent-svc/forward/series_reader.h"

namespace gapless::forward {
namespace {

Time TimeOf(const google::protobuf::Timestamp& timestamp) {
  return replication::ClampedTime(
      google::protobuf::util::TimeUtil::TimestampToMilliseconds(timestamp));
}

}  // namespace

absl::Status ImportRefusals(const std::filesystem::path& file, store::Store& store,
                            ReceiverLedger& ledger) {
  std::ifstream input(file, std::ios::binary);
  v1::ForwardStatus log;
  if (!input || !log.ParseFromIstream(&input)) return absl::OkStatus();

  std::map<std::string, std::vector<Span>> spans;  // By the series as text.
  uint64_t listed = 0;
  for (const v1::ForwardRefusal& refusal : log.refusals()) {
    listed += refusal.samples();
    const auto range = TimeRange::Closed(TimeOf(refusal.first_time()), TimeOf(refusal.last_time()));
    spans[refusal.series()].push_back({.range = range.Intersect(kAllTime),
                                       .state = Span::State::kRefused,
                                       .samples = refusal.samples(),
                                       .since = WallNow(),
                                       .reason = refusal.reason()});
  }
  const auto visit = [&](const store::ChildStore& child, const store::Part* part) {
    const auto last_refused = log.last_refused().find(child.name());
    if (last_refused == log.last_refused().end()) return store::PartCursor::Step::kSkipChild;
    if (part == nullptr) {
      const int64_t time = ToUnixMillis(TimeOf(last_refused->second));
      ledger.EditChild(child.name(),
                       [&](store::v1::ForwardChild& saved) { saved.set_last_refusal(time); });
    }
    for (size_t i = 0; part != nullptr && i < part->dimensions().size(); ++i) {
      const SeriesKey series = KeyOf(child, *part, i);
      const auto found = spans.find(replication::PeerText(query::SeriesPrefix(series.labels())));
      if (found != spans.end()) ledger.Add(series, found->second);
    }
    return store::PartCursor::Step::kNext;
  };
  GAPLESS_RETURN_IF_ERROR(store::PartCursor().Walk(store, visit));
  ledger.AddRefusedEarlier(log.refused_samples());
  if (listed < log.refused_samples()) {
    LogWarn("some earlier refusals were never listed; Resend tries them again",
            {{"file", file.string()}, {"samples", log.refused_samples() - listed}});
  }
  return absl::OkStatus();
}

}  // namespace gapless::forward
