// Searching the catalog by its pages, and keeping those on the disk.

#include <utility>

#include "common/base/status.h"
#include "common/store/catalog/catalog.h"
#include "common/store/catalog/several_parts.h"
#include "common/store/format/derived_records.h"
#include "common/store/format/part_records.h"

namespace gapless::store {

std::optional<Time> Catalog::pending_after() const {
  return pending_pages_.empty() ? std::nullopt : std::optional(pending_pages_.begin()->first);
}

PageMask Catalog::PartsOf(uint32_t page) const {
  const auto it = pages_.find(page);
  return it == pages_.end() ? 0 : it->second.parts;
}

PageMask Catalog::Match(uint32_t number, const Page& page, SummaryFilter filter) const {
  const PageMask loaded = loaded_.In(number);
  PageMask mask = page.parts != loaded && filter(page.summary) ? page.parts & ~loaded : 0;
  for (PageMask rest = loaded; rest != 0; rest &= rest - 1) {
    const PartId id = FirstIn(number, rest);
    if (filter(Summary::Of(*FindLoaded(id)))) mask |= BitOf(id);
  }
  return mask;
}

PartSet Catalog::Select(SummaryFilter filter, PartId from, size_t limit) const {
  PartSet chosen;
  for (auto it = pages_.lower_bound(PageOf(from)); it != pages_.end() && chosen.size() < limit;
       ++it) {
    const PageMask earlier = it->first == PageOf(from) ? BitOf(from) - 1 : 0;
    chosen.Add(it->first, Match(it->first, it->second, filter) & ~earlier);
  }
  return chosen;
}

PartSet Catalog::SelectRoughly(SummaryFilter filter, const PartSet* candidates) const {
  PartSet chosen;
  const auto add = [&](uint32_t number, const Page& page, PageMask mask) {
    chosen.Add(number, mask & (filter(page.summary) ? page.parts : loaded_.In(number)));
  };
  if (candidates == nullptr) {
    for (const auto& [number, page] : pages_) add(number, page, page.parts);
    return chosen;
  }
  for (const auto& [number, mask] : candidates->pages()) {
    if (const auto page = pages_.find(number); page != pages_.end())
      add(number, page->second, mask);
  }
  return chosen;
}

Summary Catalog::Summarize() const {
  Summary all;
  Select([&](const Summary& summary) {
    all.Add(summary);
    return false;
  });
  return all;
}

absl::StatusOr<Summary> Catalog::SummarizeUnloaded(uint32_t number, PageMask parts) {
  if (parts == 0) return Summary();
  if (const auto it = unloaded_summaries_.find(number); it != unloaded_summaries_.end()) {
    return it->second;
  }
  Summary summary;
  for (PageMask rest = parts; rest != 0; rest &= rest - 1) {
    GAPLESS_ASSIGN_OR_RETURN(const SavedPartState saved, owner_.ReadState(FirstIn(number, rest)));
    summary.Add(Summary::Of(saved));
  }
  if (loaded_.In(number) != 0) unloaded_summaries_[number] = summary;
  return summary;
}

absl::Status Catalog::SavePage(uint32_t number) {
  Page& page = pages_.at(number);
  std::string key = StateKey{RecordKind::kPage, child_, number}.Encode();
  pending_pages_.erase({page.summary.pending_after, number});
  if (page.parts == 0) {
    pages_.erase(number);
    unloaded_summaries_.erase(number);
    buffer_.Delete(tables::Table::kState, std::move(key));
    return absl::OkStatus();
  }
  const PageMask loaded = loaded_.In(number);
  GAPLESS_ASSIGN_OR_RETURN(Summary summary, SummarizeUnloaded(number, page.parts & ~loaded));
  // This keeps the changes to the definitions of the unloaded parts.
  summary.last_change = std::max(summary.last_change, page.summary.last_change);
  for (PageMask rest = loaded; rest != 0; rest &= rest - 1) {
    summary.Add(Summary::Of(*FindLoaded(FirstIn(number, rest))));
  }
  page.summary = summary;
  if (summary.is_pending()) pending_pages_.emplace(summary.pending_after, number);
  buffer_.Put(tables::Table::kState, std::move(key), EncodePage(page, unindexed_.In(number)));
  return absl::OkStatus();
}

absl::Status Catalog::Save() {
  for (const uint32_t number : std::exchange(dirty_pages_, {})) {
    GAPLESS_RETURN_IF_ERROR(SavePage(number));
  }
  for (Chart* chart : std::exchange(dirty_charts_, {})) {
    const Chart::Several& several = *chart->several_;
    names_.PutChart(
        chart->labels,
        {{several.parts.begin(), several.parts.end()}, chart->metadata, several.described});
    if (several.loaded_parts == 0) charts_.erase(charts_.find(chart->labels));
  }
  if (std::exchange(saved_totals_, totals_) != totals_) {
    buffer_.Put(tables::Table::kState, StateKey{RecordKind::kTotals, child_}.Encode(),
                EncodeTotals(totals_));
  }
  return labels_.Save();
}

absl::Status Catalog::Open() {
  GAPLESS_ASSIGN_OR_RETURN(
      const auto totals,
      buffer_.Get(tables::Table::kState, StateKey{RecordKind::kTotals, child_}.Encode()));
  GAPLESS_ASSIGN_OR_RETURN(totals_, DecodeTotals(totals.value_or("")));
  saved_totals_ = totals_;
  bool is_whole = true;
  const auto add_page = [&](std::string_view encoded_key, std::string_view value) {
    const auto key = StateKey::Decode(encoded_key);
    const auto saved = DecodePage(value);
    is_whole = key && saved;
    if (!is_whole) return false;
    const auto number = static_cast<uint32_t>(key->number);
    const auto& [page, unindexed] = *saved;
    pages_.emplace_hint(pages_.end(), number, page);
    part_count_ += std::popcount(page.parts);
    unindexed_.Add(number, unindexed & page.parts);
    priority_.Add(number, page.priority);
    if (page.summary.is_pending()) pending_pages_.emplace(page.summary.pending_after, number);
    return true;
  };
  GAPLESS_RETURN_IF_ERROR(buffer_.Scan(StateKey::All(RecordKind::kPage, child_), add_page));
  if (!is_whole) return absl::DataLossError("a page of the catalog is malformed");
  for (const PartId id : unindexed_) GAPLESS_RETURN_IF_ERROR(Find(id).status());
  return absl::OkStatus();
}

}  // namespace gapless::store
