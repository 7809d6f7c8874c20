#include "common/base/units.h"

#include <gmock/gmock.h>

#include "common/base/host_port.h"

namespace gapless::process {
namespace {

using namespace std::chrono_literals;

TEST(Units, Durations) {
  EXPECT_EQ(ParseDuration("0"), 0ms);
  EXPECT_EQ(ParseDuration("500ms"), 500ms);
  EXPECT_EQ(ParseDuration("1h30m"), 90min);
  EXPECT_EQ(ParseDuration("2w"), 14 * 24h);
  for (const char* bad : {"", "5", "s", "-1s", "1.5h", "1s1h", "1s1s", "1M", "1s ", "9999y",
                          "99999999999999999999s"}) {
    EXPECT_EQ(ParseDuration(bad), std::nullopt) << bad;
  }
  EXPECT_EQ(FormatDuration(14 * 24h + 90s + 5ms), "14d1m30s5ms");
}

TEST(Units, Sizes) {
  EXPECT_EQ(ParseSize("0"), 0);
  EXPECT_EQ(ParseSize("4096"), 4096);
  EXPECT_EQ(ParseSize("512MiB"), 512 * kMiB);
  EXPECT_EQ(ParseSize("1GB"), 1'000'000'000);
  EXPECT_EQ(ParseSize("1.5 gib"), 1536 * kMiB);
  EXPECT_EQ(ParseSize("10Gi"), 10 * kGiB);
  for (const char* bad : {"", "MiB", "-1", "1G", "1,5GB", "1.000", "1e3", "99999999TiB"}) {
    EXPECT_EQ(ParseSize(bad), std::nullopt) << bad;
  }
  EXPECT_EQ(FormatSize(256 * kMiB), "256MiB");
  EXPECT_EQ(FormatSize(1025), "1025B");
}

TEST(HostPort, RoundTrips) {
  for (const char* good : {"db-1.example:7410", "127.0.0.1:0", "[::1]:65535", "[fe80::1%eth0]:1"}) {
    EXPECT_EQ(HostPort::Parse(good).value_or(HostPort()).ToString(), good);
  }
  for (const char* bad : {"", "db", "db:", ":1", "db:65536", "db:-1", "db:1x", "::1:80", "[db]:1",
                          "[:1", "http://db:1", "a b:1"}) {
    EXPECT_EQ(HostPort::Parse(bad), std::nullopt) << bad;
  }
}

}  // namespace
}  // namespace gapless::process
