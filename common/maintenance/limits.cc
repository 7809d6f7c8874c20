#include "common/maintenance/limits.h"

#include <algorithm>

#include "common/codec/checksum.h"
#include "common/maintenance/cap_marks.h"
#include "gapless/store/v1/records.pb.h"

namespace gapless::maintenance {
namespace {

void PutLimits(const Limits& limits, store::v1::Limits& record) {
  for (const RetentionPolicy& policy : limits.retention.policies()) {
    store::v1::RetentionPolicy& saved = *record.add_retention();
    saved.set_usual_millis(policy.usual.count());
    for (const RetentionRule& rule : policy.rules) {
      store::v1::RetentionRule& saved_rule = *saved.add_rules();
      saved_rule.set_selector(rule.text);
      saved_rule.set_millis(rule.duration.count());
    }
  }
  record.set_max_disk_bytes(limits.max_disk_bytes);
}

std::optional<Limits> GetLimits(const store::v1::Limits& record) {
  std::vector<RetentionPolicy> policies;
  for (const store::v1::RetentionPolicy& saved : record.retention()) {
    RetentionPolicy& policy = policies.emplace_back(RetentionPolicy{Millis(saved.usual_millis())});
    for (const store::v1::RetentionRule& saved_rule : saved.rules()) {
      auto rule = RetentionRule::Of(saved_rule.selector(), Millis(saved_rule.millis()));
      if (!rule.ok()) return std::nullopt;
      policy.rules.push_back(*std::move(rule));
    }
  }
  if (policies.empty()) return std::nullopt;
  return Limits{Retention(std::move(policies)), record.max_disk_bytes()};
}

std::optional<RememberedLimits> ReadLimits(tables::Disk& disk) {
  const std::string file = disk.ReadLimits();
  const std::optional<std::string_view> bytes = codec::WithoutChecksum(file);
  store::v1::RememberedLimits record;
  if (!bytes || !record.ParseFromArray(bytes->data(), static_cast<int>(bytes->size()))) {
    return std::nullopt;
  }
  const std::optional<Limits> wanted = GetLimits(record.wanted());
  const std::optional<Limits> in_force = GetLimits(record.in_force());
  if (!wanted || !in_force) return std::nullopt;
  return RememberedLimits{*wanted, *in_force, Millis(record.waited_millis()),
                          record.is_retention_unknown()};
}

bool IsLowerCap(uint64_t a, uint64_t b) { return a != 0 && (b == 0 || a < b); }

// The cap that holds a store of `used_bytes` at its size, while `wanted` would shrink it.
uint64_t HeldCap(uint64_t wanted, uint64_t in_force, uint64_t used_bytes) {
  if (!IsLowerCap(wanted, in_force) || used_bytes <= CapMarks(wanted).high) return wanted;
  const uint64_t held = CapMarks::CapWithRoomFor(used_bytes);
  return IsLowerCap(held, in_force) ? held : in_force;
}

}  // namespace

RememberedLimits RememberedLimits::Resolve(tables::Disk& disk, const AskedLimits& asked) {
  const std::optional<RememberedLimits> old = ReadLimits(disk);
  RememberedLimits limits = old.value_or(RememberedLimits{.is_retention_unknown = true});
  const Limits before = limits.wanted;
  const RetentionPolicy& named = asked.limits.retention.policies().front();
  RetentionPolicy policy = before.retention.policies().front();
  if (asked.names_retention || !old) policy.usual = named.usual;
  if (asked.names_rules || !old) policy.rules = named.rules;
  limits.wanted.retention = Retention(std::vector{policy});
  if (asked.names_max_disk || !old) limits.wanted.max_disk_bytes = asked.limits.max_disk_bytes;

  if (policy.MayKeepLess(before.retention.policies().front()) ||
      IsLowerCap(limits.wanted.max_disk_bytes, before.max_disk_bytes)) {
    limits.waited = Millis(0);
  }
  limits.in_force.retention = limits.in_force.retention.With(policy);
  if (limits.in_force.retention == limits.wanted.retention) limits.is_retention_unknown = false;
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
