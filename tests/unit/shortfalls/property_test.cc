// Under seeded faults, an answer that differs from the one over all that the child collected has a
// warning, and no sample is still to come in a span that was called settled.

#include <iostream>

#include "absl/strings/str_cat.h"
#include "common/query_api/settled.h"
#include "common/replication/receive/commands.h"
#include "tests/simulation/dice.h"
#include "tests/support/cluster/transcript.h"
#include "tests/unit/shortfalls/fleet_rig.h"

namespace gapless::query_api {
namespace {

// Of a link that is up, or whose end has not been noticed yet.
constexpr Millis kLinkLag = seconds(8);

struct Outcomes {
  int differing = 0;
  int unwarned = 0;
};

// The child reaches `top` directly, through `other`, or through that as a sibling too.
class FaultyFleet : FleetRig {
 public:
  FaultyFleet(uint64_t seed, Outcomes& outcomes) : dice_(seed), outcomes_(outcomes) {
    const int shape = dice_.Between(0, 2);
    if (dice_.OneIn(2)) Prioritize(*edge_, "m0");
    if (dice_.OneIn(4)) edge_->config.link.send_interval = seconds(30);
    for (Machine* parent : {&top_, &other_}) {
      parent->config.has_siblings = shape == 2;
      if (dice_.OneIn(6)) parent->config.max_series_per_child = 8;
    }
    for (Machine* machine : {edge_, &top_, &other_}) Restart(*machine);
    links_.push_back({nullptr, shape == 1 ? &other_ : &top_});
    if (shape == 1) links_.push_back({&other_, &top_});
    if (shape == 2) {
      links_.push_back({nullptr, &other_});
      links_.push_back({&other_, &top_, true});
      links_.push_back({&top_, &other_, true});
    }
  }

  void Run() {
    // What a child loses before any parent knows of it cannot be known.
    Write();
    for (Link& link : links_) Dial(link);
    Pass(seconds(20));
    for (int second = 0; second < 200 && !testing::Test::HasFailure(); ++second) {
      Write();
      if (dice_.OneIn(6)) Disturb();
      Pass(Millis(dice_.Between(1, 1999)));
      for (Machine* parent : {&top_, &other_}) Check(*parent);
    }
    Heal();
    if (testing::Test::HasFailure()) std::cout << transcript_.text();
  }

 private:
  struct Link {
    Machine* sender = nullptr;  // The child, if null.
    Machine* receiver = nullptr;
    bool is_sibling = false;
    FakeConnection* connection = nullptr;

    bool is_up() const { return connection->sender.is_open() || connection->receiver.is_open(); }
  };

  void Dial(Link& link) {
    const LinkQuality quality{Millis(dice_.OneOf({1, 300})), dice_.OneOf<size_t>({0, 4000})};
    link.connection =
        &cluster().Connect(link.sender != nullptr ? link.sender : edge_, link.receiver, quality,
                           replication::Role::kReceiver, link.is_sibling);
  }

  void Write() {
    if (metrics_ < 8 && dice_.OneIn(25)) ++metrics_;
    std::vector<Datum> data;
    for (int metric = 0; metric < metrics_; ++metric) {
      for (const int number : {0, 1}) {
        if (metric == 0 || !dice_.OneIn(4))
          data.push_back({absl::StrCat("m", metric), number, now(), ToBits(dice_.Between(0, 999))});
      }
    }
    ASSERT_TRUE(edge_->Write(data).ok() && record_.Write(data).ok());
  }

  void Disturb() {
    Machine& parent = dice_.OneIn(2) ? top_ : other_;
    const Time past = now() - seconds(dice_.Between(1, 60));
    const int action = dice_.Between(0, 19);
    transcript_.Remark(
        absl::StrCat("action ", action, " with ", parent.name(), " at ", (now() - kDawn).count()));
    if (action < 12) {
      Link& link = dice_.Pick(links_);
      if (!link.is_up()) return Dial(link);
      link.connection->Cut(Millis(dice_.Between(0, 2000)), Millis(dice_.Between(0, 2000)));
    } else if (action < 14) {
      const bool is_paused = dice_.OneIn(2);
      EditChild(parent, "edge",
                [&](store::ChildStore& child) { replication::SetPaused(child, is_paused); });
    } else if (action < 16) {
      ASSERT_TRUE(
          edge_->SetMetering(dice_.OneOf({store::Metering::kOn, store::Metering::kOff})).ok());
    } else if (action < 18) {
      Restart(dice_.OneIn(2) ? parent : *edge_);
    } else if (may_lose_) {
      Lose(parent, past);
    }
  }

  void Lose(Machine& parent, Time past) {
    const int kind = dice_.Between(0, 3);
    transcript_.Remark(absl::StrCat("loss ", kind, " at ", (past - kDawn).count()));
    if (kind == 0) {
      EditParts(parent, "edge", "m1", [&](store::ChildStore& child, store::Part& part) {
        replication::Skip(child, part, {past, now()});
      });
    } else if (kind < 3) {
      Evict(kind == 1 ? parent : *edge_, "edge", past, GapReason::kEvicted,
            {.emptied_part_bytes = dice_.OneOf<size_t>({0, 4096})});
    } else {
      edge_->Crash();
      Machine& wiped = AddChild("edge", edge_->config);
      wiped.priority = edge_->priority;
      edge_ = &wiped;
    }
  }

  void Check(Machine& parent) {
    if (parent.store().Read()->Find("edge") == nullptr) return;
    const std::string metric = absl::StrCat("m", dice_.Between(0, metrics_));
    const std::string text =
        dice_.OneOf<std::string>({metric, "sum(count_over_time(" + metric + "[10s]))",
                                  metric + R"({n="1"} offset 3s)", R"(count({n="0"}))"});
    const Time end = now() - kLinkLag - seconds(dice_.OneOf({0, 0, 10, 60}));
    const Time start = end - seconds(dice_.Between(0, 20));
    const Millis step = seconds(dice_.OneOf({1, 13}));
    const Asked asked = Ask(parent, text, start, end, step);
    const bool differs = asked.result != Ask(record_, text, start, end, step).result;
    ASSERT_FALSE(differs && asked.shortfalls.empty())
        << parent.name() << " has no warning for " << text << " from " << (start - kDawn).count()
        << " to " << (end - kDawn).count() << ", at " << (now() - kDawn).count();
    outcomes_.differing += differs ? 1 : 0;
    outcomes_.unwarned += asked.shortfalls.empty() ? 1 : 0;

    const Settled settled = FindSettled(FleetOf(parent), parent.node().Status(), "", now()).value();
    ASSERT_FALSE(differs && !may_lose_ && end <= settled.until)
        << parent.name() << " has settled " << text << " too soon, at " << (now() - kDawn).count();
  }

  // Without a loss, no warning outlasts the faults.
  void Heal() {
    if (may_lose_ || testing::Test::HasFailure()) return;
    edge_->config.link.send_interval = {};
    for (Machine* machine : {edge_, &top_, &other_}) {
      machine->config.max_series_per_child = 0;
      Restart(*machine);
      EditChild(*machine, "edge", [](store::ChildStore& child) {
        if (child.state().upstream) replication::SetPaused(child, false);
      });
    }
    ASSERT_TRUE(edge_->SetMetering(store::Metering::kOff).ok());
    for (Link& link : links_) Dial(link);
    Pass(minutes(2));
    const Asked asked = Ask(top_, R"({n=~".+"}[1h])", now(), now(), {});
    EXPECT_THAT(asked.Brief(), testing::IsEmpty());
    EXPECT_EQ(asked.result, Ask(record_, R"({n=~".+"}[1h])", now(), now(), {}).result);
  }

  Transcript transcript_{cluster()};
  Dice dice_;
  Outcomes& outcomes_;
  const bool may_lose_ = dice_.OneIn(2);
  Machine& record_ = AddChild("edge");  // Gets every write, and no fault.
  Machine* edge_ = &AddChild("edge");
  Machine& top_ = AddParent("top");
  Machine& other_ = AddParent("other");
  std::vector<Link> links_;
  int metrics_ = 2;
};

TEST(Honesty, AnAnswerThatDiffersFromTheChildsHasAWarning) {
  constexpr int kSeeds = 40;
  // Each round of --gtest_repeat with --gtest_shuffle takes other seeds.
  const int first =
      GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() * kSeeds : 0;
  Outcomes outcomes;
  // These few have siblings of which one has heard less, and once went without a warning.
  std::vector<int> seeds{53, 258, 281, 402, 751};
  for (int seed = first; seed < first + kSeeds; ++seed) seeds.push_back(seed);
  for (const int seed : seeds) {
    if (HasFailure()) return;
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    FaultyFleet(seed, outcomes).Run();
  }
  EXPECT_GT(outcomes.differing, 1000);
  EXPECT_GT(outcomes.unwarned, 1000);
}

}  // namespace
}  // namespace gapless::query_api
