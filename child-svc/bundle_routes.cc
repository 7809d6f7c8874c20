#include "child-svc/bundle_routes.h"

#include <functional>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/replication/bundle/receipt.h"
#include "common/replication/bundle/writer.h"

namespace gapless::child {
namespace {

constexpr int kMaxBundlesAtOnce = 4;

absl::StatusOr<http::HttpResponse> ServeBundle(server::Service& service,
                                               http::HttpRequest& request) {
  const std::vector<std::string> parents = request.Params("parent");
  // This also refuses an unknown parameter, before the store has taken note of the parent.
  GAPLESS_RETURN_IF_ERROR(request.ReadBody(0, [](std::string_view) { return absl::OkStatus(); }));
  if (parents.size() != 1) {
    return absl::InvalidArgumentError("parent must be given once: it is that parent's --name");
  }
  GAPLESS_ASSIGN_OR_RETURN(
      replication::BundleWriter begun,
      replication::BundleWriter::Begin(service.runner().store(), parents.front(),
                                       service.options().replication, WallNow()));
  const auto stream = [writer = std::make_shared<replication::BundleWriter>(std::move(begun))](
                          const http::ByteSink& sink) -> absl::Status {
    while (true) {
      GAPLESS_ASSIGN_OR_RETURN(const std::string piece, writer->Next());
      if (piece.empty()) return absl::OkStatus();
      GAPLESS_RETURN_IF_ERROR(sink(piece));
    }
  };
  return http::HttpResponse{.content_type = "application/octet-stream", .stream = stream};
}

absl::StatusOr<http::HttpResponse> ServeReceipt(server::Service& service,
                                                http::HttpRequest& request) {
  std::string file;
  GAPLESS_RETURN_IF_ERROR(
      request.ReadBody(replication::kMaxRecordBytes, [&](std::string_view piece) {
        file += piece;
        return absl::OkStatus();
      }));
  GAPLESS_ASSIGN_OR_RETURN(const std::string parent,
                           replication::TakeReceipt(service.runner().store(), file));
  LogInfo("a receipt was taken", {{"parent", parent}});
  return http::HttpResponse{.code = 204};
}

}  // namespace

void AddBundleRoutes(server::Service& service) {
  service.Get("/api/v1/bundle", access::Right::kPull,
              http::HttpHandler(std::bind_front(ServeBundle, std::ref(service))),
              kMaxBundlesAtOnce);
  service.Post("/api/v1/receipt", access::Right::kPull,
               http::HttpHandler(std::bind_front(ServeReceipt, std::ref(service))),
               kMaxBundlesAtOnce);
}

}  // namespace gapless::child
