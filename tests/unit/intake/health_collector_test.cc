#include "child-svc/health/health_collector.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_replace.h"
#include "tests/unit/child/fake_intake.h"

namespace gapless::child {
namespace {

struct HealthCollectorTest : testing::Test, FakeIntake {
  // The row, without the labels that all of its series have.
  std::string Collect(std::string_view page, int64_t millis) {
    sink.text.clear();
    health.Collect(page, FromUnixMillis(millis));
    return absl::StrReplaceAll(sink.text, {{R"(instance="edge",job="gapless-health")", "*"}});
  }

  HealthCollector health{intake, Rows()};
};

TEST_F(HealthCollectorTest, TakesItsFiguresFromThePage) {
  EXPECT_EQ(Collect(R"(# HELP gapless_ingest_refused_samples_total Samples refused.
# TYPE gapless_ingest_refused_samples_total counter
gapless_ingest_refused_samples_total{origin="import",cause="too_old"} 2
gapless_ingest_refused_samples_total{origin="write",cause="too_old"} 3
gapless_replication_completion_ratio{parent="hub"} 0.5
gapless_replication_completion_ratio{parent="hub",child="former"} 1
gapless_scrape_up{scrape_job="j"} 1
gapless_store_free_bytes 1e+09
gapless_store_time_to_loss_seconds 60
)",
                    1),
            R"(gapless_ingest_refused_samples_total{cause="too_old",*} 5 1
gapless_replication_completion_ratio{*,parent="hub"} 0.5 1
gapless_store_free_bytes{*} 1000000000 1
gapless_store_time_to_loss_seconds{*} 60 1
)");
  EXPECT_EQ(sink.metadata["gapless_ingest_refused_samples_total"],
            (Metadata{MetricType::kCounter, "Samples refused."}));
}

TEST_F(HealthCollectorTest, SaysThatNoLossIsInSightAndEndsWhatElseHasGone) {
  Collect("gapless_store_time_to_loss_seconds 60\ngapless_scrub_flaws 0\n", 1);
  EXPECT_THAT(Collect("", 2), testing::HasSubstr("gapless_store_time_to_loss_seconds{*} +Inf 2\n"));
  EXPECT_THAT(sink.ended, testing::ElementsAre(testing::StartsWith("gapless_scrub_flaws")));
}

}  // namespace
}  // namespace gapless::child
