#include <sys/mman.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "child-svc/host/proc_files.h"
#include "child-svc/import/importer.h"
#include "child-svc/scrape/target.h"
#include "common/access/credentials.h"
#include "common/base/file_descriptor.h"
#include "common/base/status.h"
#include "common/model/retention.h"
#include "common/model/selector.h"
#include "common/query/api_time.h"
#include "common/query/sample_text.h"
#include "tests/fuzz/targets.h"

namespace gapless {
namespace {

constexpr Time kFuzzNow = FromUnixMillis(1'700'000'000'000);

// Writes what it is given as an export would.
class TextSink final : public SampleSink {
 public:
  absl::StatusOr<WriteResult> Write(const WriteBatch& batch, std::string_view /*origin*/) override {
    for (const auto& [series, point] : batch.samples) {
      const SeriesName& name = batch.series.at(series);
      query::AppendSampleLine(
          query::SeriesPrefix(OutgoingLabels(name.chart, name.dimension, "edge")), point, text);
    }
    return WriteResult{.stored = batch.samples.size()};
  }

  std::string text;
};

absl::StatusOr<std::string> ImportAndExport(std::string_view body, size_t chunk_bytes) {
  TextSink sink;
  child::Importer importer(sink, "edge", kFuzzNow);
  for (FuzzInput chunks(body); !chunks.empty();)
    GAPLESS_RETURN_IF_ERROR(importer.Feed(chunks.Take(chunk_bytes)));
  GAPLESS_RETURN_IF_ERROR(importer.Finish().status());
  return sink.text;
}

}  // namespace

// Chunk boundaries change nothing, and an export can be imported again.
void FuzzImport(std::string_view input) {
  const auto whole = ImportAndExport(input, input.size());
  const auto in_pieces = ImportAndExport(input, 3);
  GAPLESS_CHECK(whole.ok() == in_pieces.ok());
  if (!whole.ok()) return;
  GAPLESS_CHECK(*whole == *in_pieces);
  GAPLESS_CHECK(ImportAndExport(*whole, whole->size()) == whole);
}

void FuzzQuery(std::string_view input) {
  if (const auto selector = Selector::Parse(input); selector.ok())
    (void)selector->MatchesChild(input);
  if (const auto rule = RetentionRule::Parse(input); rule.ok()) {
    GAPLESS_CHECK(RetentionRule::Of(rule->text, rule->duration) == rule);
  }
  if (const auto range = query::ParseApiRange(input, ""); range.ok()) {
    GAPLESS_CHECK(range->empty() || kAllTime.Overlaps(*range));
  }
}

void FuzzConfig(std::string_view input) {
  const FileDescriptor file(::memfd_create("config", 0));
  GAPLESS_CHECK(::write(file.get(), input.data(), input.size()) == std::ssize(input));
  Millis duration{};
  uint64_t size = 0;
  std::vector<HostPort> addresses;
  std::vector<child::ScrapeTarget> targets;
  flags::FlagSet flags("fuzz", "");
  flags.Add("retention", "", "1d", flags::DurationFlag(), &duration);
  flags.Add("max-disk", "", "1GiB", flags::SizeFlag(), &size);
  flags.AddList("child", "", flags::PeerAddressFlag(), &addresses);
  child::AddScrapeFlag(flags, &targets);
  const auto parsed = flags.Parse({"--config", "/proc/self/fd/" + std::to_string(file.get())},
                                  [](const char* /*name*/) { return nullptr; });
  GAPLESS_CHECK(MessageOf(parsed.status()).find('\n') == std::string::npos);
  GAPLESS_CHECK(duration >= Millis(0));
}

// No error repeats the file, and no file lets in a token that it does not hold.
void FuzzTokens(std::string_view input) {
  const std::string secret = "Zq8-not-in-any-error";
  const auto holds = [&](std::string_view text) { return text.find(secret) != std::string::npos; };
  const access::Credentials former = access::Credentials::Parse(secret);
  const access::Credentials credentials = access::Credentials::Parse(input, &former);
  GAPLESS_CHECK(!holds(MessageOf(credentials.fault())));
  GAPLESS_CHECK(!holds(MessageOf(access::ParsePeerToken(input).status())));
  GAPLESS_CHECK(access::TokenOfHeader(input).size() <= input.size());
  GAPLESS_CHECK(credentials.OfToken("").empty());
  GAPLESS_CHECK(holds(input) || credentials.OfToken(secret).empty());
  GAPLESS_CHECK(access::Credentials::Parse(input, &credentials).fault() == credentials.fault());
  if (const std::string& bare = credentials.bare_token(); !bare.empty()) {
    GAPLESS_CHECK(!credentials.fault().ok() || access::ParsePeerToken(input).value_or("") == bare);
    GAPLESS_CHECK(credentials.OfToken(bare).at(0).rights == access::kAllRights);
  }
}

void FuzzProc(std::string_view input) {
  child::RowBuilder row("node", "edge");
  row.Begin(kFuzzNow);
  for (const child::ProcFile& file : child::ProcFiles()) file.read_line(input, row).IgnoreError();
  const WriteBatch& batch = row.End();
  for (const auto& [series, point] : batch.samples) GAPLESS_CHECK(series < batch.series.size());
}

}  // namespace gapless
