#include "parent-svc/status_page/routes.h"

#include <google/protobuf/stubs/common.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <memory>
#include <set>

#include "common/admin/fields.h"
#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/query_api/failure.h"
#include "parent-svc/status_page/assets.h"
#include "parent-svc/status_page/chart_list.h"
#include "parent-svc/status_page/child_view.h"
#include "parent-svc/status_page/coverage_view.h"
#include "parent-svc/status_page/parameters.h"

namespace gapless::status_page {
namespace {

constexpr int kMaxPageRequestsPerRoute = 4;
constexpr int kMaxListedUnreachable = 100;
// As long as the alert lasts.
constexpr Millis kRecentRefusal = std::chrono::hours(1);

// With Trusted Types and no policy, the browser refuses to parse any string as markup.
constexpr const char* kContentSecurityPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

http::HttpResponse PageResponse(std::string content_type, std::string body) {
  return {.content_type = std::move(content_type),
          .body = std::move(body),
          .headers = {{"Content-Security-Policy", kContentSecurityPolicy},
                      {"Cross-Origin-Resource-Policy", "same-origin"},
                      {"Referrer-Policy", "no-referrer"},
                      {"Cache-Control", "no-store"}}};
}

std::string MediaTypeOfAsset(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".js") ? "text/javascript; charset=utf-8" : "image/svg+xml";
}

absl::StatusOr<http::HttpResponse> JsonResponse(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  options.always_print_fields_with_no_presence = true;
#else
  options.always_print_primitive_fields = true;
#endif
  std::string json;
  if (const auto status = MessageToJsonString(message, &json, options); !status.ok()) {
    return absl::InternalError(status.ToString());
  }
  return PageResponse("application/json", std::move(json));
}

double AgeInSeconds(const replication::NodeStatus& status) {
  return std::chrono::duration<double>(MonotonicNow() - status.taken).count();
}

// Leaves only the count, and only while the latest refusal is news.
void SumUpRefusals(Time now, v1::ForwardStatus& forward) {
  const bool is_recent = std::ranges::any_of(forward.last_refused(), [&](const auto& entry) {
    return Time(std::chrono::seconds(entry.second.seconds())) > now - kRecentRefusal;
  });
  if (!is_recent) forward.clear_refused_samples();
  forward.clear_refusals();
  forward.clear_last_refused();
}

// A known child that is away has a row of its own. These addresses may hide children that have
// none.
size_t CountSilentAddresses(const std::vector<transport::TargetStatus>& targets,
                            const replication::NodeStatus& status) {
  std::set<std::string_view> known;
  for (const replication::ChannelStatus& child : status.children)
    known.insert(child.counters.address);
  return std::ranges::count_if(targets, [&](const transport::TargetStatus& target) {
    return !target.connected && !known.contains(target.address.ToString());
  });
}

void PutParent(server::Service& service, const runtime::ServiceStatus& status, Time now,
               page::v1::Fleet& fleet) {
  v1::GetStatusResponse& parent = *fleet.mutable_parent();
  service.admin().DescribeService(status, parent);
  for (v1::ForwardStatus& forward : *parent.mutable_forwards()) SumUpRefusals(now, forward);
  const std::vector<transport::TargetStatus> targets = service.replicator().switchboard().Targets();
  fleet.set_unreachable_targets(
      std::ranges::count(targets, false, &transport::TargetStatus::connected));
  fleet.set_silent_addresses(CountSilentAddresses(targets, status));
  // Those that do not answer come first.
  const int listed = std::min(
      static_cast<int>(std::ranges::count(parent.targets(), false, &v1::Target::connected)),
      kMaxListedUnreachable);
  parent.mutable_targets()->DeleteSubrange(listed, parent.targets_size() - listed);
}

absl::StatusOr<http::HttpResponse> ServeFleet(server::Service& service, LedgerSurvey& survey,
                                              const http::HttpRequest& request,
                                              const std::string& only_child) {
  GAPLESS_ASSIGN_OR_RETURN(const FleetQuery query, FleetParams(request, only_child));
  const auto status = service.replicator().Status();
  const Time now = WallNow();
  page::v1::Fleet fleet;
  admin::PutTime(now, *fleet.mutable_now());
  fleet.set_age_seconds(AgeInSeconds(*status));
  fleet.set_only_child(only_child);
  fleet.mutable_parent()->set_name(service.options().name);
  if (only_child.empty()) PutParent(service, *status, now, fleet);
  PutFleet(*status, survey.Findings(*status), query, now, fleet);
  return JsonResponse(fleet);
}

absl::StatusOr<http::HttpResponse> ServeChild(server::Service& service, SilenceSurvey& survey,
                                              const http::HttpRequest& request,
                                              const std::string& only_child) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string child, ChildParam(request, only_child));
  GAPLESS_ASSIGN_OR_RETURN(const TimeRange range, RangeParams(request));
  GAPLESS_ASSIGN_OR_RETURN(const size_t columns, ColumnsParam(request));
  const auto status = service.replicator().Status();
  const Time now = WallNow();
  GAPLESS_ASSIGN_OR_RETURN(
      page::v1::ChildDetail detail,
      DescribeChild(service.runner().store(), survey, *status, child, range, columns, now));
  admin::PutTime(now, *detail.mutable_now());
  detail.set_age_seconds(AgeInSeconds(*status));
  detail.set_parent(service.options().name);
  return JsonResponse(detail);
}

absl::StatusOr<http::HttpResponse> ServeCoverageSummary(server::Service& service,
                                                        const http::HttpRequest& request,
                                                        const std::string& only_child) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string child, ChildParam(request, only_child));
  GAPLESS_ASSIGN_OR_RETURN(const TimeRange range, RangeParams(request));
  GAPLESS_ASSIGN_OR_RETURN(const page::v1::CoverageSummary summary,
                           SumUpCoverage(service.runner().store(), *service.replicator().Status(),
                                         child, range, WallNow()));
  return JsonResponse(summary);
}

absl::StatusOr<http::HttpResponse> ServeCharts(server::Service& service,
                                               const http::HttpRequest& request,
                                               const std::string& only_child) {
  GAPLESS_ASSIGN_OR_RETURN(const ChartQuery query, ChartListParams(request, only_child));
  GAPLESS_ASSIGN_OR_RETURN(const page::v1::ChartList list,
                           FindCharts(service.runner().store(), query));
  return JsonResponse(list);
}

absl::StatusOr<http::HttpResponse> ServePlot(server::Service& service,
                                             const http::HttpRequest& request,
                                             const std::string& only_child) {
  GAPLESS_ASSIGN_OR_RETURN(const PlotQuery query, PlotParams(request, only_child));
  query_api::QueryRunner& runner = service.queries();
  query_api::Audience audience{only_child};
  if (!query.child.empty()) audience.children = {query.child};
  page::v1::Plot plot;
  const auto make = [&](query_api::Job& job) -> absl::Status {
    GAPLESS_ASSIGN_OR_RETURN(const promql::Query parsed,
                             query_api::ParseQuery(job, query.text, query.timing()));
    query_api::WatchedSource source(runner.fleet(), audience, WallNow());
    GAPLESS_ASSIGN_OR_RETURN(
        plot, MakePlot(query, parsed, runner.store(), source, runner.ResourcesOf(job)));
    return absl::OkStatus();
  };
  const absl::Status status = runner.Run({.only_child = only_child,
                                          .address = request.caller().address,
                                          .has_gone = [&request] { return request.IsAbandoned(); }},
                                         make);
  if (status.ok()) return JsonResponse(plot);
  // By these codes the page knows whether to ask again.
  return http::HttpError(query_api::FailureOf(status).http_code, MessageOf(status));
}

}  // namespace

void AddStatusPage(server::Service& service, const std::function<LedgerSurvey&()>& survey) {
  for (const PageAsset& asset : PageAssets()) {
    service.GetOpen(asset.name == "index.html" ? "/" : "/status/" + std::string(asset.name),
                    [&asset](http::HttpRequest& /*request*/) {
                      return PageResponse(MediaTypeOfAsset(asset.name), std::string(asset.text));
                    });
  }
  const auto add = [&service](const std::string& path, access::ScopedHandler handler) {
    service.Get(path, access::Right::kRead, std::move(handler), kMaxPageRequestsPerRoute);
  };
  add("/status/fleet",
      [&service, survey](http::HttpRequest& request, const std::string& only_child) {
        return ServeFleet(service, survey(), request, only_child);
      });
  add("/status/child", [&service, silences = std::make_shared<SilenceSurvey>()](
                           http::HttpRequest& request, const std::string& only_child) {
    return ServeChild(service, *silences, request, only_child);
  });
  add("/status/coverage", std::bind_front(ServeCoverageSummary, std::ref(service)));
  add("/status/charts", std::bind_front(ServeCharts, std::ref(service)));
  add("/status/plot", std::bind_front(ServePlot, std::ref(service)));
}

}  // namespace gapless::status_page
