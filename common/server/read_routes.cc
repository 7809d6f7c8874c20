#include "common/server/read_routes.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/numbers.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/query/api_time.h"
#include "common/query/export.h"
#include "common/query/remote_read.h"

namespace gapless::server {
namespace {

query::ReadAccount AccountOf(query::ReadMemory& memory, const http::HttpRequest& request) {
  return query::ReadAccount(memory, [&request] { return request.IsAbandoned(); });
}

absl::StatusOr<std::string> ExportedChild(store::Store& store, const http::HttpRequest& request,
                                          const std::string& only_child) {
  GAPLESS_ASSIGN_OR_RETURN(std::string child, SingleParam(request, "child"));
  if (child.empty()) return only_child;
  if (!only_child.empty() && child != only_child) {
    return absl::PermissionDeniedError("the credential is bound to the child " +
                                       Quoted(only_child));
  }
  // A misspelt name is an error, since an empty export would look like a child without samples.
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
  if (view.Find(child) != nullptr) return child;
  return absl::InvalidArgumentError("no child is named " + Quoted(child));
}

// The result points into `text`.
absl::StatusOr<Label> ParseOwnLabel(std::string_view text) {
  if (text.empty()) return Label{};
  const size_t equals = text.find('=');
  if (equals == 0 || equals >= text.size() - 1) {
    return absl::InvalidArgumentError("own_label is " + Quoted(text) + ": expected NAME=VALUE");
  }
  return Label{text.substr(0, equals), text.substr(equals + 1)};
}

// Prometheus 2 rejects UTF-8 names, and a read request has no field in which to say so.
NameStyle NameStyleOf(const http::HttpRequest& request) {
  return request.Header("User-Agent").starts_with("Prometheus/2.") ? NameStyle::kLegacy
                                                                   : NameStyle::kExact;
}

// The most that the body can take, as far as the headers tell.
size_t BoundBodySize(const http::HttpRequest& request) {
  size_t size = 0;
  return absl::SimpleAtoi(request.Header("Content-Length"), &size)
             ? std::min(size, query::kMaxReadRequestBytes)
             : query::kMaxReadRequestBytes;
}

}  // namespace

absl::StatusOr<std::string> SingleParam(const http::HttpRequest& request, const std::string& name) {
  std::vector<std::string> values = request.Params(name);
  if (values.size() > 1) return absl::InvalidArgumentError(name + " is given more than once");
  return values.empty() ? "" : std::move(values.front());
}

absl::StatusOr<bool> AsksForCsv(const http::HttpRequest& request, std::string_view usual) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string format, SingleParam(request, "format"));
  if (format.empty() || format == usual || format == "csv") return format == "csv";
  return absl::InvalidArgumentError(
      absl::StrCat("format is ", Quoted(format), ": expected ", ToAbsl(usual), " or csv"));
}

void OfferAsCsv(std::string_view file_name, http::HttpResponse& response) {
  response.content_type = "text/csv; charset=utf-8; header=present";
  response.headers.emplace_back("Content-Disposition",
                                absl::StrCat("attachment; filename=\"", ToAbsl(file_name), "\""));
}

absl::StatusOr<ChargedQuery> QueryParams(store::Store& store, query::ReadMemory& memory,
                                         const http::HttpRequest& request,
                                         const std::string& only_child, size_t working_bytes) {
  query::Query query;
  GAPLESS_ASSIGN_OR_RETURN(query.child, ExportedChild(store, request, only_child));
  std::vector<std::string> selectors = request.Params("match[]");
  std::ranges::move(request.Params("match"), std::back_inserter(selectors));
  GAPLESS_ASSIGN_OR_RETURN(const std::string start, SingleParam(request, "start"));
  GAPLESS_ASSIGN_OR_RETURN(const std::string end, SingleParam(request, "end"));
  GAPLESS_ASSIGN_OR_RETURN(query.range, query::ParseApiRange(start, end));

  const query::ReadAccount account = AccountOf(memory, request);
  const auto regexes = std::make_shared<query::Charge>(account);
  const auto working = std::make_shared<query::Charge>(account);
  GAPLESS_RETURN_IF_ERROR(working->RaiseTo(working_bytes));
  GAPLESS_RETURN_IF_ERROR(query.SetSelectors(selectors, *regexes));
  return ChargedQuery{regexes, working, std::move(query)};
}

absl::StatusOr<http::HttpResponse> ServeExport(store::Store& store, query::ReadMemory& memory,
                                               const http::HttpRequest& request,
                                               const std::string& only_child) {
  GAPLESS_ASSIGN_OR_RETURN(const bool is_csv, AsksForCsv(request, "text"));
  GAPLESS_ASSIGN_OR_RETURN(ChargedQuery asked, QueryParams(store, memory, request, only_child,
                                                           query::Scan::kWorkingBytes));
  http::HttpResponse response{.content_type = kPrometheusText,
                              .is_in_the_way = [&memory] { return memory.is_short(); }};
  if (is_csv) OfferAsCsv("gapless-export.csv", response);
  response.stream = [&store, asked = std::move(asked), is_csv](const http::ByteSink& write) {
    return (is_csv ? query::ExportCsv : query::Export)(store, asked.query, write);
  };
  return response;
}

absl::StatusOr<http::HttpResponse> ServeRemoteRead(store::Store& store, query::ReadMemory& memory,
                                                   http::HttpRequest& request, size_t max_samples,
                                                   const std::string& only_child) {
  query::ReadOptions options{max_samples, only_child, NameStyleOf(request)};
  GAPLESS_ASSIGN_OR_RETURN(const std::string own_label, SingleParam(request, "own_label"));
  GAPLESS_ASSIGN_OR_RETURN(options.own_label, ParseOwnLabel(own_label));

  const query::ReadAccount account = AccountOf(memory, request);
  query::Charge packed(account);
  GAPLESS_RETURN_IF_ERROR(packed.RaiseTo(BoundBodySize(request)));
  GAPLESS_ASSIGN_OR_RETURN(const std::string body,
                           request.ReadSnappyBody(query::kMaxReadRequestBytes));
  GAPLESS_ASSIGN_OR_RETURN(query::ReadAnswer answer,
                           query::AnswerRemoteRead(store, account, body, options));
  http::HttpResponse response{.stream = std::move(answer.write)};
  if (!answer.holds_only_spare_memory) {
    response.is_in_the_way = [&memory] { return memory.is_short(); };
  }
  if (answer.is_streamed) {
    response.content_type = "application/x-streamed-protobuf; proto=prometheus.ChunkedReadResponse";
  } else {
    response.content_type = "application/x-protobuf";
    response.headers.emplace_back("Content-Encoding", "snappy");
  }
  return response;
}

}  // namespace gapless::server
