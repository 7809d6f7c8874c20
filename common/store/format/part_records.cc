#include "common/store/format/part_records.h"

#include <utility>

#include "common/base/status.h"
#include "common/store/catalog/active_series.h"
#include "common/store/format/proto_fields.h"
#include "common/store/format/span_maps.h"

namespace gapless::store {
namespace {

absl::StatusOr<std::string> ReadOfPart(tables::Reader& reader, const StateKey& key) {
  GAPLESS_ASSIGN_OR_RETURN(auto bytes, reader.Get(tables::Table::kState, key.Encode()));
  if (!bytes) return absl::DataLossError("a record of a part is missing");
  return *std::move(bytes);
}

}  // namespace

std::string EncodeDefinition(const Part& part) {
  pb::PartDefinition record;
  record.set_labels(std::string(part.chart().labels.packed()));
  record.set_number(part.number());
  record.set_kind(Raw(part.kind()));
  record.set_is_priority(part.is_priority());
  record.set_type(Raw(part.chart().metadata.type));
  record.set_help(part.chart().metadata.help.str());
  for (const Dimension& dimension : part.dimensions())
    record.add_dimensions(std::string(dimension.labels.packed()));
  record.set_revision(Raw(part.definition_revision()));
  return record.SerializeAsString();
}

absl::StatusOr<SavedDefinition> DecodeDefinition(std::string_view bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::PartDefinition>(bytes));
  if (record.dimensions_size() > static_cast<int>(kMaxDimensions)) return Malformed("definition");
  if (record.kind() > Raw(ValueKind::kExemplar)) {
    return absl::UnimplementedError("a part has a kind of value that only a later release reads");
  }
  SavedDefinition saved{.number = record.number(),
                        .kind = static_cast<ValueKind>(record.kind()),
                        .metadata = {static_cast<MetricType>(record.type()), record.help()},
                        .revision = Revision{record.revision()}};
  saved.is_priority = record.is_priority();
  GAPLESS_ASSIGN_OR_RETURN(saved.labels, GetLabels(record.labels()));
  for (const std::string& packed : record.dimensions()) {
    GAPLESS_ASSIGN_OR_RETURN(saved.dimensions.emplace_back(), GetLabels(packed));
  }
  return saved;
}

absl::StatusOr<SavedDefinition> ReadDefinition(tables::Reader& reader, ChildId child, PartId id) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string bytes,
                           ReadOfPart(reader, {RecordKind::kPartDefinition, child, Raw(id)}));
  return DecodeDefinition(bytes);
}

absl::StatusOr<SavedPartState> ReadPartState(tables::Reader& reader, ChildId child, PartId id) {
  GAPLESS_ASSIGN_OR_RETURN(const std::string bytes,
                           ReadOfPart(reader, {RecordKind::kPartState, child, Raw(id)}));
  return DecodePartState(bytes);
}

std::string EncodePartState(const Part& part, uint32_t binding_epoch) {
  pb::PartState record;
  record.set_revision(Raw(part.revision()));
  record.set_sealed_revision(Raw(part.sealed_revision()));
  PutSpan(part.extent(), *record.mutable_extent());
  PutSpan(part.sealed(), *record.mutable_sealed());
  record.set_sealed_samples(part.sealed_samples());
  record.set_sealed_bytes(part.sealed_bytes());
  record.set_thinned_dimensions(part.thinning().dimensions);
  record.set_thinned_until(ToUnixMillis(part.thinning().until));
  record.set_written_period(part.written().period);
  record.set_written_dimensions(part.written().now);
  record.set_earlier_dimensions(part.written().earlier);
  record.set_ended_dimensions(ActiveSeries::EndedOf(part));
  record.set_has_ended(record.ended_dimensions() == part.all_dimensions());
  if (!part.head().empty()) PutSpan(part.head(), *record.mutable_unsealed());
  PutMap(part.changed(), *record.mutable_changed());
  PutMap(part.ledger().absent(), *record.mutable_absent());
  PutMap(part.ledger().wanted(), *record.mutable_pending());
  PutMap(part.ledger().doubted(), *record.mutable_doubted());
  if (part.binding()) {
    pb::Binding& binding = *record.mutable_binding();
    binding.set_epoch(binding_epoch);
    binding.set_remote_id(Raw(part.binding()->remote_id));
    binding.set_remote_dimensions(part.binding()->remote_dimensions);
    for (const SeriesRef series : part.bound_series()) {
      binding.add_series(Raw(series.part) * kMaxDimensions + series.dimension);
    }
  }
  if (part.known_until()) record.set_known_until(ToUnixMillis(*part.known_until()));
  record.set_known_revision(Raw(part.known_revision()));
  return record.SerializeAsString();
}

absl::StatusOr<SavedPartState> DecodePartState(std::string_view bytes) {
  GAPLESS_ASSIGN_OR_RETURN(const auto record, Parse<pb::PartState>(bytes));
  SavedPartState saved{
      .revision = Revision{record.revision()},
      .extent = RangeOf(record.extent()),
      .changed = GetMap<Revision>(record.changed()),
      .ledger = Ledger(GetMap<Want>(record.pending()), GetMap<GapReason>(record.absent()),
                       GetMap<GapReason>(record.doubted())),
      .sealed = RangeOf(record.sealed()),
      .sealed_samples = record.sealed_samples(),
      .sealed_bytes = record.sealed_bytes(),
      .sealed_revision = Revision{record.sealed_revision()},
      .thinning = {record.thinned_dimensions(), FromUnixMillis(record.thinned_until())},
      .written = {record.written_period(), record.written_dimensions(),
                  record.earlier_dimensions()},
      .head = RangeOf(record.unsealed()),
      .ended_dimensions = record.ended_dimensions(),
      .has_ended = record.has_ended(),
      .binding_epoch = record.binding().epoch(),
      .known_revision = Revision{record.known_revision()}};
  if (record.has_binding()) {
    saved.binding = {PartId{record.binding().remote_id()}, record.binding().remote_dimensions()};
    for (const uint64_t series : record.binding().series()) {
      saved.bound_series.push_back({static_cast<PartId>(series / kMaxDimensions),
                                    static_cast<DimensionId>(series % kMaxDimensions)});
    }
  }
  if (record.has_known_until()) saved.known_until = FromUnixMillis(record.known_until());
  return saved;
}

}  // namespace gapless::store
