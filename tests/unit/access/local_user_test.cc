#include "common/access/local_user.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <sys/socket.h>

#include "common/http/server/listen_socket.h"

namespace gapless::access {
namespace {

TEST(LocalUserTest, OnlyAnOpenConnectionToThePortHasAUser) {
  const http::ListenSocket listener = http::ListenSocket::Open({"127.0.0.1", 0}).value();
  FileDescriptor caller(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{AF_INET, htons(listener.port), {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(address);
  ASSERT_EQ(connect(caller.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(getsockname(caller.get(), reinterpret_cast<sockaddr*>(&address), &size), 0);
  const uint16_t port = ntohs(address.sin_port);

  EXPECT_EQ(UserOfCaller({"127.0.0.1", port}, listener.port).value(), geteuid());
  EXPECT_TRUE(CheckCallerIsOwner({"127.0.0.1", port}, listener.port).ok());
  EXPECT_FALSE(UserOfCaller({"127.0.0.2", port}, listener.port).ok());
  EXPECT_FALSE(UserOfCaller({"127.0.0.1", port}, port).ok());
  EXPECT_FALSE(UserOfCaller({}, listener.port).ok());

  // The table still lists the closed socket, and may call it root's.
  caller = FileDescriptor();
  EXPECT_TRUE(absl::IsPermissionDenied(CheckCallerIsOwner({"127.0.0.1", port}, listener.port)));
}

}  // namespace
}  // namespace gapless::access
