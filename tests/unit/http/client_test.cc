#include "common/http/client/client.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <future>
#include <utility>
#include <vector>

#include "common/base/clock.h"
#include "common/http/server/server.h"

namespace gapless::http {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

// Shows the credentials and the body of a request, or redirects it to the parameter `to`.
absl::StatusOr<HttpResponse> Mirror(HttpRequest& request) {
  HttpResponse response{.body =
                            request.Header("Authorization") + "|" + request.Header("Key") + "|"};
  const std::vector<std::string> redirects = request.Params("to");
  GAPLESS_RETURN_IF_ERROR(request.ReadBody(kMiB, [&](std::string_view piece) {
    response.body += piece;
    return absl::OkStatus();
  }));
  for (const std::string& to : redirects) {
    response.code = 307;
    response.headers.emplace_back("Location", to);
  }
  return response;
}

std::string TextOf(const absl::StatusOr<HttpReply>& reply) {
  return reply.ok() ? absl::StrCat(reply->code, " ", reply->body) : MessageOf(reply.status());
}

class HttpClientTest : public testing::Test {
 protected:
  HttpClientTest() {
    server_.Get("/", Mirror);
    server_.Post("/", Mirror, 2);
    server_.Get("/loop", [](HttpRequest&) {
      return HttpResponse{.code = 302, .headers = {{"Location", "/loop"}}};
    });
    server_.Get("/cut", [](HttpRequest&) {
      return HttpResponse{.stream = [](const ByteSink& sink) {
        sink("m 12").IgnoreError();
        return absl::InternalError("cut");
      }};
    });
    server_.Get("/large",
                [](HttpRequest&) { return HttpResponse{.body = std::string(kMiB, 'x')}; });
    server_.Get("/busy", [](HttpRequest&) { return absl::UnavailableError("too busy"); });
    server_.Get("/hang", [this](HttpRequest&) {
      entered_.set_value();
      released_.get_future().wait();
      return HttpResponse();
    });
    address_ = server_.Bind({"127.0.0.1", 0})->ToString();
    server_.Start();
  }
  ~HttpClientTest() override {
    released_.set_value();
    server_.Stop();
    std::filesystem::remove(secret_);
  }

  Url At(const std::string& target, const std::string& user = "") const {
    return Url::Parse(absl::StrCat("http://", user, address_, target)).value();
  }

  const std::string secret_ = absl::StrCat(testing::TempDir(), "secret-", getpid());
  std::promise<void> entered_;
  std::promise<void> released_;
  HttpServer server_;
  std::string address_;
};

TEST_F(HttpClientTest, SendsCredentialsHeadersAndABody) {
  HttpClient client({.url = At("/", "a:b%40@"), .headers = {{"key", "own"}}});
  EXPECT_EQ(TextOf(client.Post({.headers = {{"Key", "call"}}}, "x")), "200 Basic YTpiQA==|own|x");
  EXPECT_EQ(TextOf(client.Get({})), "200 Basic YTpiQA==|own|");
}

TEST_F(HttpClientTest, ReadsASecretForEachCall) {
  HttpClient client({.url = At("/"), .bearer_token_file = secret_});
  EXPECT_THAT(TextOf(client.Get({})), HasSubstr("cannot read bearer_token_file"));
  for (const std::string token : {"one", "two"}) {
    std::ofstream(secret_) << token << "\r\n";
    EXPECT_EQ(TextOf(client.Get({})), "200 Bearer " + token + "||");
  }
  std::ofstream(secret_) << "one\nKey: two";
  EXPECT_THAT(TextOf(client.Get({})), HasSubstr("is not one line"));
}

TEST_F(HttpClientTest, RedirectsOnlyAGetAndKeepsSecretsAtTheirOrigin) {
  HttpServer other;
  other.Get("/", Mirror);
  const std::string elsewhere = other.Bind({"127.0.0.1", 0})->ToString();
  other.Start();
  const auto get = [&](const std::string& to) {
    return TextOf(HttpClient({.url = At("/?to=" + to, "a:b@"), .headers = {{"Key", "k"}}}).Get({}));
  };
  EXPECT_EQ(get("/"), "200 Basic YTpi|k|");
  EXPECT_EQ(get("//" + elsewhere + "/"), "200 ||");
  EXPECT_THAT(get("file://" + secret_), HasSubstr("bad redirect"));
  EXPECT_THAT(get("/loop"), HasSubstr("limit of 10"));
  EXPECT_EQ(TextOf(HttpClient({.url = At("/?to=/", "a:b@")}).Post({}, "x")), "200 Basic YTpi||x");
}

TEST_F(HttpClientTest, TakesOnlyAWholeBodyForASuccess) {
  EXPECT_EQ(TextOf(HttpClient({.url = At("/cut")}).Get({})), "the body was cut short");
  HttpClient client({.url = At("/")});
  EXPECT_THAT(TextOf(client.Post({.max_body_bytes = 3}, "xx")), HasSubstr("limit of 3"));
  EXPECT_EQ(TextOf(client.Post({.max_body_bytes = 3}, "x")), "200 ||x");
  const auto busy = HttpClient({.url = At("/busy")}).Get({.max_body_bytes = 3});
  ASSERT_EQ(TextOf(busy), "503 too");
  EXPECT_EQ(busy->retry_after, 1s);
}

TEST_F(HttpClientTest, LargeBodiesTakeTurnsAtTheLimitAndSmallOnesPass) {
  const HttpEndpoint large{.url = At("/large")};
  const HttpEndpoint small{.url = At("/")};
  CallLoop loop(100 * kKiB);
  std::array<KeptConnection, 4> connections;
  std::vector<KeptConnection*> done;
  const auto start = [&](const HttpEndpoint& endpoint, KeptConnection& connection, size_t size) {
    loop.Start(endpoint, connection, {}, std::nullopt,
               [&done, &connection, size](const absl::StatusOr<HttpReply>& reply) {
                 EXPECT_EQ(reply.ok() ? reply->body.size() : 0, size) << reply.status();
                 done.push_back(&connection);
               });
  };
  for (size_t i = 1; i < connections.size(); ++i) start(large, connections.at(i), kMiB);
  for (size_t turn = 1; turn < connections.size(); ++turn) {
    while (done.empty()) loop.Run(Instant::max());
    start(small, connections[0], 2);
    while (done.back() != connections.data()) loop.Run(Instant::max());
    const Instant end = MonotonicNow() + 20ms;
    while (MonotonicNow() < end) loop.Run(end);
    EXPECT_EQ(done.size(), 2);
    for (const KeptConnection* connection : std::exchange(done, {})) loop.End(*connection);
  }
}

TEST_F(HttpClientTest, TimesOut) {
  EXPECT_THAT(TextOf(HttpClient({.url = At("/hang")}).Get({.timeout = 50ms})),
              HasSubstr("time-out of 50ms"));
}

TEST_F(HttpClientTest, CancelEndsThisCallAndLaterOnes) {
  HttpClient client({.url = At("/hang")});
  auto reply = std::async([&] { return client.Get({}); });
  entered_.get_future().wait();
  client.Cancel();
  EXPECT_TRUE(absl::IsCancelled(reply.get().status()));
  EXPECT_TRUE(absl::IsCancelled(client.Get({}).status()));
}

}  // namespace
}  // namespace gapless::http
