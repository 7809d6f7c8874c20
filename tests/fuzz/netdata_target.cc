#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "child-svc/netdata/key_file.h"
#include "child-svc/netdata/session.h"
#include "common/base/status.h"
#include "tests/fuzz/targets.h"

namespace gapless {
namespace {

// Checks each sample on its way to a store.
class NetdataSampleCheck final : public SampleSink {
 public:
  absl::StatusOr<WriteResult> Write(const WriteBatch& batch, std::string_view /*origin*/) override {
    for (const auto& [series, point] : batch.samples) {
      GAPLESS_CHECK(CheckChartLabels(batch.series.at(series).chart).ok());
      GAPLESS_CHECK(CheckDimensionLabels(batch.series.at(series).dimension).ok());
      const bool is_marker = point.bits == kStaleMarkerBits;
      GAPLESS_CHECK(is_marker || std::isfinite(FromBits(point.bits)));
      GAPLESS_CHECK(kAllTime.Contains(point.time));
      GAPLESS_CHECK(ToUnixMillis(point.time) % 1000 == (is_marker ? 999 : 0));
    }
    return WriteResult{.stored = batch.samples.size()};
  }
};

}  // namespace

// The input is all that an agent sends. It arrives in small pieces, while time passes.
void FuzzNetdata(std::string_view input) {
  namespace netdata = child::netdata;
  netdata::KeySet::Parse(input).Contains("key");
  const size_t end = std::min(input.find(netdata::kHandshakeEnd), input.size());
  const auto handshake = netdata::Handshake::Parse(input.substr(0, end));
  if (!handshake.ok() || !handshake->CheckAgent().ok()) return;

  const child::SeriesFilter filter;
  NetdataSampleCheck sink;
  child::Omissions omissions;
  const child::Intake intake{"edge", filter, sink, omissions};
  const netdata::Destination destination{
      intake, [](const SeriesName& name, Time after) -> std::optional<Point> {
        if (name.dimension.Get("dimension") != "known") return std::nullopt;
        return Point{after + std::chrono::seconds(1)};
      }};
  netdata::Session session(handshake->agent, destination);
  netdata::Now now{FromUnixMillis(1'800'000'000'000), Instant() + std::chrono::hours(1)};
  for (FuzzInput stream(input.substr(end)); !stream.empty();) {
    const std::string_view piece = stream.Take(47);
    GAPLESS_CHECK(session.Feed(piece, now).ok());
    now.steady += std::chrono::seconds(piece.front() == '!' ? 200 : 1);
    if (piece.front() == '?') session.Prod();
    GAPLESS_CHECK(session.Tick(now).backlog >= 0);
    const auto requests = session.TakeRequests(now);
    GAPLESS_CHECK(requests.size() <= netdata::Session::kMaxRequests);
    for (const std::string& request : requests) {
      GAPLESS_CHECK(request.find('\n') == request.size() - 1);
    }
    GAPLESS_CHECK(session.Write().ok());
  }
}

}  // namespace gapless
