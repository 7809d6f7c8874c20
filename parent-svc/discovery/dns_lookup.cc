#include "parent-svc/discovery/dns_lookup.h"

#include <netdb.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace gapless::discovery {
namespace {

Finding LookupFault(int code) {
  return {.fault =
              code == EAI_SYSTEM ? std::generic_category().message(errno) : ::gai_strerror(code)};
}

}  // namespace

Finding LookUp(const HostPort& name) {
  // AI_ADDRCONFIG leaves out IPv4 or IPv6 if this machine could not dial it.
  const addrinfo hints{.ai_flags = AI_ADDRCONFIG, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int code = ::getaddrinfo(name.host.c_str(), nullptr, &hints, &first); code != 0) {
    return LookupFault(code);
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> records(first, ::freeaddrinfo);
  NamedAddresses addresses;
  for (const addrinfo* record = first; record != nullptr; record = record->ai_next) {
    std::array<char, NI_MAXHOST> host{};
    const int code = ::getnameinfo(record->ai_addr, record->ai_addrlen, host.data(), host.size(),
                                   nullptr, 0, NI_NUMERICHOST);
    if (code != 0) return LookupFault(code);
    addresses.try_emplace({host.data(), name.port});
  }
  if (addresses.size() > kMaxFoundAddresses) {
    return {.fault = absl::StrCat("the limit is ", kMaxFoundAddresses, " addresses")};
  }
  return {std::move(addresses)};
}

}  // namespace gapless::discovery
