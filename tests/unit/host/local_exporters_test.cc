#include "child-svc/host/local_exporters.h"

#include <gmock/gmock.h>

#include "child-svc/input/series_text.h"

namespace gapless::child {
namespace {

using namespace std::chrono_literals;
using ::testing::Contains;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

// This machine has booted at 1000, and switches context 100 times a second.
class LocalExportersTest : public testing::Test {
 protected:
  using Values = std::vector<std::pair<std::string, double>>;

  static constexpr const char* kBoot = "node_boot_time_seconds";
  static constexpr const char* kSwitches = "node_context_switches_total";
  static constexpr const char* kMemory = "node_memory_MemTotal_bytes";
  static constexpr const char* kLoad = "node_load1";
  static constexpr double kMarker = FromBits(kStaleMarkerBits);

  LocalExportersTest() { Pass(60s); }

  WriteBatch Row(const Values& values, const std::string& labels) const {
    WriteBatch row;
    for (const auto& [metric, value] : values) {
      const std::string text = metric + labels;
      SeriesParser parser;
      EXPECT_EQ(parser.Parse(text), absl::OkStatus());
      row.samples.push_back({static_cast<uint32_t>(row.series.size()), {now_, ToBits(value)}});
      row.series.push_back(*SeriesName::From(parser.labels(), "edge"));
    }
    return row;
  }
  Values Own() const { return {{kBoot, 1000}, {kSwitches, switches_}, {kMemory, 8}, {kLoad, 1}}; }

  void Pass(std::chrono::seconds time) {
    for (; time > 0s; --time) {
      now_ += 1s;
      switches_ += 100;
      exporters_.BeginReading();
      exporters_.EndReading(Row(Own(), ""));
    }
  }
  // Returns what is supplied a second later.
  auto Send(const Values& values, const std::string& labels = R"({job="n",instance="i"})") {
    exporters_.Observe(Row(values, labels));
    Pass(1s);
    return exporters_.supplied().metrics;
  }

  Time now_ = FromUnixMillis(2'000'000'000);
  double switches_ = 1e6;
  SeriesFilter filter_;
  LocalExporters exporters_{"edge", filter_, [this] { return now_; }};
};

TEST_F(LocalExportersTest, SuppliesOnlyTheHostMetricsThatItStores) {
  filter_.drop = {*Selector::Parse(kBoot)};
  EXPECT_THAT(Send({{kLoad, 2}, {kBoot, 1001}, {kSwitches, switches_ + 50}, {"node_other", 1}}),
              UnorderedElementsAre(kLoad, kSwitches));
}

TEST_F(LocalExportersTest, AnyValueThatDiffersMeansAnotherMachine) {
  for (size_t witness = 0; witness < 3; ++witness) {
    for (int scrape = 0; scrape < 3; ++scrape) {
      Values values = Own();
      values[witness].second *= 0.99;
      EXPECT_THAT(Send(values), IsEmpty()) << values[witness].first;
    }
  }
}

TEST_F(LocalExportersTest, WithoutTheCounterItWaitsForASecondScrape) {
  EXPECT_THAT(Send({{kBoot, 1000}, {kMemory, 8}}), IsEmpty());
  EXPECT_THAT(Send({{kBoot, 1000}, {kMemory, 8}}), Contains(kMemory));
}

TEST_F(LocalExportersTest, ACounterIsNotJudgedByAReadingFromBeforeIt) {
  exporters_.BeginReading();
  exporters_.Observe(Row({{kBoot, 1000}, {kSwitches, switches_ + 50}}, ""));
  exporters_.EndReading(Row(Own(), ""));
  Pass(1s);
  EXPECT_THAT(exporters_.supplied().metrics, Contains(kSwitches));
}

TEST_F(LocalExportersTest, ExternalLabelsTellMachinesOfOneAddressApart) {
  Send({{kBoot, 1000}, {kSwitches, switches_}}, R"({instance="localhost:9100",site="here"})");
  EXPECT_THAT(
      Send({{kBoot, 5}, {kSwitches, 5}, {kLoad, 5}}, R"({instance="localhost:9100",site="far"})"),
      UnorderedElementsAre(kBoot, kSwitches));
}

TEST_F(LocalExportersTest, ItSuppliesAMetricForAsLongAsPromqlWouldCountThat) {
  Send(Own());
  EXPECT_THAT(Send({{kLoad, kMarker}}), Contains(kLoad));
  Pass(15s);
  EXPECT_THAT(exporters_.supplied().metrics, Not(Contains(kLoad)));
  Pass(282s);
  EXPECT_THAT(exporters_.supplied().metrics, Contains(kMemory));
  Pass(1s);
  EXPECT_THAT(exporters_.supplied().metrics, IsEmpty());

  EXPECT_THAT(Send(Own()), Contains(kLoad));
  EXPECT_THAT(Send({{kBoot, kMarker}}), IsEmpty());
}

TEST_F(LocalExportersTest, ATargetWithTheLabelsOfTheHostMetricsKeepsItsUp) {
  const auto has_own_up = [&](double value, const std::string& instance) {
    Send({{"up", value}}, R"({job="node",instance=")" + instance + R"("})");
    return exporters_.supplied().has_own_up;
  };
  EXPECT_FALSE(has_own_up(1, "other"));
  EXPECT_TRUE(has_own_up(0, "edge"));
  EXPECT_FALSE(has_own_up(kMarker, "edge"));
  EXPECT_TRUE(has_own_up(1, "edge"));
  Pass(5min);
  EXPECT_FALSE(exporters_.supplied().has_own_up);
}

TEST_F(LocalExportersTest, HistorySuppliesNothing) {
  WriteBatch old = Row(Own(), "");
  Pass(301s);
  exporters_.Observe(old);
  EXPECT_THAT(Send({}), IsEmpty());
}

}  // namespace
}  // namespace gapless::child
