#include "common/runtime/replicator.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"

namespace gapless::runtime {
namespace {

constexpr Millis kStatusPatience{500};
constexpr Millis kRemovalPause = std::chrono::seconds(1);
constexpr Millis kRoomPause{2};
constexpr Millis kContactTolerance = std::chrono::minutes(1);

// A commit wakes the protocol's thread, unless that thread made the commit.
thread_local bool is_protocol_thread = false;

replication::ReplicationConfig ConfigOf(const ServiceOptions& options) {
  replication::ReplicationConfig config = options.replication;
  config.offers_all_children = options.kind == ServiceKind::kParent;
  // One commit must stay small beside the disk cap, which is enforced between commits.
  if (const size_t share = options.max_disk_bytes / 16; share != 0) {
    const size_t budget = config.backfill_bytes_in_flight;
    config.backfill_bytes_in_flight = budget == 0 ? share : std::min(budget, share);
  }
  config.max_series_per_child = options.max_series;
  if (config.destination != nullptr) config.has_siblings = false;
  return config;
}

// A synced write costs about as much as a thousand samples, so a fleet's batches wait to share one.
Millis GatheringTime(size_t streams) {
  constexpr size_t kStreamsPerMilli = 4;
  constexpr size_t kMaxMillis = 50;
  return Millis(std::min(streams / kStreamsPerMilli, kMaxMillis));
}

absl::Status Stopping() { return absl::UnavailableError("the service is stopping"); }

replication::Disconnect Shutdown() {
  return {replication::DisconnectReason::kShutdown, MessageOf(Stopping())};
}

std::shared_ptr<const ServiceStatus> SnapshotStatus(replication::Node& node) {
  ServiceStatus status{node.Status()};
  const auto forwards =
      std::ranges::stable_partition(status.parents, [](const replication::ChannelStatus& channel) {
        return !channel.counters.peer.starts_with(kForwardPrefix);
      });
  std::ranges::move(forwards, std::back_inserter(status.forwards));
  status.parents.erase(forwards.begin(), forwards.end());
  return std::make_shared<const ServiceStatus>(std::move(status));
}

}  // namespace

Replicator::Replicator(StoreRunner& runner, const ServiceOptions& options,
                       DigestHandler handle_digest)
    : runner_(runner),
      handle_digest_(std::move(handle_digest)),
      switchboard_(inbox_, options.replication.buffer_bytes),
      node_(runner.store(), ConfigOf(options), *this) {
  if (options.replication.link.budget.bytes != 0) {
    switchboard_.CountLinkBytes();
    switchboard_.DialNothingUntil(Instant::max());
  }
  PostUnanswered();
  status_ = SnapshotStatus(node_);
  runner.store().OnChange([this] {
    if (!is_protocol_thread) inbox_.Wake();
  });
  thread_ = std::thread([this] { Run(); });
}

Replicator::~Replicator() {
  Stop();
  runner_.store().OnChange(nullptr);
}

void Replicator::Stop() {
  {
    const MutexLock lock(mutex_);
    is_stopping_ = true;
    for (const auto& stream : local_streams_) stream->Close(Shutdown());
  }
  inbox_.Wake();
  if (!thread_.joinable()) return;
  thread_.join();
  switchboard_.Stop();
  // What a stream has cost is known only after its end, and the budget must not forget it.
  if (switchboard_.link_bytes() > 0) node_.Step({});
}

// While the disk cap is being enforced, the streams that bring a backlog wait, and the others go
// on.
bool Replicator::PutBackWhatLacksRoom(std::vector<replication::StreamEvent>& events) {
  if (!runner_.housekeeper().NeedsRoom()) return false;
  absl::flat_hash_map<replication::StreamId, size_t> bytes;
  for (const replication::StreamEvent& event : events) {
    if (const auto* received = std::get_if<replication::MessageReceived>(&event.what))
      bytes[event.stream] += received->bytes;
  }
  absl::erase_if(bytes, [&](const auto& entry) { return runner_.HasRoomFor(entry.second); });
  const auto waiting = std::ranges::stable_partition(
      events, [&](const replication::StreamEvent& event) { return !bytes.contains(event.stream); });
  inbox_.PutBack(
      {std::make_move_iterator(waiting.begin()), std::make_move_iterator(waiting.end())});
  events.erase(waiting.begin(), waiting.end());
  return !bytes.empty();
}

void Replicator::Run() {
  is_protocol_thread = true;
  std::optional<Instant> wake_at = Instant();
  Instant gather_until;
  Instant next_removal;
  std::optional<Instant> closed_until = Instant::max();
  for (bool is_stopping = false; !is_stopping;) {
    std::vector<replication::StreamEvent> events = inbox_.Drain(wake_at, gather_until);
    gather_until = Now() + GatheringTime(node_.stream_count());
    if (PutBackWhatLacksRoom(events)) gather_until = std::max(gather_until, Now() + kRoomPause);
    for (const replication::StreamEvent& event : events) {
      if (std::holds_alternative<replication::MessageReceived>(event.what))
        switchboard_.Resume(event.stream);
    }
    std::vector<Task> tasks;
    {
      const MutexLock lock(mutex_);
      tasks.swap(tasks_);
      is_stopping = is_stopping_;
    }
    const maintenance::RememberedLimits limits = runner_.housekeeper().limits();
    node_.SetRetention(limits.in_force.retention, limits.past_retention());
    if (Now() >= next_removal) {
      // Their failures show in the store's stats.
      node_.RemoveDeparted().IgnoreError();
      node_.SaveContacts(kContactTolerance).IgnoreError();
      PostUnanswered();
      next_removal = Now() + kRemovalPause;
    }
    wake_at = replication::Earlier(node_.Step(events), next_removal);
    if (const auto until = node_.link_closed_until(); std::exchange(closed_until, until) != until) {
      switchboard_.DialNothingUntil(until.value_or(Instant()));
    }
    for (Task& task : tasks) task.done.set_value(task.run(node_));
  }
  node_.SaveContacts(Millis(0)).IgnoreError();
  node_.EndAll(Shutdown());
}

std::future<absl::Status> Replicator::Post(std::function<absl::Status(replication::Node&)> task) {
  std::promise<absl::Status> done;
  std::future<absl::Status> result = done.get_future();
  const MutexLock lock(mutex_);
  if (is_stopping_) {
    done.set_value(Stopping());
  } else {
    tasks_.push_back({std::move(task), std::move(done)});
    inbox_.Wake();
  }
  return result;
}

std::vector<replication::Note> Replicator::ExchangeNotes(replication::NoteTopic topic,
                                                         std::span<const replication::Note> notes) {
  std::vector<replication::Note> arrived;
  Post([&](replication::Node& node) {
    arrived = node.ExchangeNotes(topic, notes);
    return absl::OkStatus();
  }).wait();
  return arrived;
}

std::shared_ptr<const ServiceStatus> Replicator::Status() {
  std::shared_future<absl::Status> refreshed;
  {
    const MutexLock lock(status_mutex_);
    // Callers share a request that has not begun, so that they cannot pile up behind a stalled
    // disk.
    if (!status_refreshed_.valid())
      status_refreshed_ = Post([this](replication::Node& node) { return RefreshStatus(node); });
    refreshed = status_refreshed_;
  }
  refreshed.wait_for(kStatusPatience);
  const MutexLock lock(status_mutex_);
  return status_;
}

absl::Status Replicator::RefreshStatus(replication::Node& node) {
  {
    const MutexLock lock(status_mutex_);
    status_refreshed_ = {};
  }
  PostUnanswered();  // So that no query lags behind what a status has shown.
  auto status = SnapshotStatus(node);
  const MutexLock lock(status_mutex_);
  status_ = std::move(status);
  return absl::OkStatus();
}

void Replicator::SetTargets(transport::Call call, const std::map<HostPort, std::string>& wanted) {
  switchboard_.SetTargets(call, wanted);
  Post([this, call](replication::Node& /*node*/) {
    knows_siblings_ |= call == transport::Call::kMend;
    PostUnanswered();
    return absl::OkStatus();
  });
}

void Replicator::PostUnanswered() {
  std::vector<std::string> unanswered;
  std::vector<std::string> siblings;
  for (const transport::TargetStatus& target : switchboard_.Targets()) {
    if (target.is_sibling) {
      siblings.push_back(target.address.ToString());
    } else if (!target.connected) {
      unanswered.push_back(target.address.ToString());
    }
  }
  node_.NoteUnanswered(std::move(unanswered));
  // A failure shows in the store's stats.
  node_.NoteSiblings(knows_siblings_ ? std::optional(siblings) : std::nullopt).IgnoreError();
}

Instant Replicator::Now() { return MonotonicNow(); }

Time Replicator::WallClock() { return WallNow(); }

std::shared_ptr<const LocalStream> Replicator::ReceiveFrom(Replicator& sender) {
  const auto stream = std::make_shared<LocalStream>(sender.inbox_, inbox_);
  Keep(stream);
  sender.Keep(stream);
  stream->Open();
  return stream;
}

void Replicator::Keep(const std::shared_ptr<LocalStream>& stream) {
  const MutexLock lock(mutex_);
  std::erase_if(local_streams_, [](const auto& old) { return old->is_closed(); });
  local_streams_.push_back(stream);
  if (is_stopping_) stream->Close(Shutdown());
}

std::shared_ptr<LocalStream> Replicator::FindLocal(replication::StreamId stream) {
  const MutexLock lock(mutex_);
  const auto it = std::ranges::find(local_streams_, stream, &LocalStream::id);
  return it == local_streams_.end() ? nullptr : *it;
}

void Replicator::Send(replication::StreamId stream, replication::Message message) {
  if (const auto local = FindLocal(stream)) return local->Send(inbox_, std::move(message));
  switchboard_.Send(stream, std::move(message));
}

void Replicator::Close(replication::StreamId stream, const replication::Disconnect& why) {
  if (const auto local = FindLocal(stream)) return local->Close(why);
  switchboard_.Close(stream, why);
}

size_t Replicator::Waiting(replication::StreamId stream) { return inbox_.Waiting(stream); }

void Replicator::HandleDigest(replication::StreamId stream, replication::Message message) {
  handle_digest_(stream, std::move(message));
}

void Replicator::Report(const replication::Notice& notice) {
  if (notice.address == LocalStream::kAddress && !notice.is_fault) return;
  (notice.is_fault ? LogWarn : LogInfo)(notice.message, {{"peer", notice.peer},
                                                         {"address", notice.address},
                                                         {"child", notice.child},
                                                         {"reason", notice.detail}});
}

}  // namespace gapless::runtime
