#include "parent-svc/sites/exchange.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <random>

#include "tests/unit/sites/site_parent.h"

namespace gapless::sites {
namespace {

// Siblings whose notes arrive at their next step, unless they are lost.
class Siblings {
 public:
  struct Member : SiteParent {
    StoreId id{};
    std::optional<Exchange> exchange;
    std::vector<replication::Note> inbox;
  };

  explicit Siblings(size_t count, uint32_t seed = 1) : random(seed), members_(count) {
    for (size_t i = 0; i < count; ++i) Wipe(i);
  }

  Member& operator[](size_t index) { return members_[index]; }

  void Restart(size_t index) {
    members_[index].Restart();
    members_[index].exchange.emplace(*members_[index].registry, ++numbers_);
  }
  void Wipe(size_t index) {
    std::filesystem::remove(members_[index].file());
    members_[index].id = StoreId{++numbers_};
    Restart(index);
  }

  void Run(int steps, double loss = 0) {
    for (int step = 0; step < steps; ++step) {
      now_ += Millis(250);
      for (size_t i = 0; i < members_.size(); ++i) Step(i, loss);
    }
  }

  std::mt19937 random;
  size_t sent_bytes = 0;

 private:
  void Step(size_t index, double loss) {
    Member& from = members_[index];
    if (loss > 0) std::ranges::shuffle(from.inbox, random);
    for (const auto& note : from.exchange.value().Step(std::exchange(from.inbox, {}), now_)) {
      EXPECT_LT(note.bytes.size(), replication::kMaxMessageBytes - 100);
      for (Member& to : members_) {
        if (&to == &from || note.sibling.value_or(to.id) != to.id) continue;
        sent_bytes += note.bytes.size();
        if (std::bernoulli_distribution(loss)(random)) continue;
        to.inbox.push_back({from.id, std::to_string(index), note.bytes});
      }
    }
  }

  std::deque<Member> members_;
  uint64_t numbers_ = 0;
  Instant now_;
};

TEST(ExchangeTest, ARevocationIsConfirmedOnlyOnceTheSiblingHasSavedIt) {
  Siblings hubs(2);
  ASSERT_TRUE(hubs[0].registry->Enroll("a", HashOf(1), false).ok());
  hubs.Run(1);
  EXPECT_EQ(hubs[1].Admit(1), "a");
  hubs.Run(2);
  EXPECT_EQ(hubs[0].States().at("a"), "joined");

  ASSERT_TRUE(hubs[0].registry->Revoke("a").ok());
  const uint64_t change = hubs[0].registry->last_change();
  const auto is_confirmed = [&] { return hubs[0].exchange.value().HasSaved("1", change); };
  hubs.Run(20, /*loss=*/1);
  EXPECT_FALSE(is_confirmed());

  std::filesystem::remove(hubs[1].file());
  std::filesystem::create_directory(hubs[1].file());
  hubs.Run(20);
  EXPECT_EQ(hubs[1].Admit(1), "");
  EXPECT_EQ(hubs[1].revocations, 1);
  EXPECT_FALSE(is_confirmed());

  std::filesystem::remove(hubs[1].file());
  hubs.Run(2);
  EXPECT_TRUE(is_confirmed());
}

TEST(ExchangeTest, AWipedParentRegainsManySitesAndThenLittleIsSaid) {
  constexpr size_t kSites = 3000;
  Siblings hubs(2);
  google::protobuf::RepeatedPtrField<v1::SiteKey> keys;
  for (size_t i = 0; i < kSites; ++i) {
    v1::SiteKey& key = *keys.Add();
    key.set_hash(HashOf(i));
    key.set_child(std::string(248, 'n') + std::to_string(i));
    key.set_enrolled(ToUnixMillis(hubs[0].now));
  }
  hubs[0].registry->Merge(keys);
  hubs.Run(20);
  hubs.Wipe(1);
  hubs.Run(20);
  EXPECT_EQ(hubs[1].States().size(), kSites);

  hubs.sent_bytes = 0;
  ASSERT_TRUE(hubs[1].registry->Enroll("one more", HashOf(kSites), false).ok());
  hubs.Run(40);
  EXPECT_EQ(hubs[0].States().size(), kSites + 1);
  EXPECT_LT(hubs.sent_bytes, 1000);
}

TEST(ExchangeTest, AKeyThatTwoParentsGaveTwoNamesProvesNeither) {
  Siblings hubs(2);
  ASSERT_TRUE(hubs[0].registry->Enroll("a", HashOf(1), false).ok());
  ASSERT_TRUE(hubs[1].registry->Enroll("b", HashOf(1), false).ok());
  hubs.Run(4);
  EXPECT_EQ(hubs[0].Admit(1) + hubs[1].Admit(1), "");
}

// The last parent is wiped now and then, so the operator's calls go to the others.
TEST(ExchangeTest, AfterLossesRestartsAndWipesAllAgreeAndNoRevocationIsUndone) {
  for (uint32_t seed = 1; seed <= 10; ++seed) {
    SCOPED_TRACE(seed);
    Siblings hubs(3, seed);
    std::map<size_t, std::string> expected;  // By key: whom it admits.
    for (size_t key = 0; key < 30; ++key) {
      const std::string name = "site-" + std::to_string(key);
      ASSERT_TRUE(hubs[hubs.random() % 2].registry->Enroll(name, HashOf(key), false).ok());
      expected[key] = name;
      const size_t other = hubs.random() % (key + 1);
      if (hubs.random() % 3 == 0) {
        if (hubs[hubs.random() % 2].registry->Revoke("site-" + std::to_string(other)).ok()) {
          expected[other] = "";
        }
      } else {
        hubs[hubs.random() % 3].Admit(other);
      }
      if (hubs.random() % 5 == 0) hubs.Restart(hubs.random() % 3);
      if (hubs.random() % 7 == 0) hubs.Wipe(2);
      hubs.Run(static_cast<int>(hubs.random() % 6), /*loss=*/0.4);
    }
    hubs.Run(24);
    for (size_t i = 0; i < 3; ++i) {
      hubs.Restart(i);
      EXPECT_EQ(hubs[i].States(), hubs[0].States());
    }
    for (size_t i = 0; i < 3; ++i) {
      for (const auto& [key, name] : expected) EXPECT_EQ(hubs[i].Admit(key), name);
    }
  }
}

}  // namespace
}  // namespace gapless::sites
