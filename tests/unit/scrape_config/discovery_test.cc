#include "child-svc/discovery/discovery.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "child-svc/discovery/dns_provider.h"
#include "child-svc/discovery/file_provider.h"
#include "child-svc/discovery/http_provider.h"
#include "common/base/clock.h"
#include "common/base/mutex.h"
#include "common/http/server/server.h"
#include "tests/unit/scrape_config/mock_dns.h"
#include "tests/unit/scrape_config/scratch.h"

namespace gapless::child {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The C library reads this only once, so it is set before any test.
const bool kHasSearchList = ::setenv("LOCALDOMAIN", "one.test two.test", 1) == 0;

std::string AddressesOf(const SharedGroups& groups) {
  std::vector<std::string> addresses;
  for (const auto& group : groups) {
    for (const LabelMap& target : group->targets) addresses.push_back(target.at("__address__"));
  }
  return absl::StrJoin(addresses, " ");
}

std::string JsonFor(const std::string& address) { return R"([{"targets": [")" + address + "\"]}]"; }

class FileProviderTest : public testing::Test {
 protected:
  // A change is believed at the second look.
  Finding Settled() {
    provider_->Refresh();
    return provider_->Refresh();
  }

  const Scratch scratch_;
  const std::unique_ptr<Provider> provider_ = MakeFileProvider(std::get<FileDiscovery>(
      JobWith("file_sd_configs: [{files: [sd/*.json, sd/*.yml, sd/a.json]}]",
              scratch_.Path("p.yml"))
          .discovery.at(0)));
};

TEST_F(FileProviderTest, FollowsFilesThatComeChangeAndGo) {
  const std::string a = scratch_.Write("sd/a.json", JsonFor("a:1"));
  const Finding first = provider_->Refresh();
  EXPECT_EQ(AddressesOf(first.groups), "a:1");
  EXPECT_EQ(first.groups.at(0)->labels, (LabelMap{{"__meta_filepath", a}}));
  scratch_.Write("sd/b.yml", "- targets: [b:1]");
  scratch_.Write("sd/a.json", JsonFor("a:2"));
  EXPECT_EQ(AddressesOf(Settled().groups), "a:2 b:1");
  std::filesystem::remove(a);
  EXPECT_EQ(AddressesOf(Settled().groups), "b:1");
}

TEST_F(FileProviderTest, ABadFileKeepsItsTargetsAndCostsNoOtherFile) {
  scratch_.Write("sd/a.json", JsonFor("a:1"));
  provider_->Refresh();
  scratch_.Write("sd/a.json", "[{");
  scratch_.Write("sd/b.json", JsonFor("b:1"));
  ASSERT_EQ(::mkfifo(scratch_.Path("sd/c.json").c_str(), 0600), 0);
  const Finding finding = Settled();
  EXPECT_EQ(AddressesOf(finding.groups), "a:1 b:1");
  EXPECT_THAT(finding.errors, ElementsAre(HasSubstr("a.json: not valid JSON"),
                                          HasSubstr("c.json is not a regular file")));
}

TEST_F(FileProviderTest, AFileThatIsCaughtWhileItIsRewrittenIsNotBelieved) {
  const std::string path = scratch_.Write("sd/a.yml", "- targets: [a:1]");
  provider_->Refresh();
  std::filesystem::remove(path);
  EXPECT_EQ(AddressesOf(provider_->Refresh().groups), "a:1");
  std::ofstream(path).flush();
  EXPECT_EQ(AddressesOf(provider_->Refresh().groups), "a:1");
  scratch_.Write("sd/a.yml", "- targets: [a:2]");
  EXPECT_EQ(AddressesOf(provider_->Refresh().groups), "a:2");
}

TEST(DnsProviderTest, ReadsEachTypeOfRecord) {
  MockDns dns;
  const std::string host = MockDns::Name("db.test");
  const auto found = [&](DnsType type, MockDns::Answer answer) {
    dns.Set("x.test", std::move(answer));
    const Finding finding = MakeDnsProvider({{"x.test."}, type, 9}, dns.address())->Refresh();
    EXPECT_THAT(finding.errors, IsEmpty());
    EXPECT_EQ(finding.groups.at(0)->labels, (LabelMap{{"__meta_dns_name", "x.test."}}));
    return finding.groups.at(0)->targets;
  };
  EXPECT_THAT(found(DnsType::kSrv,
                    {.records = {{ns_t_srv, std::string(4, '\0') + MockDns::Short(9100) + host}}}),
              ElementsAre(LabelMap{{"__address__", "db.test:9100"},
                                   {"__meta_dns_srv_record_target", "db.test."},
                                   {"__meta_dns_srv_record_port", "9100"}}));
  EXPECT_THAT(found(DnsType::kMx, {.records = {{ns_t_mx, MockDns::Short(10) + host}}}),
              ElementsAre(LabelMap{{"__address__", "db.test:9"},
                                   {"__meta_dns_mx_record_target", "db.test."}}));
  EXPECT_THAT(found(DnsType::kNs, {.records = {{ns_t_ns, host}}}),
              ElementsAre(LabelMap{{"__address__", "db.test:9"},
                                   {"__meta_dns_ns_record_target", "db.test."}}));
  EXPECT_THAT(found(DnsType::kA, {.records = {{ns_t_a, "\x7f\1\1\2"}, {ns_t_a, "\x7f\1\1\1"}}}),
              ElementsAre(LabelMap{{"__address__", "127.1.1.1:9"}},
                          LabelMap{{"__address__", "127.1.1.2:9"}}));
  EXPECT_THAT(found(DnsType::kAaaa, {.records = {{ns_t_aaaa, std::string(15, '\0') + '\1'}}}),
              ElementsAre(LabelMap{{"__address__", "[::1]:9"}}));
  EXPECT_THAT(found(DnsType::kAaaa,
                    {.records = {{ns_t_aaaa, std::string(10, '\0') + "\xff\xff\x7f\1\1\1"}}}),
              ElementsAre(LabelMap{{"__address__", "127.1.1.1:9"}}));
}

TEST(DnsProviderTest, AFailureKeepsTheTargetsAndAnAbsentNameEndsThem) {
  MockDns dns;
  const auto provider = MakeDnsProvider({{"a.test.", "b.test."}, DnsType::kA, 9}, dns.address());
  dns.Set("a.test", {.records = {{ns_t_a, "\x7f\1\1\1"}}});
  EXPECT_EQ(AddressesOf(provider->Refresh().groups), "127.1.1.1:9");
  dns.Set("a.test", {ns_r_servfail});
  dns.Set("b.test", {.records = {{ns_t_a, "\x7f\1\1\2"}}});
  const Finding finding = provider->Refresh();
  EXPECT_EQ(AddressesOf(finding.groups), "127.1.1.1:9 127.1.1.2:9");
  EXPECT_THAT(finding.errors, ElementsAre(HasSubstr("cannot look up \"a.test.\"")));
  dns.Set("a.test", {ns_r_nxdomain});
  dns.Set("b.test", {});
  EXPECT_EQ(provider->Refresh(), Finding());
}

TEST(DnsProviderTest, ASearchDomainThatFailsHidesNoOtherAndEndsNoTarget) {
  ASSERT_TRUE(kHasSearchList);
  MockDns dns;
  const auto provider = MakeDnsProvider({{"web"}, DnsType::kA, 9}, dns.address());
  dns.Set("web.one.test", {ns_r_servfail});
  dns.Set("web.two.test", {.records = {{ns_t_a, "\x7f\1\1\1"}}});
  EXPECT_EQ(AddressesOf(provider->Refresh().groups), "127.1.1.1:9");
  dns.Set("web.two.test", {ns_r_nxdomain});
  EXPECT_EQ(AddressesOf(provider->Refresh().groups), "127.1.1.1:9");
  dns.Set("web.one.test", {ns_r_nxdomain});
  EXPECT_EQ(provider->Refresh(), Finding());
}

TEST(DnsProviderTest, ReadsManyNamesAndAnAnswerThatNeedsTcp) {
  MockDns dns;
  DnsDiscovery config{{"large.test."}, DnsType::kA, 9};
  MockDns::Answer large;
  for (int i = 0; i < 2000; ++i) {
    large.records.emplace_back(ns_t_a, "\x7f\1" + MockDns::Short(i));
    config.names.push_back(absl::StrCat("n", i, ".test."));
    dns.Set(absl::StrCat("n", i, ".test"), {.records = {large.records.back()}});
  }
  dns.Set("large.test", large);
  const Finding finding = MakeDnsProvider(config, dns.address())->Refresh();
  ASSERT_EQ(finding.groups.size(), 2001);
  EXPECT_EQ(finding.groups[0]->targets.size(), 2000);
}

class DiscoveryTest : public testing::Test {
 protected:
  DiscoveryTest() {
    server_.Get("/sd", [this](http::HttpRequest& request) {
      ++requests_;
      const std::string body = JsonFor(absl::StrCat(
          request.Header("Authorization"), request.Header("X-Prometheus-Refresh-Interval-Seconds"),
          absl::StrJoin(request.Params("key"), "")));
      return http::HttpResponse{code_, content_type_.load(), body};
    });
    server_.Get(
        "/hang",
        [this](http::HttpRequest&) {
          is_released_.wait();
          return http::HttpResponse{200, "application/json", JsonFor("late")};
        },
        16);
    url_ = "http://" + server_.Bind({"127.0.0.1", 0})->ToString();
    server_.Start();
  }
  ~DiscoveryTest() override {
    discovery_.reset();
    release_ = {};
    server_.Stop();
  }

  // Waits until the listener has been told this, and returns all that it was told up to then.
  std::vector<std::string> Await(const std::string& news) {
    const Instant deadline = MonotonicNow() + std::chrono::seconds(30);
    const MutexLock lock(mutex_);
    while (told_.empty() || told_.back() != news) {
      if (changed_.WaitUntil(mutex_, deadline)) continue;
      ADD_FAILURE() << "not told " << news << ", but " << testing::PrintToString(told_);
      break;
    }
    return std::exchange(told_, {});
  }

  void Tell(const std::vector<DiscoveredJob>& jobs) {
    const MutexLock lock(mutex_);
    std::string& news = told_.emplace_back();
    for (const DiscoveredJob& job : jobs) {
      absl::StrAppend(&news, "(", AddressesOf(job.groups), job.is_complete ? ")" : "...)");
    }
    changed_.NotifyAll();
  }

  std::atomic<int> requests_ = 0;
  std::atomic<int> code_ = 200;
  std::atomic<const char*> content_type_ = "Application/JSON; charset=utf-8";
  std::promise<void> release_;
  const std::shared_future<void> is_released_ = release_.get_future();
  http::HttpServer server_;
  std::string url_;
  MockDns dns_;
  Mutex mutex_;
  CondVar changed_;
  std::vector<std::string> told_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<Discovery> discovery_ = std::make_unique<Discovery>(
      [this](const auto& jobs) { Tell(jobs); }, Discovery::Options{dns_.address()});
};

TEST_F(DiscoveryTest, AServerThatFailsKeepsItsTargets) {
  const HttpDiscovery config{url_ + "/sd?key=hunter2",
                             {.authorization_type = "Key", .credentials = {"k"}},
                             Millis(90'500)};
  const auto provider = MakeHttpProvider(config);
  Finding expected = provider->Refresh();
  EXPECT_EQ(AddressesOf(expected.groups), "Key k90.5hunter2");
  EXPECT_EQ(expected.groups.at(0)->labels, (LabelMap{{"__meta_url", config.url}}));
  content_type_ = "text/html";
  expected.errors = {url_ + "/sd: the content type is \"text/html\", and must be application/json"};
  EXPECT_EQ(provider->Refresh(), expected);
  code_ = 500;
  expected.errors = {url_ + "/sd: the status is 500"};
  EXPECT_EQ(provider->Refresh(), expected);
}

TEST_F(DiscoveryTest, AReloadKeepsWhatASourceHasFoundAndSaysWhatIsStillAwaited) {
  const std::string source = "{url: '" + url_ + "/sd', refresh_interval: 1h}";
  const ScrapeJob job = JobWith("http_sd_configs: [" + source + "]");
  discovery_->SetJobs({job, job});
  Await("(3600)(3600)");
  discovery_->SetJobs({JobWith("static_configs: [{targets: [s]}], http_sd_configs: [" + source +
                               ", {url: '" + url_ + "/hang'}]")});
  EXPECT_THAT(Await("(s 3600...)"), ElementsAre("(s 3600...)"));
  release_.set_value();
  Await("(s 3600 late)");
  EXPECT_EQ(requests_, 1);
  discovery_->SetJobs({});
  Await("");
}

TEST_F(DiscoveryTest, KeepsLookingAtDns) {
  discovery_->SetJobs(
      {JobWith("dns_sd_configs: [{names: [a.test.], type: a, port: 9, refresh_interval: 50ms}]")});
  Await("()");
  dns_.Set("a.test", {.records = {{ns_t_a, "\x7f\1\1\1"}}});
  Await("(127.1.1.1:9)");
}

TEST_F(DiscoveryTest, ServersThatHangDelayNeitherFilesNorTheEnd) {
  const Scratch scratch;
  dns_.Set("a.test", {.is_silent = true});
  std::string keys = "dns_sd_configs: [{names: [a.test.]}], http_sd_configs: [";
  for (int i = 1; i <= 12; ++i) {
    absl::StrAppend(&keys, "{url: '", url_, "/hang', refresh_interval: ", i, "h},");
  }
  discovery_->SetJobs(
      {JobWith(keys + "]"), JobWith("file_sd_configs: [{files: [a.json], refresh_interval: 50ms}]",
                                    scratch.Path("p.yml"))});
  Await("(...)()");
  scratch.Write("a.json", JsonFor("a:1"));
  Await("(...)(a:1)");
  auto ended = std::async(std::launch::async, [this] { discovery_.reset(); });
  EXPECT_EQ(ended.wait_for(std::chrono::seconds(30)), std::future_status::ready);
}

}  // namespace
}  // namespace gapless::child
