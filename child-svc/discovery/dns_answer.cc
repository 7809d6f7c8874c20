#include "child-svc/discovery/dns_answer.h"

#include <ares.h>
#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "child-svc/scrape_config/target_groups.h"
#include "common/base/host_port.h"

namespace gapless::child {
namespace {

// Each function of c-ares here returns its status, and leaves nothing to free after a failure.
class AnswerReader {
 public:
  AnswerReader(std::string_view message, uint16_t port)
      : bytes_(reinterpret_cast<const unsigned char*>(message.data())),
        length_(static_cast<int>(message.size())),
        port_(port) {}

  int Read(DnsType type) {
    if (type == DnsType::kSrv) return ReadServices();
    if (type == DnsType::kMx) return ReadExchanges();
    return type == DnsType::kNs ? ReadNameServers() : ReadAddresses(type);
  }

  std::vector<LabelMap> targets() && { return std::move(targets_); }

 private:
  LabelMap& Add(const char* host, uint16_t port) {
    return targets_.emplace_back(
        LabelMap{{std::string(kAddressLabel), HostPort{host, port}.ToString()}});
  }

  int ReadServices() {
    ares_srv_reply* first = nullptr;
    const int code = ares_parse_srv_reply(bytes_, length_, &first);
    for (const ares_srv_reply* record = first; record != nullptr; record = record->next) {
      LabelMap& target = Add(record->host, record->port);
      target["__meta_dns_srv_record_target"] = absl::StrCat(record->host, ".");
      target["__meta_dns_srv_record_port"] = absl::StrCat(record->port);
    }
    ares_free_data(first);
    return code;
  }

  int ReadExchanges() {
    ares_mx_reply* first = nullptr;
    const int code = ares_parse_mx_reply(bytes_, length_, &first);
    for (const ares_mx_reply* record = first; record != nullptr; record = record->next) {
      Add(record->host, port_)["__meta_dns_mx_record_target"] = absl::StrCat(record->host, ".");
    }
    ares_free_data(first);
    return code;
  }

  int ReadNameServers() {
    hostent* entry = nullptr;
    const int code = ares_parse_ns_reply(bytes_, length_, &entry);
    if (code != ARES_SUCCESS) return code;
    for (char** host = entry->h_aliases; *host != nullptr; ++host) {
      Add(*host, port_)["__meta_dns_ns_record_target"] = absl::StrCat(*host, ".");
    }
    ares_free_hostent(entry);
    return code;
  }

  int ReadAddresses(DnsType type) {
    hostent* entry = nullptr;
    const int code = type == DnsType::kA
                         ? ares_parse_a_reply(bytes_, length_, &entry, nullptr, nullptr)
                         : ares_parse_aaaa_reply(bytes_, length_, &entry, nullptr, nullptr);
    if (code != ARES_SUCCESS || entry == nullptr) return code;
    // c-ares goes by the records that came, whatever was asked.
    const int family = type == DnsType::kA ? AF_INET : AF_INET6;
    for (char** address = entry->h_addr_list; entry->h_addrtype == family && *address != nullptr;
         ++address) {
      std::array<char, INET6_ADDRSTRLEN> text{};
      const std::string_view host = ::inet_ntop(family, *address, text.data(), text.size());
      // Go writes ::ffff:10.0.0.1 as 10.0.0.1.
      const bool is_mapped =
          host.starts_with("::ffff:") && host.find('.') != std::string_view::npos;
      Add(text.data() + (is_mapped ? host.rfind(':') + 1 : 0), port_);
    }
    ares_free_hostent(entry);
    return code;
  }

  const unsigned char* const bytes_;
  const int length_;
  const uint16_t port_;
  std::vector<LabelMap> targets_;
};

}  // namespace

absl::StatusOr<TargetGroup> TargetsInAnswer(std::string_view message, const std::string& name,
                                            const DnsDiscovery& config) {
  AnswerReader reader(message, config.port);
  if (const int code = reader.Read(config.type); code != ARES_SUCCESS && code != ARES_ENODATA) {
    return absl::InvalidArgumentError(ares_strerror(code));
  }
  TargetGroup group{std::move(reader).targets(), {{"__meta_dns_name", name}}};
  std::ranges::sort(group.targets);
  return group;
}

}  // namespace gapless::child
