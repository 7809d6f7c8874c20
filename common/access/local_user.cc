#include "common/access/local_user.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace gapless::access {
namespace {

// The columns of /proc/net/tcp and tcp6.
constexpr size_t kLocalColumn = 1;
constexpr size_t kRemoteColumn = 2;
constexpr size_t kUserColumn = 7;
constexpr size_t kInodeColumn = 9;

// The ways in which /proc/net/tcp and tcp6 may write `address`. An IPv4 address has two, since an
// IPv6 socket, which is what gRPC opens, can carry IPv4.
std::set<std::string, std::less<>> SpellingsOf(const HostPort& address) {
  std::set<std::string, std::less<>> spellings;
  std::array<uint32_t, 4> words{0, 0, htonl(0xffff), 0};
  if (inet_pton(AF_INET, address.host.c_str(), &words[3]) == 1) {
    spellings.insert(absl::StrFormat("%08X:%04X", words[3], address.port));
  } else if (inet_pton(AF_INET6, address.host.c_str(), words.data()) != 1) {
    return spellings;
  }
  spellings.insert(absl::StrFormat("%08X%08X%08X%08X:%04X", words[0], words[1], words[2], words[3],
                                   address.port));
  return spellings;
}

}  // namespace

absl::StatusOr<uid_t> UserOfCaller(const HostPort& caller, uint16_t port) {
  const auto spellings = SpellingsOf(caller);
  const std::string called_port = absl::StrFormat(":%04X", port);
  std::set<uid_t> users;
  for (const char* path : {"/proc/self/net/tcp", "/proc/self/net/tcp6"}) {
    std::ifstream table(path);
    for (std::string row; std::getline(table, row);) {
      const std::vector<absl::string_view> columns = absl::StrSplit(row, ' ', absl::SkipEmpty());
      uid_t user = 0;
      // A closed socket is listed as root's, whoever owned it. It has the inode 0, and is ignored.
      if (columns.size() > kInodeColumn && columns[kInodeColumn] != "0" &&
          spellings.contains(columns[kLocalColumn]) &&
          absl::EndsWith(columns[kRemoteColumn], called_port) &&
          absl::SimpleAtoi(columns[kUserColumn], &user)) {
        users.insert(user);
      }
    }
  }
  if (users.size() == 1) return *users.begin();
  return absl::NotFoundError("/proc/net/tcp does not tell who the caller is");
}

absl::Status CheckCallerIsOwner(const HostPort& caller, uint16_t port) {
  const absl::StatusOr<uid_t> user = UserOfCaller(caller, port);
  if (user.ok() && (*user == 0 || *user == geteuid())) return absl::OkStatus();
  return absl::PermissionDeniedError(
      absl::StrCat("without --token-file, only root and the service's own user (uid ", geteuid(),
                   ") may make this call, and ",
                   user.ok() ? absl::StrCat("the caller is uid ", *user, ": use sudo, or")
                             : absl::StrCat(user.status().message(), ":"),
                   " give the service a --token-file"));
}

}  // namespace gapless::access
