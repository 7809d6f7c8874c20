#include "common/access/credentials.h"

#include <gmock/gmock.h>

#include "common/base/status.h"

namespace gapless::access {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// Of "abc", from FIPS 180-2.
constexpr const char* kHashOfAbc =
    "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

std::string Spelt(const std::vector<Grant>& grants) {
  std::string text;
  for (const Grant& grant : grants) {
    for (size_t i = 0; i < kRightNames.size(); ++i) {
      if (grant.rights[i]) absl::StrAppend(&text, ToAbsl(kRightNames.at(i)), " ");
    }
    absl::StrAppend(&text, "of ", grant.child.empty() ? "all" : grant.child, ";");
  }
  return text;
}

TEST(CredentialsTest, ALoneTokenHasEveryRightHoweverItIsSaved) {
  for (const char* text : {"s3#c=", "s3#c=\n", "\xEF\xBB\xBFs3#c=\r\n", "\n  s3#c= \t\n\n",
                           "# ours\rs3#c= # since May\r"}) {
    const Credentials credentials = Credentials::Parse(text);
    EXPECT_TRUE(credentials.fault().ok());
    EXPECT_EQ(Spelt(credentials.OfToken("s3#c=")),
              "supply pull write read admin sibling delete of all;")
        << text;
    EXPECT_EQ(credentials.bare_token(), "s3#c=");
    EXPECT_EQ(ParsePeerToken(text).value(), "s3#c=");
  }
}

TEST(CredentialsTest, EachKindOfLineGivesItsOwnRightsAlone) {
  const Credentials credentials = Credentials::Parse(absl::StrCat(
      "one rights=supply,read child=edge\r\n", "one rights=write\n", "sha256:", kHashOfAbc,
      "\trights=admin\n", "cert:Hub.example child=db rights=pull # the parent"));
  EXPECT_TRUE(credentials.fault().ok());
  EXPECT_EQ(Spelt(credentials.OfToken("one")), "supply read of edge;write of all;");
  EXPECT_EQ(Spelt(credentials.OfToken("abc")), "admin of all;");
  EXPECT_EQ(Spelt(credentials.OfCertificate("hub.EXAMPLE")), "pull of db;");
  EXPECT_EQ(credentials.bare_token(), "");
  EXPECT_THAT(credentials.OfCertificate("one"), IsEmpty());
  for (const std::string& near :
       std::vector<std::string>{"", "on", "one1", "ONE", "cert:Hub.example", "hub.example",
                                kHashOfAbc, absl::StrCat("sha256:", kHashOfAbc)}) {
    EXPECT_THAT(credentials.OfToken(near), IsEmpty()) << near;
  }
}

TEST(CredentialsTest, AFileOfCommentsLetsNobodyIn) {
  const Credentials credentials = Credentials::Parse("# old rights=all\n# M\xFCller's\n");
  EXPECT_TRUE(credentials.fault().ok());
  EXPECT_THAT(credentials.OfToken("old"), IsEmpty());
}

TEST(CredentialsTest, ABadLineKeepsOnlyItsOwnCredentialAsItWas) {
  const Credentials former = Credentials::Parse(
      "gone rights=all\nabc rights=supply child=db\ncert:hub rights=pull\ntwice rights=all");
  const std::string text = absl::StrCat("new rights=read\nsha256:", kHashOfAbc,
                                        " rights=all chld=db\ncert:HUB\nunknown rights=raed\n"
                                        "twice rights=read\ntwice rights=raed\n// gone rights=all");
  const Credentials once = Credentials::Parse(text, &former);
  for (const Credentials& credentials : {once, Credentials::Parse(text, &once)}) {
    EXPECT_EQ(credentials.bad_line(), 2);
    EXPECT_EQ(Spelt(credentials.OfToken("gone")), "");
    EXPECT_EQ(Spelt(credentials.OfToken("new")), "read of all;");
    EXPECT_EQ(Spelt(credentials.OfToken("abc")), "supply of db;");
    EXPECT_EQ(Spelt(credentials.OfCertificate("hub")), "pull of all;");
    EXPECT_EQ(Spelt(credentials.OfToken("unknown")), "");
    EXPECT_EQ(Spelt(credentials.OfToken("twice")), "read of all;");
  }
}

TEST(CredentialsTest, ABareTokenStaysAloneOrEnds) {
  const Credentials former = Credentials::Parse("bare");
  const Credentials kept = Credentials::Parse("t rights=pull\ncert:a rights=pull\nbare", &former);
  EXPECT_EQ(kept.bad_line(), 3);
  EXPECT_EQ(kept.bare_token(), "bare");
  EXPECT_THAT(kept.OfToken("bare"), Not(IsEmpty()));
  EXPECT_THAT(kept.OfToken("t"), IsEmpty());
  EXPECT_THAT(kept.OfCertificate("a"), IsEmpty());
  for (const char* text : {"", "one\ntwo", "t rights=raed"}) {
    const Credentials ended = Credentials::Parse(text, &former);
    EXPECT_EQ(ended.bare_token(), "");
    EXPECT_THAT(ended.OfToken("bare"), IsEmpty());
  }
}

TEST(CredentialsTest, AnErrorNamesTheLineAndRepeatsNoWord) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {" \n", "it is empty"},
      {std::string("S\0E\0", 4), "not UTF-8"},
      {"SECRET\nSECRET2 rights=read", "line 1: rights= is missing"},
      {"a rights=read\n\nSECRET", "line 3: rights= is missing"},
      {"SECRET child=edge", "line 1: rights= is missing"},
      {"cert:SECRET", "line 1: rights= is missing"},
      {"a rights=SECRET", "line 1: expected rights among"},
      {"SECRET rights=", "line 1: expected rights among"},
      {"SECRET rights=read, write", "no spaces"},
      {"Bearer SECRET", "line 1: word 2 is out of place"},
      {"SECRET rights=read rights=admin", "word 3 is out of place"},
      {"SECRET rights=read child=a child=b", "word 4 is out of place"},
      {"SECRET rights=read child=", "a child's name"},
      {"SECRET rights=read child=\"edge\"", "without quotes"},
      {"rights=all", "expected a token, sha256:HEX or cert:NAME first"},
      {"sha256:SECRET rights=read", "64 hexadecimal digits"},
      {"sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855 rights=read",
       "the hash of no token"},
      {"cert:SECRET\xFC rights=read", "in UTF-8"},
      {"cert: rights=read", "a name after cert:"},
      {"SECRET\xC2\xA0", "visible ASCII"},
      {"SECRET" + std::string(kMaxTokenBytes, 'x'), "at most 4096"},
      {"SECRET rights=supply child=a\nSECRET rights=all child=b", "line 2: line 1 gives"},
      {absl::StrCat("abc rights=read\nsha256:", kHashOfAbc, " rights=read"), "line 2: line 1"},
  };
  for (const auto& [text, expected] : cases) {
    EXPECT_THAT(MessageOf(Credentials::Parse(text).fault()),
                AllOf(HasSubstr(expected), Not(HasSubstr("SECRET"))));
  }
}

TEST(CredentialsTest, APeerTokenIsOneWord) {
  for (const char* text :
       {"", "# none", "a\nb", "a rights=all", "cert:hub", "sha256:00", "a\x01"}) {
    EXPECT_FALSE(ParsePeerToken(text).ok()) << text;
  }
}

TEST(CredentialsTest, AHeaderCarriesATokenAsABearerOrAsAPassword) {
  EXPECT_EQ(TokenOfHeader("Bearer a:b"), "a:b");
  EXPECT_EQ(TokenOfHeader("bearer   a:b "), "a:b");
  EXPECT_EQ(TokenOfHeader("Basic dTphOmI="), "a:b");  // u:a:b
  EXPECT_EQ(TokenOfHeader("BASIC OmE="), "a");        // :a
  for (const char* header : {"", "a", "Bearer", "Digest a", "Basic YQ==", "Basic !"}) {
    EXPECT_EQ(TokenOfHeader(header), "") << header;
  }
}

}  // namespace
}  // namespace gapless::access
