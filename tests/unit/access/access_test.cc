#include "common/access/access.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "common/access/permit.h"
#include "common/base/status.h"
#include "tests/support/temporary_directory.h"

namespace gapless::access {
namespace {

using testing::HasSubstr;

class AccessTest : public testing::Test {
 protected:
  std::string path() const { return directory_.path() + "/tokens"; }
  void Save(const std::string& text) const { std::ofstream(path()) << text; }
  void Open(const std::string& text) {
    Save(text);
    access_ = Access::Open({.token_file = path()}, "edge").value();
  }
  void Reload() {
    access_->Reload();
    access_->Reload();
  }
  absl::StatusCode Try(const std::string& token, Right right) const {
    return access_->Authorize({.token = token}, right).status().code();
  }
  std::string Fault() const { return MessageOf(access_->faults().at("token-file")); }

  TemporaryDirectory directory_;
  std::unique_ptr<Access> access_;
};

constexpr absl::StatusCode kAllowed = absl::StatusCode::kOk;
constexpr absl::StatusCode kStranger = absl::StatusCode::kUnauthenticated;
constexpr absl::StatusCode kForbidden = absl::StatusCode::kPermissionDenied;

TEST_F(AccessTest, NoRightImpliesAnother) {
  std::string text;
  for (const auto name : kRightNames)
    absl::StrAppend(&text, ToAbsl(name), " rights=", ToAbsl(name), "\n");
  Open(text);
  for (size_t i = 0; i < kRightNames.size(); ++i) {
    const auto right = static_cast<Right>(i);
    for (const auto held : kRightNames)
      EXPECT_EQ(Try(std::string(held), right), held == NameOf(right) ? kAllowed : kForbidden);
    EXPECT_EQ(Try("", right), kStranger);
    EXPECT_EQ(Try("wrong", right), kStranger);
  }
}

TEST_F(AccessTest, ATokenCannotStandInForARequiredCertificate) {
  Open("all");
  EXPECT_TRUE(absl::IsUnauthenticated(
      access_->Authorize({.token = "all", .needs_certificate = true}, Right::kRead).status()));
}

TEST_F(AccessTest, ABoundCredentialCoversTheWholeServiceOnlyOnItsOwnChild) {
  Open("all");
  EXPECT_TRUE(access_->CheckScope("db", "db").ok());
  EXPECT_TRUE(access_->CheckScope("edge", "").ok());
  EXPECT_TRUE(access_->CheckScope("", "db").ok());
  EXPECT_FALSE(access_->CheckScope("db", "").ok());
  EXPECT_FALSE(access_->CheckScope("edge", "db").ok());
  EXPECT_FALSE(Access::Open({}, "").value()->CheckScope("edge", "").ok());
}

TEST_F(AccessTest, ADialledLineCountsOnlyForANamedTarget) {
  Open("shared rights=supply dialled # the DaemonSet\nshared rights=read\n");
  const absl::Status refusal = access_->Authorize({.token = "shared"}, Right::kSupply).status();
  EXPECT_EQ(refusal.code(), kForbidden);
  EXPECT_THAT(MessageOf(refusal), HasSubstr("line 1 of --token-file ends in \"dialled\""));
  EXPECT_EQ(Try("shared", Right::kRead), kAllowed);
  const Proof named{.token = "shared", .is_named_target = true};
  EXPECT_EQ(access_->Authorize(named, Right::kSupply).value(), "");
  EXPECT_EQ(access_->Authorize(named, Right::kDelete).status().code(), kForbidden);

  Save("shared dialled rights=supply");
  Reload();
  EXPECT_THAT(Fault(), HasSubstr("line 1: word 2 is out of place"));
  EXPECT_EQ(Try("shared", Right::kSupply), kForbidden);
}

TEST_F(AccessTest, AFileThatIsStillBeingWrittenIsNotTaken) {
  Open("old rights=read");
  // Cut off here, the line would read as a bare token.
  for (const char* part : {"new", "new rights=supply", "new rights=supply child=db"}) {
    Save(part);
    access_->Reload();
    EXPECT_EQ(Try("new", Right::kSupply), kStranger);
  }
  access_->Reload();
  EXPECT_EQ(access_->Authorize({.token = "new"}, Right::kSupply).value(), "db");
  EXPECT_EQ(Try("old", Right::kRead), kStranger);
}

TEST_F(AccessTest, ABadLineOrAMissingFileLocksNobodyOut) {
  Open("old rights=read");
  Save("old rights=reed");
  Reload();
  EXPECT_THAT(Fault(), HasSubstr("tokens\": line 1: expected rights"));
  std::filesystem::remove(path());
  Reload();
  EXPECT_THAT(Fault(), HasSubstr("No such file"));
  EXPECT_EQ(Try("old", Right::kRead), kAllowed);
  Save("old rights=read");
  Reload();
  EXPECT_EQ(Fault(), "");
}

TEST_F(AccessTest, ReloadNowNeedsNoSecondLook) {
  Open("old rights=read");
  const uint64_t generation = access_->generation();
  access_->ReloadNow();
  EXPECT_EQ(access_->generation(), generation);
  Save("new rights=read");
  access_->ReloadNow();
  EXPECT_EQ(Try("old", Right::kRead), kStranger);
  EXPECT_EQ(Try("new", Right::kRead), kAllowed);
}

TEST_F(AccessTest, APermitEndsWithItsCredentialItsRightOrItsChild) {
  for (const auto& [text, holds] : {std::pair("other rights=all\nt rights=supply child=db", true),
                                    {"other rights=all", false},
                                    {"other rights=al", false},
                                    {"", false},
                                    {"t rights=suply child=db", true},
                                    {"t rights=pull child=db", false},
                                    {"t rights=supply child=web", false},
                                    {"t rights=supply", false}}) {
    Open("t rights=supply child=db");
    Permit permit = Permit::Request(*access_, {.token = "t"}, Right::kSupply).value();
    Save(text);
    Reload();
    EXPECT_EQ(permit.Review().ok(), holds) << text;
  }
}

TEST(DenialsTest, RepeatsFromAnyPortAreOneEntryAndTheListIsBounded) {
  Denials denials;
  for (size_t i = 0; i < 2 * Denials::kMaxListed; ++i) {
    denials.Note(absl::StrCat("10.0.0.", i), "Query", absl::PermissionDeniedError("no"))
        .IgnoreError();
    denials.Note(absl::StrCat("[::1]:", 1000 + i), "Attach", absl::UnauthenticatedError("who?"))
        .IgnoreError();
  }
  const Denials::Summary summary = denials.summary();
  ASSERT_EQ(summary.latest.size(), Denials::kMaxListed);
  EXPECT_EQ(summary.latest[0].host, "::1");
  EXPECT_EQ(summary.latest[0].count, 2 * Denials::kMaxListed);
  EXPECT_EQ(summary.unauthenticated, 2 * Denials::kMaxListed);
  EXPECT_EQ(summary.forbidden, 2 * Denials::kMaxListed);
}

}  // namespace
}  // namespace gapless::access
