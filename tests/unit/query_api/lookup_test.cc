#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/query_api/lookup/candidates.h"
#include "common/query_api/lookup/cardinality.h"
#include "common/query_api/lookup/label_search.h"
#include "tests/support/payloads.h"
#include "tests/support/store/memory_disk.h"
#include "tests/support/store/rig.h"

namespace gapless::query_api {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::Pair;

Labels LabelsFrom(const std::map<std::string, std::string>& texts) {
  std::vector<Label> labels;
  labels.reserve(texts.size());
  for (const auto& [name, value] : texts) labels.push_back({name, value});
  return Labels::From(labels).value();
}

struct PackedSeries final : SeriesSink {
  void Take(const SeriesView& series) override { found.emplace(series.ToLabels().packed()); }
  size_t bytes() const override { return 0; }

  std::set<std::string> found;
};

// A store of several children, and a plain record of when each of its series has samples. Its
// series come and go, and its parts are in every state: unindexed, loaded and on the disk.
class LookupTest : public testing::Test {
 protected:
  using Texts = std::map<std::string, std::string>;

  LookupTest() {
    rig_.cache.bytes = 200'000;
    rig_.wall_clock = kStart + 100h;
    rig_.Reopen();
    rig_.Tick();
  }

  size_t Below(size_t limit) { return random_() % limit; }
  std::string Pick(const std::vector<std::string>& choices) {
    return choices[Below(choices.size())];
  }

  // The index cuts values of over 200 bytes.
  static std::string Long(size_t number) { return absl::StrCat(std::string(220, 'x'), number); }

  Texts RandomSeries(int hour) {
    Texts labels{{"__name__", absl::StrCat("m", Below(6) + hour / 4)},
                 {"job", Pick({"", "node", "node1", "app", Long(1), Long(2)})},
                 {"instance", Below(3) == 0 ? "shared" : absl::StrCat("i", hour, "-", Below(40))},
                 {"team", Pick({"", "a", "ab", "b", absl::StrCat("t", hour), Long(3)})},
                 {"pod", Below(4) == 0 ? "" : absl::StrCat("p", Below(12) + 6 * hour)}};
    if (Below(50) == 0) labels[absl::StrCat("rare.", hour)] = "é";
    return labels;
  }

  void Write(const std::string& child, int hour, size_t series, Time start) {
    WriteBatch batch;
    for (uint32_t i = 0; i < series; ++i) {
      Texts texts = RandomSeries(hour);
      const auto kind = Below(20) == 0 ? static_cast<ValueKind>(1 + Below(2)) : ValueKind::kFloat;
      if (kind == ValueKind::kExemplar) texts["only_exemplars"] = "yes";
      std::vector<Label> labels;
      for (const auto& [name, value] : texts) labels.push_back({name, value});
      batch.series.push_back(SeriesName::From(labels, child).value().As(kind));
      texts["child"] = child;
      const uint64_t bits =
          kind == ValueKind::kFloat ? ToBits(1) : batch.payloads.Add(NumberedPayload(kind, 1));
      for (size_t count = 1 + Below(3); count > 0; --count) {
        const Time time = start + Below(6) * 10min;
        batch.samples.push_back({i, {time, bits}});
        if (kind != ValueKind::kExemplar) record_[LabelsFrom(texts)].insert(time);
      }
    }
    ASSERT_EQ(rig_.Write(batch, child).value().total_refused(), 0);
  }

  // The first child has more parts than one key of the index lists.
  void Fill() {
    for (int hour = 0; hour < 12; ++hour) {
      Write("big", hour, 600, kStart + hour * 1h);
      Write("small", hour, 30, kStart + hour * 1h);
      for (int i = 0; i < 8; ++i) rig_.Tick();
    }
    Write("big", 12, 60, kStart + 12h);
    Write("tiny", 3, 5, kStart + 3h);
    const store::ReadView view = rig_.store().Read().value();
    const store::Catalog& catalog = view.Find("big")->catalog();
    ASSERT_GT(catalog.part_count(), 4096);
    ASSERT_LT(catalog.loaded().size(), 500);
    ASSERT_FALSE(catalog.unindexed().empty());
  }

  void Forget(absl::FunctionRef<bool(const Labels&, Time)> is_gone) {
    for (auto& [labels, times] : record_) {
      std::erase_if(times, [&, &own = labels](Time time) { return is_gone(own, time); });
    }
  }

  std::vector<Matcher> RandomMatchers() {
    static const std::map<std::string, std::vector<std::string>> kValues{
        {"__name__", {"m1", "m7", "m[0-3]", ".+", ""}},
        {"job", {"node", "node.*", "", ".*", Long(1), "x+1"}},
        {"instance", {"shared", "i3-7", "i1.*", ".+7"}},
        {"team", {"a", "a.*", "t5", "", Long(3), ".+"}},
        {"pod", {"p20", "p1.", "p3|p70", ""}},
        {"child", {"big", "small|tiny", ""}},
        {std::string(kKindLabel), {"histogram", ""}}};
    std::vector<Matcher> matchers;
    for (size_t count = Below(4); count > 0; --count) {
      const auto& [name, values] = *std::next(kValues.begin(), Below(kValues.size()));
      const size_t op = Below(2) == 0 ? 2 : Below(4);
      matchers.push_back({name, static_cast<MatchOperator>(op), Pick(values)});
    }
    return matchers;
  }

  TimeRange RandomRange() {
    if (Below(3) == 0) return kAllTime;
    const Time after = kStart + Below(13 * 12) * 5min - Millis(Below(2));
    return {after, after + (Below(2) == 0 ? Below(4) : Below(80)) * 5min + Millis(Below(2))};
  }

  std::vector<std::string> Find(const Lookup& lookup, const std::string& name) {
    LabelSet set(name, SIZE_MAX);
    EXPECT_OK(set.Search(lookup));
    return std::move(set).Sorted();
  }

  void ExpectRandomLookupsToBeRight(int count) {
    int with_answers = 0;
    for (int i = 0; i < count && !HasFailure(); ++i) {
      const std::vector<Matcher> matchers = RandomMatchers();
      const Match match = Match::From(matchers).value();
      const std::string only_child = Pick({"", "", "", "big", "small", "absent"});
      const Lookup lookup{rig_.store(), job_, only_child, match, RandomRange()};
      std::string asked =
          absl::StrCat(i, " of '", only_child, "' after ", FormatTime(lookup.range.after), " to ",
                       FormatTime(lookup.range.before));
      for (const auto& [name, op, value] : matchers) {
        absl::StrAppend(&asked, " ", name, "/", static_cast<int>(op), "/", value);
      }
      SCOPED_TRACE(asked);

      const Selector selector = Selector::From(matchers).value();
      std::set<std::string> series;
      std::map<std::string, std::set<std::string>> values;
      for (const auto& [labels, times] : record_) {
        const auto first = times.upper_bound(lookup.range.after);
        const std::string_view child = labels.Get(kChildLabel);
        if (first == times.end() || *first > lookup.range.before ||
            (!only_child.empty() && child != only_child) ||
            !selector.Matches(child, labels, labels)) {
          continue;
        }
        series.emplace(labels.packed());
        for (const Label label : labels) {
          values[""].emplace(label.name);
          values[std::string(label.name)].emplace(label.value);
        }
      }
      with_answers += series.empty() ? 0 : 1;
      for (const std::string_view name :
           std::vector<std::string_view>{"", "__name__", "job", "instance", "child", "team", "pod",
                                         kKindLabel, kErasedLabel}) {
        const std::set<std::string>& expected = values[std::string(name)];
        EXPECT_EQ(Find(lookup, std::string(name)), std::vector(expected.begin(), expected.end()))
            << name;
      }
      PackedSeries sink;
      EXPECT_OK(FindSeries(lookup, sink));
      EXPECT_TRUE(sink.found == series) << sink.found.size() << " for " << series.size();
    }
    EXPECT_GT(with_answers, count / 4);
  }

  MemoryDisk disk_;
  Rig rig_{disk_};
  // Each round of --gtest_shuffle --gtest_repeat has another seed.
  std::mt19937_64 random_{static_cast<uint64_t>(
      GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 1)};
  std::map<Labels, std::set<Time>> record_;
  query::ReadMemory memory_{{.one_read = SIZE_MAX / 2}};
  std::atomic<bool> is_stopping_ = false;
  Job job_{{}, 1h, memory_, is_stopping_};
};

TEST_F(LookupTest, FindsExactlyWhatHasSamplesInTheRange) {
  Fill();
  ExpectRandomLookupsToBeRight(120);
}

TEST_F(LookupTest, FindsNothingThatHasExpiredOrWasDeleted) {
  Fill();
  // As under --retain, one team loses more than the other series of its parts.
  const auto cutoff_of = [](const Labels& labels) {
    return kStart + (labels.Get("team") == "ab" ? 20h : 150min);
  };
  const store::Cutoff cutoff{
      kStart + 150min, kStart + 20h,
      [&](const store::Part& /*part*/, const Labels& dimension) { return cutoff_of(dimension); }};
  for (store::Eviction step; !step.is_done;) {
    rig_.With("big", [&](store::ChildStore& child) {
      step = child.Evict(cutoff, GapReason::kExpired, {}, step).value();
    });
  }
  Forget([&](const Labels& labels, Time time) {
    return labels.Get("child") == "big" && time <= cutoff_of(labels);
  });

  const TimeRange deleted{kStart + 90min, kStart + 10h};
  rig_.With("small", [&](store::ChildStore& child) {
    child.Decide(
        {.deletions = {
             Deletion::Of(7, deleted, {{{"pod", MatchOperator::kRegex, "p[23].*"}}}).value()}});
  });
  Forget([&](const Labels& labels, Time time) {
    return labels.Get("child") == "small" && deleted.Contains(time) &&
           (labels.Get("pod").starts_with("p2") || labels.Get("pod").starts_with("p3"));
  });
  for (int i = 0; i < 30; ++i) rig_.Tick();
  ExpectRandomLookupsToBeRight(120);
}

// As at a parent, which hears of series before it has their samples.
TEST_F(LookupTest, FindsNoSeriesWhoseSamplesAreMissing) {
  const TimeRange span{kStart, kStart + 1min};
  for (const std::string name : {"skipped", "closed"}) {
    rig_.With(name, [&](store::ChildStore& child) {
      const SeriesName missing{LabelsFrom({{"__name__", "missing"}}), {}};
      store::Part& part = *child.FindOrAddSeries(missing).value().part;
      child.Touch(part, span);
      if (name == "closed") return child.NoteClosed(span);
      child.EditLedger(part, span,
                       [&](Ledger& ledger) { ledger.MarkAbsent(span, GapReason::kOutsideWindow); });
    });
    rig_.Add({.prefix = "held", .metrics = 1}, name);
  }
  rig_.Add({.metrics = 1000}, "filler");
  for (int i = 0; i < 10; ++i) rig_.Tick();
  const Match all = Match::OfAll();
  for (const std::string name : {"skipped", "closed"}) {
    ASSERT_TRUE(rig_.store().Read()->Find(name)->catalog().loaded().empty());
    EXPECT_THAT(Find({rig_.store(), job_, name, all}, "__name__"), ElementsAre("held0"));
  }
}

TEST_F(LookupTest, LoadsNoPartAndStopsWithItsJob) {
  Fill();
  const uint64_t unloaded = rig_.store().stats().unloaded_parts;
  const Match all = Match::OfAll();
  const std::string every_child;
  const Lookup lookup{rig_.store(), job_, every_child, all};
  PackedSeries sink;
  EXPECT_OK(FindSeries(lookup, sink));
  EXPECT_EQ(sink.found.size(), record_.size());
  rig_.Tick();
  EXPECT_LT(rig_.store().stats().unloaded_parts, unloaded + 500);

  is_stopping_ = true;
  EXPECT_TRUE(absl::IsUnavailable(FindSeries(lookup, sink)));
  EXPECT_TRUE(absl::IsUnavailable(LabelSet("pod", SIZE_MAX).Search(lookup)));
}

TEST(Cardinality, EstimatesInBoundedMemoryWhenALabelHasTooManyValues) {
  constexpr int kSeries = 50000;
  Cardinality counts({.pairs = 1000, .values = 2000});
  for (int i = 0; i < kSeries; ++i) {
    counts.Take({"edge",
                 LabelsFrom({{"__name__", i % 10 == 0 ? "rare" : "usual"}}),
                 LabelsFrom({{"id", std::to_string(i)}}),
                 {}});
    ASSERT_EQ(counts.is_exact(), i < 997);
    ASSERT_LT(counts.bytes(), 200'000);
  }
  EXPECT_EQ(counts.series(), kSeries);
  EXPECT_THAT(counts.SeriesByMetric(5), ElementsAre(Pair("usual", 45000), Pair("rare", 5000)));
  EXPECT_THAT(counts.SeriesByPair(1), ElementsAre(Pair("child=edge", kSeries)));
  EXPECT_THAT(counts.ValuesByName(5),
              ElementsAre(Pair("id", testing::AllOf(testing::Gt(45000), testing::Lt(55000))),
                          Pair("__name__", 2), Pair("child", 1)));
}

}  // namespace
}  // namespace gapless::query_api
