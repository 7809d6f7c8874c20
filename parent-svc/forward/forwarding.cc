#include "parent-svc/forward/forwarding.h"

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "common/admin/fields.h"
#include "common/store/store.h"
#include "parent-svc/forward/report.h"
#include "parent-svc/forward/sharing/courier.h"

namespace gapless::forward {
namespace {

using Forwarders = std::vector<std::unique_ptr<Forwarder>>;

// Retention would otherwise wait for ever for a receiver that is no longer configured. Its progress
// stays on the disk, in case it comes back.
absl::Status ReleaseOldReceivers(store::Store& store, const Forwarders& forwarders) {
  std::set<std::string_view> current;
  for (const auto& forwarder : forwarders) current.insert(forwarder->subscriber_name());
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store.Write());
  if (!transaction.writable().ok()) return absl::OkStatus();
  transaction.ForgetSubscribers([&](std::string_view subscriber) {
    return subscriber.starts_with(runtime::kForwardPrefix) && !current.contains(subscriber);
  });
  return transaction.Commit();
}

class AllReceivers final : public Forwarding {
 public:
  AllReceivers(server::Service& service, Forwarders forwarders)
      : service_(service), forwarders_(std::move(forwarders)) {}

  void Start() override {
    for (const auto& forwarder : forwarders_) forwarder->Start();
    std::vector<Forwarder*> sharing;
    for (const auto& forwarder : forwarders_) {
      if (forwarder->share() != nullptr) sharing.push_back(forwarder.get());
    }
    if (!sharing.empty()) courier_.emplace(service_.replicator(), std::move(sharing));
  }

  void Leave() override {
    if (courier_) courier_->Leave();
  }

  void AddMetrics(const runtime::ServiceStatus& status, metrics::MetricsPage& page) const override {
    for (const auto& forwarder : forwarders_) forward::AddMetrics(*forwarder, status, page);
  }

  void AddStatus(const runtime::ServiceStatus& status,
                 v1::GetStatusResponse& response) const override {
    for (const auto& forwarder : forwarders_)
      Describe(*forwarder, status, *response.add_forwards());
  }

  absl::Status ListGaps(const v1::ListForwardGapsRequest& request,
                        v1::ListForwardGapsResponse& response) override {
    GAPLESS_ASSIGN_OR_RETURN(const auto chosen, Choose(request.receiver()));
    return forward::ListGaps(chosen, request, response);
  }

  absl::Status Resend(const v1::ResendRequest& request, v1::ResendResponse& response) override {
    GAPLESS_ASSIGN_OR_RETURN(const uint64_t series, Apply(&Forwarder::Resend, request));
    response.set_series(series);
    return absl::OkStatus();
  }

  absl::Status Skip(const v1::SkipRequest& request, v1::SkipResponse& response) override {
    GAPLESS_ASSIGN_OR_RETURN(const uint64_t samples, Apply(&Forwarder::SkipSetAside, request));
    response.set_skipped_samples(samples);
    return absl::OkStatus();
  }

 private:
  // All of them for an empty `url`.
  absl::StatusOr<std::span<const std::unique_ptr<Forwarder>>> Choose(const std::string& url) const {
    if (url.empty()) return std::span(forwarders_);
    for (const auto& forwarder : forwarders_) {
      if (forwarder->url() == url) return std::span(&forwarder, 1);
    }
    return absl::NotFoundError("no receiver has the URL " + flags::QuotedSetting(url) +
                               "; GetStatus gives them under forwards");
  }

  absl::StatusOr<uint64_t> Apply(
      absl::StatusOr<uint64_t> (Forwarder::*command)(const query::Query&),
      const auto& request) const {
    if (request.child().empty()) return absl::InvalidArgumentError("child is required");
    GAPLESS_ASSIGN_OR_RETURN(const query::Query query, admin::GetQuery(request));
    GAPLESS_ASSIGN_OR_RETURN(const auto chosen, Choose(request.receiver()));
    if (chosen.empty()) return absl::FailedPreconditionError("this parent has no --forward");
    if (chosen.size() > 1) {
      return absl::InvalidArgumentError("receiver is required, as this parent has several");
    }
    return (*chosen.front().*command)(query);
  }

  server::Service& service_;
  const Forwarders forwarders_;
  std::optional<Courier> courier_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Forwarding>> Forwarding::Open(
    server::Service& service, std::span<const ReceiverOptions> receivers) {
  store::Store& store = service.runner().store();
  Forwarders forwarders;
  if (service.options().read_only)
    return std::make_unique<AllReceivers>(service, std::move(forwarders));
  std::map<std::string, size_t> ranks;
  std::set<std::string> described;
  for (ReceiverOptions receiver : receivers) {
    // Each of two that look alike would take the other's siblings for its own.
    receiver.sends_all =
        receiver.sends_all || !described.insert(DescribeReceiver(receiver, "")).second;
    GAPLESS_ASSIGN_OR_RETURN(
        forwarders.emplace_back(),
        Forwarder::Open(service.options(), service.runner(), service.replicator(), receiver,
                        ranks[receiver.endpoint.Redacted()]++));
  }
  GAPLESS_RETURN_IF_ERROR(ReleaseOldReceivers(store, forwarders));
  return std::make_unique<AllReceivers>(service, std::move(forwarders));
}

}  // namespace gapless::forward
