#include "tests/support/store/rig.h"

#include <gtest/gtest.h>

#include <array>

#include "common/base/status.h"
#include "common/maintenance/steps.h"
#include "common/store/child_store.h"

namespace gapless {
namespace {

SeriesName NameOf(const std::string& metric, int dimension) {
  const std::string number = std::to_string(dimension);
  std::array<Label, 2> labels{{{kNameLabel, metric}, {"dimension", number}}};
  return SeriesName::From(labels, kChild).value();
}

// The same for each use of a place, and different for any two.
uint64_t Noise(int metric, int dimension, Time time) {
  uint64_t bits = (ToUnixMillis(time) * 1009 + metric) * 1013 + dimension;
  for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15;
  return bits;
}

absl::Status ReadInto(const store::ChildStore& child, const store::Part& part, Samples& samples) {
  const std::string metric(part.chart().labels.Get(kNameLabel));
  const size_t earlier = samples.size();
  for (TimeRange rest = part.extent(); !rest.empty();) {
    GAPLESS_ASSIGN_OR_RETURN(const store::PartSlice slice, child.Read(part, rest, rest.before));
    GAPLESS_ASSIGN_OR_RETURN(const Columns columns, slice.Decode());
    for (const auto& [id, points, payloads] : columns) {
      const int dimension = std::stoi(std::string(part.dimensions()[id].labels.Get("dimension")));
      for (const Point point : points) {
        EXPECT_TRUE(samples.emplace(Place{metric, dimension, point.time}, point.bits).second);
      }
    }
    rest.after = slice.covered.before;
  }
  EXPECT_EQ(samples.size() - earlier, part.sealed_samples() + part.head_samples());
  return absl::OkStatus();
}

bool IsRecorded(const store::ChildStore& child, const Place& place, GapReason reason) {
  const auto covers = [&](const auto& span) { return span.range.Contains(place.time); };
  const SeriesName name = NameOf(place.metric, place.dimension);
  if (const auto series = child.catalog().FindSeries(name).value()) {
    const auto& absent = series->part->ledger().absent();
    const auto span = std::ranges::find_if(absent, covers);
    if (span != absent.end()) return span->value == reason;
  }
  const auto& dropped = child.state().dropped;
  const auto span = std::ranges::find_if(dropped, covers);
  return span != dropped.end() && span->value.reason == reason;
}

}  // namespace

WriteBatch ToBatch(const std::vector<std::pair<Place, uint64_t>>& samples) {
  WriteBatch batch;
  std::map<std::pair<std::string, int>, uint32_t> indexes;
  for (const auto& [place, bits] : samples) {
    const auto [index, is_new] =
        indexes.try_emplace({place.metric, place.dimension}, indexes.size());
    if (is_new) batch.series.push_back(NameOf(place.metric, place.dimension));
    batch.samples.push_back({index->second, {place.time, bits}});
  }
  return batch;
}

WriteBatch Rows::Batch() const {
  WriteBatch batch;
  for (int i = 0; i < metrics * dimensions; ++i) {
    batch.series.push_back(NameOf(prefix + std::to_string(i / dimensions), i % dimensions));
  }
  for (Time time = after + interval; time <= last(); time += interval) {
    for (int i = 0; i < metrics * dimensions; ++i) {
      batch.samples.push_back(
          {static_cast<uint32_t>(i), {time, Noise(i / dimensions, i % dimensions, time)}});
    }
  }
  return batch;
}

void Rows::AddTo(Samples& samples) const {
  for (const auto& [series, point] : Batch().samples) {
    const int i = static_cast<int>(series);
    samples[{prefix + std::to_string(i / dimensions), i % dimensions, point.time}] = point.bits;
  }
}

Rig::Rig(tables::Disk& disk, maintenance::HousekeepingOptions options)
    : disk_(disk), options_(std::move(options)) {
  options_.warn = [this](auto message, auto /*child*/, auto /*detail*/) {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    warnings.emplace_back(message);
  };
  Reopen();
}

void Rig::Close() {
  housekeeper_.reset();
  store_.reset();
}

absl::Status Rig::Open() {
  GAPLESS_ASSIGN_OR_RETURN(store_,
                           store::Store::Open(disk_, {.name = kChild,
                                                      .random = std::ref(random_),
                                                      .wall_clock = [this] { return wall_clock; },
                                                      .collects = collects,
                                                      .cache = cache}));
  housekeeper_ = std::make_unique<maintenance::Housekeeper>(*store_, disk_, options_);
  return absl::OkStatus();
}

void Rig::Reopen() {
  Close();
  const absl::Status status = Open();
  EXPECT_OK(status);
  GAPLESS_CHECK(status.ok());
}

void Rig::Finish() {
  housekeeper_->Finish([] { return false; });
}

void Rig::Tick(Millis elapsed) { housekeeper_->Tick(wall_clock += elapsed, now_ += elapsed); }

absl::Status Rig::Edit(const std::string& child,
                       absl::FunctionRef<absl::Status(store::ChildStore&)> edit) {
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_->Write());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  absl::Status status = edit(transaction.FindOrAdd(child));
  if (status.ok()) return transaction.Commit();
  transaction.Abandon(status);
  return status;
}

absl::StatusOr<WriteResult> Rig::Write(const WriteBatch& batch, const std::string& child) {
  housekeeper_->MakeRoom();
  WriteResult result;
  GAPLESS_RETURN_IF_ERROR(Edit(child, [&](store::ChildStore& child_store) {
    GAPLESS_ASSIGN_OR_RETURN(result, child_store.Ingest(batch, {}));
    return absl::OkStatus();
  }));
  return result;
}

absl::StatusOr<Samples> Rig::TryRead(const std::string& child) {
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store_->Read());
  Samples samples;
  const store::ChildStore* child_store = view.Find(child);
  if (child_store == nullptr) return samples;
  for (const PartId id : child_store->catalog().Select(store::AnyPart)) {
    GAPLESS_ASSIGN_OR_RETURN(const store::Part* part, child_store->catalog().Find(id));
    if (absl::Status status = ReadInto(*child_store, *part, samples); !status.ok()) {
      view.NoteReadFailure(status);
      return status;
    }
  }
  return samples;
}

Samples Rig::Read(const std::string& child) {
  auto samples = TryRead(child);
  EXPECT_OK(samples.status());
  return std::move(samples).value_or(Samples{});
}

void Rig::Add(const Rows& rows, const std::string& child) {
  EXPECT_OK(Write(rows.Batch(), child).status());
}

void Rig::With(const std::string& child, absl::FunctionRef<void(store::ChildStore&)> use) {
  EXPECT_OK(Edit(child, [&](store::ChildStore& child_store) {
    use(child_store);
    return absl::OkStatus();
  }));
}

void Rig::Seal(const std::string& child) {
  for (absl::StatusOr<bool> has_ended = false; !*has_ended;) {
    has_ended = maintenance::SealStep(*store_, child);
    ASSERT_OK(has_ended.status());
  }
}

size_t Rig::ExpectHonest(const Samples& written, GapReason reason, const std::string& child) {
  const Samples read = Read(child);
  EXPECT_TRUE(std::ranges::includes(written, read)) << "a sample was read that was never written";
  Samples missing;
  std::ranges::set_difference(written, read, std::inserter(missing, missing.end()));
  ExpectRecorded(missing, reason, child);
  return missing.size();
}

void Rig::ExpectRecorded(const Samples& missing, GapReason reason, const std::string& child) {
  With(child, [&](store::ChildStore& child_store) {
    for (const auto& [place, bits] : missing) {
      ASSERT_TRUE(IsRecorded(child_store, place, reason))
          << place.metric << " lacks a sample at " << FormatTime(place.time) << " in silence";
    }
  });
}

}  // namespace gapless
