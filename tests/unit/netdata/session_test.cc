#include "child-svc/netdata/session.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/raw.h"
#include "common/base/status.h"

namespace gapless::child::netdata {
namespace {

constexpr Seconds kStart = 1'800'000'000;
constexpr uint32_t kLater = 1U << 14;  // The capability of streaming stored values.

// A store, and a model of how Netdata 1.37 answers. Each chart of the model has the one dimension
// "x", whose value is its time less kStart.
class NetdataSession : public testing::Test, public SampleSink {
 protected:
  // By time: whether the row has a value. While the agent was down, there is no row.
  using Table = std::map<Seconds, bool>;

  absl::StatusOr<WriteResult> Write(const WriteBatch& batch, std::string_view /*origin*/) override {
    GAPLESS_RETURN_IF_ERROR(failure);
    for (const auto& [series, point] : batch.samples) {
      const auto [held, is_new] =
          store[KeyOf(batch.series[series])].emplace(point.time, point.bits);
      EXPECT_TRUE(is_new) << "written twice: " << ToUnixMillis(point.time);
    }
    return WriteResult();
  }

  static std::string KeyOf(const SeriesName& name) {
    return absl::StrCat(ToAbsl(name.dimension.Get("chart")), "/",
                        ToAbsl(name.dimension.Get("dimension")));
  }

  void Connect(uint32_t capabilities = 0) {
    session.emplace(Agent{"web", "guid", {1, 37}, capabilities}, destination);
    for (const auto& [id, table] : charts) Define(id, table.begin()->first, table.rbegin()->first);
  }

  void Feed(const std::string& text) { ASSERT_TRUE(session->Feed(text, now).ok()); }

  void Define(const std::string& id, Seconds first, Seconds last,
              const std::vector<std::string>& dimensions = {"x"}, const char* options = "") {
    Feed(absl::StrCat("CHART ", id, " '' T u f c line 1 1 '", options, "'\n"));
    for (const std::string& dimension : dimensions) Feed("DIMENSION " + dimension + "\n");
    Feed(absl::StrCat("CHART_DEFINITION_END ", first, " ", last, " ", last, "\n"));
  }

  void Answer(const std::string& request) {
    const Fields asked(std::string_view(request).substr(0, request.size() - 1));
    const Table& table = charts.at(std::string(asked[1]));
    const Seconds first = table.begin()->first;
    const Seconds last = table.rbegin()->first;
    Seconds after = std::max(*asked.SecondsAt(3), first);
    Seconds before = asked[2] == "true" ? last : std::min(*asked.SecondsAt(4), last);
    if (after > before) std::swap(after, before);
    std::string text = absl::StrCat("RBEGIN ", ToAbsl(asked[1]), "\n");
    for (auto row = table.upper_bound(after);
         row != table.end() && row->first <= before && row->second; ++row) {
      absl::StrAppend(&text, "RBEGIN '' ", row->first - 1, " ", row->first, " 0\nRSET x ",
                      row->first - kStart, " ''\n");
    }
    Feed(absl::StrCat(text, "REND 1 ", first, " ", last, before == last ? " true " : " false ",
                      *asked.SecondsAt(3), " ", before, " 0\n"));
    ++answered;
  }

  // Lets a second pass, and answers until there is nothing more to ask, or `limit` times.
  void Exchange(int limit = 1'000'000) {
    now.steady += std::chrono::seconds(1);
    session->Tick(now);
    for (std::vector<std::string> requests;
         limit-- > 0 && !(requests = session->TakeRequests(now)).empty();) {
      for (const std::string& request : requests) Answer(request);
    }
  }

  void Settle() {
    for (int i = 0; i < 3; ++i) Exchange();
    ASSERT_TRUE(session->Write().ok());
  }

  static void Fill(Table& table, Seconds from, Seconds count, bool has_values = true) {
    for (Seconds time = from; time < from + count; ++time) table[kStart + time] = has_values;
  }

  // Times less kStart, of values or of markers.
  std::vector<Seconds> Held(const std::string& key, bool markers = false) {
    std::vector<Seconds> times;
    for (const auto& [time, bits] : store[key]) {
      if ((bits == kStaleMarkerBits) != markers) continue;
      times.push_back(ToUnixMillis(time) / 1000 - kStart);
      EXPECT_TRUE(markers || FromBits(bits) == times.back());
    }
    return times;
  }

  std::vector<Seconds> Expected(const std::string& chart) {
    std::vector<Seconds> times;
    for (const auto& [time, has_value] : charts[chart]) {
      if (has_value) times.push_back(time - kStart);
    }
    return times;
  }

  uint64_t Malformed() const {
    return omissions.Snapshot()["netdata"].at(Raw(Omission::kMalformed));
  }

  std::map<std::string, Table> charts;
  std::map<std::string, std::map<Time, uint64_t>> store;
  absl::Status failure;
  int answered = 0;
  Now now{FromUnixMillis((kStart + 1'000'000) * 1000), Instant() + std::chrono::hours(1)};
  SeriesFilter filter;
  Omissions omissions;
  Intake intake{"edge", filter, *this, omissions};
  Destination destination{
      intake, [this](const SeriesName& name, Time after) {
        const auto& points = store[KeyOf(name)];
        if (points.upper_bound(after) == points.end()) {
          return std::optional<Point>();
        }
        return std::optional(Point{points.rbegin()->first, points.rbegin()->second});
      }};
  std::optional<Session> session;
};

TEST_F(NetdataSession, GetsEveryValueThroughGapsAndCrashes) {
  for (int seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    store.clear();
    Table& table = charts["a"] = {};
    std::vector<Seconds> ends;
    for (Seconds time = 0; time < 12'000;) {
      const Seconds values = 1 + random() % (random() % 4 == 0 ? 3000 : 5);
      Fill(table, time, values);
      time += values;
      ends.push_back(time - 1);
      time += random() % 2 * (random() % 30);
      const Seconds empty = 1 + random() % 30;
      Fill(table, time, empty, false);
      time += empty;
    }
    for (int crashes = 0; crashes < 10; ++crashes) {
      Connect();
      Exchange(random() % 40);
      ASSERT_TRUE(random() % 2 == 0 || session->Write().ok());
      Exchange(random() % 10);
    }
    Connect();
    Settle();
    ASSERT_EQ(Held("a/x"), Expected("a")) << seed;
    ASSERT_EQ(Held("a/x", /*markers=*/true), ends) << seed;
  }
}

TEST_F(NetdataSession, CrossesADayWithoutValuesInFewRequests) {
  Fill(charts["a"], 0, 10);
  Fill(charts["a"], 40'000, 1, false);
  Fill(charts["a"], 40'001, ReplayCursor::kLongestStride + 1);
  Fill(charts["a"], 86'400, 1, false);
  Fill(charts["a"], 86'401, 2);
  Connect();
  Settle();
  EXPECT_EQ(Held("a/x"), Expected("a"));
  EXPECT_LT(answered, 2200);
}

TEST_F(NetdataSession, AsksForTheEarliestFirstAndOnlySoMuchAtOnce) {
  for (int i = 0; i < 100; ++i) Fill(charts[absl::StrCat("c", i)], 100 - i, 5000);
  Connect();
  std::vector<Seconds> starts;
  for (const std::string& request : session->TakeRequests(now)) {
    starts.push_back(*Fields(request).SecondsAt(3) - kStart);
  }
  ASSERT_EQ(starts.size(), Session::kMaxRequests);
  EXPECT_TRUE(std::ranges::is_sorted(starts));
  EXPECT_EQ(starts.back(), Session::kMaxRequests - 1);
  EXPECT_TRUE(session->TakeRequests(now).empty());
  EXPECT_EQ(session->Tick(now).backlog, 5000);

  // None is answered, so the others get their turn.
  now.steady += Session::kReplyTimeout + std::chrono::seconds(1);
  Settle();
  EXPECT_EQ(Held("c0/x"), Expected("c0"));
  now.steady += Session::kReplyTimeout;
  Settle();
  EXPECT_EQ(Held("c99/x"), Expected("c99"));
}

TEST_F(NetdataSession, RawRowsAreNotStoredButPolledFor) {
  Fill(charts["a"], 0, 100);
  Connect();
  Settle();
  answered = 0;
  for (Seconds time = 100; time < 200; ++time) {
    Feed("BEGIN \"a\" 1000000\nSET \"x\" = 123456\nEND\n");
    Fill(charts["a"], time, 1);
    Exchange();
  }
  for (int i = 0; i < 100; ++i) Settle();
  EXPECT_EQ(Held("a/x"), Expected("a"));
  EXPECT_LE(answered, 100 / Session::kPollInterval + 2);
}

TEST_F(NetdataSession, AsksForNothingThatHasExpired) {
  Fill(charts["a"], 999'000, 1000);
  destination.retention = std::chrono::seconds(3);
  Connect();
  Settle();
  EXPECT_EQ(Held("a/x"), (std::vector<Seconds>{999'998, 999'999}));
}

TEST_F(NetdataSession, ValuesFromAClockThatIsAheadWait) {
  Fill(charts["a"], 1'000'000, 1000);
  Connect();
  Settle();
  EXPECT_EQ(Held("a/x").back(), 1'000'300);
  EXPECT_LT(answered, 5);
  now.wall += std::chrono::hours(1);
  now.steady += std::chrono::hours(1);
  Settle();
  EXPECT_EQ(Held("a/x"), Expected("a"));
}

TEST_F(NetdataSession, AFailedWriteIsKept) {
  Fill(charts["a"], 0, 10);
  Connect();
  Exchange();
  failure = absl::UnavailableError("full");
  EXPECT_FALSE(session->Write().ok());
  failure = absl::OkStatus();
  Settle();
  EXPECT_EQ(Held("a/x"), Expected("a"));
}

TEST_F(NetdataSession, GoesBackForADimensionThatIsDefinedLate) {
  Fill(charts["a"], 0, 10);
  Connect();
  Settle();
  Fill(charts["a"], 10, 10);
  store["a/y"][FromUnixMillis((kStart + 19) * 1000)] = ToBits(19);
  session.emplace(Agent{"web"}, destination);
  Define("a", kStart, kStart + 19, {"y"});
  const std::vector<std::string> earlier = session->TakeRequests(now);
  Define("a", kStart, kStart + 19, {"y", "x"});
  Answer(earlier.at(0));
  Settle();
  EXPECT_EQ(Held("a/x"), Expected("a"));
}

TEST_F(NetdataSession, AnObsoleteChartIsFetchedToItsEnd) {
  Fill(charts["a"], 0, 10);
  Connect();
  Settle();
  Fill(charts["a"], 10, 5);
  Define("a", kStart, kStart + 14, {"x"}, "obsolete");
  Settle();
  EXPECT_EQ(Held("a/x"), Expected("a"));
  EXPECT_EQ(Held("a/x", /*markers=*/true), std::vector<Seconds>{14});
  EXPECT_EQ(session->Tick(now).charts, 0);
}

TEST_F(NetdataSession, ALiveRowIsTakenOnlyWholeAndInItsTurn) {
  Fill(charts["a"], 0, 2);
  Connect(kLater);
  Settle();
  const auto live = [](Seconds time) {
    return absl::StrCat("BEGIN2 'a' 1 ", kStart + time, " #\nSET2 'x' ", time, " # A\n");
  };
  Feed(live(2));
  ASSERT_TRUE(session->Write().ok());
  EXPECT_EQ(Held("a/x").back(), 1);
  Feed("END2\n" + live(5) + "END2\n");
  ASSERT_TRUE(session->Write().ok());
  EXPECT_EQ(Held("a/x").back(), 2);
  Fill(charts["a"], 2, 4);
  Settle();
  EXPECT_EQ(Held("a/x"), Expected("a"));
}

TEST_F(NetdataSession, LinesAfterABadOneDoNotGoToTheRowBefore) {
  Fill(charts["a"], 0, 2);
  Connect(kLater);
  Settle();
  const std::string too_long(Session::kMaxLineBytes, ' ');
  Seconds time = 2;
  for (const std::string& bad : {std::string("BEGIN2 'a' 1 soon #"),
                                 std::string("BEGIN2 'b' 1 1 #"), "BEGIN2 'a' 1 5 #" + too_long}) {
    const uint64_t before = Malformed();
    Feed(absl::StrCat("BEGIN2 'a' 1 ", kStart + time, " #\r\nSET2 'x' 0 oops A\nSET2 'x' ", time,
                      " # A\n", bad, "\nSET2 'x' 777 # A\nEND2\n"));
    EXPECT_EQ(Malformed() - before, 3);
    ++time;
  }
  ASSERT_TRUE(session->Write().ok());
  EXPECT_EQ(Held("a/x"), (std::vector<Seconds>{0, 1, 2, 3, 4}));
}

TEST_F(NetdataSession, RefusesChartsPastTheLimit) {
  Connect();
  for (size_t i = 0; i <= Session::kMaxCharts; ++i) Define(absl::StrCat("c", i), 0, 0, {});
  EXPECT_EQ(session->Tick(now).charts, Session::kMaxCharts);
  EXPECT_EQ(Malformed(), 1);
}

}  // namespace
}  // namespace gapless::child::netdata
