#include "parent-svc/forward/refusals_file.h"

#include <google/protobuf/util/time_util.h>

#include <fstream>
#include <map>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/query/sample_text.h"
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
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
  for (const auto& [name, last_refused] : log.last_refused()) {
    const store::ChildStore* child_store = view.Find(name);
    if (child_store == nullptr) continue;
    const int64_t time = ToUnixMillis(TimeOf(last_refused));
    ledger.EditChild(name, [&](store::v1::ForwardChild& child) { child.set_last_refusal(time); });
    for (const auto& [id, part] : child_store->catalog().parts()) {
      for (size_t i = 0; i < part->dimensions().size(); ++i) {
        const SeriesKey series = KeyOf(*child_store, *part, i);
        const auto found = spans.find(replication::PeerText(query::SeriesPrefix(series.labels())));
        if (found != spans.end()) ledger.Add(series, found->second);
      }
    }
  }
  ledger.AddRefusedEarlier(log.refused_samples());
  if (listed < log.refused_samples()) {
    LogWarn("some earlier refusals were never listed; Resend tries them again",
            {{"file", file.string()}, {"samples", log.refused_samples() - listed}});
  }
  return absl::OkStatus();
}

}  // namespace gapless::forward
