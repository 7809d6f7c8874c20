#include "common/access/access.h"

#include <utility>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace gapless::access {
namespace {

constexpr const char* kCertFlag = "tls-cert";
constexpr const char* kCaFlag = "tls-ca";
constexpr const char* kEnrolmentFlag = "enrolment";

template <typename T>
absl::Status Replace(std::shared_ptr<const T>& field, absl::StatusOr<T> parsed) {
  if (!parsed.ok()) return parsed.status();
  field = std::make_shared<const T>(*std::move(parsed));
  return absl::OkStatus();
}

absl::Status LoadIdentity(const std::string& chain, const std::string& key, Policy& policy) {
  GAPLESS_ASSIGN_OR_RETURN(Identity identity, Identity::Parse(chain, key));
  // A certificate that has expired, or is not valid yet, is better than none. But it must not
  // replace a certificate that works.
  if (policy.identity && policy.identity->validity.Check(WallNow()).ok()) {
    GAPLESS_RETURN_IF_ERROR(identity.validity.Check(WallNow()));
  }
  policy.identity = std::make_shared<const Identity>(std::move(identity));
  return absl::OkStatus();
}

absl::Status LoadEnrolment(const std::string& text, Policy& policy) {
  GAPLESS_ASSIGN_OR_RETURN(Enrolment enrolment, Enrolment::Parse(text));
  if (policy.enrolment && enrolment.name != policy.enrolment->name) {
    return absl::InvalidArgumentError(absl::StrCat("it is now for the site ",
                                                   Quoted(enrolment.name),
                                                   ", and a change of name takes a restart"));
  }
  if (policy.enrolment && enrolment.parents != policy.enrolment->parents) {
    LogWarn("--enrolment has other parents, which takes a restart");
  }
  policy.enrolment = std::make_shared<const Enrolment>(std::move(enrolment));
  return absl::OkStatus();
}

// The files that `options` names. Loading one replaces its field of `policy`.
std::vector<WatchedFiles> FilesThatFill(Policy& policy, const AccessOptions& options) {
  using Texts = std::vector<std::string>;
  std::vector<WatchedFiles> all;
  const auto watch = [&all](std::vector<WatchedFiles::File> files, WatchedFiles::Load load) {
    if (!files.front().path.empty()) all.emplace_back(std::move(files), std::move(load));
  };
  watch({{kCertFlag, options.cert_file}, {"tls-key", options.key_file}},
        [&policy](const Texts& texts) { return LoadIdentity(texts[0], texts[1], policy); });
  // An operator revokes an authority or a credential by deleting it from its file. A mistake
  // elsewhere in the file must not undo that, so these two files take effect even with a fault.
  watch({{kCaFlag, options.ca_file}}, [&policy](const Texts& texts) {
    const absl::Status status = Replace(policy.authorities, Authorities::Parse(texts[0]));
    return status.ok() ? policy.authorities->fault() : status;
  });
  watch({{"token-file", options.token_file}}, [&policy](const Texts& texts) {
    policy.credentials =
        std::make_shared<const Credentials>(Credentials::Parse(texts[0], policy.credentials.get()));
    return policy.credentials->fault();
  });
  watch({{"peer-token-file", options.peer_token_file}}, [&policy](const Texts& texts) {
    return Replace(policy.peer_token, ParsePeerToken(texts[0]));
  });
  watch({{kEnrolmentFlag, options.enrolment_file}},
        [&policy](const Texts& texts) { return LoadEnrolment(texts[0], policy); });
  return all;
}

absl::Status CheckValidNow(const Policy& policy, const std::string& flag) {
  absl::Status status;
  if (flag == kCertFlag) status = policy.identity->validity.Check(WallNow());
  if (flag == kCaFlag) status = policy.authorities->validity().Check(WallNow());
  if (flag == kEnrolmentFlag) status = policy.enrolment->authorities.validity().Check(WallNow());
  if (status.ok()) return status;
  return {status.code(), absl::StrCat("--", flag, ": ", status.message())};
}

// Each peer sees our peer token. If --token-file lists that token too, a peer can use it on us.
void WarnIfPeersGainRights(const Policy& policy) {
  if (!policy.peer_token || !policy.credentials || !policy.credentials->bare_token().empty())
    return;
  const std::vector<Grant> grants = policy.credentials->OfToken(*policy.peer_token);
  if (grants.empty()) return;
  LogWarn("every peer is shown a token that has rights here",
          {{"remedy", absl::StrCat("give --peer-token-file another token than that on line ",
                                   grants.front().line, " of --token-file")}});
}

}  // namespace

Access::Access(AccessOptions options, std::string own_child)
    : options_(std::move(options)), own_child_(std::move(own_child)) {}

absl::StatusOr<std::unique_ptr<Access>> Access::Open(AccessOptions options, std::string own_child) {
  std::unique_ptr<Access> access(new Access(std::move(options), std::move(own_child)));
  const MutexLock lock(access->reload_mutex_);
  access->files_ = FilesThatFill(access->next_, access->options_);
  for (WatchedFiles& files : access->files_) {
    files.LoadNow();
    GAPLESS_RETURN_IF_ERROR(files.fault());
  }
  WarnIfPeersGainRights(access->next_);
  access->Publish();
  access->NoteFaults();
  return access;
}

bool Access::has_files() const {
  const MutexLock lock(reload_mutex_);
  return !files_.empty();
}

void Access::UseSiteKeys(std::shared_ptr<SiteKeys> keys) {
  const MutexLock lock(reload_mutex_);
  next_.site_keys = std::move(keys);
  Publish();
}

void Access::Reload() { ReloadBy(&WatchedFiles::Poll); }
void Access::ReloadNow() { ReloadBy(&WatchedFiles::LoadNow); }

void Access::ReloadBy(void (WatchedFiles::*load)()) {
  const MutexLock lock(reload_mutex_);
  std::vector<std::string> changed;
  for (WatchedFiles& files : files_) {
    const Policy before = next_;
    (files.*load)();
    if (next_ != before) changed.push_back("--" + files.flag());
  }
  if (!changed.empty()) {
    WarnIfPeersGainRights(next_);
    Publish();
  }
  NoteFaults();
  for (const std::string& flag : changed) {
    LogInfo("reloaded", {{"flag", flag}, {"generation", generation()}});
  }
}

void Access::Publish() {
  if (next_.identity) {
    // This cannot fail: Identity::Parse has already made a context from the same identity.
    next_.http_context = MakeTlsContext(*next_.identity, next_.authorities.get()).value();
  }
  const MutexLock lock(mutex_);
  policy_ = std::make_shared<const Policy>(next_);
  ++generation_;
}

void Access::NoteFaults() {
  for (const WatchedFiles& files : files_) {
    const bool is_loaded = files.fault().ok();
    const absl::Status fault = is_loaded ? CheckValidNow(next_, files.flag()) : files.fault();
    {
      const MutexLock lock(mutex_);
      if (std::exchange(faults_[files.flag()], fault) == fault || fault.ok()) continue;
    }
    LogError(is_loaded ? "a certificate is not valid now, so peers may fail to connect"
                       : "cannot reload a file in full",
             {{"reason", fault}});
  }
}

std::shared_ptr<const Policy> Access::policy() const {
  const MutexLock lock(mutex_);
  return policy_;
}

std::map<std::string, absl::Status> Access::faults() const {
  const MutexLock lock(mutex_);
  return faults_;
}

absl::StatusOr<std::string> Access::Authorize(const Proof& proof, Right right) const {
  return policy()->Authorize(proof, right, WallNow());
}

absl::Status Access::CheckScope(const std::string& only_child, const std::string& child) const {
  if (only_child.empty() || only_child == (child.empty() ? own_child_ : child)) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(absl::StrCat(
      "the credential is bound to the child ", Quoted(only_child), ", and this call is about ",
      child.empty() ? "the whole service" : "another", ": show one without child="));
}

}  // namespace gapless::access
