#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// Each target takes any bytes, and ends the process when a property does not hold.
namespace gapless {

void FuzzBlock(std::string_view input);
void FuzzFrame(std::string_view input);
void FuzzSeal(std::string_view input);
void FuzzRemoteWrite(std::string_view input);
void FuzzBundle(std::string_view input);
void FuzzProtocol(std::string_view input);
void FuzzSiblings(std::string_view input);
void FuzzDeletions(std::string_view input);
void FuzzImport(std::string_view input);
void FuzzOpenMetrics(std::string_view input);
void FuzzJsonLines(std::string_view input);
void FuzzScrape(std::string_view input);
void FuzzOpenMetricsScrape(std::string_view input);
void FuzzProtobufScrape(std::string_view input);
void FuzzScrapeConfig(std::string_view input);
void FuzzTargetList(std::string_view input);
void FuzzDnsAnswer(std::string_view input);
void FuzzKubernetes(std::string_view input);
void FuzzQuery(std::string_view input);
void FuzzPromql(std::string_view input);
void FuzzConfig(std::string_view input);
void FuzzProc(std::string_view input);
void FuzzMounts(std::string_view input);
void FuzzOtlp(std::string_view input);
void FuzzOtlpJson(std::string_view input);
void FuzzTokens(std::string_view input);
void FuzzEnrolment(std::string_view input);
void FuzzSites(std::string_view input);
void FuzzHttp(std::string_view input);
void FuzzFlags(std::string_view input);
void FuzzForwardNote(std::string_view input);
void FuzzNetdata(std::string_view input);
void FuzzDates(std::string_view input);
void FuzzTerminalText(std::string_view input);

struct FuzzTarget {
  std::string_view name;  // Also that of its directory in corpus/.
  void (*run)(std::string_view input);
};

inline constexpr auto kFuzzTargets = std::to_array<FuzzTarget>({
    {"block", FuzzBlock},
    {"frame", FuzzFrame},
    {"seal", FuzzSeal},
    {"remote_write", FuzzRemoteWrite},
    {"bundle", FuzzBundle},
    {"protocol", FuzzProtocol},
    {"siblings", FuzzSiblings},
    {"deletions", FuzzDeletions},
    {"import", FuzzImport},
    {"scrape", FuzzScrape},
    {"open_metrics", FuzzOpenMetrics},
    {"json_lines", FuzzJsonLines},
    {"scrape_open_metrics", FuzzOpenMetricsScrape},
    {"scrape_protobuf", FuzzProtobufScrape},
    {"scrape_config", FuzzScrapeConfig},
    {"target_list", FuzzTargetList},
    {"dns_answer", FuzzDnsAnswer},
    {"kubernetes", FuzzKubernetes},
    {"query", FuzzQuery},
    {"promql", FuzzPromql},
    {"config", FuzzConfig},
    {"proc", FuzzProc},
    {"mounts", FuzzMounts},
    {"otlp", FuzzOtlp},
    {"otlp_json", FuzzOtlpJson},
    {"tokens", FuzzTokens},
    {"enrolment", FuzzEnrolment},
    {"sites", FuzzSites},
    {"http", FuzzHttp},
    {"flags", FuzzFlags},
    {"forward_note", FuzzForwardNote},
    {"netdata", FuzzNetdata},
    {"dates", FuzzDates},
    {"terminal_text", FuzzTerminalText},
});

// Takes bytes off the front of an input. Past its end there are zeros, and empty pieces.
class FuzzInput {
 public:
  explicit FuzzInput(std::string_view input) : rest_(input) {}

  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view Take(size_t bytes) {
    const std::string_view piece = rest_.substr(0, bytes);
    rest_.remove_prefix(piece.size());
    return piece;
  }
  uint8_t Byte() { return empty() ? 0 : Take(1).front(); }
  std::string_view Piece() { return Take(Byte()); }

 private:
  std::string_view rest_;
};

}  // namespace gapless
