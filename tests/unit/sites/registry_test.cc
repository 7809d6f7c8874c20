#include <gmock/gmock.h>

#include <fstream>

#include "parent-svc/sites/key_file.h"
#include "tests/unit/sites/site_parent.h"

namespace gapless::sites {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class RegistryTest : public testing::Test, protected SiteParent {
 protected:
  absl::Status Enroll(const std::string& child, size_t key, bool replace = false) {
    return registry->Enroll(child, HashOf(key), replace).status();
  }
};

TEST_F(RegistryTest, ASiteWaitsJoinsAndIsRevokedAcrossRestarts) {
  ASSERT_TRUE(Enroll("a", 1).ok() && Enroll("b", 2).ok() && Enroll("c", 3).ok());
  EXPECT_EQ(Admit(2), "b");
  EXPECT_EQ(Admit(3), "c");
  EXPECT_EQ(Admit(4), "");
  EXPECT_EQ(revocations, 0);
  ASSERT_TRUE(registry->Revoke("c").ok());
  EXPECT_EQ(revocations, 1);
  Restart();
  EXPECT_THAT(States(),
              ElementsAre(Pair("a", "waiting"), Pair("b", "joined"), Pair("c", "revoked")));
  EXPECT_EQ(Admit(3), "");
  EXPECT_TRUE(absl::IsNotFound(registry->Revoke("d").status()));
}

TEST_F(RegistryTest, OnlyReplaceEndsAWorkingKey) {
  ASSERT_TRUE(Enroll("a", 1).ok());
  EXPECT_TRUE(absl::IsAlreadyExists(Enroll("a", 2)));
  EXPECT_EQ(Admit(1), "a");
  EXPECT_EQ(Admit(2), "");
  ASSERT_TRUE(Enroll("a", 2, /*replace=*/true).ok());
  Restart();
  EXPECT_THAT(States(), ElementsAre(Pair("a", "waiting")));
  EXPECT_EQ(Admit(1), "");
  EXPECT_EQ(Admit(2), "a");
}

TEST_F(RegistryTest, AKeyIsEnrolledOnce) {
  ASSERT_TRUE(Enroll("a", 1).ok());
  EXPECT_TRUE(Enroll("a", 1).ok());
  EXPECT_TRUE(absl::IsAlreadyExists(Enroll("b", 1)));
  ASSERT_TRUE(registry->Revoke("a").ok());
  EXPECT_TRUE(absl::IsAlreadyExists(Enroll("a", 1, /*replace=*/true)));
  EXPECT_TRUE(Enroll("a", 2).ok());
  EXPECT_TRUE(absl::IsInvalidArgument(Enroll("a\n", 3)));
}

TEST_F(RegistryTest, NoDamageBringsARevokedKeyBackOrTakesAnother) {
  const std::string longest(253, 'n');
  ASSERT_TRUE(Enroll(longest, 1).ok() && Enroll("b", 2).ok() && registry->Revoke(longest).ok());
  const std::string intact = ReadSmallFile(file());
  ASSERT_EQ(intact.size(), 2 * kSlotBytes);
  for (size_t at = 0; at < kSlotBytes; ++at) {
    std::string damaged = intact;
    damaged[at] ^= 4;
    std::ofstream(file()) << damaged;
    Restart();
    ASSERT_EQ(Admit(1), "") << at;
    ASSERT_EQ(Admit(2), "b") << at;
    ASSERT_THAT(MessageOf(registry->fault()), HasSubstr("damaged"));
  }
  ASSERT_TRUE(Enroll("a", 3).ok());
  Restart();
  EXPECT_TRUE(registry->fault().ok());
  EXPECT_THAT(States(), ElementsAre(Pair("a", "waiting"), Pair("b", "joined")));
}

TEST_F(RegistryTest, WithoutADiskNothingIsEnrolledButARevocationHolds) {
  ASSERT_TRUE(Enroll("a", 1).ok());
  const std::filesystem::path aside = directory.path() + "/aside";
  std::filesystem::rename(file(), aside);
  std::filesystem::create_directory(file());
  EXPECT_THAT(MessageOf(Enroll("b", 2)), HasSubstr("cannot write"));
  EXPECT_EQ(Admit(2), "");
  EXPECT_THAT(MessageOf(registry->Revoke("a").status()), HasSubstr("a restart may undo it"));
  EXPECT_EQ(Admit(1), "");
  EXPECT_FALSE(registry->fault().ok());

  std::filesystem::remove(file());
  std::filesystem::rename(aside, file());
  EXPECT_TRUE(registry->Save().ok() && registry->fault().ok());
  Restart();
  EXPECT_THAT(States(), ElementsAre(Pair("a", "revoked")));
}

TEST_F(RegistryTest, AtTheLimitItTakesNoKeyAndStillRevokes) {
  google::protobuf::RepeatedPtrField<v1::SiteKey> keys;
  for (size_t i = 0; i <= kMaxKeys; ++i) {
    v1::SiteKey& key = *keys.Add();
    key.set_hash(HashOf(i));
    key.set_child(std::to_string(i));
    key.set_enrolled(1);
  }
  registry->Merge(keys);
  EXPECT_THAT(MessageOf(registry->fault()), HasSubstr("the limit is 65536"));
  EXPECT_TRUE(absl::IsResourceExhausted(Enroll("new", kMaxKeys + 1)));
  EXPECT_TRUE(registry->Revoke("7").ok());
  Restart();
  EXPECT_EQ(Admit(7), "");
  EXPECT_EQ(Admit(kMaxKeys - 1), std::to_string(kMaxKeys - 1));
}

}  // namespace
}  // namespace gapless::sites
