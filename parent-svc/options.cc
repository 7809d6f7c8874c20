#include "parent-svc/options.h"

#include <re2/re2.h>

#include "common/flags/flag_types.h"

namespace gapless::parent {
namespace {

void AddDiscoveryFlags(flags::FlagSet& flags, discovery::DiscoveryOptions& options) {
  flags.AddList("child", "A child, or another parent, to copy from", flags::PeerAddressFlag(),
                &options.addresses);
  flags.AddList("children-dns", "A DNS name, each of whose addresses is a child",
                flags::FlagType<HostPort>{"NAME:PORT", flags::PeerAddressFlag().parse},
                &options.dns_names);
  flags.Add("children-dns-interval", "The pause between two lookups of each name", "5s",
            flags::DurationFlag({.min = Millis(100), .max = std::chrono::hours(24)}),
            &options.dns_interval);
  flags.Add("children-file", "A watched file with one child's HOST:PORT [NAME] a line", "",
            flags::TextFlag("FILE"), &options.file);
  flags.AddList("children-kubernetes",
                "A Service of this cluster, each of whose endpoints is a child",
                flags::FlagType<discovery::KubernetesService>{"NAMESPACE/SERVICE:PORT",
                                                              discovery::KubernetesService::Parse},
                &options.services);
  flags.Add("children-kubernetes-name",
            "The only name that the child at an endpoint may have, with {node} or {pod} in it",
            "{node}", flags::FlagType<std::string>{"TEMPLATE", discovery::ParseNameTemplate},
            &options.name_template);
  flags.AddCheck([&options] { return discovery::CheckDiscovery(options, "children"); });
}

void AddSiblingFlags(flags::FlagSet& flags, ParentOptions& options) {
  discovery::DiscoveryOptions& siblings = options.siblings;
  flags.AddList("sibling",
                "A parent from which to fill holes. This parent's own address is ignored",
                flags::PeerAddressFlag(), &siblings.addresses);
  flags.AddList("siblings-dns", "A DNS name, each of whose addresses is a sibling",
                flags::FlagType<HostPort>{"NAME:PORT", flags::PeerAddressFlag().parse},
                &siblings.dns_names);
  access::AccessOptions& access = options.service.access;
  flags.Add("siblings-tls-server-name",
            "The name in siblings' certificates, if not --tls-server-name", "",
            flags::TextFlag("NAME"), &access.sibling_server_name);
  flags.AddCheck([&] {
    if (!access.sibling_server_name.empty() && access.ca_file.empty()) {
      return absl::InvalidArgumentError("--siblings-tls-server-name needs --tls-ca");
    }
    siblings.dns_interval = options.discovery.dns_interval;
    replication::ReplicationConfig& replication = options.service.replication;
    replication.has_siblings = !siblings.addresses.empty() || !siblings.dns_names.empty();
    // A name may lack those that are down. With copies, any other shard may share a child.
    if (!siblings.dns_names.empty())
      replication.least_siblings = replication.shard.copies > 1 ? replication.shard.count - 1 : 1;
    return discovery::CheckDiscovery(siblings, "siblings");
  });
}

// Takes "2/3", and also "gapless-2/3": before Kubernetes 1.28, a StatefulSet's pod can learn its
// ordinal only from the end of its name.
absl::Status ParseShard(std::string_view text, replication::Shard& shard) {
  if (RE2::FullMatch(std::string(text), R"((?:[[:alnum:]][^/]*-)?(\d+)/(\d+))", &shard.index,
                     &shard.count) &&
      shard.index < shard.count && shard.count <= replication::kMaxShards) {
    return absl::OkStatus();
  }
  return flags::Expected(absl::StrCat("I/N or NAME-I/N, such as 0/3, with I below N and N at most ",
                                      replication::kMaxShards),
                         text);
}

void AddShardFlags(flags::FlagSet& flags, replication::Shard& shard) {
  flags.Add({.name = "shard",
             .help = "Which of N parents that share the children this is, from 0. I may be a name "
                     "that ends in -I",
             .default_text = "0/1",
             .placeholder = "I/N",
             .set = [&shard](std::string_view text) { return ParseShard(text, shard); }});
  flags.Add("copies", "How many of the shards hold each child", "1",
            flags::IntegerFlag({.min = 1, .max = replication::kMaxShards}), &shard.copies);
  flags.AddCheck([&shard] {
    if (shard.copies <= shard.count) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(
        "--copies ", shard.copies, " needs as many shards, but --shard is ", shard.ToString()));
  });
}

}  // namespace

void AddParentFlags(flags::FlagSet& flags, ParentOptions& options) {
  runtime::AddServiceFlags(flags, options.service);
  replication::ReplicationConfig& replication = options.service.replication;
  AddDiscoveryFlags(flags, options.discovery);
  AddSiblingFlags(flags, options);
  AddShardFlags(flags, replication.shard);
  flags.AddTables("forward", "A remote-write URL to send all samples to", forward::ReceiverFlag(),
                  forward::AddReceiverKeys, &options.forwards);
  flags.Add("replication", "Whether to fetch the past. When off, it is recorded as skipped", "on",
            flags::OnOffFlag(), &replication.backfill);
  flags.Add("replication-window", "How far back to fetch, from the child's clock at connect", "0",
            flags::DurationFlag({.max = kAllTime.length()}), &replication.window);
  flags.Add("replication-step", "How much of one chart a request asks for", "2h",
            flags::DurationFlag({.min = std::chrono::seconds(1), .max = kAllTime.length()}),
            &replication.step);
  flags.Add("catch-up",
            "Whether live rows flow at once, or after each chart's past. newest-first also fetches "
            "the past backwards",
            "live-first",
            flags::ChoiceFlag<replication::CatchUp>(
                {{"live-first", replication::CatchUp::kLiveFirst},
                 {"in-order", replication::CatchUp::kInOrder},
                 {"newest-first", replication::CatchUp::kNewestFirst}}),
            &replication.catch_up);
  flags.Add("max-backfill-rate", "Bytes of backfill a second, shared by all children", "0",
            flags::SizeFlag({.min = 1024, .or_zero = true}),
            &replication.backfill_bytes_per_second);
  flags.Add("backfill-budget", "Bytes of backfill in flight, shared by all children", "64MiB",
            flags::SizeFlag({.min = 1 << 20, .or_zero = true}),
            &replication.backfill_bytes_in_flight);
}

}  // namespace gapless::parent
