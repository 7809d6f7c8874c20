#include "common/admin/admin.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "common/admin/access_report.h"
#include "common/admin/coverage.h"
#include "common/admin/fields.h"
#include "common/admin/lists.h"
#include "common/admin/removal.h"
#include "common/admin/samples.h"
#include "common/admin/status.h"
#include "common/admin/verify.h"
#include "common/base/clock.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/replication/receive/commands.h"
#include "common/replication/upstream.h"
#include "common/store/child_store.h"
#include "common/store/floors.h"
#include "common/store/store.h"

namespace gapless::admin {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxListedTargets = 4096;

// Edits each part of the query's child that it chooses and `filter` takes.
absl::Status EditChosen(store::Store& store, const query::Query& query,
                        std::function<bool(const store::Summary&)> filter,
                        absl::FunctionRef<void(store::ChildStore&, store::Part&)> edit) {
  store::PartScope scope = query.Parts();
  scope.filter = std::move(filter);
  return store::EditEachPart(store, scope, [&](store::ChildStore& child, store::Part& part) {
    if (query.Choose(child.name(), part) != 0) edit(child, part);
  });
}

}  // namespace

Admin::Admin(const runtime::ServiceOptions& options, runtime::StoreRunner& runner,
             runtime::Replicator& replicator, runtime::DigestExchange& digests,
             const runtime::Auditor& auditor, RoleAdmin role, const access::Access& access,
             query::ReadMemory& read_memory)
    : options_(options),
      runner_(runner),
      replicator_(replicator),
      digests_(digests),
      auditor_(auditor),
      role_(std::move(role)),
      access_(access),
      read_memory_(read_memory),
      started_(WallNow()) {}

absl::Status Admin::GetStatus(const v1::GetStatusRequest& /*request*/,
                              v1::GetStatusResponse& response) {
  const auto node = replicator_.Status();
  PutPeers(*node, response);
  DescribeService(*node, response);
  return absl::OkStatus();
}

void Admin::DescribeService(const runtime::ServiceStatus& node, v1::GetStatusResponse& response) {
  response.set_name(options_.name);
  response.set_role(std::string(NameOf(options_.kind)));
  response.set_version(std::string(Version()));
  PutTime(started_, *response.mutable_started());
  PutStoreStatus(runner_.store().stats(), runner_.housekeeper().stats(), *response.mutable_store());
  PutScrubStatus(auditor_.scrub_stats(), *response.mutable_store());
  PutAccessStatus(access_, node, *response.mutable_access());
  response.set_has_unheard_sibling(node.has_unheard_sibling);
  if (role_.add_status) role_.add_status(node, response);
  std::vector<transport::TargetStatus> targets = replicator_.switchboard().Targets();
  std::ranges::stable_sort(targets, {}, &transport::TargetStatus::connected);
  targets.resize(std::min(targets.size(), kMaxListedTargets));
  for (const transport::TargetStatus& status : targets) {
    v1::Target& target = *response.add_targets();
    target.set_address(status.address.ToString());
    target.set_sibling(status.is_sibling);
    target.set_connected(status.connected);
    if (!status.connected) target.set_last_error(replication::PeerText(status.last_error));
  }
}

absl::Status Admin::ListChildren(const v1::ListChildrenRequest& request,
                                 v1::ListChildrenResponse& response) {
  return admin::ListChildren(runner_.store(), *replicator_.Status(), request, response);
}

absl::Status Admin::ListCharts(const v1::ListChartsRequest& request,
                               v1::ListChartsResponse& response) {
  return admin::ListCharts(runner_.store(), replicator_, request, response);
}

absl::Status Admin::ListGaps(const v1::ListGapsRequest& request, v1::ListGapsResponse& response) {
  return admin::ListGaps(runner_.store(), request, response);
}

absl::Status Admin::ListForwardGaps(const v1::ListForwardGapsRequest& request,
                                    v1::ListForwardGapsResponse& response) {
  GAPLESS_ASSIGN_OR_RETURN(ForwardApi * forwarding, role_.forward_api());
  return forwarding->ListGaps(request, response);
}

absl::Status Admin::Coverage(const v1::CoverageRequest& request, v1::CoverageResponse& response,
                             const std::function<bool()>& is_cancelled) {
  return ListCoverage(runner_.store(), *replicator_.Status(), read_memory_, request, response,
                      is_cancelled);
}

absl::Status Admin::Query(const v1::QueryRequest& request, v1::QueryResponse& response) {
  return QuerySamples(runner_.store(), read_memory_, request, response);
}

absl::Status Admin::Verify(const v1::VerifyRequest& request, v1::VerifyResponse& response,
                           const std::function<bool()>& is_cancelled) {
  const VerifyContext context{runner_.store(), digests_, replicator_.board(),
                              runner_.housekeeper().limits().past_retention(),
                              /*keeps_samples=*/options_.replication.destination == nullptr};
  if (request.child().empty() && options_.kind == runtime::ServiceKind::kChild) {
    return absl::FailedPreconditionError(
        "a child has no copies to verify: make this call on a parent");
  }
  return admin::Verify(context, request, response, is_cancelled);
}

absl::Status Admin::EditCopy(const std::string& child,
                             const std::function<void(store::ChildStore&)>& edit) {
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, runner_.store().Write());
  GAPLESS_ASSIGN_OR_RETURN(store::ChildStore * child_store, FindCopy(transaction, child));
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  edit(*child_store);
  return transaction.Commit();
}

absl::Status Admin::Pause(const v1::PauseRequest& request, v1::PauseResponse& /*response*/) {
  return EditCopy(request.child(), [](store::ChildStore& child) {
    LogInfo("backfill paused", {{"child", child.name()}});
    replication::SetPaused(child, true);
  });
}

absl::Status Admin::Resume(const v1::ResumeRequest& request, v1::ResumeResponse& /*response*/) {
  return EditCopy(request.child(), [](store::ChildStore& child) {
    LogInfo("backfill resumed", {{"child", child.name()}});
    replication::SetPaused(child, false);
  });
}

absl::Status Admin::Skip(const v1::SkipRequest& request, v1::SkipResponse& response) {
  if (!request.receiver().empty()) {
    GAPLESS_ASSIGN_OR_RETURN(ForwardApi * forwarding, role_.forward_api());
    return forwarding->Skip(request, response);
  }
  GAPLESS_ASSIGN_OR_RETURN(const auto query, GetQuery(request));
  Millis skipped{0};
  GAPLESS_RETURN_IF_ERROR(EditCopy(request.child(), [&](store::ChildStore& child) {
    if (!query.selectors.empty()) return;
    skipped += replication::SkipAwaited(child, query.range);
    skipped += replication::SkipHeldBack(child, query.range);
  }));
  GAPLESS_RETURN_IF_ERROR(EditChosen(runner_.store(), query, &store::Summary::is_pending,
                                     [&](store::ChildStore& child, store::Part& part) {
                                       skipped += replication::Skip(child, part, query.range);
                                     }));
  response.set_skipped_chart_seconds(std::chrono::duration<double>(skipped).count());
  LogInfo("backlog skipped", {{"child", query.child}, {"chart_seconds", skipped.count() / 1000}});
  return absl::OkStatus();
}

absl::Status Admin::Resync(const v1::ResyncRequest& request, v1::ResyncResponse& /*response*/) {
  GAPLESS_ASSIGN_OR_RETURN(const auto query, GetQuery(request));
  const Retention retention = runner_.housekeeper().limits().past_retention();
  const auto kept_in = [&](const store::ChildStore& child, Millis kept) {
    return query.range.Intersect(
        {ExpiredUntil(child.store_state().retention_time, kept), kAllTime.before});
  };
  GAPLESS_RETURN_IF_ERROR(EditCopy(request.child(), [&](store::ChildStore& child) {
    LogInfo("resync asked for", {{"child", child.name()}});
    replication::Readmit(child, kept_in(child, retention.longest()));
  }));
  const auto overlaps = [&](const store::Summary& parts) {
    return parts.extent.Overlaps(query.range);
  };
  return EditChosen(
      runner_.store(), query, overlaps, [&](store::ChildStore& child, store::Part& part) {
        replication::Refetch(child, part,
                             kept_in(child, store::RetentionOf(child.name(), retention, part)));
      });
}

absl::Status Admin::CloseGaps(const v1::CloseGapsRequest& request,
                              v1::CloseGapsResponse& /*response*/) {
  GAPLESS_ASSIGN_OR_RETURN(const auto query, GetQuery(request));
  {
    GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, runner_.store().Write());
    GAPLESS_ASSIGN_OR_RETURN(store::ChildStore * child, FindChild(transaction, request.child()));
    GAPLESS_RETURN_IF_ERROR(transaction.writable());
    LogInfo("lost spans closed", {{"child", child->name()}});
    if (query.selectors.empty()) replication::CloseNamelessGaps(*child, query.range);
    GAPLESS_RETURN_IF_ERROR(transaction.Commit());
  }
  return EditChosen(runner_.store(), query, &store::Summary::has_gaps,
                    [&](store::ChildStore& child, store::Part& part) {
                      replication::CloseGaps(child, part, query.range);
                    });
}

absl::Status Admin::Resend(const v1::ResendRequest& request, v1::ResendResponse& response) {
  GAPLESS_ASSIGN_OR_RETURN(ForwardApi * forwarding, role_.forward_api());
  return forwarding->Resend(request, response);
}

absl::Status Admin::Forget(const v1::ForgetRequest& request, v1::ForgetResponse& response) {
  if (request.child().empty() == request.parent().empty()) {
    return absl::InvalidArgumentError("exactly one of child and parent is required");
  }
  if (options_.kind == runtime::ServiceKind::kChild && request.child() == options_.name) {
    return absl::FailedPreconditionError(
        "a child cannot forget itself: make this call on a parent");
  }
  return (request.child().empty() ? ForgetParent : ForgetChild)(
      runner_.store(), *replicator_.Status(), request, response);
}

absl::Status Admin::Delete(const v1::DeleteRequest& request, v1::DeleteResponse& response,
                           const std::function<bool()>& is_cancelled) {
  return admin::Delete(runner_, request, response, is_cancelled);
}

absl::Status Admin::Retire(const v1::RetireRequest& request, v1::RetireResponse& response) {
  return admin::Retire(runner_.store(), *replicator_.Status(), request, response);
}

absl::Status Admin::Purge(const v1::PurgeRequest& /*request*/, v1::PurgeResponse& response,
                          const std::function<bool()>& is_cancelled) {
  GAPLESS_ASSIGN_OR_RETURN(const uint64_t removed, runner_.housekeeper().Purge(is_cancelled));
  LogInfo("purged", {{"samples", removed}});
  response.set_removed_samples(removed);
  return absl::OkStatus();
}

absl::Status Admin::SetMetered(const v1::SetMeteredRequest& request,
                               v1::SetMeteredResponse& /*response*/) {
  if (options_.kind != runtime::ServiceKind::kChild) {
    return absl::FailedPreconditionError("only a child has a metered link: make this call there");
  }
  if (!request.has_metered()) return absl::InvalidArgumentError("metered is required");
  if (request.metered() && request.free()) {
    return absl::InvalidArgumentError("a link cannot be both metered and free");
  }
  using enum store::Metering;
  const store::Metering metering = request.metered() ? kOn : (request.free() ? kFree : kOff);
  const auto set = [metering](replication::Node& node) { return node.SetMetering(metering); };
  GAPLESS_RETURN_IF_ERROR(replicator_.Post(set).get());
  LogInfo(metering == kOn     ? "the link is metered"
          : metering == kFree ? "the link is free"
                              : "the link is not metered");
  // The protocol acts on it in its next step.
  GAPLESS_RETURN_IF_ERROR(
      replicator_.Post([](replication::Node& /*node*/) { return absl::OkStatus(); }).get());
  replicator_.switchboard().DialAtOnce();
  return absl::OkStatus();
}

absl::Status Admin::Backup(const v1::BackupRequest& request, v1::BackupResponse& response) {
  if (request.directory().empty()) return absl::InvalidArgumentError("directory is required");
  if (request.directory().find('\0') != std::string::npos) {
    return absl::InvalidArgumentError("directory contains a NUL byte");
  }
  std::error_code error;
  const fs::path data = fs::canonical(options_.data_directory, error);
  const fs::path target = fs::weakly_canonical(fs::absolute(request.directory(), error), error);
  if (error)
    return absl::InvalidArgumentError(Quoted(request.directory()) + ": " + error.message());
  if (std::ranges::mismatch(data, target).in1 == data.end()) {
    return absl::InvalidArgumentError("a backup cannot lie inside the data directory");
  }
  if (fs::exists(target, error))
    return absl::AlreadyExistsError(Quoted(target.string()) + " exists already");
  GAPLESS_RETURN_IF_ERROR(runner_.store().Backup(target));
  if (role_.sites != nullptr) GAPLESS_RETURN_IF_ERROR(role_.sites->AddToBackup(target));
  LogInfo("backup written", {{"directory", target.string()}});
  response.set_directory(target.string());
  response.set_bytes(TreeBytes(target));
  return absl::OkStatus();
}

absl::Status Admin::Enroll(const v1::EnrollRequest& request, v1::EnrollResponse& response) {
  GAPLESS_ASSIGN_OR_RETURN(SitesApi * sites, role_.sites_api());
  return sites->Enroll(request, response);
}

absl::Status Admin::Revoke(const v1::RevokeRequest& request, v1::RevokeResponse& response) {
  GAPLESS_ASSIGN_OR_RETURN(SitesApi * sites, role_.sites_api());
  return sites->Revoke(request, response);
}

absl::Status Admin::ListSites(const v1::ListSitesRequest& request,
                              v1::ListSitesResponse& response) {
  GAPLESS_ASSIGN_OR_RETURN(SitesApi * sites, role_.sites_api());
  return sites->List(request, response);
}

}  // namespace gapless::admin
