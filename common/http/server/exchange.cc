#include "common/http/server/exchange.h"

#include <array>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/write.hpp>
#include <charconv>
#include <cstdint>
#include <exception>
#include <iterator>
#include <set>
#include <sstream>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/http/gzip.h"

namespace gapless::http {
namespace {

namespace beast_http = boost::beast::http;

constexpr size_t kMaxHeaderBytes = 8 * kKiB;
// A dashboard's list of hosts can be part of a URL.
constexpr size_t kMaxFirstLineBytes = kMaxHeadBytes - kMaxHeaderBytes;
constexpr size_t kMaxParams = 4096;
// The parser gets this much of a body at a time. It takes a chunk's size line, or the trailers,
// only as a whole, so this is their limit too.
constexpr size_t kBodyPieceBytes = 32 * kKiB;

absl::Status MalformedHead() {
  return absl::InvalidArgumentError(
      "the request's line is malformed, or a header is malformed or longer than 8KiB; is the query "
      "URL-encoded?");
}

absl::Status UnclearLength() {
  return absl::InvalidArgumentError(
      "expected either one Content-Length or Transfer-Encoding: chunked");
}

absl::Status TooLarge(uint64_t max_bytes) {
  return HttpError(413, absl::StrCat("the body is larger than the limit of ", FormatSize(max_bytes),
                                     "; send it in parts"));
}

absl::Status Unsupported(std::string_view encoding, const char* supported) {
  return HttpError(415, absl::StrCat("Content-Encoding ", Quoted(encoding),
                                     " is not supported here; use ", supported));
}

ByteSink Limited(uint64_t max_bytes, const ByteSink& sink) {
  return [max_bytes, &sink, total = uint64_t{0}](std::string_view piece) mutable {
    total += piece.size();
    return total > max_bytes ? TooLarge(max_bytes) : sink(piece);
  };
}

ByteSink AppendingTo(std::string& text) {
  return [&text](std::string_view piece) {
    text += piece;
    return absl::OkStatus();
  };
}

// A "%" without two hexadecimal digits after it stands for itself.
std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const bool is_escape =
        text[i] == '%' && i + 2 < text.size() &&
        std::from_chars(text.data() + i + 1, text.data() + i + 3, byte, 16).ptr ==
            text.data() + i + 3;
    decoded += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return decoded;
}

using ParamList = std::vector<std::pair<std::string, std::string>>;

// Of a URL's query, or of a form.
absl::StatusOr<ParamList> ParseParams(std::string_view text) {
  ParamList params;
  const std::string spaced = absl::StrReplaceAll(ToAbsl(text), {{"+", " "}});
  for (const absl::string_view param : absl::StrSplit(spaced, '&', absl::SkipEmpty())) {
    if (params.size() == kMaxParams) {
      return absl::InvalidArgumentError(absl::StrCat("more than ", kMaxParams, " parameters"));
    }
    const std::pair<std::string, std::string> pair = absl::StrSplit(param, absl::MaxSplits('=', 1));
    params.emplace_back(PercentDecoded(pair.first), PercentDecoded(pair.second));
  }
  return params;
}

GzipEffort EffortFor(const HttpResponse& response) {
  return response.is_urgent ? GzipEffort::kLeast : GzipEffort::kUsual;
}

bool IsText(std::string_view content_type) {
  return content_type.starts_with("text/") || content_type == "application/json" ||
         content_type == "image/svg+xml";
}

class Exchange final : public HttpRequest {
 public:
  explicit Exchange(Connection& connection) : connection_(connection) {
    parser_.header_limit(kMaxHeadBytes);
    parser_.body_limit(UINT64_MAX);  // Each handler names its own.
  }

  bool Serve(const HttpRouter& router) {
    if (const absl::Status head = ParseHead(); !head.ok()) {
      Refuse(head);
      return false;
    }
    const bool keep_alive = parser_.keep_alive();
    HttpResponse response = Route(router);
    // What is left of an unread body would be taken for the next request.
    const bool reusable = keep_alive && parser_.is_done();
    return Respond(std::move(response), reusable).ok() && reusable;
  }

  void Refuse(const absl::Status& error) {
    Respond(ErrorResponse(error), /*reusable=*/false).IgnoreError();
  }

  HttpCaller caller() const override { return connection_.Caller(); }

  std::string Path() const override { return path_; }

  std::string Header(std::string_view name) const override {
    std::string joined;
    for (auto [at, end] = head_.equal_range(name); at != end; ++at) {
      joined.append(joined.empty() ? "" : ", ").append(std::string_view(at->value()));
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

  absl::Status ReadForm(uint64_t max_bytes) override {
    takes_any_param_ = true;
    if (!Keyword("Content-Type").starts_with("application/x-www-form-urlencoded")) {
      return absl::OkStatus();
    }
    std::string body;
    GAPLESS_RETURN_IF_ERROR(ReadBody(max_bytes, AppendingTo(body)));
    GAPLESS_ASSIGN_OR_RETURN(ParamList form, ParseParams(body));
    params_.insert(params_.begin(), std::move_iterator(form.begin()),
                   std::move_iterator(form.end()));
    return absl::OkStatus();
  }

  absl::Status ReadBody(uint64_t max_bytes, const ByteSink& sink) override {
    GAPLESS_RETURN_IF_ERROR(CheckParams());
    const std::string encoding = Keyword("Content-Encoding");
    if (encoding.empty() || encoding == "identity") return ReadRawBody(max_bytes, sink);
    if (encoding != "gzip" && encoding != "x-gzip") return Unsupported(encoding, "gzip or none");
    return Gunzip([&](const ByteSink& inflate) { return ReadRawBody(max_bytes, inflate); },
                  Limited(max_bytes, sink));
  }

  absl::StatusOr<std::string> ReadSnappyBody(uint64_t max_bytes) override {
    GAPLESS_RETURN_IF_ERROR(CheckParams());
    const std::string encoding = Keyword("Content-Encoding");
    if (!encoding.empty() && encoding != "snappy") return Unsupported(encoding, "snappy");
    std::string body;
    GAPLESS_RETURN_IF_ERROR(ReadRawBody(max_bytes, AppendingTo(body)));
    return body;
  }

  bool IsAbandoned() const override { return connection_.HasClientClosed(); }

 private:
  std::string Keyword(std::string_view header) const {
    return absl::AsciiStrToLower(Header(header));
  }

  absl::Status ParseHead() {
    const std::string_view input = connection_.buffered();
    const std::string_view head = input.substr(0, input.find(kEndOfHead) + kEndOfHead.size());
    for (const absl::string_view line : absl::StrSplit(ToAbsl(head), '\n')) {
      if (line.data() != head.data() && line.size() >= kMaxHeaderBytes) return MalformedHead();
      if (line.size() >= kMaxFirstLineBytes) {
        return HttpError(414,
                         "the URL is longer than the limit of " + FormatSize(kMaxFirstLineBytes));
      }
    }
    boost::system::error_code error;
    connection_.Consume(parser_.put(boost::asio::const_buffer(head.data(), head.size()), error));
    // A copy, because the parser adds a chunked body's trailers to its own headers.
    head_ = parser_.get().base();
    if (error == beast_http::error::bad_content_length ||
        error == beast_http::error::multiple_content_length ||
        error == beast_http::error::bad_transfer_encoding) {
      return UnclearLength();
    }
    if (error || !parser_.is_header_done()) return MalformedHead();
    // The parser would take a request in any other transfer coding for one without a body.
    if (head_.count(beast_http::field::transfer_encoding) > 0 &&
        Keyword("Transfer-Encoding") != "chunked") {
      return UnclearLength();
    }
    return ParseTarget(head_.target());
  }

  absl::Status ParseTarget(std::string_view target) {
    const std::pair<std::string, std::string> path_and_query =
        absl::StrSplit(ToAbsl(target.substr(0, target.find('#'))), absl::MaxSplits('?', 1));
    path_ = PercentDecoded(path_and_query.first);
    GAPLESS_ASSIGN_OR_RETURN(params_, ParseParams(path_and_query.second));
    return absl::OkStatus();
  }

  absl::Status CheckParams() const {
    for (const auto& [name, value] : params_) {
      if (takes_any_param_ || known_params_.contains(name)) continue;
      return absl::InvalidArgumentError(
          absl::StrCat("the parameter ", Quoted(name), " is unknown; ", path_, " takes ",
                       known_params_.empty() ? "none" : absl::StrJoin(known_params_, ", ")));
    }
    return absl::OkStatus();
  }

  HttpResponse Route(const HttpRouter& router) {
    try {
      HttpResponse response = router(std::string(head_.method_string()), path_, *this);
      // A handler that has failed may not have asked for all of its parameters.
      const absl::Status params = response.code < 400 ? CheckParams() : absl::OkStatus();
      if (params.ok()) return response;
      return ErrorResponse(params);
    } catch (const std::exception& error) {
      // For example, the handler could not start a thread.
      LogError("an HTTP request failed", {{"path", path_}, {"reason", error.what()}});
      return ErrorResponse(
          absl::UnavailableError(absl::StrCat("the request failed: ", error.what())));
    }
  }

  // Streams the body as it was sent, but for the framing of chunks.
  absl::Status ReadRawBody(uint64_t max_bytes, const ByteSink& sink) {
    if (Keyword("Content-Type").starts_with("multipart/")) {
      return HttpError(415,
                       "a multipart form is not supported; send the data itself as the body, as "
                       "curl --data-binary @FILE does");
    }
    if (parser_.is_done()) return absl::OkStatus();
    if (parser_.content_length().value_or(0) > max_bytes) return TooLarge(max_bytes);
    // The checks come first, so that a client that waits for this sends no body in vain.
    if (Keyword("Expect") == "100-continue") {
      GAPLESS_RETURN_IF_ERROR(connection_.Write("HTTP/1.1 100 Continue\r\n\r\n", nullptr));
    }
    const ByteSink limited = Limited(max_bytes, sink);
    while (!parser_.is_done()) GAPLESS_RETURN_IF_ERROR(ParsePiece(limited));
    return absl::OkStatus();
  }

  // Parses some of the buffered body or, if too little is there, waits for more.
  absl::Status ParsePiece(const ByteSink& sink) {
    const std::string_view input = connection_.buffered().substr(0, kBodyPieceBytes);
    if (input.empty()) return connection_.Receive();
    std::array<char, kBodyPieceBytes> piece;
    beast_http::buffer_body::value_type& room = parser_.get().body();
    room.data = piece.data();
    room.size = piece.size();
    boost::system::error_code error;
    const size_t used = parser_.put(boost::asio::const_buffer(input.data(), input.size()), error);
    room.data = nullptr;
    connection_.Consume(used);
    if ((error && error != beast_http::error::need_more) ||
        (used == 0 && input.size() == kBodyPieceBytes)) {
      return absl::InvalidArgumentError("the chunked body is malformed");
    }
    if (used == 0) return connection_.Receive();
    const size_t size = piece.size() - room.size;
    return size == 0 ? absl::OkStatus() : sink({piece.data(), size});
  }

  absl::Status Respond(HttpResponse response, bool reusable) {
    const bool has_body = response.stream || !response.body.empty();
    const bool gzips = has_body && IsText(response.content_type) &&
                       absl::StrContains(Header("Accept-Encoding"), "gzip");
    if (gzips && !response.stream) {
      const std::string plain = std::exchange(response.body, {});
      GAPLESS_RETURN_IF_ERROR(Gzip([&](const ByteSink& deflate) { return deflate(plain); },
                                   AppendingTo(response.body), EffortFor(response)));
    }

    beast_http::response_header<> head;
    head.result(response.code);
    for (const auto& [name, value] : response.headers) head.insert(name, value);
    head.set("X-Content-Type-Options", "nosniff");
    if (!reusable) head.set(beast_http::field::connection, "close");
    if (has_body) head.set(beast_http::field::content_type, response.content_type);
    if (gzips) head.set(beast_http::field::content_encoding, "gzip");
    if (response.stream) {
      head.set(beast_http::field::transfer_encoding, "chunked");
    } else {
      head.set(beast_http::field::content_length, std::to_string(response.body.size()));
    }
    std::ostringstream text;
    text << head;

    GAPLESS_RETURN_IF_ERROR(connection_.Write(text.str(), response.is_in_the_way));
    if (head_.method() == beast_http::verb::head) return absl::OkStatus();
    if (response.stream) return WriteChunks(response, gzips);
    return connection_.Write(response.body, response.is_in_the_way);
  }

  // The last, empty chunk goes out only if the whole stream has, so a client sees any failure.
  absl::Status WriteChunks(const HttpResponse& response, bool gzips) {
    absl::Status sent;  // Keeps the connection's first failure.
    const auto write_chunk = [&](std::string_view piece) {
      if (sent.ok()) {
        sent =
            connection_.Write(absl::StrCat(absl::Hex(piece.size()), "\r\n", ToAbsl(piece), "\r\n"),
                              response.is_in_the_way);
      }
      return sent;
    };
    const auto source = [&](const ByteSink& sink) {
      return response.stream([&](std::string_view piece) {
        sent.Update(connection_.CheckRunning());
        return piece.empty() || !sent.ok() ? sent : sink(piece);
      });
    };
    absl::Status status =
        gzips ? Gzip(source, write_chunk, EffortFor(response)) : source(write_chunk);
    sent.Update(connection_.CheckRunning());
    if (status.ok() || !sent.ok()) return write_chunk({});
    LogWarn("broke off an HTTP response", {{"path", path_}, {"reason", status}});
    return status;
  }

  Connection& connection_;
  beast_http::request_parser<beast_http::buffer_body> parser_;
  beast_http::request_header<> head_;
  std::string path_;
  ParamList params_;
  bool takes_any_param_ = false;
  mutable std::set<std::string> known_params_;  // Those that the handler has asked for.
};

}  // namespace

bool ServeRequest(Connection& connection, const HttpRouter& router) {
  return Exchange(connection).Serve(router);
}

void RefuseRequest(Connection& connection, const absl::Status& error) {
  Exchange(connection).Refuse(error);
}

}  // namespace gapless::http
