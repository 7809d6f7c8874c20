#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <string>

#include "child-svc/netdata/definition.h"
#include "child-svc/netdata/fields.h"
#include "child-svc/netdata/handshake.h"
#include "child-svc/netdata/key_file.h"
#include "child-svc/netdata/stored_value.h"
#include "common/base/status.h"
#include "tests/unit/child/fake_sink.h"

namespace gapless::child::netdata {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Fields, TakesEitherQuoteAndKeepsOnesWithinAWord) {
  const Fields line(R"(CHART  "a b" '' 'it's' "" bare "unclosed end)");
  ASSERT_EQ(line.size(), 7);
  EXPECT_EQ(line[1], "a b");
  EXPECT_EQ(line[2], "");
  EXPECT_EQ(line[3], "it's");
  EXPECT_EQ(line[5], "bare");
  EXPECT_EQ(line[6], "unclosed end");
  EXPECT_EQ(line[7], "");
}

TEST(Fields, ReadsEachEncodingOfNumbers) {
  const Fields line("010 0x1f #BA -#F -0x10 -2.5000000 @D/4AAAAAAAA NAN -nan null");
  EXPECT_EQ(*line.SecondsAt(0), 10);
  EXPECT_EQ(*line.SecondsAt(1), 31);
  EXPECT_EQ(*line.SecondsAt(2), 64);
  EXPECT_EQ(*line.ValueAt(1), 31);
  EXPECT_EQ(*line.ValueAt(3), -5);
  EXPECT_EQ(*line.ValueAt(4), -16);
  EXPECT_EQ(*line.ValueAt(5), -2.5);
  EXPECT_EQ(*line.ValueAt(6), 1.5);
  for (const size_t index : {7, 8, 9}) EXPECT_TRUE(std::isnan(*line.ValueAt(index)));
  for (const char* bad : {"", "#", "@", "1x", "0x", "#///////////", "--1"}) {
    EXPECT_FALSE(Fields(bad).ValueAt(0).ok()) << bad;
  }
  for (const char* bad : {"-1", "1.5", "99999999999"}) {
    EXPECT_FALSE(Fields(bad).SecondsAt(0).ok()) << bad;
  }
}

TEST(StoredValue, Keeps24BitsOfDigits) {
  EXPECT_EQ(RoundAsAgent(1.0 / 3), 0.3333333);
  EXPECT_EQ(RoundAsAgent(-200.0 / 3), -66.66667);
  EXPECT_EQ(RoundAsAgent(123.456789), 123.45679);
  EXPECT_EQ(RoundAsAgent(16'777'215), 16'777'215);
  EXPECT_EQ(RoundAsAgent(16'777'217), 16'777'220);
  EXPECT_EQ(RoundAsAgent(1'234'567'891'234'567), 1'234'567'900'000'000);
  EXPECT_EQ(RoundAsAgent(1e300), 16'777'215e14);
  EXPECT_EQ(ToBits(RoundAsAgent(-1e-9)), 0);
}

TEST(StoredValue, AReplayGivesTheBitsOfTheLiveValue) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 100'000; ++i) {
    const double digits = i % 4 == 0 ? 16'777'215 : std::uniform_real_distribution(1., 2e7)(random);
    const double live = RoundAsAgent(digits * std::pow(10, static_cast<int>(random() % 28) - 14));
    for (const double noise : {0., 1e300}) {
      ASSERT_EQ(WithoutNoise(std::nextafter(live, noise)), live) << digits;
    }
  }
}

TEST(Handshake, ReadsAnAgentAndAnswersWithCommonCapabilities) {
  const auto handshake = Handshake::Parse(
      "STREAM key=k&hostname=caf%C3%A9+1%&machine_guid=AB&tags=a b&hostname=x&ver=16376 "
      "HTTP/1.1\r\nUser-Agent: netdata/v1.37.1\r\n\r\n");
  ASSERT_TRUE(handshake.ok() && handshake->CheckAgent().ok());
  EXPECT_EQ(handshake->key, "k");
  EXPECT_EQ(handshake->agent.hostname, "café 1%");
  EXPECT_EQ(handshake->agent.machine_guid, "ab");
  EXPECT_EQ(handshake->agent.release, (Release{1, 37}));
  EXPECT_FALSE(handshake->agent.streams_stored_values());
  EXPECT_THAT(handshake->Welcome(), testing::EndsWith("version=4672"));
}

TEST(Handshake, NamesWhatIsWrongWithAnAgent) {
  const auto fault = [](const std::string& query) {
    return MessageOf(Handshake::Parse("STREAM " + query + " HTTP/1.1\r\n\r\n")->CheckAgent());
  };
  EXPECT_THAT(fault("machine_guid=g&ver=16376"), HasSubstr("hostname"));
  EXPECT_THAT(fault("hostname=a%0Ab&machine_guid=g&ver=16376"), HasSubstr("hostname"));
  EXPECT_THAT(fault("hostname=h&ver=16376"), HasSubstr("machine_guid"));
  EXPECT_THAT(fault("hostname=h&machine_guid=g&ver=5"), HasSubstr("1.37 or later"));
}

TEST(KeySet, TakesAFileAsPeopleSaveIt) {
  for (const char* text :
       {"one\ntwo\n", "\xef\xbb\xbfone\r\ntwo", "one\rtwo\r", "# web\n\n  one\t# old\ntwo  \n"}) {
    const KeySet keys = KeySet::Parse(text);
    EXPECT_TRUE(keys.fault().ok() && keys.Contains("one") && keys.Contains("two")) << text;
    EXPECT_FALSE(keys.Contains("") || keys.Contains("on") || keys.Contains("old")) << text;
  }
}

TEST(KeySet, KeepsTheGoodLinesAndRepeatsNoBadOne) {
  const KeySet keys = KeySet::Parse("one\napi key = secret\ntwo\n");
  EXPECT_TRUE(keys.Contains("one") && keys.Contains("two") && !keys.Contains("secret"));
  EXPECT_THAT(MessageOf(keys.fault()), AllOf(HasSubstr("line 2"), Not(HasSubstr("secret"))));
  EXPECT_THAT(MessageOf(KeySet::Parse(" \n").fault()), HasSubstr("empty"));
  EXPECT_THAT(MessageOf(KeySet::Parse(std::string("\xff\xfeo\0", 4)).fault()), HasSubstr("UTF-8"));
}

TEST(Definition, NamesASeriesAsEachReleaseExportsIt) {
  Definition chart =
      *Definition::Of(Fields("CHART net.if0 eth0 Title kilobits/s eth net.né:t area 1 1"));
  chart.labels = {{"device", "eth0"}, {"_hidden", "x"}, {"job", "j"}, {"a.b", "1"}, {"a_b", "2"}};
  const auto name = [&](Release release, bool shares_name = false) {
    return TextOf(*chart.NameOf({"rx", "received"}, shares_name, {"web", "", release}, "edge"));
  };
  EXPECT_EQ(name({1, 37}), R"(netdata_net_n___t_kilobits_persec_average{chart="net.eth0",)"
                           R"(dimension="received",family="eth",instance="web"})");
  EXPECT_EQ(name({2, 1}), R"(netdata_net_n_:t_kilobits_persec_average{a_b="1",chart="net.eth0",)"
                          R"(device="eth0",dimension="received",exported_a_b="2",)"
                          R"(exported_job="j",family="eth",instance="web"})");
  EXPECT_THAT(name({1, 37}, true), HasSubstr(R"(dimension_id="rx")"));
  chart.units = "%";
  EXPECT_THAT(name({1, 37}), HasSubstr("_t_percent_average{"));
}

}  // namespace
}  // namespace gapless::child::netdata
