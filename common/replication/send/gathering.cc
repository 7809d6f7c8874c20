#include "common/replication/send/gathering.h"

#include <algorithm>
#include <iterator>

namespace gapless::replication {
namespace {

// Samples and parts. So many take fewer bytes as blocks than as rows.
constexpr size_t kMaxGatheredEntries = size_t{256} * 1024;

}  // namespace

void Gathering::Add(std::shared_ptr<const store::Change> change, bool only_priority) {
  if (!std::exchange(has_only_priority_, only_priority) && only_priority) GiveUp();
  if (only_priority) {
    const store::PartSet& priority = catalog_.priority();
    store::Change kept{.revision = change->revision, .committed = change->committed};
    for (const store::Change::Entry& entry : change->parts) {
      priority.Contains(entry.part) ? kept.parts.push_back(entry)
                                    : announcer_.MarkStale(entry.part);
    }
    if (kept.parts.empty()) return;
    std::ranges::copy_if(change->live, std::back_inserter(kept.live), [&](const Sample& sample) {
      return priority.Contains(sample.series.part);
    });
    for (const Sample& sample : kept.live) kept.payloads.Add(change->payloads, sample.point.bits);
    change = std::make_shared<const store::Change>(std::move(kept));
  }
  entries_ += change->entries();
  changes_.push_back(std::move(change));
  if (entries_ > kMaxGatheredEntries) GiveUp();
}

void Gathering::GiveUp() {
  for (const auto& change : Take()) {
    for (const store::Change::Entry& entry : change->parts) announcer_.MarkStale(entry.part);
  }
}

}  // namespace gapless::replication
