#pragma once

#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/file_descriptor.h"
#include "common/base/mutex.h"
#include "common/base/status.h"

namespace gapless::child {

// A DNS server on loopback, over UDP and TCP. A name that it has not been given does not exist.
class MockDns {
 public:
  struct Answer {
    int code = ns_r_noerror;
    std::vector<std::pair<int, std::string>> records;  // Their types and their data.
    bool is_silent = false;
  };

  static std::string Short(size_t number) {
    return {static_cast<char>(number >> 8), static_cast<char>(number)};
  }
  static std::string Name(const std::string& name) {
    std::string bytes;
    for (const absl::string_view part : absl::StrSplit(name, '.')) {
      bytes += static_cast<char>(part.size()) + std::string(part);
    }
    return bytes + '\0';
  }

  MockDns() {
    while (!Bind()) continue;
    thread_ = std::jthread([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) Serve();
    });
  }

  const std::string& address() const { return address_; }

  void Set(const std::string& name, Answer answer) {
    const MutexLock lock(mutex_);
    answers_[Name(name)] = std::move(answer);
  }

 private:
  // Fails if the port that UDP got is taken for TCP.
  bool Bind() {
    udp_ = FileDescriptor(::socket(AF_INET, SOCK_DGRAM, 0));
    tcp_ = FileDescriptor(::socket(AF_INET, SOCK_STREAM, 0));
    sockaddr_in local{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* const generic = reinterpret_cast<sockaddr*>(&local);
    socklen_t length = sizeof local;
    GAPLESS_CHECK(::bind(udp_.get(), generic, length) == 0);
    GAPLESS_CHECK(::getsockname(udp_.get(), generic, &length) == 0);
    address_ = absl::StrCat("127.0.0.1:", ntohs(local.sin_port));
    return ::bind(tcp_.get(), generic, length) == 0 && ::listen(tcp_.get(), 8) == 0;
  }

  void Serve() {
    std::array<pollfd, 2> sockets = {{{udp_.get(), POLLIN, 0}, {tcp_.get(), POLLIN, 0}}};
    ::poll(sockets.data(), sockets.size(), 20);
    std::string query(PACKETSZ, '\0');
    if (sockets[0].revents != 0) {
      sockaddr_in peer{};
      auto* const generic = reinterpret_cast<sockaddr*>(&peer);
      socklen_t length = sizeof peer;
      ::recvfrom(udp_.get(), query.data(), query.size(), 0, generic, &length);
      const std::string reply = ReplyTo(query, PACKETSZ);
      if (!reply.empty()) ::sendto(udp_.get(), reply.data(), reply.size(), 0, generic, length);
    } else if (sockets[1].revents != 0) {
      const FileDescriptor client(::accept(tcp_.get(), nullptr, nullptr));
      uint16_t length = 0;
      if (::recv(client.get(), &length, sizeof length, MSG_WAITALL) != sizeof length) return;
      ::recv(client.get(), query.data(), ntohs(length), MSG_WAITALL);
      std::string reply = ReplyTo(query, UINT16_MAX);
      reply.insert(0, Short(reply.size()));
      ::send(client.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
    }
  }

  std::string ReplyTo(const std::string& query, size_t max_bytes) {
    const std::string name = query.substr(HFIXEDSZ, query.find('\0', HFIXEDSZ) + 1 - HFIXEDSZ);
    const MutexLock lock(mutex_);
    const Answer answer = answers_.contains(name) ? answers_[name] : Answer{ns_r_nxdomain};
    if (answer.is_silent) return "";
    std::string records;
    for (const auto& [type, data] : answer.records) {
      absl::StrAppend(&records, Short(0xc000 | HFIXEDSZ), Short(type), Short(ns_c_in), Short(0),
                      Short(0), Short(data.size()), data);
    }
    const std::string question = query.substr(HFIXEDSZ, name.size() + QFIXEDSZ);
    const bool is_cut = HFIXEDSZ + question.size() + records.size() > max_bytes;
    return absl::StrCat(query.substr(0, 2), Short((is_cut ? 0x8380 : 0x8180) | answer.code),
                        Short(1), Short(is_cut ? 0 : answer.records.size()), Short(0), Short(0),
                        question, is_cut ? "" : records);
  }

  FileDescriptor udp_;
  FileDescriptor tcp_;
  std::string address_;
  Mutex mutex_;
  std::map<std::string, Answer> answers_ ABSL_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace gapless::child
