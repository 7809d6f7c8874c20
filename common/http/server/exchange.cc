#include "common/http/server/exchange.h"

#include <httplib.h>

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/http/server/http_body.h"

namespace gapless {
namespace {

// Takes the request's head off the connection. httplib refuses a second "?" in the target and
// percent-decodes headers, so both are escaped for it.
std::string TakeHead(Connection& connection) {
  const size_t size = connection.buffered().find(kEndOfHead) + kEndOfHead.size();
  const absl::string_view head = ToAbsl(connection.Read(size).value());
  const size_t headers = head.find('\n');
  const size_t query = std::min(head.find('?'), headers - 1) + 1;
  return absl::StrCat(head.substr(0, query),
                      absl::StrReplaceAll(head.substr(query, headers - query), {{"?", "%3F"}}),
                      absl::StrReplaceAll(head.substr(headers), {{"%", "%25"}}));
}

// Lets httplib read one request's head, and write its response.
class ConnectionStream final : public httplib::Stream {
 public:
  explicit ConnectionStream(Connection* connection)
      : connection_(connection), head_(TakeHead(*connection)) {}

  bool is_readable() const override { return true; }
  bool is_writable() const override { return status_.ok(); }
  ssize_t read(char* data, size_t size) override {
    const size_t copied = head_.copy(data, size, position_);
    position_ += copied;
    return static_cast<ssize_t>(copied);
  }
  ssize_t write(const char* data, size_t size) override {
    if (status_.ok()) status_ = connection_->Write({data, size}, is_in_the_way_);
    return status_.ok() ? static_cast<ssize_t>(size) : -1;
  }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  // httplib refuses descriptors that are too high for select(), and has no other use for this one.
  socket_t socket() const override { return INVALID_SOCKET; }

  const absl::Status& status() const { return status_; }
  void GiveWayWhen(std::function<bool()> condition) { is_in_the_way_ = std::move(condition); }

 private:
  Connection* connection_;
  std::string head_;
  size_t position_ = 0;
  absl::Status status_;
  std::function<bool()> is_in_the_way_;
};

class Exchange final : public HttpRequest, private httplib::Server {
 public:
  Exchange(Connection* connection, const HttpRouter& router)
      : connection_(connection), stream_(connection), body_(this, connection) {
    // Without a socket, httplib thinks that it has stopped, and sends no chunks.
    svr_sock_ = connection->fd();
    set_pre_routing_handler([this, &router](const httplib::Request& in, httplib::Response& out) {
      Respond(Route(router, in), out);
      reusable_ = body_.consumed();
      return HandlerResponse::Handled;
    });
    set_post_routing_handler(
        [this](const httplib::Request&, httplib::Response& out) { FinishHeaders(out); });
  }

  bool Run() {
    const bool written =
        process_request(stream_, false, client_closes_, [this](auto& in) { Prepare(in); });
    return written && stream_.status().ok() && reusable_ && !client_closes_;
  }

  HttpCaller caller() const override { return connection_->Caller(); }

  std::string Header(std::string_view name) const override {
    std::string joined;
    for (auto [at, end] = headers_.equal_range(std::string(name)); at != end; ++at) {
      absl::StrAppend(&joined, joined.empty() ? "" : ", ", at->second);
    }
    return joined;
  }

  std::vector<std::string> Params(std::string_view name) const override {
    known_params_.emplace(name);
    std::vector<std::string> values;
    for (const auto& [given, value] : params_) {
      if (given == name) values.push_back(value);
    }
    return values;
  }

  absl::Status ReadBody(uint64_t max_bytes, const ByteSink& sink) override {
    GAPLESS_RETURN_IF_ERROR(CheckParams());
    return body_.Read(max_bytes, sink);
  }

  absl::StatusOr<std::string> ReadSnappyBody(uint64_t max_bytes) override {
    GAPLESS_RETURN_IF_ERROR(CheckParams());
    return body_.ReadSnappy(max_bytes);
  }

  bool IsAbandoned() const override { return connection_->HasClientClosed(); }

 private:
  HttpResponse Route(const HttpRouter& router, const httplib::Request& in) {
    try {
      HttpResponse response = router(in.method, in.path, *this);
      // A handler that has failed may not have asked for all of its parameters.
      const absl::Status params = response.code < 400 ? CheckParams() : absl::OkStatus();
      if (params.ok()) return response;
      return ErrorResponse(params);
    } catch (const std::exception& error) {
      // As when a thread cannot start. httplib would answer with an empty 500.
      LogError("an HTTP request failed", {{"path", path_}, {"reason", error.what()}});
      return ErrorResponse(
          absl::UnavailableError(absl::StrCat("the request failed: ", error.what())));
    }
  }

  absl::Status CheckParams() const {
    for (const auto& [name, value] : params_) {
      if (known_params_.contains(name)) continue;
      return absl::InvalidArgumentError(
          absl::StrCat("the parameter ", Quoted(name), " is unknown; ", path_, " takes ",
                       known_params_.empty() ? "none" : absl::StrJoin(known_params_, ", ")));
    }
    return absl::OkStatus();
  }

  // httplib's own parameters lose what precedes a second "=", as in match[]={job="node"}.
  void ParseParams(const std::string& query) {
    for (const absl::string_view param : absl::StrSplit(query, '&', absl::SkipEmpty())) {
      const std::pair<std::string, std::string> pair =
          absl::StrSplit(param, absl::MaxSplits('=', 1));
      params_.emplace_back(httplib::detail::decode_url(pair.first, true),
                           httplib::detail::decode_url(pair.second, true));
    }
  }

  // Hides from httplib what it would act on: ranges, an early 100 Continue, and Brotli, which it
  // runs at the slowest level.
  void Prepare(httplib::Request& in) {
    headers_ = std::exchange(in.headers, {});
    in.ranges.clear();
    if (absl::StrContains(Header("Accept-Encoding"), "gzip")) {
      in.set_header("Accept-Encoding", "gzip");
    }
    parsed_ = true;
    path_ = in.path;
    if (const size_t mark = in.target.find('?'); mark != std::string::npos) {
      ParseParams(in.target.substr(mark + 1));
    }
  }

  void Respond(HttpResponse response, httplib::Response& out) {
    out.status = response.code;
    stream_.GiveWayWhen(std::move(response.is_in_the_way));
    for (const auto& [name, value] : response.headers) out.set_header(name, value);
    if (response.stream) {
      out.set_chunked_content_provider(
          response.content_type,
          [this, stream = std::move(response.stream)](size_t, httplib::DataSink& sink) {
            return WriteChunks(stream, sink);
          });
    } else if (!response.body.empty()) {
      out.set_header("Content-Type", response.content_type);
      out.body = std::move(response.body);
    }
  }

  bool WriteChunks(const decltype(HttpResponse::stream)& stream, httplib::DataSink& sink) {
    const absl::Status status = stream([&](std::string_view piece) {
      GAPLESS_RETURN_IF_ERROR(connection_->CheckRunning());
      // An empty chunk would end the body.
      if (!piece.empty()) sink.write(piece.data(), piece.size());
      return stream_.status();
    });
    const bool interrupted = !stream_.status().ok() || !connection_->CheckRunning().ok();
    if (status.ok() && !interrupted) {
      sink.done();
      return true;
    }
    if (!interrupted) LogWarn("broke off an HTTP response", {{"path", path_}, {"reason", status}});
    reusable_ = false;
    return false;
  }

  void FinishHeaders(httplib::Response& out) const {
    out.set_header("X-Content-Type-Options", "nosniff");
    for (const char* name : {"Accept-Ranges", "Connection", "Keep-Alive"}) out.headers.erase(name);
    if (!reusable_ || client_closes_) out.set_header("Connection", "close");
    if (!parsed_) {  // httplib has refused the head, without a word.
      out.body =
          "the request's line or a header is malformed or longer than 8KiB; is the query "
          "URL-encoded?\n";
      out.headers.erase("Content-Length");
      out.set_header("Content-Length", std::to_string(out.body.size()));
      out.set_header("Content-Type", HttpResponse().content_type);
    }
  }

  Connection* connection_;
  ConnectionStream stream_;
  HttpBody body_;
  httplib::Headers headers_;
  std::string path_;
  std::vector<std::pair<std::string, std::string>> params_;
  mutable std::set<std::string> known_params_;  // Those that the handler has asked for.
  bool parsed_ = false;
  bool reusable_ = false;
  bool client_closes_ = false;
};

}  // namespace

bool ServeRequest(Connection& connection, const HttpRouter& router) {
  return Exchange(&connection, router).Run();
}

}  // namespace gapless
