#include "child-svc/netdata/listener.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <list>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "child-svc/netdata/connection.h"
#include "child-svc/netdata/newest_point.h"
#include "common/base/log.h"
#include "common/base/periodic.h"
#include "common/base/raw.h"
#include "common/base/status.h"
#include "common/http/server/listen_socket.h"

namespace gapless::child::netdata {
namespace {

// Connections that have not shown a key yet. Past this the oldest is cut, so that silent ones
// cannot keep an agent out.
constexpr size_t kMaxHandshakes = 256;
// Each agent may have a second connection, which waits for its seat.
constexpr size_t kMaxConnections = 2 * Roster::kMaxAgents + kMaxHandshakes;
constexpr Millis kAcceptPause{100};

class ThreadedListener final : public Listener {
 public:
  ThreadedListener(const Options& options, access::Access& access, Destination destination)
      : shared_{std::move(destination), access, KeyFile(options.key_file)} {}

  ~ThreadedListener() override {
    is_stopping_ = true;
    if (socket_.fd.valid()) shutdown(socket_.fd.get(), SHUT_RDWR);
    if (acceptor_.joinable()) acceptor_.join();
    for (Worker& worker : workers_) worker.connection.Cut();
  }

  absl::Status Bind(const HostPort& address) {
    GAPLESS_RETURN_IF_ERROR(shared_.keys.fault());
    absl::StatusOr<http::ListenSocket> socket = http::ListenSocket::Open(address);
    if (!socket.ok()) {
      return {socket.status().code(), "--netdata-listen: " + MessageOf(socket.status())};
    }
    socket_ = *std::move(socket);
    address_ = {address.host, socket_.port};
    return absl::OkStatus();
  }

  void Start() override {
    reloader_.emplace(access::Access::kReloadInterval, [this] { shared_.keys.Poll(); });
    acceptor_ = std::thread([this] {
      while (!is_stopping_) AcceptNext();
    });
    LogInfo("listening for Netdata agents", {{"address", address_.ToString()}});
  }

  void ReloadKeys() override { shared_.keys.LoadNow(); }

  void AddMetrics(metrics::MetricsPage& page) const override {
    const auto agents = shared_.roster.List();
    page.Add("gapless_netdata_agents", "Netdata agents that are connected.", {}, agents.size());
    for (const auto& [name, figures] : agents) {
      page.Add("gapless_netdata_charts", "The charts of a connected agent.", {{"agent", name}},
               figures.charts);
      page.Add("gapless_netdata_backlog_seconds",
               "How much of an agent's history is yet to be fetched, for the chart with the most.",
               {{"agent", name}}, figures.backlog);
    }
    for (size_t i = 0; i < kRejectionNames.size(); ++i) {
      page.Add("gapless_netdata_refused_connections_total", "Agents that were not let in.",
               {{"cause", std::string(kRejectionNames.at(i))}}, shared_.rejections.at(i).load());
    }
    page.Add("gapless_netdata_key_file_ok", "Whether all of --netdata-key-file is in force.", {},
             shared_.keys.fault().ok());
  }

 private:
  struct Worker {
    Worker(FileDescriptor fd, Shared& shared) : connection(std::move(fd), shared) {}

    Connection connection;
    std::atomic<bool> is_done = false;
    std::jthread thread;  // Last, so that it is joined first.
  };

  void AcceptNext() {
    pollfd watched{socket_.fd.get(), POLLIN, 0};
    poll(&watched, 1, /*timeout=*/1000);
    workers_.remove_if([](const Worker& worker) { return worker.is_done.load(); });
    FileDescriptor fd(accept4(socket_.fd.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!fd.valid()) {
      if (errno == EAGAIN || errno == ECONNABORTED || is_stopping_) return;
      LogWarn("cannot accept a Netdata agent", {{"reason", absl::ErrnoToStatus(errno, "accept")}});
      std::this_thread::sleep_for(kAcceptPause);
      return;
    }
    const auto is_unknown = [](const Worker& worker) {
      return !worker.connection.has_shown_key() && !worker.connection.is_cut();
    };
    if (std::cmp_greater_equal(std::ranges::count_if(workers_, is_unknown), kMaxHandshakes)) {
      const auto oldest = std::ranges::find_if(workers_, is_unknown);
      if (oldest != workers_.end()) oldest->connection.Cut();
      NoteLimit("too many connections have not sent their handshake");
    }
    if (workers_.size() >= kMaxConnections) return NoteLimit("there are too many connections");
    Worker& worker = workers_.emplace_back(std::move(fd), shared_);
    try {
      worker.thread = std::jthread([&worker] {
        worker.connection.Run();
        worker.is_done = true;
      });
    } catch (const std::system_error& error) {
      workers_.pop_back();
      NoteLimit(error.what());
    }
  }

  void NoteLimit(std::string_view reason) {
    ++shared_.rejections.at(Raw(Rejection::kLimit));
    LogWarn("a connection to --netdata-listen is closed", {{"reason", reason}});
  }

  Shared shared_;
  http::ListenSocket socket_;
  HostPort address_;
  std::atomic<bool> is_stopping_ = false;
  std::list<Worker> workers_;  // Oldest first. They belong to `acceptor_` while it runs.
  std::thread acceptor_;
  std::optional<Periodic> reloader_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Open(const Options& options,
                                                         access::Access& access,
                                                         store::Store& store, const Intake& intake,
                                                         Millis retention) {
  const auto find_newest = [&store, &intake](const SeriesName& name, Time after) {
    SeriesName stored;
    intake.filter.Get().filter->labels.Apply(name, stored);
    return FindNewestPoint(store, intake.child, stored, after);
  };
  auto listener = std::make_unique<ThreadedListener>(options, access,
                                                     Destination{intake, find_newest, retention});
  GAPLESS_RETURN_IF_ERROR(listener->Bind(*options.listen));
  return listener;
}

}  // namespace gapless::child::netdata
