#include "common/transport/switchboard.h"

#include <algorithm>

#include "common/base/log.h"

namespace gapless::transport {
namespace {

using std::chrono::seconds;

constexpr Millis kTick{200};
constexpr Millis kTickWhileStopping{10};

// A resumed TLS session may be what was refused. Calls that are this rare can afford a new one.
constexpr Millis kPauseBeforeFullHandshake = std::chrono::minutes(10);

// A dial takes 2 ms over TLS, with the lock held, so a fleet that is down could starve the rest.
constexpr Millis kDialTime{25};
constexpr Millis kDialRest{50};
// After a reload, a fleet's certificates are verified again over several ticks.
constexpr Millis kReviewTimePerTick{50};

}  // namespace

Switchboard::Switchboard(Inbox& inbox, size_t buffer_bytes)
    : inbox_(inbox), buffer_bytes_(buffer_bytes), thread_([this] { Run(); }) {}

Switchboard::~Switchboard() { Stop(); }

void Switchboard::DialWith(const access::Access& access) {
  const MutexLock lock(mutex_);
  access_ = &access;
}

void Switchboard::SetTargets(Call call, const std::map<HostPort, std::string>& wanted) {
  const MutexLock lock(mutex_);
  if (is_stopping_) return;
  for (auto it = targets_.begin(); it != targets_.end();) {
    auto& [callee, target] = *it;
    const auto kept = wanted.find(callee.second);
    if (callee.first != call || (kept != wanted.end() && kept->second == target.only_child)) {
      ++it;
      continue;
    }
    Retire(target);
    if (target.pipe)
      target.pipe->Close({replication::DisconnectReason::kShutdown, "no longer a target"});
    it = targets_.erase(it);
  }
  for (const auto& [address, only_child] : wanted) {
    targets_[{call, address}].only_child = only_child;
  }
  changed_.NotifyOne();
}

std::vector<TargetStatus> Switchboard::Targets() const {
  const MutexLock lock(mutex_);
  std::vector<TargetStatus> statuses;
  statuses.reserve(targets_.size());
  for (const auto& [callee, target] : targets_) {
    if (target.last_error.ends_with(replication::kOwnAddress) && !target.pipe) continue;
    statuses.push_back({callee.second, callee.first == Call::kMend,
                        target.pipe && target.pipe->has_heard(), target.last_error});
  }
  return statuses;
}

void Switchboard::DialNothingUntil(Instant until) {
  const MutexLock lock(mutex_);
  held_until_ = until;
}

void Switchboard::DialAtOnce() {
  const MutexLock lock(mutex_);
  for (auto& [callee, target] : targets_) {
    // A stream may be ending just now.
    target.skips_pause = target.pipe != nullptr;
    if (!target.pipe) target.dial_at = MonotonicNow();
  }
}

bool Switchboard::Adopt(const MakePipe& make) {
  const MutexLock lock(mutex_);
  if (is_stopping_ || pipes_.size() >= kMaxStreams) return false;
  const replication::StreamId id{next_id_++};
  pipes_[id] = make(id, inbox_, buffer_bytes_);
  return true;
}

std::shared_ptr<Pipe> Switchboard::Find(replication::StreamId stream) const {
  const MutexLock lock(mutex_);
  const auto it = pipes_.find(stream);
  return it == pipes_.end() ? nullptr : it->second;
}

void Switchboard::Send(replication::StreamId stream, replication::Message message) {
  if (const auto pipe = Find(stream)) pipe->Send(std::move(message));
}

void Switchboard::Close(replication::StreamId stream, const replication::Disconnect& why) {
  if (const auto pipe = Find(stream)) pipe->Close(why);
}

void Switchboard::Resume(replication::StreamId stream) {
  if (const auto pipe = Find(stream)) pipe->Resume();
}

void Switchboard::Stop() {
  {
    const MutexLock lock(mutex_);
    is_stopping_ = true;
    for (auto& [callee, target] : targets_) Retire(target);
    targets_.clear();
    for (const auto& [id, pipe] : pipes_)
      pipe->Close({replication::DisconnectReason::kShutdown, "stopping"});
  }
  changed_.NotifyOne();
  if (thread_.joinable()) thread_.join();
}

void Switchboard::Run() {
  while (true) {
    // Destroyed after the lock is released. Closing a channel may wait for gRPC's threads, which
    // may be waiting for the lock in Adopt.
    std::vector<std::shared_ptr<Pipe>> ended;
    const MutexLock lock(mutex_);
    if (is_stopping_ && pipes_.empty() && retired_.empty()) return;
    const Instant now = MonotonicNow();
    ended = TickPipes(now);
    for (auto& [callee, target] : targets_) NoteOutcome(callee.second, target, now);
    ReviewCredentials(now);
    const Millis tick = now < held_until_ || DialDue() ? kTick : kDialRest;
    if (!ended.empty()) continue;
    changed_.WaitUntil(mutex_, MonotonicNow() + (is_stopping_ ? kTickWhileStopping : tick));
  }
}

std::vector<std::shared_ptr<Pipe>> Switchboard::TickPipes(Instant now) {
  std::vector<std::shared_ptr<Pipe>> ended = std::exchange(retired_, {});
  SocketTraffic traffic;
  const bool reviews_traffic = now >= next_traffic_review_;
  if (reviews_traffic) next_traffic_review_ = now + seconds(1);
  std::erase_if(pipes_, [&](const auto& entry) {
    if (reviews_traffic) entry.second->ReviewTraffic(traffic, now);
    entry.second->Tick(now);
    if (MonotonicNow() < now + kReviewTimePerTick) entry.second->ReviewPermit();
    const bool has_ended = entry.second->outcome().has_value();
    if (counts_link_bytes_ && (reviews_traffic || has_ended)) {
      link_bytes_ += entry.second->TakeLinkBytes(traffic);
    }
    if (has_ended) ended.push_back(entry.second);
    return has_ended;
  });
  return ended;
}

void Switchboard::NoteOutcome(const HostPort& address, Target& target, Instant now) {
  if (const auto outcome = target.pipe ? target.pipe->outcome() : std::nullopt) {
    if (outcome->reach != Reach::kPeer) {
      LogWarn("cannot connect", {{"address", address.ToString()}, {"reason", outcome->why.detail}});
    }
    if (target.pipe->MayCallAgain()) target.refused = target.pipe;
    target.pipe.reset();
    // A proxy that closes each connection makes no call cheap.
    const Reach reach =
        target.refused && !target.has_lost_connection ? Reach::kOpenConnection : outcome->reach;
    target.last_error = outcome->why.detail;
    target.dial_at = now + target.redial.PauseAfter(outcome->why, reach, target.dial_at, now,
                                                    std::uniform_real_distribution()(random_));
    if (std::exchange(target.skips_pause, false)) target.dial_at = now;
    if (target.redial.is_refused() && target.dial_at >= now + kPauseBeforeFullHandshake)
      target.sessions = {};
  }
}

void Switchboard::Retire(Target& target) {
  if (target.refused) retired_.push_back(std::move(target.refused));
}

// A changed file may end a refusal, and no session may outlive the certificate that it proved.
void Switchboard::ReviewCredentials(Instant now) {
  if (targets_.empty() || access_->policy() == policy_) return;
  policy_ = access_->policy();
  for (auto& [callee, target] : targets_) {
    target.sessions = {};
    Retire(target);
    if (!target.redial.is_refused()) continue;
    target.redial = {};
    if (!target.pipe) target.dial_at = now;
  }
}

bool Switchboard::DialDue() {
  const Instant began = MonotonicNow();
  if (began < dial_from_) return false;
  std::vector<std::pair<const Callee, Target>*> due;
  for (auto& entry : targets_) {
    if (!entry.second.pipe && entry.second.dial_at <= began) due.push_back(&entry);
  }
  std::ranges::sort(due, {}, [](const auto* entry) { return entry->second.dial_at; });
  for (auto* entry : due) {
    auto& [callee, target] = *entry;
    target.has_lost_connection = target.refused && !target.refused->MayCallAgain();
    if (target.has_lost_connection) Retire(target);
    const auto pipe = ClientPipe::Create(replication::StreamId{next_id_++}, inbox_, buffer_bytes_,
                                         callee.second, target.only_child, callee.first, *access_,
                                         target.sessions, target.refused.get());
    Retire(target);
    pipes_[pipe->id()] = target.pipe = pipe;
    pipe->Dial();
    target.dial_at = MonotonicNow();
    if (target.dial_at < began + kDialTime) continue;
    dial_from_ = target.dial_at + kDialRest;
    return false;
  }
  return true;
}

}  // namespace gapless::transport
