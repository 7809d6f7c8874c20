#include "child-svc/otlp/names.h"

#include <gtest/gtest.h>

#include <tuple>
#include <vector>

namespace gapless::child::otlp {
namespace {

TEST(Names, AMetricGetsEachEndingOnce) {
  using enum TypeSuffix;
  for (const auto& [name, unit, suffix, expected] :
       std::vector<std::tuple<const char*, const char*, TypeSuffix, const char*>>{
           {"http.server.duration", "ms", kNone, "http_server_duration_milliseconds"},
           {"sent", "By", kTotal, "sent_bytes_total"},
           {"sent_bytes_total", "By", kTotal, "sent_bytes_total"},
           {"sent.total", "By", kTotal, "sent_bytes_total"},
           {"total.sent", "", kTotal, "total_sent_total"},
           {"subtotal", "", kTotal, "subtotal_total"},
           {"total", "", kTotal, "total"},
           {"megabytes", "By", kNone, "megabytes_bytes"},
           {"packets", "{packet}", kTotal, "packets_total"},
           {"sent", "By{out/in}", kNone, "sent_bytes"},
           {"speed", "m/s", kNone, "speed_meters_per_second"},
           {"io.bytes", "By/s", kNone, "io_bytes_per_second"},
           {"rate_per_second", "{request}/s", kNone, "rate_per_second"},
           {"beats", "1/min", kNone, "beats_per_minute"},
           {"load", "1", kRatioIfUnitless, "load_ratio"},
           {"load.ratio", "1", kRatioIfUnitless, "load_ratio"},
           {"events", "1", kTotal, "events_total"},
           {"use", "%", kRatioIfUnitless, "use_percent"},
           {"energy", "kW.h", kNone, "energy_kW_h"},
           {"__a..b-ü-c:d_", "", kNone, "a_b_c:d"},
           {"5xx", "", kNone, "_5xx"},
           {"温度", "Cel", kTotal, ""},
       }) {
    EXPECT_EQ(MetricName(name, unit, suffix), expected) << name;
  }
}

}  // namespace
}  // namespace gapless::child::otlp
