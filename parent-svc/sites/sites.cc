#include "parent-svc/sites/sites.h"

#include <algorithm>
#include <array>
#include <random>
#include <set>
#include <thread>
#include <utility>

#include "absl/strings/escaping.h"
#include "common/admin/list_page.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "parent-svc/sites/exchange.h"
#include "parent-svc/sites/registry.h"

namespace gapless::sites {
namespace {

constexpr const char* kFileName = "sites";
constexpr Millis kRoundPause{250};
// A stop waits for the call, and has 4.5 s in all.
constexpr Millis kWaitForSiblings = std::chrono::seconds(3);
constexpr int kMaxListedSites = 1000;

v1::SiteState StateOf(const v1::SiteKey& key) {
  if (key.revoked() != 0) return v1::SITE_STATE_REVOKED;
  return key.joined() != 0 ? v1::SITE_STATE_JOINED : v1::SITE_STATE_WAITING;
}

void PutSite(const v1::SiteKey& key, v1::Site& site) {
  site.set_child(key.child());
  site.set_state(StateOf(key));
  site.set_key(absl::BytesToHexString(key.hash()));
  admin::PutTime(FromUnixMillis(key.enrolled()), *site.mutable_enrolled());
  if (key.joined() != 0) admin::PutTime(FromUnixMillis(key.joined()), *site.mutable_joined());
  if (key.revoked() != 0) admin::PutTime(FromUnixMillis(key.revoked()), *site.mutable_revoked());
}

uint64_t RandomRun() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>(1)(random);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Sites>> Sites::Open(server::Service& service,
                                                   access::Access& access) {
  GAPLESS_ASSIGN_OR_RETURN(
      const std::shared_ptr<Registry> registry,
      Registry::Open({.file = std::filesystem::path(service.options().data_directory) / kFileName,
                      .clock = WallNow,
                      .on_revocation = [&access] { access.ReviewPermits(); }}));
  if (!registry->fault().ok()) LogError("some sites are lost", {{"reason", registry->fault()}});
  access.UseSiteKeys(registry);
  return std::unique_ptr<Sites>(new Sites(service, registry));
}

Sites::Sites(server::Service& service, std::shared_ptr<Registry> registry)
    : service_(service),
      registry_(std::move(registry)),
      exchange_(std::make_unique<Exchange>(*registry_, RandomRun())) {
  PostWaiting();
  if (!service_.options().read_only) thread_.emplace(kRoundPause, [this] { Round(); });
}

Sites::~Sites() {
  thread_.reset();
  if (!service_.options().read_only) registry_->Save().IgnoreError();
}

// For the warnings of queries.
void Sites::PostWaiting() {
  const MutexLock lock(mutex_);
  const uint64_t change = registry_->last_change();
  if (std::exchange(posted_change_, change) == change) return;
  std::vector<std::string> names;
  registry_->VisitSites("", [&](const v1::SiteKey& key) {
    if (StateOf(key) == v1::SITE_STATE_WAITING &&
        service_.options().replication.shard.Owns(key.child()))
      names.push_back(key.child());
    return true;
  });
  service_.replicator().board().SetWaitingSites(std::move(names));
}

void Sites::Round() {
  PostWaiting();
  // A failure shows as the registry's fault.
  if (!service_.options().replication.has_siblings) return registry_->Save().IgnoreError();
  // Sending notes also takes those that have come meanwhile, which may call for more.
  std::vector<replication::Note> notes;
  do {
    notes = service_.replicator().ExchangeNotes(v1::Note::TOPIC_SITES, notes);
    const MutexLock lock(mutex_);
    notes = exchange_->Step(notes, MonotonicNow());
  } while (!notes.empty());
}

absl::Status Sites::CheckMayEdit(const std::string& child) const {
  if (child.empty()) return absl::InvalidArgumentError("child is required");
  if (!service_.options().read_only) return absl::OkStatus();
  return absl::FailedPreconditionError("the service runs with --read-only");
}

absl::Status Sites::Enroll(const v1::EnrollRequest& request, v1::EnrollResponse& response) {
  GAPLESS_RETURN_IF_ERROR(CheckMayEdit(request.child()));
  if (service_.options().access.cert_file.empty()) {
    return absl::FailedPreconditionError(
        "a site proves itself in a TLS handshake: give this parent --tls-cert and --tls-key");
  }
  const std::optional<std::string> hash = access::SiteKeyHash(request.certificate());
  if (!hash) {
    return absl::InvalidArgumentError(absl::StrCat(
        "certificate: expected one in PEM, with the subject CN=", access::kSiteSubject));
  }
  GAPLESS_ASSIGN_OR_RETURN(const v1::SiteKey key,
                           registry_->Enroll(request.child(), *hash, request.replace()));
  PutSite(key, *response.mutable_site());
  LogInfo("site enrolled", {{"child", request.child()}, {"key", response.site().key()}});
  PostWaiting();
  thread_.value().Wake();
  return absl::OkStatus();
}

absl::Status Sites::Revoke(const v1::RevokeRequest& request, v1::RevokeResponse& response) {
  GAPLESS_RETURN_IF_ERROR(CheckMayEdit(request.child()));
  GAPLESS_ASSIGN_OR_RETURN(const v1::SiteKey key, registry_->Revoke(request.child()));
  PutSite(key, *response.mutable_site());
  LogInfo("site revoked", {{"child", request.child()}, {"key", response.site().key()}});
  PostWaiting();
  thread_.value().Wake();

  const uint64_t change = registry_->last_change();
  const Instant deadline = MonotonicNow() + kWaitForSiblings;
  std::vector<std::string> lacking = SiblingsThatLack(change);
  for (; !lacking.empty() && MonotonicNow() < deadline; lacking = SiblingsThatLack(change)) {
    std::this_thread::sleep_for(kRoundPause);
  }
  response.mutable_uninformed_siblings()->Add(lacking.begin(), lacking.end());
  return absl::OkStatus();
}

std::vector<std::string> Sites::SiblingsThatLack(uint64_t change) {
  std::set<std::string> unnamed;  // The addresses at which no sibling has answered.
  for (const transport::TargetStatus& target : service_.replicator().switchboard().Targets()) {
    if (target.is_sibling && !target.connected) unnamed.insert(target.address.ToString());
  }
  const auto status = service_.replicator().Status();
  std::vector<std::string> lacking;
  const MutexLock lock(mutex_);
  for (const replication::SiblingStatus& sibling : status->siblings) {
    unnamed.erase(sibling.address);
    if (!exchange_->HasSaved(sibling.name, change)) lacking.push_back(sibling.name);
  }
  lacking.insert(lacking.end(), unnamed.begin(), unnamed.end());
  return lacking;
}

absl::Status Sites::List(const v1::ListSitesRequest& request, v1::ListSitesResponse& response) {
  GAPLESS_ASSIGN_OR_RETURN(const query::ScanPosition from,
                           admin::FromPageToken(request.page_token()));
  admin::Page page(request.page_size());
  registry_->VisitSites(std::max(from.child, request.child()), [&](const v1::SiteKey& key) {
    if (!request.child().empty() && key.child() != request.child()) return false;
    if (page.is_full()) {
      response.set_next_page_token(admin::ToPageToken({key.child()}));
      return false;
    }
    PutSite(key, *response.add_sites());
    page.Count(*response.sites().rbegin());
    return true;
  });
  return absl::OkStatus();
}

absl::Status Sites::AddToBackup(const std::filesystem::path& directory) {
  return registry_->CopyTo(directory / kFileName);
}

void Sites::AddStatus(v1::GetStatusResponse& response) const {
  registry_->VisitSites("", [&](const v1::SiteKey& key) {
    v1::SitesStatus& status = *response.mutable_sites();
    if (StateOf(key) == v1::SITE_STATE_REVOKED) {
      status.set_revoked(status.revoked() + 1);
    } else if (StateOf(key) == v1::SITE_STATE_JOINED) {
      status.set_joined(status.joined() + 1);
    } else {
      status.set_waiting(status.waiting() + 1);
      if (status.waiting_sites_size() < kMaxListedSites) PutSite(key, *status.add_waiting_sites());
    }
    return true;
  });
  if (const absl::Status fault = registry_->fault(); !fault.ok()) {
    response.mutable_sites()->set_fault(MessageOf(fault));
  }
}

void Sites::AddMetrics(metrics::MetricsPage& page) const {
  std::array<size_t, v1::SiteState_ARRAYSIZE> counts{};
  registry_->VisitSites("", [&](const v1::SiteKey& key) {
    ++counts.at(StateOf(key));
    if (StateOf(key) != v1::SITE_STATE_WAITING) return true;
    page.Add("gapless_site_waiting_since_timestamp_seconds",
             "When a site was enrolled that has never connected.", {{"child", key.child()}},
             static_cast<double>(key.enrolled()) / 1000);
    return true;
  });
  for (const auto& [state, name] : {std::pair(v1::SITE_STATE_WAITING, "waiting"),
                                    {v1::SITE_STATE_JOINED, "joined"},
                                    {v1::SITE_STATE_REVOKED, "revoked"}}) {
    page.Add("gapless_sites", "Enrolled sites, by their state.", {{"state", name}},
             counts.at(state));
  }
  page.Add("gapless_sites_file_ok", "0 while the list of sites is damaged or cannot be saved.", {},
           registry_->fault().ok());
}

}  // namespace gapless::sites
