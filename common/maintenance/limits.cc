#include "common/maintenance/limits.h"

#include <algorithm>

#include "common/codec/checksum.h"
#include "common/maintenance/cap_marks.h"
#include "gapless/store/v1/records.pb.h"

namespace gapless::maintenance {
namespace {

void PutLimits(const Limits& limits, store::v1::Limits& record) {
  record.set_retention_millis(limits.retention.count());
  record.set_max_disk_bytes(limits.max_disk_bytes);
}

Limits GetLimits(const store::v1::Limits& record) {
  return {Millis(record.retention_millis()), record.max_disk_bytes()};
}

std::optional<RememberedLimits> ReadLimits(tables::Disk& disk) {
  const std::string file = disk.ReadLimits();
  const std::optional<std::string_view> bytes = codec::WithoutChecksum(file);
  store::v1::RememberedLimits record;
  if (!bytes || !record.ParseFromArray(bytes->data(), static_cast<int>(bytes->size()))) {
    return std::nullopt;
  }
  return RememberedLimits{GetLimits(record.wanted()), GetLimits(record.in_force()),
                          Millis(record.waited_millis()), record.is_retention_unknown()};
}

template <typename Limit>
bool KeepsLess(Limit a, Limit b) {
  return a != Limit{0} && (b == Limit{0} || a < b);
}

// The cap that holds a store of `used_bytes` at its size, while `wanted` would shrink it.
uint64_t HeldCap(uint64_t wanted, uint64_t in_force, uint64_t used_bytes) {
  if (!KeepsLess(wanted, in_force) || used_bytes <= CapMarks(wanted).high) return wanted;
  const uint64_t held = CapMarks::CapWithRoomFor(used_bytes);
  return KeepsLess(held, in_force) ? held : in_force;
}

}  // namespace

RememberedLimits RememberedLimits::Resolve(tables::Disk& disk, const AskedLimits& asked) {
  const std::optional<RememberedLimits> old = ReadLimits(disk);
  RememberedLimits limits = old.value_or(RememberedLimits{.is_retention_unknown = true});
  const Limits before = limits.wanted;
  if (asked.names_retention || !old) limits.wanted.retention = asked.limits.retention;
  if (asked.names_max_disk || !old) limits.wanted.max_disk_bytes = asked.limits.max_disk_bytes;

  if (KeepsLess(limits.wanted.retention, before.retention) ||
      KeepsLess(limits.wanted.max_disk_bytes, before.max_disk_bytes)) {
    limits.waited = Millis(0);
  }
  if (!KeepsLess(limits.wanted.retention, limits.in_force.retention)) {
    limits.in_force.retention = limits.wanted.retention;
    limits.is_retention_unknown = false;
  }
  limits.in_force.max_disk_bytes =
      HeldCap(limits.wanted.max_disk_bytes, limits.in_force.max_disk_bytes, disk.UsedBytes());
  if (!limits.is_waiting()) limits.waited = Millis(0);
  return limits;
}

absl::Status RememberedLimits::Save(tables::Disk& disk) const {
  store::v1::RememberedLimits record;
  PutLimits(wanted, *record.mutable_wanted());
  PutLimits(in_force, *record.mutable_in_force());
  record.set_waited_millis(waited.count());
  record.set_is_retention_unknown(is_retention_unknown);
  return disk.SaveLimits(codec::WithChecksum(record.SerializeAsString()));
}

}  // namespace gapless::maintenance
