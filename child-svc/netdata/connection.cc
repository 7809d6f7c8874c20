#include "child-svc/netdata/connection.h"

#include <thread>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/raw.h"
#include "common/base/status.h"

namespace gapless::child::netdata {
namespace {

// How often a session writes, and looks for what is due.
constexpr Millis kTickInterval = std::chrono::seconds(1);

Now ReadClocks() { return {WallNow(), MonotonicNow()}; }

}  // namespace

void Connection::Cut() {
  is_cut_ = true;
  socket_.Cut();
}

void Connection::Run() {
  const absl::StatusOr<Handshake> handshake = ReadHandshake(MonotonicNow() + kHandshakeTimeout);
  const absl::Status& fault = handshake.status();
  if (absl::IsUnimplemented(fault)) {
    socket_.Write(kOnlyStreams, MonotonicNow() + kHandshakeTimeout).IgnoreError();
  } else if (absl::IsUnavailable(fault)) {
    LogDebug("a Netdata handshake has ended", {{"address", socket_.address()}, {"reason", fault}});
  } else if (!fault.ok()) {
    LogWarn("a Netdata agent is refused", {{"address", socket_.address()}, {"reason", fault}});
    Reject(Rejection::kHandshake, kNotPermitted);
  } else if (!shared_.keys.Contains(handshake->key)) {
    shared_.access.denials()
        .Note(socket_.address(), "STREAM",
              absl::UnauthenticatedError("the agent's `api key` is not in --netdata-key-file"))
        .IgnoreError();
    Reject(Rejection::kKey, kNotPermitted);
  } else {
    has_shown_key_ = true;
    Serve(*handshake);
  }
  Cut();
}

absl::StatusOr<Handshake> Connection::ReadHandshake(Instant deadline) {
  const http::TlsContext tls = shared_.access.policy()->http_context;
  GAPLESS_RETURN_IF_ERROR(socket_.Accept(tls, deadline));
  std::string request;
  // An agent says no more until it has the answer.
  while (!request.ends_with(kHandshakeEnd)) {
    const absl::StatusOr<std::string_view> bytes = socket_.Read(deadline);
    // Netdata 1.37 checks a certificate only after TLS's handshake, and then just hangs up.
    if (tls && request.empty() && !is_cut_ && absl::IsUnavailable(bytes.status())) {
      return absl::FailedPreconditionError(
          "it hung up on seeing --tls-cert: check `CAfile` in its stream.conf");
    }
    if (!bytes.ok()) return bytes.status();
    request += *bytes;
    if (request.size() > kMaxHandshakeBytes) {
      return absl::InvalidArgumentError(
          absl::StrCat("the handshake is longer than ", kMaxHandshakeBytes, " bytes"));
    }
  }
  return Handshake::Parse(request);
}

void Connection::Reject(Rejection rejection, std::string_view answer) {
  ++shared_.rejections.at(Raw(rejection));
  const Instant deadline = MonotonicNow() + kTickInterval;
  // Closing with unread input would reset the connection, and might take the answer with it.
  socket_.Read(Instant()).IgnoreError();
  socket_.Write(answer, deadline).IgnoreError();
}

void Connection::Serve(const Handshake& handshake) {
  const Agent& agent = handshake.agent;
  Roster::Seat seat{.agent = agent, .address = socket_.address()};
  absl::Status status = handshake.CheckAgent();
  if (status.ok()) status = shared_.roster.Join(seat);
  if (!status.ok()) {
    LogWarn("a Netdata agent is refused",
            {{"address", seat.address}, {"agent", agent.hostname}, {"reason", status}});
    if (absl::IsAlreadyExists(status)) return Reject(Rejection::kDuplicate, kAlreadyStreaming);
    if (absl::IsResourceExhausted(status)) return Reject(Rejection::kLimit, kTooBusy);
    return Reject(Rejection::kHandshake, kNotPermitted);
  }
  LogInfo("a Netdata agent has connected", {{"address", seat.address}, {"agent", agent.hostname}});
  Session session(agent, shared_.destination);
  status = socket_.Write(handshake.Welcome(), MonotonicNow() + kStallTimeout);
  if (status.ok()) status = Pump(session, seat, handshake.key);
  // The agent may not come back. If this fails and it does, its next session asks again.
  session.Write().IgnoreError();
  shared_.roster.Leave(seat);
  LogInfo("a Netdata agent has gone", {{"agent", agent.hostname}, {"reason", status}});
}

absl::Status Connection::Pump(Session& session, Roster::Seat& seat, const std::string& key) {
  Instant heard = MonotonicNow();
  Instant next_tick = heard + kTickInterval;
  uint64_t keys_checked = 0;
  uint64_t prodded = 0;
  Instant prodded_at;
  while (!is_cut_) {
    const absl::StatusOr<std::string_view> bytes = socket_.Read(next_tick);
    const Now now = ReadClocks();
    if (bytes.ok()) {
      heard = now.steady;
      seat.answered = prodded;
      GAPLESS_RETURN_IF_ERROR(session.Feed(*bytes, now));
    } else if (!absl::IsDeadlineExceeded(bytes.status()) || now.steady - heard > kIdleTimeout) {
      return bytes.status();
    } else if (seat.answered != prodded && now.steady - prodded_at >= Roster::kAnswerTime) {
      return absl::AbortedError("it is silent, and has connected anew");
    }
    const uint64_t challenges = seat.challenges;
    if (const uint64_t earlier = std::exchange(prodded, challenges); earlier != challenges) {
      if (seat.answered == earlier) prodded_at = now.steady;
      session.Prod();
    }
    const bool is_tick = now.steady >= next_tick;
    Session::Figures figures;
    if (is_tick) {
      next_tick = now.steady + kTickInterval;
      const uint64_t generation = shared_.keys.generation();
      if (std::exchange(keys_checked, generation) != generation && !shared_.keys.Contains(key)) {
        return absl::UnauthenticatedError("its key has left --netdata-key-file");
      }
      figures = session.Tick(now);
    }
    // Over TLS, Netdata 1.37 loses a line that two records share.
    for (const std::string& request : session.TakeRequests(now)) {
      GAPLESS_RETURN_IF_ERROR(socket_.Write(request, now.steady + kStallTimeout));
    }
    if (is_tick || session.is_batch_full()) {
      GAPLESS_RETURN_IF_ERROR(WriteWhenPossible(session, seat.agent));
    }
    if (is_tick) shared_.roster.Report(seat, figures);
  }
  return absl::CancelledError("the child is stopping");
}

// Nothing is read meanwhile, so the agent keeps what follows. Hanging up would have it define all
// of its charts again and again.
absl::Status Connection::WriteWhenPossible(Session& session, const Agent& agent) {
  while (true) {
    absl::Status status = session.Write();
    if (status.ok() || is_cut_) return status;
    LogWarn("a Netdata agent's values wait", {{"agent", agent.hostname}, {"reason", status}});
    std::this_thread::sleep_for(kTickInterval);
  }
}

}  // namespace gapless::child::netdata
