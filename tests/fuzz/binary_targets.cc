#include <algorithm>
#include <string>

#include "child-svc/remote_write/decoder.h"
#include "common/base/status.h"
#include "common/codec/block.h"
#include "common/codec/checksum.h"
#include "common/codec/frame.h"
#include "common/model/series_name.h"
#include "common/store/format/shared_records.h"
#include "tests/fuzz/targets.h"

namespace gapless {
namespace {

// Reads every byte that it is shown, so that a view past the message is caught.
class CopyingVisitor final : public child::RemoteWriteVisitor {
 public:
  void OnFamily(std::string_view name, RawMetadata metadata) override {
    GAPLESS_CHECK(!has_series_);
    copy_.assign(name).append(metadata.help);
  }
  absl::StatusOr<bool> OnSpelling(std::string_view spelling) override {
    copy_ = spelling;
    return false;
  }
  absl::Status OnSeries(const absl::StatusOr<std::span<Label>>& labels,
                        RawMetadata metadata) override {
    has_series_ = true;
    copy_ = metadata.help;
    if (labels.ok()) SeriesName::From(*labels, "edge").IgnoreError();
    return absl::OkStatus();
  }
  absl::Status OnSample(Point /*point*/) override {
    GAPLESS_CHECK(has_series_);
    return absl::OkStatus();
  }
  absl::Status OnHistogram(Time /*time*/, const absl::StatusOr<Histogram>& histogram) override {
    if (!histogram.ok() || !histogram->Validate().ok()) return absl::OkStatus();
    const std::string payload = PayloadOf(*histogram);
    GAPLESS_CHECK(payload.size() <= kMaxPayloadBytes && PayloadOf(HistogramIn(payload)) == payload);
    Column column;
    column.points = {{kAllTime.first(), column.payloads.Add(payload)}};
    const std::string block = codec::EncodeBlocks({column}).front().bytes;
    GAPLESS_CHECK(codec::DecodeBlock(block).value() == Columns{column});
    return absl::OkStatus();
  }
  absl::Status OnExemplar(Point /*point*/,
                          const absl::StatusOr<std::span<Label>>& labels) override {
    if (labels.ok()) Labels::From(*labels).IgnoreError();
    return absl::OkStatus();
  }

 private:
  bool has_series_ = false;
  std::string copy_;
};

}  // namespace

// The checksum is added, or hardly any input would get past it.
void FuzzBlock(std::string_view input) {
  const std::string block = codec::WithChecksum(std::string(input));
  const auto header = codec::ValidateBlock(block);
  const auto columns = codec::DecodeBlock(block);
  GAPLESS_CHECK(header.ok() == columns.ok());
  if (!columns.ok()) return;
  GAPLESS_CHECK(header->samples == CountSamples(*columns) && header->range == RangeOf(*columns));
  GAPLESS_CHECK(kAllTime.Contains(header->range));
  Columns again;
  for (const codec::Block& encoded : codec::EncodeBlocks(*columns))
    again = Merge(std::move(again), codec::DecodeBlock(encoded.bytes).value());
  GAPLESS_CHECK(again == *columns);
}

void FuzzFrame(std::string_view input) {
  codec::FrameDecoder decoder;
  codec::FrameEncoder encoder;
  codec::FrameDecoder second_decoder;
  for (FuzzInput frames(input); !frames.empty();) {
    const auto list = decoder.Decode(codec::WithChecksum(std::string(frames.Piece())));
    if (!list.ok()) continue;
    const auto& [samples, payloads] = *list;
    GAPLESS_CHECK(std::ranges::all_of(samples, [](const Sample& sample) {
      return kAllTime.Contains(sample.point.time) && sample.series.dimension < kMaxDimensions;
    }));
    GAPLESS_CHECK(second_decoder.Decode(encoder.Encode(samples, payloads)).value().samples ==
                  samples);
  }
}

void FuzzDeletions(std::string_view input) {
  const auto deletions = store::DecodeDeletions(input);
  if (!deletions.ok()) return;
  const std::string bytes = store::EncodeDeletions(*deletions);
  GAPLESS_CHECK(store::EncodeDeletions(store::DecodeDeletions(bytes).value()) == bytes);
  for (const Deletion& deletion : *deletions) {
    GAPLESS_CHECK(kAllTime.Contains(deletion.range()));
    const bool chooses = deletion.Chooses("edge", {}, {});
    GAPLESS_CHECK(deletion.ChoosesAllOf("edge", {}) <= chooses &&
                  chooses <= deletion.MayChoose("edge", {}));
  }
}

void FuzzSeal(std::string_view input) {
  const absl::StatusOr<Seal> seal = store::DecodeSeal(input);
  if (!seal.ok()) {
    GAPLESS_CHECK(absl::IsDataLoss(seal.status()));
    return;
  }
  GAPLESS_CHECK(!seal->span.empty() && kAllTime.Contains(seal->span));
  GAPLESS_CHECK(seal->span.length() <= kSealPeriod && !seal->Outdates(*seal));
  GAPLESS_CHECK(seal->tally.empty() || seal->tally.rbegin()->first < kSealGroups);
  GAPLESS_CHECK(store::DecodeSeal(store::EncodeSeal(*seal)).value() == *seal);
  GAPLESS_CHECK(store::DecodeSeal(input, /*wants_tally=*/false).value().off == seal->off);
}

void FuzzRemoteWrite(std::string_view input) {
  for (const auto version : {child::RemoteWriteVersion::k1, child::RemoteWriteVersion::k2}) {
    CopyingVisitor visitor;
    child::DecodeRemoteWrite(version, input, visitor).IgnoreError();
  }
}

}  // namespace gapless
