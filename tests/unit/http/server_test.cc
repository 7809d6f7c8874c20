#include "common/http/server/server.h"

#include <gmock/gmock.h>
#include <zlib.h>

#include <list>

#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/base/units.h"
#include "common/http/gzip.h"
#include "common/http/server/dispatcher.h"
#include "tests/unit/http/raw_client.h"

namespace gapless::http {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr const char* kChunked = "Transfer-Encoding: chunked\r\n";
constexpr const char* kGzipped = "Content-Encoding: gzip\r\n";

auto Answers(int code, const std::string& text) {
  return AllOf(StartsWith(absl::StrCat("HTTP/1.1 ", code)), HasSubstr(text));
}

std::string Gzipped(std::string text) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string BodyOf(const std::string& response) {
  return response.substr(response.find("\r\n\r\n") + 4);
}

std::string Unchunked(std::string body) {
  std::string joined;
  while (const size_t size = std::stoul(body, nullptr, 16)) {
    const size_t start = body.find('\n') + 1;
    joined += body.substr(start, size);
    body.erase(0, start + size + 2);
  }
  return joined;
}

std::string Gunzipped(const std::string& packed) {
  std::string text;
  const auto append = [&](std::string_view piece) {
    text += piece;
    return absl::OkStatus();
  };
  EXPECT_EQ(Gunzip([&](const ByteSink& sink) { return sink(packed); }, append), absl::OkStatus());
  return text;
}

std::string Get(const std::string& target, const std::string& headers = "") {
  return absl::StrCat("GET ", target, " HTTP/1.1\r\n", headers, "\r\n");
}

std::string Head(const std::string& headers, const std::string& path = "/echo") {
  return absl::StrCat("POST ", path, " HTTP/1.1\r\n", headers, "\r\n");
}

std::string Post(const std::string& body, const std::string& headers = "",
                 const std::string& path = "/echo") {
  return Head(absl::StrCat(headers, "Content-Length: ", body.size(), "\r\n"), path) + body;
}

absl::StatusOr<HttpResponse> Echo(HttpRequest& request) {
  std::string body;
  const auto append = [&](std::string_view piece) {
    body += piece;
    return absl::OkStatus();
  };
  GAPLESS_RETURN_IF_ERROR(request.ReadBody(kMiB, append));
  return HttpResponse{.body = absl::StrCat("<", body, ">")};
}

absl::StatusOr<HttpResponse> EchoSnappy(HttpRequest& request) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string body, request.ReadSnappyBody(8));
  return HttpResponse{.body = body};
}

absl::StatusOr<HttpResponse> EchoForm(HttpRequest& request) {
  GAPLESS_RETURN_IF_ERROR(request.ReadForm(16 * kKiB));
  return HttpResponse{
      .body = absl::StrCat("<", request.Path(), " ", absl::StrJoin(request.Params("a"), "|"), ">")};
}

HttpResponse Stream(HttpRequest& request) {
  const bool is_endless = !request.Params("endless").empty();
  const bool fails = !request.Params("fail").empty();
  return {.stream = [=](const ByteSink& sink) {
    for (const char* piece : {"one", "", "two"}) GAPLESS_RETURN_IF_ERROR(sink(piece));
    if (is_endless) {
      while (true) GAPLESS_RETURN_IF_ERROR(sink(std::string(kMiB, 'x')));
    }
    return fails ? absl::DataLossError("damaged") : absl::OkStatus();
  }};
}

class HttpServerTest : public testing::Test {
 protected:
  void SetUp() override {
    server_.Get("/healthz", [](HttpRequest&) { return HttpResponse{.body = "healthy"}; });
    server_.Get("/busy", [](HttpRequest&) { return absl::ResourceExhaustedError("<full>"); });
    server_.Get("/params", [](HttpRequest& request) {
      return HttpResponse{.body = absl::StrCat(absl::StrJoin(request.Params("match[]"), "|"), "|",
                                               request.Header("x-tenant"))};
    });
    server_.Get("/throw",
                [](HttpRequest&) -> HttpResponse { throw std::runtime_error("no thread"); });
    server_.Get("/stream", Stream, kSlots);
    server_.Post("/form/NAME/end", EchoForm, kSlots);
    server_.Post("/echo", Echo, kSlots);
    server_.Post("/snappy", EchoSnappy, kSlots);
    const absl::StatusOr<HostPort> bound = server_.Bind({"127.0.0.1", 0});
    ASSERT_TRUE(bound.ok()) << bound.status();
    port_ = bound->port;
    server_.Start();
  }

  std::string Ask(const std::string& request) const { return RawClient(port_, request).Finish(); }

  static constexpr int kSlots = HttpServer::kSharedWorkers + 1;
  HttpServer server_;
  uint16_t port_ = 0;
};

TEST_F(HttpServerTest, APortInUseIsRefusedUntilItIsFree) {
  EXPECT_EQ(HttpServer().Bind({"127.0.0.1", port_}).status().message(),
            absl::StrCat("cannot listen on 127.0.0.1:", port_, ": Address already in use"));
  EXPECT_THAT(RawClient(port_, Get("/healthz", "Connection: close\r\n")).Read(),
              Answers(200, "healthy"));
  server_.Stop();
  EXPECT_TRUE(HttpServer().Bind({"127.0.0.1", port_}).ok());
}

TEST_F(HttpServerTest, AFormComesBeforeTheUrlAndMayHaveAnyParameter) {
  const std::string form = "Content-Type: application/x-www-form-urlencoded; charset=UTF-8\r\n";
  EXPECT_THAT(Ask(Post("a=1+%2B&b=2&a", form, "/form/x%2Fy/end?a=3&c=4")),
              Answers(200, "</form/x/y/end 1 +||3>"));
  EXPECT_THAT(Ask(Post("a=1", "", "/form/x/end?a=3")), Answers(200, " 3>"));
  EXPECT_THAT(Ask(Post(std::string(17 * kKiB, 'a'), form, "/form/x/end")), Answers(413, "16KiB"));
  std::string many;
  for (int i = 0; i < 5000; ++i) many += "a&";
  EXPECT_THAT(Ask(Post(many, form, "/form/x/end")), Answers(400, "4096 parameters"));
  EXPECT_THAT(Ask(Post("", form, "/form/x/end?a=" + std::string(50000, 'z'))), Answers(200, "zz>"));
  for (const char* path : {"/form//end", "/form/end", "/form/x/ends"}) {
    EXPECT_THAT(Ask(Post("", form, path)), Answers(404, "POST /form/NAME/end"));
  }
  EXPECT_THAT(Ask(Get("/form/x/end")), Answers(405, "takes POST"));
}

TEST_F(HttpServerTest, ErrorsSayWhatToDo) {
  EXPECT_THAT(Ask(Get("/nope")), Answers(404, "GET /healthz"));
  EXPECT_THAT(Ask(Get("/echo")), Answers(405, "/echo takes POST, not GET"));
  EXPECT_THAT(Ask(Get("/busy")),
              AllOf(Answers(503, "<full>"), HasSubstr("text/plain"), HasSubstr("nosniff")));
  EXPECT_THAT(Ask(Get("/throw")), Answers(503, "no thread"));
  EXPECT_THAT(Ask(Get("/params?a b")), Answers(400, "URL-encoded"));
  EXPECT_THAT(Ask(Get(std::string(60000, '/'))), Answers(414, "56KiB"));
  EXPECT_THAT(Ask(Get("/", "A: " + std::string(9000, 'x') + "\r\n")), Answers(400, "8KiB"));
  EXPECT_THAT(Ask(Get("/", std::string(kMiB, 'x'))), Answers(431, "64KiB"));
  EXPECT_THAT(Ask("\x16\x03\x01"), Answers(400, "plain HTTP"));
}

TEST_F(HttpServerTest, GivesParametersAndHeaders) {
  EXPECT_THAT(Ask(Get(R"(/params?match[]={a=~"b?"}&&match%5B%5D=c+%26)", "X-Tenant: %41\r\n")),
              EndsWith(R"({a=~"b?"}|c &|%41)"));
  EXPECT_THAT(Ask(Get("/%70arams?match[]=%2B%4%zz%4#x", "X-Tenant: a\r\nx-tenant: b\r\n")),
              EndsWith("+%4%zz%4|a, b"));
}

TEST_F(HttpServerTest, AnUnknownParameterIsRefusedBeforeAnyBodyIsReadOrSent) {
  EXPECT_THAT(Ask(Get("/params?match[]=a&x=1")),
              Answers(400, "the parameter \"x\" is unknown; /params takes match[]"));
  EXPECT_THAT(Ask(Get("/healthz?verbose")), Answers(400, "/healthz takes none"));
  EXPECT_THAT(Ask(Get("/stream?x")), AllOf(Answers(400, "\"x\""), Not(HasSubstr("two"))));
  for (const char* target : {"/echo?x", "/snappy?x"}) {
    EXPECT_THAT(Ask(Post("a", "Expect: 100-continue\r\n", target)), Answers(400, "\"x\""));
  }
  EXPECT_THAT(Ask(Get("/busy?x")), Answers(503, "<full>"));
  EXPECT_THAT(Ask(Get("/healthz?")), Answers(200, "healthy"));
}

TEST_F(HttpServerTest, ReadsEachFormOfBody) {
  EXPECT_THAT(Ask(Head("")), EndsWith("<>"));
  const std::string big(300 * kKiB, 'x');
  EXPECT_THAT(Ask(Post(big, "Content-Type: application/x-www-form-urlencoded\r\n")),
              EndsWith("<" + big + ">"));
  EXPECT_THAT(Ask(Post(Gzipped(big) + Gzipped("end"), kGzipped)), EndsWith("<" + big + "end>"));
  EXPECT_THAT(Ask(Head(kChunked) + "2;x=y\r\nab\r\n1\r\nc\r\n0\r\nSum: 1\r\n\r\n"),
              EndsWith("<abc>"));
  EXPECT_THAT(Ask(Post("raw", "Content-Encoding: snappy\r\n", "/snappy")), EndsWith("raw"));
}

TEST_F(HttpServerTest, RefusesOtherFormsOfBody) {
  EXPECT_THAT(Ask(Post("x", "Content-Encoding: br\r\n")), Answers(415, "use gzip"));
  EXPECT_THAT(Ask(Post("x", kGzipped, "/snappy")), Answers(415, "use snappy"));
  EXPECT_THAT(Ask(Post("x", "Content-Type: multipart/form-data; boundary=x\r\n")),
              Answers(415, "--data-binary"));
  EXPECT_THAT(Ask(Post("plain text", kGzipped)), Answers(400, "not valid gzip"));
  EXPECT_THAT(Ask(Post("x", "Content-Length: 2\r\n")), Answers(400, "one Content-Length"));
  EXPECT_THAT(Ask(Head(kChunked) + "1\r\nab\r\n0\r\n\r\n"), Answers(400, "malformed"));
  EXPECT_THAT(Ask(Post("x", kChunked)), Answers(400, "one Content-Length"));
  EXPECT_THAT(Ask(Head("Transfer-Encoding: gzip\r\n") + Get("/healthz")),
              AllOf(Answers(400, "one Content-Length"), Not(HasSubstr("healthy"))));
}

TEST_F(HttpServerTest, TheFramingOfChunksIsBounded) {
  for (const char* opening : {"1;x=", "0\r\nSum: "}) {
    EXPECT_THAT(RawClient(port_, Head(kChunked) + opening + std::string(kMiB, 'x')).Read(),
                Answers(400, "malformed"));
  }
}

TEST_F(HttpServerTest, ABodyCutAnywhereIsAnError) {
  for (const std::string& request : {Post("12345"), Head(kChunked) + "2\r\n12\r\n0\r\n\r\n"}) {
    for (size_t size = request.find("\r\n\r\n") + 4; size < request.size(); ++size) {
      EXPECT_THAT(Ask(request.substr(0, size)), Answers(400, "cut short")) << size;
    }
  }
  const std::string packed = Gzipped("12345");
  for (size_t size = 0; size < packed.size(); ++size) {
    EXPECT_THAT(Ask(Post(packed.substr(0, size), kGzipped)), Answers(400, "cut short")) << size;
  }
}

TEST_F(HttpServerTest, TheLimitHoldsForEachFormOfBody) {
  const std::string most(kMiB, 'x');
  const auto refused = Answers(413, "limit of 1MiB");
  EXPECT_THAT(Ask(Post(Gzipped(most), kGzipped)), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(Ask(Post(Gzipped(most + "x"), kGzipped)), refused);
  EXPECT_THAT(Ask(Post(std::string(16 * kMiB, 'x'))), refused);
  EXPECT_THAT(RawClient(port_, Head(kChunked) + "ffffff\r\nx" + most).Read(), refused);
  EXPECT_THAT(RawClient(port_, Head("Expect: 100-continue\r\nContent-Length: 9999999\r\n")).Read(),
              refused);
  EXPECT_THAT(Ask(Post("123456789", "", "/snappy")), Answers(413, "8B"));
}

TEST_F(HttpServerTest, AConnectionIsReusedUnlessABodyWasLeftUnread) {
  EXPECT_THAT(Ask(Post("a") + Post("b")), AllOf(HasSubstr("<a>"), EndsWith("<b>")));
  EXPECT_THAT(Ask(Post(Get("/healthz"), "", "/nope")),
              AllOf(Answers(404, "Connection: close"), Not(HasSubstr("healthy"))));
}

TEST_F(HttpServerTest, AClientOfHttp10MustAskToKeepItsConnection) {
  EXPECT_THAT(RawClient(port_, "GET /healthz HTTP/1.0\r\n\r\n").Read(),
              Answers(200, "Connection: close"));
  EXPECT_THAT(Ask("GET /healthz HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n" + Post("b")),
              EndsWith("<b>"));
}

TEST_F(HttpServerTest, HeadGetsTheHeadersAlone) {
  EXPECT_THAT(Ask("HEAD /healthz HTTP/1.1\r\n\r\n"),
              AllOf(Answers(200, "Content-Length: 7\r\n"), EndsWith("\r\n\r\n")));
  EXPECT_EQ(BodyOf(Ask("HEAD /stream?endless HTTP/1.1\r\n\r\n")), "");
}

TEST_F(HttpServerTest, TextIsGzippedForAClientThatAcceptsIt) {
  const std::string accepts = "Accept-Encoding: br, gzip\r\n";
  std::string text;
  for (int i = 0; i < 100'000; ++i) absl::StrAppend(&text, i * 7919 % 100'003);
  const std::string whole = Ask(Post(text, accepts));
  EXPECT_THAT(whole, Answers(200, kGzipped));
  EXPECT_EQ(Gunzipped(BodyOf(whole)), "<" + text + ">");
  EXPECT_EQ(Gunzipped(Unchunked(BodyOf(Ask(Get("/stream", accepts))))), "onetwo");
  EXPECT_THAT(Ask(Get("/stream?fail", accepts)), Not(EndsWith("\r\n0\r\n\r\n")));
}

TEST_F(HttpServerTest, OnlyAWholeStreamGetsItsLastChunk) {
  EXPECT_THAT(Ask(Get("/stream")), EndsWith("3\r\none\r\n3\r\ntwo\r\n0\r\n\r\n"));
  EXPECT_THAT(RawClient(port_, Get("/stream?fail")).Read(), EndsWith("3\r\ntwo\r\n"));
}

TEST_F(HttpServerTest, StalledClientsBlockNeitherProbesNorTheStop) {
  std::list<RawClient> idle;
  for (size_t i = 0; i < HttpDispatcher::kMaxConnections; ++i) {
    idle.emplace_back(port_, Get("/healthz") + (i % 2 == 0 ? "GET /hea" : "")).Read("healthy");
  }
  std::list<RawClient> uploads;
  std::list<RawClient> downloads;
  for (int i = 0; i < kSlots; ++i) {
    uploads.emplace_back(port_, Head("Expect: 100-continue\r\nContent-Length: 9\r\n"))
        .Read("100 Continue\r\n\r\n");
    downloads.emplace_back(port_, Get("/stream?endless")).Read("two");
  }
  EXPECT_THAT(Ask(Post("x")), Answers(503, "limit of 5 requests"));
  EXPECT_THAT(Ask(Get("/stream")), Answers(503, "Retry-After"));
  EXPECT_THAT(Ask(Get("/healthz")), Answers(200, "healthy"));
  EXPECT_EQ(idle.front().Read(), "") << "the oldest idle connection makes room";
  server_.Stop();
  EXPECT_THAT(uploads.front().Read(), Answers(503, "stopping"));
  EXPECT_THAT(downloads.front().Read(), Not(EndsWith("0\r\n\r\n")));
}

}  // namespace
}  // namespace gapless::http
