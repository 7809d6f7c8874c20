#include "parent-svc/forward/write_v2.h"

#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "prometheus/write_v2.pb.h"

namespace gapless::forward {
namespace {

std::optional<size_t> CountWritten(const http::HttpReply& reply, const char* kind) {
  const std::string header = absl::StrCat("x-prometheus-remote-write-", kind, "-written");
  for (const auto& [name, value] : reply.headers) {
    if (size_t count = 0; name == header && absl::SimpleAtoi(value, &count)) return count;
  }
  return std::nullopt;
}

}  // namespace

WriteV2 WriteV2::Of(const prompb::WriteRequest& request, const RecentMetadata& metadata) {
  WriteV2 write;
  prompb::v2::Request out;
  absl::flat_hash_map<std::string, uint32_t> symbols;
  const auto symbol_of = [&](const std::string& text) {
    const auto [entry, is_new] = symbols.try_emplace(text, symbols.size());
    if (is_new) out.add_symbols(text);
    return entry->second;
  };
  symbol_of("");
  for (const prompb::TimeSeries& series : request.timeseries()) {
    if (series.samples().empty() && series.histograms().empty()) continue;
    prompb::v2::TimeSeries& added = *out.add_timeseries();
    for (const prompb::Label& label : series.labels()) {
      added.add_labels_refs(symbol_of(label.name()));
      added.add_labels_refs(symbol_of(label.value()));
      if (label.name() != kNameLabel) continue;
      const Metadata described = metadata.Find(label.value());
      added.mutable_metadata()->set_type(Raw(described.type));
      added.mutable_metadata()->set_help_ref(symbol_of(described.help.str()));
    }
    for (const prompb::Sample& sample : series.samples()) {
      prompb::v2::Sample& copy = *added.add_samples();
      copy.set_value(sample.value());
      copy.set_timestamp(sample.timestamp());
    }
    *added.mutable_histograms() = series.histograms();
    write.samples += series.samples_size();
    write.histograms += series.histograms_size();
  }
  write.message = out.SerializeAsString();
  return write;
}

std::optional<Answer> WriteV2::Objection(const http::HttpReply& reply) const {
  const std::optional<size_t> written_samples = CountWritten(reply, "samples");
  const std::optional<size_t> written_histograms = CountWritten(reply, "histograms");
  if (!written_samples && !written_histograms) {
    return Answer{415, absl::StrCat("HTTP ", reply.code,
                                    " without the counts of remote write 2.0; the receiver seems "
                                    "to need protocol = \"1.0\"")};
  }
  if (written_samples.value_or(0) >= samples && written_histograms.value_or(0) >= histograms) {
    return std::nullopt;
  }
  return Answer{400,
                absl::StrCat("HTTP ", reply.code, ", but the receiver wrote ",
                             written_samples.value_or(0), " of ", samples, " samples and ",
                             written_histograms.value_or(0), " of ", histograms, " histograms")};
}

}  // namespace gapless::forward
