#include "common/model/deletion.h"

#include <gmock/gmock.h>

#include <random>
#include <string>
#include <vector>

#include "common/model/series_name.h"

namespace gapless {
namespace {

SeriesName SeriesOf(const std::string& job, const std::string& user) {
  std::vector<Label> labels{{kNameLabel, "logins"}, {"job", job}, {"user", user}};
  return SeriesName::From(labels, "edge").value();
}

TEST(Deletion, ChoosesWhatItsSelectorsChoose) {
  const std::vector<std::string> values{"", "a", "b", "edge"};
  const std::vector<std::string> names{"job", "user", "child", "other"};
  for (uint32_t seed = 1; seed <= 300; ++seed) {
    std::mt19937 random(seed);
    Deletion::Selectors selectors(1 + random() % 2);
    for (std::vector<Matcher>& matchers : selectors) {
      for (size_t left = 1 + random() % 2; left > 0; --left) {
        matchers.push_back({names[random() % names.size()],
                            static_cast<MatchOperator>(random() % 4),
                            values[random() % values.size()]});
      }
    }
    const Deletion deletion = Deletion::Of(seed, kAllTime, selectors).value();
    for (const std::string& job : values) {
      for (const std::string& user : values) {
        const SeriesName series = SeriesOf(job, user);
        const bool is_chosen = std::ranges::any_of(selectors, [&](const auto& matchers) {
          return Selector::From(matchers).value().Matches("edge", series.chart, series.dimension);
        });
        ASSERT_EQ(deletion.Chooses("edge", series.chart, series.dimension), is_chosen) << seed;
        ASSERT_GE(deletion.MayChoose("edge", series.chart), is_chosen) << seed;
        ASSERT_LE(deletion.ChoosesAllOf("edge", series.chart), is_chosen) << seed;
      }
    }
  }
}

TEST(Deletion, KeepsOnlyASaltedHashOfAComparedValue) {
  const Deletion::Selectors selectors{{{"user", MatchOperator::kEqual, "leaked"}}};
  const auto kept = [&](uint64_t id) {
    return Deletion::Of(id, kAllTime, selectors).value().concealed().at(0).at(0).value;
  };
  // The first half of the SHA-256 of "1/leaked".
  EXPECT_EQ(kept(1), "dd1c8fcc1d0bdbc1942b7093cc304842");
  EXPECT_NE(kept(1), kept(2));
}

}  // namespace
}  // namespace gapless
