#pragma once

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <string>
#include <string_view>

#include "common/base/file_descriptor.h"

namespace gapless::http {

// A connection to a port on loopback that sends exactly what it is told to.
class RawClient {
 public:
  RawClient(uint16_t port, std::string_view bytes) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    const timeval patience{.tv_sec = 20};
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    const sockaddr_in to{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(socket_.get(), reinterpret_cast<const sockaddr*>(&to), sizeof(to)), 0);
    Send(bytes);
  }

  void Send(std::string_view bytes) {
    EXPECT_EQ(send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), std::ssize(bytes));
  }

  // Reads until `marker` has come or, without one, until the server closes.
  std::string Read(std::string_view marker = {}) {
    std::string received;
    std::array<char, 4096> piece{};
    while (marker.empty() || received.find(marker) == std::string::npos) {
      const ssize_t size = recv(socket_.get(), piece.data(), piece.size(), 0);
      EXPECT_GE(size, 0) << "after " << received;
      if (size <= 0) break;
      received.append(piece.data(), size);
    }
    return received;
  }

  std::string Finish() {
    shutdown(socket_.get(), SHUT_WR);
    return Read();
  }

 private:
  FileDescriptor socket_;
};

}  // namespace gapless::http
