#include "parent-svc/bundle_route.h"

#include <functional>

#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/units.h"
#include "common/replication/bundle/importer.h"

namespace gapless::parent {
namespace {

constexpr uint64_t kMaxBundleBytes = 1024 * kGiB;
constexpr int kMaxBundlesAtOnce = 8;

absl::StatusOr<http::HttpResponse> ServeBundle(server::Service& service, http::HttpRequest& request,
                                               const std::string& only_child) {
  replication::RecordReader reader("bundle");
  replication::BundleImporter importer(request.caller().address, only_child);
  const auto take = [&](std::string_view piece) -> absl::Status {
    for (reader.Feed(piece);;) {
      GAPLESS_ASSIGN_OR_RETURN(const std::optional<v1::BundleRecord> record, reader.Next());
      if (!record) return absl::OkStatus();
      if (!service.runner().HasRoomFor(record->ByteSizeLong()))
        service.runner().housekeeper().MakeRoom();
      const auto import = [&](replication::Node& node) { return node.Import(importer, *record); };
      GAPLESS_RETURN_IF_ERROR(service.replicator().Post(import).get());
    }
  };
  GAPLESS_RETURN_IF_ERROR(request.ReadBody(kMaxBundleBytes, take));
  GAPLESS_RETURN_IF_ERROR(reader.Finish());
  LogInfo("a bundle was taken", {{"child", importer.child()}, {"samples", importer.samples()}});
  return http::HttpResponse{.content_type = "application/octet-stream", .body = importer.receipt()};
}

}  // namespace

void AddBundleRoute(server::Service& service) {
  service.Post("/api/v1/bundle", access::Right::kSupply,
               access::ScopedHandler(std::bind_front(ServeBundle, std::ref(service))),
               kMaxBundlesAtOnce);
}

}  // namespace gapless::parent
