#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "child-svc/input/extra_labels.h"
#include "child-svc/input/filtered_sink.h"
#include "child-svc/input/known_series.h"
#include "child-svc/remote_write/decoder.h"
#include "child-svc/remote_write/known_families.h"

namespace gapless::child {

// Writes what one remote-write request holds, in batches of bounded size. A series that is not
// valid is refused, and the rest is kept.
class RequestWriter final : private RemoteWriteVisitor {
 public:
  // In version 2, many series can refer to one long symbol, so a small request could expand hugely.
  // This limits the labels and help of all series, once expanded.
  static constexpr size_t kMaxSpelledBytes = size_t{256} << 20;

  // Past this, further series are not remembered.
  static constexpr size_t kMaxKnownBytes = size_t{4} << 20;

  struct Report {
    // By kind. It includes duplicates, and samples that the filter drops.
    std::array<size_t, 3> written{};
    size_t refused = 0;
    // A description of the first problem of each kind. Empty for none.
    std::string bad_series;
    std::string bad_metadata;
    std::string refusals;
  };

  // Nothing else may use `known` while the writer lives. It may have been filled by an earlier
  // request with the same extra labels.
  RequestWriter(const Intake& intake, KnownFamilies& families, KnownSeries& known,
                ExtraLabels extra_labels = {})
      : intake_(intake),
        sink_(intake),
        families_(families),
        known_(known),
        extra_labels_(std::move(extra_labels)) {
    known_.BeginBatch();
  }

  // Call this once. Even after an error, the samples that the report counts as written are durable.
  absl::Status Write(RemoteWriteVersion version, std::string_view message);

  const Report& report() const { return report_; }
  // False if the store may have ignored a chart's metadata. `known` has marked that metadata as
  // written and would never offer it again, so the caller must then discard `known`.
  bool has_stored_descriptions() const { return !may_have_lost_descriptions_; }

 private:
  void OnFamily(std::string_view name, RawMetadata metadata) override;
  absl::StatusOr<bool> OnSpelling(std::string_view spelling) override;
  std::string_view LikelySpelling() const override;
  absl::Status OnSeries(const absl::StatusOr<std::span<Label>>& given,
                        RawMetadata metadata) override;
  absl::Status OnSample(Point point) override;
  absl::Status OnHistogram(Time time, const absl::StatusOr<Histogram>& histogram) override;
  absl::Status OnExemplar(Point point, const absl::StatusOr<std::span<Label>>& labels) override;

  void Refuse(const absl::Status& cause);
  absl::Status MakeRoom();
  // Adds a sample with `add(index)` to the series of that kind.
  absl::Status AddOfKind(ValueKind kind, absl::FunctionRef<absl::Status(uint32_t)> add);

  std::optional<Metadata> CheckMetadata(std::string_view metric, RawMetadata raw);
  absl::Status StartKnownSeries(KnownSeries::Entry& series);
  void Describe(const Labels& chart);
  void AddSeries(SeriesName name);
  bool HasSeriesWithoutSample() const;
  absl::Status Flush();

  const Intake intake_;
  FilteredSink sink_;
  KnownFamilies& families_;
  KnownSeries& known_;
  const ExtraLabels extra_labels_;
  Report report_;
  size_t malformed_ = 0;
  size_t spelled_bytes_ = 0;
  bool may_have_lost_descriptions_ = false;

  // These describe the series that is being read.
  size_t series_number_ = 0;
  std::string_view series_spelling_;
  uint32_t series_index_ = 0;
  absl::Status series_status_;
  RawMetadata series_metadata_;
  std::vector<Label> series_labels_;  // Used only with extra labels.

  WriteBatch batch_;
  std::array<size_t, 3> added_{};  // By kind.
  // By the index of a series and a kind, the index of its series of that kind.
  absl::flat_hash_map<std::pair<uint32_t, ValueKind>, uint32_t> of_kind_;
  absl::flat_hash_set<Labels> described_;
  size_t batch_bytes_ = 0;
};

}  // namespace gapless::child
