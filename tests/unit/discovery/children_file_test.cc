#include "parent-svc/discovery/children_file.h"

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"

namespace gapless::discovery {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Finding TwoChildren() { return {NamedAddresses{{{"db1", 7410}, ""}, {{"::1", 7411}, ""}}}; }

TEST(ParseChildrenTest, AFileAsPeopleSaveItGivesTheSameAsACleanOne) {
  for (const char* text : {
           "db1:7410\n[::1]:7411\n",
           "db1:7410\n[::1]:7411",
           "db1:7410\r\n[::1]:7411\r\n",
           "db1:7410\r[::1]:7411\r",
           "\xEF\xBB\xBF[::1]:7411\r\ndb1:7410",
           "db1:7410\n\xEF\xBB\xBF[::1]:7411\n",
           "# Zürich\n\n  db1:7410 \t\n[::1]:7411# old\n\n#db2:7410\ndb1:7410 # again\n",
       }) {
    EXPECT_EQ(ParseChildren(text), TwoChildren()) << text;
  }
  EXPECT_EQ(ParseChildren(""), Finding{NamedAddresses()});
}

TEST(ParseChildrenTest, BadLinesAreNamedAndTheRestKept) {
  const Finding finding =
      ParseChildren("db1:7410\r\ndb2\r\n\r\ndb3:0\r\n\xFF\x01:1\r\na:1 b:2\r\n[::1]:7411\r\n");
  EXPECT_EQ(finding.addresses, TwoChildren().addresses);
  EXPECT_THAT(finding.fault, AllOf(HasSubstr("line 2: expected HOST:PORT"), HasSubstr("\"db2\""),
                                   HasSubstr("line 4"), HasSubstr("line 5"), Not(HasSubstr("\xFF")),
                                   HasSubstr("4 bad lines in all")));
}

TEST(ParseChildrenTest, ASecondWordIsTheChildsName) {
  const NamedAddresses named{{{"db1", 7410}, "zürich"}, {{"db2", 7410}, ""}};
  for (const char* text :
       {"db1:7410 zürich\ndb2:7410", "db1:7410\t zürich # east\r\ndb2:7410 #x\r\n",
        "db1:7410\ndb1:7410 zürich\ndb1:7410\ndb2:7410\ndb1:7410 zürich"}) {
    EXPECT_EQ(ParseChildren(text), Finding{named}) << text;
  }
}

TEST(ParseChildrenTest, AnAddressWithABadNameIsNotDialled) {
  for (const char* text : {"a:1 b c", "a:1 \"b\"", "a:1 b:2", "a:1 \xFF", "a:1 b\x01"}) {
    const Finding finding = ParseChildren(text);
    EXPECT_EQ(finding.addresses, NamedAddresses()) << text;
    EXPECT_THAT(finding.fault, HasSubstr("line 1: ")) << text;
  }
  EXPECT_EQ(ParseChildren("a:1 b\na:1 c"),
            (Finding{NamedAddresses{{{"a", 1}, "b"}},
                     "line 2: an earlier line gives this address the name \"b\""}));
}

TEST(ParseChildrenTest, Utf16IsNamedAndDropsNoChild) {
  EXPECT_EQ(ParseChildren(std::string_view("\xFF\xFEx\0:\0", 6)),
            Finding{.fault = "the file is UTF-16: save it as UTF-8"});
}

TEST(ParseChildrenTest, OneAddressTooManyIsRefusedByTheLimit) {
  std::string text;
  for (size_t port = 1; port <= kMaxFoundAddresses; ++port)
    absl::StrAppend(&text, "a:", port, "\n");
  EXPECT_EQ(ParseChildren(text).addresses.value_or(NamedAddresses()).size(), 16384);
  EXPECT_EQ(ParseChildren(text + "b:1"), Finding{.fault = "the limit is 16384 addresses"});
}

class ChildrenFileTest : public testing::Test {
 protected:
  ~ChildrenFileTest() override { std::filesystem::remove(path_); }

  void Write(const std::string& text) { std::ofstream(path_) << text; }

  const std::string path_ = absl::StrCat(testing::TempDir(), "children-", ::getpid());
};

TEST_F(ChildrenFileTest, AFileThatIsCaughtHalfWrittenIsNotBelieved) {
  ChildrenFile file(path_);
  Write("db1:7410\n");
  EXPECT_EQ(file.Look(), ParseChildren("db1:7410"));
  Write("");
  EXPECT_EQ(file.Look(), std::nullopt);
  Write("db1:7410\n[::1]:7411\n");
  EXPECT_EQ(file.Look(), std::nullopt);
  EXPECT_EQ(file.Look(), TwoChildren());
}

TEST_F(ChildrenFileTest, WhatCannotBeReadGivesItsCauseAndNoAddresses) {
  EXPECT_EQ(ReadChildrenFile(path_), Finding{.fault = "cannot read it: No such file or directory"});
  ASSERT_EQ(::mkfifo(path_.c_str(), 0600), 0);
  EXPECT_EQ(ReadChildrenFile(path_), Finding{.fault = "it is not a regular file"});
  std::filesystem::remove(path_);
  Write(std::string(kMaxChildrenFileBytes, '#'));
  EXPECT_EQ(ReadChildrenFile(path_).fault, "");
  Write(std::string(kMaxChildrenFileBytes + 1, '#'));
  EXPECT_EQ(ReadChildrenFile(path_), Finding{.fault = "it is larger than 4MiB"});
}

}  // namespace
}  // namespace gapless::discovery
