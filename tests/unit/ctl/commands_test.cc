#include <gmock/gmock.h>
#include <google/protobuf/descriptor.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "common/ctl/command_line.h"
#include "gapless/v1/admin.pb.h"

namespace gapless::ctl {
namespace {

using Words = std::vector<std::string>;

TEST(Commands, EveryAdminCallRunsByItsName) {
  const auto& admin = *v1::GetStatusRequest::descriptor()->file()->FindServiceByName("Admin");
  for (int i = 0; i < admin.method_count(); ++i) {
    const std::string name(admin.method(i)->name());
    const CommandLine line(Words{name});
    ASSERT_NE(line.command(), nullptr) << name << " has no command";
    EXPECT_EQ(line.command()->rpc, name);
  }
  EXPECT_EQ(CommandLine(Words{"list-forward-gaps"}).command()->name, "forward-gaps");
}

TEST(Commands, NoNameHidesAnother) {
  for (const Command& command : AllCommands()) {
    const CommandLine line(Words{command.name});
    ASSERT_EQ(line.command(), &command);
    std::set<std::string> names;
    for (const auto& flag : line.known_flags()) EXPECT_TRUE(names.insert(flag.name).second);
  }
}

class Arguments : public testing::Test {
 protected:
  Arguments() {
    std::filesystem::create_directories(home_ / ".config/gapless");
    SaveConfig("");
  }
  ~Arguments() override { std::filesystem::remove_all(home_); }

  void SaveConfig(const std::string& text) {
    std::ofstream(home_ / ".config/gapless/ctl.toml") << text;
  }
  absl::StatusOr<Settings> Read(const Words& words) {
    return CommandLine(words).Read([&](const char* name) {
      return variables_.contains(name) ? variables_[name].c_str() : nullptr;
    });
  }
  std::string ServerOf(const Words& words) { return Read(words)->connection.server.ToString(); }
  std::string ErrorOf(const Words& words) { return MessageOf(Read(words).status()); }

  const std::filesystem::path home_ = testing::TempDir() + "ctl-" + std::to_string(::getpid());
  std::map<std::string, std::string> variables_{{"HOME", home_}};
};

TEST_F(Arguments, TheDefaultIsTheLocalServiceThatCanAnswer) {
  EXPECT_EQ(ServerOf({"status"}), "127.0.0.1:7420");
  EXPECT_EQ(ServerOf({"--server", "child", "status"}), "127.0.0.1:7410");
  EXPECT_EQ(ServerOf({"set-metered", "on"}), "127.0.0.1:7410");
  EXPECT_EQ(ServerOf({"bundle", "--json", "make", "hub", "file"}), "127.0.0.1:7410");
  EXPECT_EQ(ServerOf({"bundle", "load", "file"}), "127.0.0.1:7420");
}

TEST_F(Arguments, OnlyAStandardPortImpliesTheHttpPort) {
  const auto http = [&](const char* server) {
    return Read({"reload", "--server", server})->connection.HttpAddress();
  };
  EXPECT_EQ(http("child")->ToString(), "127.0.0.1:7411");
  EXPECT_EQ(http("[::1]:7420")->ToString(), "[::1]:7421");
  EXPECT_THAT(MessageOf(http("hub:443").status()), testing::HasSubstr("--http-server"));
}

TEST_F(Arguments, FlagsOverrideVariablesWhichOverrideTheFile) {
  SaveConfig("\xef\xbb\xbfserver = 'file:1'\r\ntls_ca = 'ca.crt'\r\n");
  variables_["GAPLESS_SERVER"] = "service:1";
  variables_["GAPLESS_TOKEN_FILE"] = "service.tokens";
  EXPECT_EQ(ServerOf({"status"}), "file:1");
  EXPECT_EQ(Read({"status"})->connection.token_file, "");
  EXPECT_EQ(Read({"status"})->connection.ca_file, home_ / ".config/gapless/ca.crt");
  variables_["GAPLESSCTL_SERVER"] = "variable:1";
  EXPECT_EQ(ServerOf({"status"}), "variable:1");
  EXPECT_EQ(ServerOf({"status", "--server=flag:1"}), "flag:1");
  variables_["GAPLESSCTL_SERVER"] = "wrong";
  EXPECT_THAT(ErrorOf({"status"}), testing::StartsWith("GAPLESSCTL_SERVER in the environment"));
}

TEST_F(Arguments, CredentialsThatAreSetUpForOneServerGoToNoOther) {
  SaveConfig("server = 'hub:7420'\ntoken-file = '/t'\ninsecure = true\ntime-zone = 'Asia/Tokyo'");
  EXPECT_EQ(Read({"status", "--server", "hub:7420"})->connection.token_file, "/t");
  const Settings other = *Read({"status", "--server", "site:7410"});
  EXPECT_EQ(other.connection.token_file, "");
  EXPECT_FALSE(other.connection.insecure);
  EXPECT_EQ(other.zone.name(), "Asia/Tokyo");
  SaveConfig("token-file = '/t'");
  EXPECT_EQ(Read({"status", "--server", "site:7410"})->connection.token_file, "/t");
}

TEST_F(Arguments, ConsentComesOnlyFromTheCommandLine) {
  SaveConfig("yes = true");
  EXPECT_THAT(ErrorOf({"purge"}), testing::HasSubstr("unknown key"));
}

TEST_F(Arguments, AMistakeIsNamed) {
  const std::vector<std::pair<Words, const char*>> cases{
      {{"statsu"}, "did you mean status?"},
      {{"bundle"}, "bundle make, bundle load"},
      {{"gaps", "--strat", "today"}, "did you mean --start?"},
      {{"gaps", "--start"}, "expected DATE, got nothing"},
      {{"gaps", "edge", "--start", "3d", "ago"}, "needs quotes"},
      {{"gaps", "--state", "gone"}, "pending|skipped|lost"},
      {{"gaps", ""}, "CHILD: expected some text"},
      {{"pause"}, "CHILD is missing"},
      {{"status", "--time-zone", "Mars/Olympus"}, "Europe/Berlin"},
      {{"--token", "secret", "status"}, "--token-file"}};
  for (const auto& [words, error] : cases) EXPECT_THAT(ErrorOf(words), testing::HasSubstr(error));
  EXPECT_EQ(ErrorOf({"gaps", "--start", "-2h", "--", "--odd-name"}), "");
}

}  // namespace
}  // namespace gapless::ctl
