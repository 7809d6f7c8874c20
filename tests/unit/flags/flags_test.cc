#include "common/flags/flags.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "absl/strings/str_replace.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "common/base/version.h"
#include "common/http/client/endpoint.h"

namespace gapless::flags {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class FlagsTest : public testing::Test {
 protected:
  FlagsTest() {
    flags_.Add("data-dir", "Where data goes.", "./data", TextFlag("DIR"), &data_dir_);
    flags_.Add("retention", "", "14d", DurationFlag({.min = 1min, .or_zero = true}), &retention_);
    flags_.Add("max-disk", "", "1GiB", SizeFlag({.min = kMiB}), &max_disk_);
    flags_.Add("copies", "", "1", IntegerFlag({.min = 1, .max = 9}), &copies_);
    flags_.Add("replication", "", "on", OnOffFlag(), &replication_);
    flags_.Add("listen", "", "", ListenAddressFlag(), &listen_);
    flags_.Add("log-format", "", "text",
               ChoiceFlag<LogFormat>({{"text", LogFormat::kText}, {"json", LogFormat::kJson}}),
               &format_);
    flags_.AddSwitch("insecure", "", &insecure_);
    flags_.AddList("child", "", PeerAddressFlag(), &children_);
    flags_.AddList("keep", "", TextFlag("SELECTOR"), &keep_);
    flags_.AddTables("forward", "", http::HttpEndpointFlag(), http::AddHttpEndpointKeys,
                     &forwards_);
  }
  ~FlagsTest() override { std::filesystem::remove(path_); }

  // The error or the text to print, with FILE for the config file's path.
  std::string Parse(const std::vector<std::string>& arguments = {}) {
    const auto text = flags_.Parse(arguments, [&](const char* name) {
      return variables_.contains(name) ? variables_[name].c_str() : nullptr;
    });
    return absl::StrReplaceAll(text.ok() ? text->value_or("") : MessageOf(text.status()),
                               {{absl::StrCat("\"", path_, "\""), "FILE"}});
  }

  std::string ParseFile(const std::string& text, const std::vector<std::string>& arguments = {}) {
    std::ofstream(path_) << text;
    variables_["GAPLESS_CONFIG"] = path_;
    return Parse(arguments);
  }

  const std::string path_ = absl::StrCat(testing::TempDir(), "flags-", getpid(), ".toml");
  FlagSet flags_{"program", "Does things."};
  std::map<std::string, std::string> variables_;
  std::string data_dir_;
  Millis retention_{};
  uint64_t max_disk_ = 0;
  int copies_ = 0;
  bool replication_ = false;
  std::optional<HostPort> listen_;
  LogFormat format_{};
  bool insecure_ = false;
  std::vector<HostPort> children_;
  std::vector<std::string> keep_;
  std::vector<http::HttpEndpoint> forwards_;
};

TEST_F(FlagsTest, EachSourceOverridesTheNext) {
  variables_ = {{"GAPLESS_COPIES", "3"},
                {"GAPLESS_RETENTION", "3h\n"},
                {"GAPLESS_DATA_DIR", ""},
                {"GAPLESS_PARENT_PORT", "tcp://127.0.0.1:7420"}};
  ASSERT_EQ(ParseFile("copies = 2\nretention = '2h'\nmax_disk = '2MiB'\nchild = ['file:1']",
                      {"--copies", "5", "--copies=4", "--child", "a:1", "--child=[::1]:2"}),
            "");
  EXPECT_EQ(copies_, 4);
  EXPECT_EQ(retention_, 3h);
  EXPECT_EQ(max_disk_, 2 * kMiB);
  EXPECT_EQ(data_dir_, "./data");
  EXPECT_EQ(listen_, std::nullopt);
  EXPECT_THAT(children_, ElementsAre(HostPort{"a", 1}, HostPort{"::1", 2}));
}

TEST_F(FlagsTest, ReadsEachType) {
  variables_["GAPLESS_KEEP"] = R"(up, {a="1",b="2"},)";
  ASSERT_EQ(Parse({"--insecure", "--replication", "off", "--log-format=json", "--retention=0",
                   "--listen=[::]:0", "--data-dir", "[a,b]"}),
            "");
  EXPECT_TRUE(insecure_);
  EXPECT_FALSE(replication_);
  EXPECT_EQ(format_, LogFormat::kJson);
  EXPECT_EQ(retention_, 0ms);
  EXPECT_EQ(listen_, (HostPort{"::", 0}));
  EXPECT_EQ(data_dir_, "[a,b]");
  EXPECT_THAT(keep_, ElementsAre("up", R"({a="1",b="2"})"));
  ASSERT_EQ(Parse({"--insecure=false"}), "");
  EXPECT_FALSE(insecure_);
}

TEST_F(FlagsTest, ReadsAFileFromWindows) {
  ASSERT_EQ(ParseFile("\xef\xbb\xbfreplication = false\r\ninsecure = true\r\nchild = 'a:1'\r\n"),
            "");
  EXPECT_FALSE(replication_);
  EXPECT_TRUE(insecure_);
  EXPECT_THAT(children_, ElementsAre(HostPort{"a", 1}));
}

TEST_F(FlagsTest, NamesTheFaultOnTheCommandLineOrInTheEnvironment) {
  EXPECT_EQ(Parse({"--retension=1d"}), R"(unknown flag "--retension"; did you mean --retention?)");
  EXPECT_EQ(Parse({"--zzz"}), R"(unknown flag "--zzz"; --help lists the flags)");
  EXPECT_THAT(Parse({"--child", "a:1", "b:2"}), StartsWith(R"(unexpected argument "b:2")"));
  EXPECT_EQ(Parse({"--retention=1s"}),
            R"(--retention on the command line: expected 0 or at least 1m, got "1s")");
  EXPECT_THAT(Parse({"--child=a:0"}), HasSubstr("a port from 1 to 65535"));
  EXPECT_THAT(Parse({"--insecure=maybe"}), HasSubstr("expected on|off"));
  EXPECT_THAT(Parse({"--copies=10"}), HasSubstr("between 1 and 9"));
  for (const char* flag : {"--data-dir", "--data-dir="}) {
    EXPECT_EQ(Parse({flag, "--insecure"}),
              "--data-dir on the command line: expected DIR, got nothing");
  }
  variables_["GAPLESS_LOG_FORMAT"] = "a\nb";
  EXPECT_EQ(Parse(), R"(GAPLESS_LOG_FORMAT in the environment: expected text|json, got "a\nb")");
}

TEST_F(FlagsTest, NamesTheFaultInAFile) {
  EXPECT_THAT(Parse({"--config", path_}), StartsWith("cannot read the config file FILE: No such"));
  EXPECT_THAT(Parse({"--config", testing::TempDir()}), HasSubstr("Is a directory"));
  EXPECT_EQ(ParseFile("\nmax_dsk = 1"),
            R"(unknown key "max_dsk" in FILE, line 2; did you mean max-disk?)");
  EXPECT_THAT(ParseFile("retention = 14"),
              StartsWith(R"("retention" in FILE, line 1: expected a duration such as)"));
  EXPECT_THAT(ParseFile("retention = 14d"), StartsWith("bad TOML in FILE, line 1: "));
  EXPECT_THAT(ParseFile("data-dir = ['a']"), HasSubstr("expected one DIR"));
  EXPECT_THAT(ParseFile("data-dir = 'a'\ndata_dir = 'b'"), HasSubstr("line 2 repeats"));
  EXPECT_THAT(ParseFile("[main]\ncopies = 2"), HasSubstr("no sections"));
  EXPECT_THAT(ParseFile("\xff\xfex"), HasSubstr("save it as UTF-8"));
}

TEST_F(FlagsTest, KeepsQuotedBracesAndCommasOfAVariableTogether) {
  variables_["GAPLESS_KEEP"] = R"({a="}\",",b='{'},{c=`\`},up)";
  ASSERT_EQ(Parse(), "");
  EXPECT_THAT(keep_, ElementsAre(R"({a="}\",",b='{'})", R"({c=`\`})", "up"));
}

TEST_F(FlagsTest, TablesAddToTheValuesOfTheirFlag) {
  ASSERT_EQ(ParseFile("copies = 2\n[[forward]]\nurl = 'https://b/w'\nca-file = 'ca'\n"
                      "headers = {X-Tenant = 'a=b'}\n[[forward]]\nurl = 'http://c'\n"
                      "insecure_skip_verify = true",
                      {"--forward", "http://u:p@a:1/w?key=k#f"}),
            "");
  ASSERT_EQ(forwards_.size(), 3);
  EXPECT_EQ(forwards_[0].Redacted(), "http://a:1/w");
  EXPECT_EQ(forwards_[1].ca_file, "ca");
  EXPECT_EQ(forwards_[1].headers, (http::HttpHeaders{{"X-Tenant", "a=b"}}));
  EXPECT_FALSE(forwards_[1].insecure_skip_verify);
  EXPECT_TRUE(forwards_[2].insecure_skip_verify);
  EXPECT_THAT(Parse({"--help"}), HasSubstr("bearer_token_file = FILE"));
}

TEST_F(FlagsTest, NamesTheFaultInATable) {
  const std::string table = "[[forward]]\nurl = 'http://a'\n";
  EXPECT_THAT(ParseFile(table + "ca_fil = 'a'"),
              StartsWith(R"(unknown key "ca_fil" in FILE, line 3; did you mean ca_file?)"));
  EXPECT_THAT(ParseFile(table + "copies = 2"), HasSubstr("above the first"));
  EXPECT_EQ(ParseFile(table + "insecure_skip_verify = 'x'"),
            R"("insecure_skip_verify" in FILE, line 3: expected on|off, got "x")");
  EXPECT_EQ(ParseFile(table + "[[forward]]"), "[[forward]] in FILE, line 3: url is missing");
  EXPECT_THAT(ParseFile(table + "key_file = 'k'"), HasSubstr("cert_file and key_file go together"));
  EXPECT_THAT(ParseFile(table + "password_file = 'p'"), HasSubstr("needs username"));
  EXPECT_THAT(ParseFile(table + "username = 'u'\nbearer_token_file = 't'"), HasSubstr("only one"));
  EXPECT_THAT(ParseFile(table + "headers = ['a']"), HasSubstr("expected a table such as"));
  EXPECT_THAT(ParseFile(table + "headers = {Content-Length = 1}"), HasSubstr("cannot be set"));
}

TEST_F(FlagsTest, ShowsNoSecretInAnError) {
  for (const std::string& error :
       {Parse({"--forward", "ftp://u:hunter2@a"}), Parse({"--forward", "u:hunter2@a"}),
        Parse({"--forward", "http://u:hunter2@a:x"}), Parse({"--child", "http://u:hunter2@a"}),
        Parse({"--forward", "http://a", "http://b?key=hunter2"}),
        ParseFile("[[forward]]\nheaders = {Key = \"hunter2\\n\"}")}) {
    EXPECT_THAT(error, HasSubstr("expected"));
    EXPECT_THAT(error, testing::Not(HasSubstr("hunter2")));
  }
}

TEST_F(FlagsTest, HelpAndVersionWorkDespiteOtherFaults) {
  EXPECT_THAT(Parse({"--zzz", "--help"}),
              HasSubstr("--data-dir DIR  [default: ./data; GAPLESS_DATA_DIR]\n      Where data"));
  EXPECT_EQ(Parse({"--version"}), absl::StrCat("program ", ToAbsl(Version()), "\n"));
}

}  // namespace
}  // namespace gapless::flags
