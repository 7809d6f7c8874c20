#include <gtest/gtest.h>

#include <array>

#include "tests/support/parts.h"
#include "tests/support/payloads.h"
#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless::store {
namespace {

class PayloadStoreTest : public testing::Test {
 protected:
  using Values = std::map<Time, std::string>;

  static SeriesName NameOf(int number, ValueKind kind) {
    const std::string value = std::to_string(number);
    std::array labels{Label{kNameLabel, "m"}, Label{"n", value}};
    return SeriesName::From(labels, kChild).value().As(kind);
  }

  WriteResult Write(const SeriesName& name, const Values& values) {
    WriteBatch batch{.series = {name}};
    for (const auto& [time, payload] : values) {
      batch.samples.push_back(
          {0, {time, payload.empty() ? kStaleMarkerBits : batch.payloads.Add(payload)}});
    }
    return rig_.Write(batch).value();
  }

  Values Read(const SeriesName& name) {
    Values values;
    rig_.With(kChild, [&](ChildStore& child) {
      const Part& part = *child.catalog().FindSeries(name).value().value().part;
      for (TimeRange rest = kAllTime; !rest.empty();) {
        const PartSlice slice = child.Read(part, rest, rest.before).value();
        const Columns columns = slice.Decode().value();
        for (const auto& [dimension, points, payloads] : columns) {
          for (const Point point : points) values[point.time] = payloads.Find(point.bits);
        }
        rest.after = slice.covered.before;
      }
    });
    return values;
  }

  MemoryDisk disk_;
  Rig rig_{disk_};
};

TEST_F(PayloadStoreTest, KeepsThemThroughSealsKillsAndLateWrites) {
  for (const ValueKind kind : {ValueKind::kHistogram, ValueKind::kExemplar}) {
    std::mt19937_64 random(1);
    RandomPayloads payloads(kind, 1);
    Values all;
    for (int round = 0; round < 30; ++round) {
      Values some;
      for (int i = 0; i < 20; ++i) {
        const Time time = kStart - Millis(random() % 1'000'000);
        if (!all.contains(time)) some[time] = i == 0 ? "" : payloads.Next();
      }
      EXPECT_EQ(Write(NameOf(0, kind), some).stored, some.size());
      all.merge(some);
      if (round % 4 == 1) rig_.Seal();
      if (round % 3 == 2) rig_.Reopen();
      ASSERT_EQ(Read(NameOf(0, kind)), all) << "round " << round;
    }
    EXPECT_EQ(Write(NameOf(0, kind), all).duplicates, all.size());
  }
}

TEST_F(PayloadStoreTest, RefusesAnotherValueOrKind) {
  const SeriesName name = NameOf(0, ValueKind::kHistogram);
  const Values first{{kStart, NumberedPayload(ValueKind::kHistogram, 1)}};
  Write(name, first);
  EXPECT_EQ(Write(name, {{kStart, NumberedPayload(ValueKind::kHistogram, 2)}}).refused_histograms,
            1);
  const Time later = kStart + Millis(1);
  EXPECT_EQ(Write(name, {{later, NumberedPayload(ValueKind::kExemplar, 2)}}).stored, 0);
  rig_.With(kChild, [&](ChildStore& child) {
    Columns floats{{.dimension = 0}};
    for (int i = 0; i < 100; ++i) floats[0].points.push_back({later + Millis(i), ToBits(1)});
    const auto result = child.AppendBlock(*PartsOf(child).at(0), codec::EncodeBlocks(floats).at(0));
    EXPECT_EQ(result.value().conflicts.size(), 100);
  });
  EXPECT_EQ(Read(name), first);
}

TEST_F(PayloadStoreTest, FloatsShareAPartThoughExemplarsComeBetweenThem) {
  for (int number = 0; number < 64; ++number) {
    Write(NameOf(number, ValueKind::kFloat), {{kStart, ""}});
    Write(NameOf(number, ValueKind::kExemplar),
          {{kStart, NumberedPayload(ValueKind::kExemplar, 1)}});
  }
  rig_.With(kChild, [&](ChildStore& child) {
    EXPECT_EQ(PartsOf(child).size(), 65);
    EXPECT_EQ(PartsOf(child).at(0)->dimensions().size(), 64);
  });
}

}  // namespace
}  // namespace gapless::store
