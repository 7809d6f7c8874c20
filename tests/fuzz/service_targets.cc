#include <snappy.h>

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "child-svc/input/extra_labels.h"
#include "child-svc/input/media_type.h"
#include "child-svc/options.h"
#include "common/admin/fields.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/http/server/exchange.h"
#include "common/query/remote_read.h"
#include "common/query_api/api.h"
#include "common/query_api/query_runner.h"
#include "common/replication/presence_board.h"
#include "common/replication/status.h"
#include "common/server/read_routes.h"
#include "parent-svc/discovery/children_file.h"
#include "parent-svc/options.h"
#include "parent-svc/status_page/parameters.h"
#include "tests/fuzz/targets.h"
#include "tests/support/cluster/cluster.h"

namespace gapless {
namespace {

constexpr size_t kMaxFuzzedRequestBytes = size_t{16} * 1024;

absl::Status Discard(std::string_view /*piece*/) { return absl::OkStatus(); }

// A client that has sent `input` and closed its side. The input arrives in pieces of many sizes.
class FuzzedConnection final : public http::Connection {
 public:
  explicit FuzzedConnection(std::string_view input) : rest_(input) {}

  bool AwaitHead() {
    while (buffered().find(http::kEndOfHead) == std::string::npos) {
      if (!Receive().ok()) return false;
    }
    return true;
  }
  std::string TakeOutput() { return std::exchange(output_, {}); }

  absl::Status Receive() override {
    if (rest_.empty()) return absl::InvalidArgumentError("the request was cut short");
    const std::string_view piece = rest_.substr(0, 1 + rest_.size() * 7 % 61);
    AddInput(piece);
    rest_.remove_prefix(piece.size());
    return absl::OkStatus();
  }
  absl::Status Write(std::string_view bytes,
                     const std::function<bool()>& /*is_in_the_way*/) override {
    output_ += bytes;
    return absl::OkStatus();
  }
  absl::Status CheckRunning() const override { return absl::OkStatus(); }
  bool HasClientClosed() override { return true; }
  http::HttpCaller Caller() override { return {}; }

 private:
  std::string_view rest_;
  std::string output_;
};

store::Store& SmallStore() {
  static Cluster cluster;
  static store::Store& store = [&]() -> store::Store& {
    Machine& machine = cluster.Add("edge");
    machine.Start();
    const std::vector<Datum> data{{"up", 0, FromUnixMillis(1000), ToBits(1)},
                                  {"up", 1, FromUnixMillis(2000), ToBits(0.5)}};
    GAPLESS_CHECK(machine.Write(data).ok());
    return machine.store();
  }();
  return store;
}

query::ReadMemory& Memory() {
  static query::ReadMemory memory(query::ReadMemory::Limits::For(0, size_t{1} << 30));
  return memory;
}

void ReadParameters(const http::HttpRequest& request) {
  status_page::FleetParams(request, "").IgnoreError();
  status_page::ChartListParams(request, "").IgnoreError();
  if (const auto plot = status_page::PlotParams(request, ""); plot.ok()) {
    GAPLESS_CHECK(!plot->range.empty() && kAllTime.Contains(plot->range) && plot->columns > 0);
  }
  for (const std::string& token : request.Params("page_token")) {
    const auto position = admin::FromPageToken(token);
    if (position.ok())
      GAPLESS_CHECK(admin::FromPageToken(admin::ToPageToken(*position))->child == position->child);
  }
  if (const auto extra = child::ExtraLabels::Of(request); extra.ok()) {
    std::vector<Label> labels{{kNameLabel, "m"}};
    extra->SetOn(labels);
    GAPLESS_CHECK(labels.front().value == "m");
  }
  child::MediaType::Parse(request.Header("Content-Type"));
}

// The body is a remote read's request, which is compressed here so that it can be mutated.
absl::Status ReadPlainBody(http::HttpRequest& request) {
  std::string body;
  GAPLESS_RETURN_IF_ERROR(request.ReadBody(kMaxFuzzedRequestBytes, [&](std::string_view piece) {
    body += piece;
    return absl::OkStatus();
  }));
  GAPLESS_CHECK(body.size() <= kMaxFuzzedRequestBytes);
  std::string compressed;
  snappy::Compress(body.data(), body.size(), &compressed);
  GAPLESS_ASSIGN_OR_RETURN(const query::ReadAnswer answer,
                           query::AnswerRemoteRead(SmallStore(), query::ReadAccount(Memory()),
                                                   compressed, {.name_style = NameStyle::kLegacy}));
  return answer.write(Discard);
}

absl::StatusOr<http::HttpResponse> ServeQueryApi(const std::string& path,
                                                 http::HttpRequest& request) {
  static const replication::PresenceBoard kBoard;
  static query_api::QueryRunner runner(
      {SmallStore(), kBoard}, Memory(),
      {.max_samples = 10000, .timeout = Millis(500), .node_status = [] {
         return std::make_shared<replication::NodeStatus>();
       }});
  static query_api::Api api;
  const bool is_label = path.starts_with("/api/v1/label/") && path.ends_with("/values") &&
                        path.size() > std::string_view("/api/v1/label//values").size();
  for (const query_api::Api::Route& route : query_api::Api::routes()) {
    if (route.path != (is_label ? "/api/v1/label/NAME/values" : path)) continue;
    http::HttpResponse response = api.Serve(route, runner, request, "");
    GAPLESS_CHECK(response.code != 500 && IsValidUtf8(response.body));
    return response;
  }
  return absl::NotFoundError("no such route");
}

absl::StatusOr<http::HttpResponse> Route(const std::string& path, http::HttpRequest& request) {
  if (path.starts_with("/api/v1/")) return ServeQueryApi(path, request);
  if (path == "/export") return server::ServeExport(SmallStore(), Memory(), request, "");
  if (path == "/read") return server::ServeRemoteRead(SmallStore(), Memory(), request, 0, "");
  ReadParameters(request);
  GAPLESS_RETURN_IF_ERROR(ReadPlainBody(request));
  return http::HttpResponse{};
}

// A line that starts with a capital is a variable, and any other an argument.
void ParseSettings(const flags::FlagSet& flags, std::string_view input) {
  std::vector<std::string> arguments;
  std::map<std::string, std::string> variables;
  for (const absl::string_view line : absl::StrSplit(ToAbsl(input), '\n')) {
    if (!line.empty() && absl::ascii_isupper(line.front())) {
      const std::pair<std::string, std::string> pair =
          absl::StrSplit(line, absl::MaxSplits('=', 1));
      variables["GAPLESS_" + pair.first] = pair.second;
    } else {
      arguments.emplace_back(line);
    }
  }
  const auto parsed = flags.Parse(arguments, [&](const char* name) {
    const auto it = variables.find(name);
    return it == variables.end() ? nullptr : it->second.c_str();
  });
  GAPLESS_CHECK(MessageOf(parsed.status()).find('\n') == std::string::npos);
}

}  // namespace

// The bytes that a client sends on one connection, to the routes that parse text.
void FuzzHttp(std::string_view input) {
  FuzzedConnection connection(input.substr(0, kMaxFuzzedRequestBytes));
  const auto router = [](const std::string& /*method*/, const std::string& path,
                         http::HttpRequest& request) {
    auto response = Route(path, request);
    return response.ok() ? *std::move(response) : http::ErrorResponse(response.status());
  };
  for (bool goes_on = true; goes_on && connection.AwaitHead();) {
    goes_on = http::ServeRequest(connection, router);
    GAPLESS_CHECK(connection.TakeOutput().starts_with("HTTP/1.1 "));
  }
}

// Both services' command lines and environments, and a file of children.
void FuzzFlags(std::string_view input) {
  const discovery::Finding children = discovery::ParseChildren(input);
  GAPLESS_CHECK(children.fault.find('\n') == std::string::npos);
  // It would read whatever file the input names. The target `config` has that format.
  if (absl::StrContains(absl::AsciiStrToLower(ToAbsl(input)), "config")) return;

  child::ChildOptions child;
  flags::FlagSet child_flags("child", "");
  child::AddChildFlags(child_flags, child);
  ParseSettings(child_flags, input);
  parent::ParentOptions parent;
  flags::FlagSet parent_flags("parent", "");
  parent::AddParentFlags(parent_flags, parent);
  ParseSettings(parent_flags, input);
}

}  // namespace gapless
