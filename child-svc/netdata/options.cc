#include "child-svc/netdata/options.h"

#include "absl/strings/str_cat.h"

namespace gapless::child::netdata {

void AddFlags(flags::FlagSet& flags, Options& options, const access::AccessOptions& access) {
  flags.Add("netdata-listen", "Where Netdata agents stream to", "", flags::ListenAddressFlag(),
            &options.listen);
  flags.Add("netdata-key-file", "The API keys of those agents, one on each line", "",
            flags::TextFlag("FILE"), &options.key_file);
  flags.AddCheck([&] {
    if (options.listen.has_value() == options.key_file.empty()) {
      return absl::InvalidArgumentError("--netdata-listen and --netdata-key-file go together");
    }
    if (!options.listen || options.listen->IsLoopback() || access.insecure ||
        !access.cert_file.empty()) {
      return absl::OkStatus();
    }
    return absl::InvalidArgumentError(
        absl::StrCat("--netdata-listen ", options.listen->ToString(),
                     " is off loopback, where API keys would travel in clear: give --tls-cert and "
                     "--tls-key, or accept that with --insecure"));
  });
}

}  // namespace gapless::child::netdata
