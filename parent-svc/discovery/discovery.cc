#include "parent-svc/discovery/discovery.h"

#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/kubernetes/in_cluster.h"
#include "common/kubernetes/watcher.h"
#include "parent-svc/discovery/children_file.h"
#include "parent-svc/discovery/dns_lookup.h"

namespace gapless::discovery {
namespace {

constexpr size_t kMaxDnsNames = 64;
constexpr size_t kMaxServices = 64;
constexpr Millis kFileInterval{500};
constexpr Millis kSlowLook = std::chrono::seconds(3);

}  // namespace

absl::Status CheckDiscovery(const DiscoveryOptions& options, const char* peers) {
  if (options.dns_names.size() > kMaxDnsNames) {
    return absl::InvalidArgumentError(
        absl::StrCat("--", peers, "-dns: the limit is ", kMaxDnsNames, " names"));
  }
  if (options.services.size() > kMaxServices) {
    return absl::InvalidArgumentError(
        absl::StrCat("--", peers, "-kubernetes: the limit is ", kMaxServices, " Services"));
  }
  if (options.file.empty()) return absl::OkStatus();
  const Finding finding = ReadChildrenFile(options.file);
  if (finding.addresses) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("--", peers, "-file: ", Quoted(options.file), ": ", finding.fault));
}

Discovery::Discovery(DiscoveryOptions options, SetTargets set_targets)
    : options_(std::move(options)), set_targets_(std::move(set_targets)) {}

Discovery::~Discovery() = default;

void Discovery::Start() {
  const MutexLock lock(mutex_);
  started_ = MonotonicNow();
  Publish();
  for (const HostPort& name : std::set(options_.dns_names.begin(), options_.dns_names.end())) {
    Add("dns:" + name.ToString(), options_.dns_interval, [name] { return LookUp(name); });
  }
  if (!options_.file.empty()) {
    // The name appears in GetStatus and in a label, which must be UTF-8. A path need not be.
    Add("file:" + (IsValidUtf8(options_.file) ? options_.file : Quoted(options_.file)),
        kFileInterval, [file = ChildrenFile(options_.file)]() mutable { return file.Look(); });
  }
  for (const auto& service : std::set(options_.services.begin(), options_.services.end())) {
    AddService(service);
  }
}

void Discovery::AddService(const KubernetesService& service) {
  const size_t index = sources_.size();
  WatchedSource& source =
      sources_.emplace_back(WatchedSource{.name = "kubernetes:" + service.ToString()});
  const absl::StatusOr<http::HttpEndpoint> server = kubernetes::InClusterServer();
  if (!server.ok()) {
    source.fault = MessageOf(server.status());
    source.has_answered = true;
    LogWarn("discovery cannot start", {{"source", source.name}, {"reason", source.fault}});
    return;
  }
  service_watchers_.push_back(std::make_unique<kubernetes::Watcher>(
      *server, service.Slices(), [this, index, service](const kubernetes::Watcher& watcher) {
        const auto [slices, fault] = watcher.Read();
        Finding finding =
            slices ? FindChildren(*slices, service, options_.name_template) : Finding();
        if (!fault.empty()) finding.fault = fault;
        Update(index, std::move(finding));
      }));
}

void Discovery::Add(std::string name, Millis pause, Watch::Look look) {
  watches_.push_back(std::make_unique<Watch>(
      pause, std::move(look),
      [this, index = sources_.size()](Finding finding) { Update(index, std::move(finding)); }));
  sources_.push_back({.name = std::move(name)});
}

void Discovery::Update(size_t index, Finding finding) {
  const MutexLock lock(mutex_);
  WatchedSource& source = sources_[index];
  if (!finding.fault.empty() && finding.fault != source.fault) {
    LogWarn(finding.addresses ? "discovery may lack addresses"
                              : "discovery failed; its last answer stays",
            {{"source", source.name}, {"reason", finding.fault}});
  }
  source.fault = std::move(finding.fault);
  source.has_answered = true;
  if (!finding.addresses || *finding.addresses == source.addresses) return;
  source.addresses = *std::move(finding.addresses);
  LogInfo("addresses discovered",
          {{"source", source.name}, {"addresses", source.addresses.size()}});
  Publish();
}

void Discovery::Publish() {
  NamedAddresses targets;
  for (const HostPort& address : options_.addresses) targets.try_emplace(address);
  for (const WatchedSource& source : sources_) {
    // A source that gives no name must not lift the confinement that another gives.
    for (const auto& [address, name] : source.addresses) {
      if (std::string& known = targets[address]; known.empty()) known = name;
    }
  }
  set_targets_(targets);
}

std::vector<DiscoveryStatus> Discovery::Status() const {
  const std::string slow = "no answer for over " + FormatDuration(kSlowLook);
  std::vector<DiscoveryStatus> statuses;
  std::vector<const Watch*> watches;
  {
    const MutexLock lock(mutex_);
    for (const WatchedSource& source : sources_) {
      const bool is_late = !source.has_answered && MonotonicNow() >= started_ + kSlowLook;
      statuses.push_back({source.name, source.addresses.size(), is_late ? slow : source.fault});
    }
    for (const auto& watch : watches_) watches.push_back(watch.get());
  }
  for (size_t i = 0; i < watches.size(); ++i) {
    if (watches[i]->waiting() >= kSlowLook) statuses[i].fault = slow;
  }
  return statuses;
}

}  // namespace gapless::discovery
