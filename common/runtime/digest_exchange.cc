#include "common/runtime/digest_exchange.h"

#include <algorithm>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/replication/upstream.h"
#include "common/verify/digest.h"

namespace gapless::runtime {
namespace {

constexpr size_t kMaxQueuedRequests = 64;
// How often a caller that waits makes sure that its stream and its own caller are still there.
constexpr Millis kCheckInterval{250};
// How long a comparison waits for batches that are on their way. If they take longer, the child has
// a backlog, and the comparison goes ahead without them.
constexpr Millis kLongestCatchUp = std::chrono::seconds(3);
constexpr Millis kCatchUpCheckInterval{20};

}  // namespace

class DigestExchange::StreamRemote final : public verify::Remote {
 public:
  StreamRemote(DigestExchange& exchange, std::string child, std::function<bool()> is_cancelled,
               std::optional<replication::StreamId> sibling = std::nullopt)
      : exchange_(exchange),
        child_(std::move(child)),
        is_cancelled_(std::move(is_cancelled)),
        is_sibling_(sibling.has_value()),
        stream_(sibling) {}

  // Fails when the child is not connected, or no longer by the same stream.
  absl::Status CheckStream() {
    if (is_cancelled_() || exchange_.is_stopping_)
      return absl::CancelledError("the call was cancelled");
    return exchange_.replicator_
        ->Post([&](const replication::Node& node) {
          if (is_sibling_) {
            return std::ranges::count(node.SiblingStreamsOf(child_), stream_) > 0
                       ? absl::OkStatus()
                       : absl::UnavailableError("the sibling has gone");
          }
          GAPLESS_ASSIGN_OR_RETURN(const replication::StreamId stream, node.DigestStreamOf(child_));
          return stream == *(stream_ = stream_.value_or(stream))
                     ? absl::OkStatus()
                     : absl::UnavailableError("the connection broke during the comparison");
        })
        .get();
  }

  absl::StatusOr<v1::DigestReply> Ask(v1::DigestRequest request) override {
    const RequestKey key = exchange_.ExpectReply(stream_.value_or(replication::StreamId{}));
    request.set_id(key.second);
    replication::Message message;
    *message.mutable_digest_request() = std::move(request);
    const absl::StatusOr<size_t> sent = exchange_.Send(key.first, std::move(message));
    absl::Status status = sent.status();
    while (status.ok() && !exchange_.WaitForReply(key, kCheckInterval)) status = CheckStream();
    v1::DigestReply reply = exchange_.RemoveReply(key).value_or(v1::DigestReply());
    GAPLESS_RETURN_IF_ERROR(status);
    bytes_ += *sent + reply.ByteSizeLong();
    if (!reply.error().empty())
      return absl::UnavailableError("the source says: " + replication::PeerText(reply.error()));
    return reply;
  }

  absl::Status AwaitRevision(Revision revision) override {
    // A sibling counts revisions of its own.
    if (is_sibling_ || revision <= awaited_) return absl::OkStatus();
    awaited_ = revision;
    for (const Instant deadline = MonotonicNow() + kLongestCatchUp; MonotonicNow() < deadline;) {
      GAPLESS_ASSIGN_OR_RETURN(const bool has_arrived, HasArrived(revision));
      if (has_arrived) return absl::OkStatus();
      if (!exchange_.Pause(kCatchUpCheckInterval)) break;
    }
    has_backlog_ = true;
    return absl::OkStatus();
  }

  uint64_t bytes_exchanged() const override { return bytes_; }

 private:
  // Writes into the past are only announced at first, and arrive when they have been fetched.
  absl::StatusOr<bool> HasArrived(Revision revision) const {
    GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, exchange_.store_.Read());
    const store::ChildStore* child = view.Find(child_);
    if (child == nullptr) return true;
    return child->replica().progress().complete_revision >= revision &&
           (!child->catalog().is_pending() || has_backlog_ ||
            replication::UpstreamOf(*child).paused);
  }

  DigestExchange& exchange_;
  const std::string child_;
  const std::function<bool()> is_cancelled_;
  const bool is_sibling_;
  std::optional<replication::StreamId> stream_;
  Revision awaited_{};
  bool has_backlog_ = false;  // Too large to wait for.
  uint64_t bytes_ = 0;
};

absl::StatusOr<std::unique_ptr<verify::Remote>> DigestExchange::Connect(
    const std::string& child, std::function<bool()> is_cancelled) {
  auto remote = std::make_unique<StreamRemote>(*this, child, std::move(is_cancelled));
  GAPLESS_RETURN_IF_ERROR(remote->CheckStream());
  return remote;
}

std::vector<std::unique_ptr<verify::Remote>> DigestExchange::ConnectSiblings(
    const std::string& child, std::function<bool()> is_cancelled) {
  std::vector<std::unique_ptr<verify::Remote>> remotes;
  const auto list = [&](const replication::Node& node) {
    for (const replication::StreamId stream : node.SiblingStreamsOf(child)) {
      remotes.push_back(std::make_unique<StreamRemote>(*this, child, is_cancelled, stream));
    }
    return absl::OkStatus();
  };
  replicator_->Post(list).get().IgnoreError();  // At a stop there are none.
  return remotes;
}

absl::StatusOr<size_t> DigestExchange::Send(replication::StreamId stream,
                                            replication::Message message) {
  size_t bytes = 0;
  const auto send = [&](replication::Node& node) {
    GAPLESS_ASSIGN_OR_RETURN(bytes, node.SendDigest(stream, std::move(message)));
    return absl::OkStatus();
  };
  GAPLESS_RETURN_IF_ERROR(replicator_->Post(send).get());
  return bytes;
}

void DigestExchange::Handle(replication::StreamId stream, replication::Message message) {
  const MutexLock lock(mutex_);
  if (is_stopping_) return;
  if (message.has_digest_reply()) {
    const auto slot = awaited_.find({stream, message.digest_reply().id()});
    if (slot != awaited_.end()) slot->second = std::move(*message.mutable_digest_reply());
  } else if (requests_.size() < kMaxQueuedRequests) {
    requests_.emplace_back(stream, std::move(*message.mutable_digest_request()));
    if (!worker_.joinable()) worker_ = std::thread([this] { Serve(); });
  } else {
    replication::Message refusal;
    refusal.mutable_digest_reply()->set_id(message.digest_request().id());
    refusal.mutable_digest_reply()->set_error(
        absl::StrCat(kMaxQueuedRequests, " comparisons wait already"));
    replicator_->switchboard().Send(stream, std::move(refusal));
  }
  changed_.NotifyAll();
}

DigestExchange::RequestKey DigestExchange::ExpectReply(replication::StreamId stream) {
  const MutexLock lock(mutex_);
  return awaited_.try_emplace({stream, next_id_++}).first->first;
}

bool DigestExchange::WaitForReply(RequestKey key, Millis timeout) {
  const Instant deadline = MonotonicNow() + timeout;
  const MutexLock lock(mutex_);
  while (!awaited_.at(key)) {
    if (!changed_.WaitUntil(mutex_, deadline)) break;
  }
  return awaited_.at(key).has_value();
}

std::optional<v1::DigestReply> DigestExchange::RemoveReply(RequestKey key) {
  const MutexLock lock(mutex_);
  return std::move(awaited_.extract(key).mapped());
}

bool DigestExchange::Pause(Millis pause) {
  const Instant deadline = MonotonicNow() + pause;
  const MutexLock lock(mutex_);
  while (!is_stopping_) {
    if (!changed_.WaitUntil(mutex_, deadline)) break;
  }
  return !is_stopping_;
}

std::optional<std::pair<replication::StreamId, v1::DigestRequest>> DigestExchange::NextRequest() {
  const MutexLock lock(mutex_);
  while (!is_stopping_ && requests_.empty()) changed_.Wait(mutex_);
  if (is_stopping_) return std::nullopt;
  auto next = std::move(requests_.front());
  requests_.pop_front();
  return next;
}

void DigestExchange::Serve() {
  while (const auto next = NextRequest()) {
    const auto& [stream, request] = *next;
    replication::Message message;
    v1::DigestReply& reply = *message.mutable_digest_reply();
    auto digested = verify::Digest(store_, request, [&] { return is_stopping_.load(); });
    if (digested.ok()) {
      reply = *std::move(digested);
    } else {
      reply.set_error(replication::PeerText(MessageOf(digested.status())));
    }
    reply.set_id(request.id());
    Send(stream, std::move(message)).IgnoreError();  // The asker sees the stream end.
  }
}

void DigestExchange::Stop() {
  {
    const MutexLock lock(mutex_);
    is_stopping_ = true;
  }
  changed_.NotifyAll();
  if (worker_.joinable()) worker_.join();
}

}  // namespace gapless::runtime
