#include "child-svc/input/family_table.h"

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/status.h"

namespace gapless::child {
namespace {

constexpr size_t kBytesPerFamily = 2 * (sizeof(std::string) + sizeof(Metadata));

constexpr std::array<std::pair<MetricType, std::string_view>, 13> kSuffixes{{
    {MetricType::kCounter, "_total"},
    {MetricType::kCounter, "_created"},
    {MetricType::kHistogram, "_bucket"},
    {MetricType::kHistogram, "_sum"},
    {MetricType::kHistogram, "_count"},
    {MetricType::kHistogram, "_created"},
    {MetricType::kGaugeHistogram, "_bucket"},
    {MetricType::kGaugeHistogram, "_gsum"},
    {MetricType::kGaugeHistogram, "_gcount"},
    {MetricType::kSummary, "_sum"},
    {MetricType::kSummary, "_count"},
    {MetricType::kSummary, "_created"},
    {MetricType::kInfo, "_info"},
}};

}  // namespace

void FamilyTable::Add(const Comment& comment) {
  Metadata& metadata = FindOrAdd(comment.family);
  if (comment.kind == Comment::Kind::kType) {
    metadata.type = comment.metadata.type;
  } else {
    SetHelp(metadata, comment.metadata.help);
  }
}

void FamilyTable::Set(std::string_view family, Metadata metadata) {
  Metadata& held = FindOrAdd(family);
  held.type = metadata.type;
  SetHelp(held, std::move(metadata.help));
}

Metadata& FamilyTable::FindOrAdd(std::string_view family) {
  const auto [entry, is_new] = families_.try_emplace(ToAbsl(family));
  if (is_new) bytes_ += kBytesPerFamily + family.size();
  return entry->second;
}

void FamilyTable::SetHelp(Metadata& metadata, InternedString help) {
  bytes_ -= metadata.help.size();
  metadata.help = std::move(help);
  bytes_ += metadata.help.size();
}

const Metadata* FamilyTable::Find(std::string_view metric) const {
  if (const auto it = families_.find(ToAbsl(metric)); it != families_.end()) return &it->second;
  const size_t cut = metric.rfind('_');
  if (cut == std::string_view::npos) return nullptr;
  const auto it = families_.find(ToAbsl(metric.substr(0, cut)));
  if (it == families_.end()) return nullptr;
  const std::pair suffix(it->second.type, metric.substr(cut));
  return std::ranges::find(kSuffixes, suffix) != kSuffixes.end() ? &it->second : nullptr;
}

}  // namespace gapless::child
