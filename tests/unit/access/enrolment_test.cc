#include "common/access/enrolment.h"

#include <gmock/gmock.h>

#include "absl/strings/str_replace.h"
#include "common/access/site_key.h"
#include "common/base/status.h"

namespace gapless::access {
namespace {

Enrolment ExampleEnrolment() {
  return {.name = "shop \"7\" ä'\\",
          .parents = {{"hub.example.com", 7420}, {"2001:db8::7", 7420}},
          .server_name = "hub",
          .authorities = Authorities::Parse(MakeSiteKey().value().chain_pem).value(),
          .identity = MakeSiteKey().value()};
}

TEST(EnrolmentTest, ReadsWhatItWroteHoweverThatWasSaved) {
  const Enrolment written = ExampleEnrolment();
  const std::string text = written.ToText();
  for (const std::string& saved :
       {text, "\xEF\xBB\xBF" + text, text.substr(0, text.size() - 1),
        absl::StrReplaceAll(text, {{"\n", "\r\n"}}), absl::StrReplaceAll(text, {{"\n", " \n"}})}) {
    const absl::StatusOr<Enrolment> read = Enrolment::Parse(saved);
    ASSERT_TRUE(read.ok()) << read.status();
    EXPECT_EQ(read->name, written.name);
    EXPECT_EQ(read->parents, written.parents);
    EXPECT_EQ(read->ToText(), text);
  }
}

TEST(EnrolmentTest, AMistakeIsNamedAndTheKeyIsNotQuoted) {
  const Enrolment written = ExampleEnrolment();
  const std::string text = written.ToText();
  const std::string secret = written.identity.key_pem.substr(28, 64);
  const auto with = [&](const std::string& old, const std::string& typed) {
    return absl::StrReplaceAll(text, {{old, typed}});
  };
  for (const auto& [saved, words] : std::vector<std::pair<std::string, std::string>>{
           {text.substr(0, text.size() - 40), "is not TOML"},
           {"", "name: "},
           {"\xFF\xFE" + text, "UTF-8"},
           {with(":7420", ""), "parents: "},
           {with("tls-server-name", "retention"), "line 4 has an unknown key"},
           {with("\nkey = '''", "\n"), "is not TOML"},
           {with(written.identity.key_pem, MakeSiteKey().value().key_pem), "does not belong"},
           {with(written.authorities.pem(), ""), "authorities: "}}) {
    const std::string message = MessageOf(Enrolment::Parse(saved).status());
    EXPECT_THAT(message, testing::HasSubstr(words));
    EXPECT_THAT(message, testing::Not(testing::HasSubstr(secret.substr(40))));
  }
}

TEST(EnrolmentTest, EachKeyHasAHashOfItsOwn) {
  const std::optional<std::string> hash = SiteKeyHash(MakeSiteKey().value().chain_pem);
  EXPECT_THAT(hash, testing::Optional(testing::SizeIs(kSiteKeyHashBytes)));
  EXPECT_NE(hash, SiteKeyHash(MakeSiteKey().value().chain_pem));
  EXPECT_EQ(SiteKeyHash("no certificate"), std::nullopt);
}

}  // namespace
}  // namespace gapless::access
