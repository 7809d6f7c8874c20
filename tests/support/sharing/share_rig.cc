#include "tests/support/sharing/share_rig.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "parent-svc/forward/sharing/note.h"

namespace gapless::forward {
namespace {

constexpr const char* kChild = "edge";

TimeRange InstantOf(Row row) { return TimeRange::Closed(row.first, row.first); }

SeriesRun RunOf(Row row) {
  const Labels chart = Labels::FromPacked(absl::StrCat("s\xff", row.second, "\xff")).value();
  return {{kChild, {chart, {}}}, {{row.first}}};
}

}  // namespace

bool ModelParent::is_active() const {
  return share_ && std::ranges::any_of(share_->status().children, &Share::Status::Child::is_active);
}

bool ModelParent::AccountsFor(Row row) const {
  return receiver_.contains(row) || wanted_.contains(row) || queue_.contains(row) ||
         page_.unconfirmed.At(row.first) != nullptr;
}

void ModelParent::Start() {
  share_ = std::make_unique<Share>(static_cast<Books&>(*this), id_, now_);
}

void ModelParent::Crash() {
  share_.reset();
  live_.clear();
  is_paused_ = false;
}

void ModelParent::Wipe(StoreId id) {
  Crash();
  id_ = id;
  held_ = wanted_ = {};
  queue_.clear();
  page_ = {};
  copied.clear();
}

void ModelParent::Store(Row row, bool is_live) {
  if (!held_.insert(row).second) return;
  wanted_.insert(row);
  if (!is_live) return;
  live_.insert(row);
  ++heard_;
}

void ModelParent::Forward() {
  const bool asks = share_->WantsBackfill(kChild);
  std::erase_if(wanted_, [&](Row row) {
    if (live_.erase(row) == 0) {
      if (asks && share_->HoldPast(kChild, InstantOf(row), now_).empty()) queue_.try_emplace(row);
      return asks;
    }
    if (share_->HoldRows(RunOf(row), now_)) return true;
    if (reaches_receiver) {
      ++receiver_[row];
      share_->NoteDelivered(RunOf(row));
    } else {
      queue_.try_emplace(row);
    }
    return true;
  });
  share_->Settle(now_);
}

void ModelParent::SendQueued(size_t limit) {
  for (; limit > 0 && !queue_.empty() && reaches_receiver && !is_paused_; --limit) {
    ++receiver_[queue_.extract(queue_.begin()).key()];
  }
}

absl::StatusOr<Books::Survey> ModelParent::TakeSurvey() {
  if (held_.empty()) return Survey();
  Progress progress{.is_owned = is_owner,
                    .heard = Revision{heard_},
                    .extent = TimeRange::Closed(held_.begin()->first, held_.rbegin()->first),
                    .passed_until = kAllTime.before,
                    .expired_until = expired_until,
                    .mends = is_owner,
                    .copied = copied};
  if (!wanted_.empty()) progress.passed_until = InstantOf(*wanted_.begin()).after;
  if (!queue_.empty()) {
    progress.passed_until = std::min(progress.passed_until, InstantOf(queue_.begin()->first).after);
  }
  return Survey{{kChild, progress}};
}

absl::StatusOr<std::vector<Fingerprint>> ModelParent::Measure(const std::string& /*child*/,
                                                              std::span<const TimeRange> ranges) {
  meanwhile();
  std::vector<Fingerprint> sums;
  for (const TimeRange range : ranges) {
    Fingerprint& sum = sums.emplace_back();
    for (auto it = held_.lower_bound({std::max(range.after, expired_until) + Millis(1), 0});
         it != held_.end() && it->first <= range.before; ++it) {
      sum.Add(Mix(static_cast<uint64_t>(ToUnixMillis(it->first) * 8 + it->second)));
    }
  }
  meanwhile();
  return sums;
}

absl::StatusOr<Spans> ModelParent::Wanted(const std::string& /*child*/) {
  Spans wanted;
  for (const Row& row : wanted_) Include(InstantOf(row), wanted);
  meanwhile();
  return wanted;
}

absl::Status ModelParent::Enqueue(const std::string& /*child*/, const Spans& spans,
                                  Urgency urgency) {
  for (const Row& row : held_) {
    if (spans.At(row.first) != nullptr) queue_[row] |= urgency == Urgency::kPinned;
  }
  return absl::OkStatus();
}

std::map<std::string, Books::Page> ModelParent::ReadPages() {
  if (page_ == Page() && queue_.empty()) return {};
  return {{kChild, page_}};
}

Spans ModelParent::Queued(const std::string& /*child*/) {
  Spans queued;
  for (const auto& [row, is_pinned] : queue_) Include(InstantOf(row), queued);
  return queued;
}

Spans ModelParent::Movable(const std::string& /*child*/) {
  Spans movable;
  for (const auto& [row, is_pinned] : queue_) {
    if (!is_pinned) Include(InstantOf(row), movable);
  }
  return movable;
}

void ModelParent::Dequeue(const std::string& /*child*/, const Spans& spans) {
  std::erase_if(queue_, [&](const auto& entry) {
    return !entry.second && spans.At(entry.first.first) != nullptr;
  });
}

ShareRig::ShareRig(size_t count) {
  for (size_t i = 0; i < count; ++i) {
    parents.push_back(std::make_unique<ModelParent>(StoreId{i + 1}, receiver, now_));
    parents.back()->Start();
  }
}

Time ShareRig::wall_clock() const {
  return Time(std::chrono::days(20000) + std::chrono::floor<Millis>(now_.time_since_epoch()));
}

void ShareRig::Step() {
  now_ += kStep;
  for (size_t from = 0; from < parents.size(); ++from) {
    ModelParent& parent = *parents[from];
    Share* share = parent.share();
    if (share == nullptr) continue;
    parent.Forward();
    parent.SendQueued(50);
    if (now_.time_since_epoch() / kStep % 5 == 0) share->Survey(now_).IgnoreError();
    while (share->Audit(now_)) continue;
    for (const Share::Letter& letter : share->Tick(!parent.reaches_receiver, now_)) {
      for (size_t to = 0; to < parents.size(); ++to) {
        const ModelParent& other = *parents[to];
        if (to == from || other.share() == nullptr ||
            letter.to.value_or(other.id()) != other.id() || !passes(from, to)) {
          continue;
        }
        other.share()->Hear(parent.id(), absl::StrCat("hub-", from),
                            ParseNote(letter.note.SerializeAsString()).value(), now_);
      }
    }
  }
}

void ShareRig::Pass(Millis time) {
  for (int64_t step = 0; step < time / kStep; ++step) Step();
}

void ShareRig::Collect() {
  for (const auto& parent : parents) {
    for (int series = 0; series < 3 && parent->share() != nullptr && parent->is_owner; ++series) {
      parent->Store({wall_clock(), series}, /*is_live=*/true);
    }
  }
}

void ShareRig::Mend(ModelParent& to, const ModelParent& from) {
  for (const Row& row : from.held()) to.Store(row, /*is_live=*/false);
  if (std::ranges::count(to.copied, from.id()) == 0) to.copied.push_back(from.id());
}

ModelParent& ShareRig::Active() {
  return *parents.at(std::ranges::find_if(parents, &ModelParent::is_active) - parents.begin());
}

ModelParent& ShareRig::Standby() {
  return *parents.at(std::ranges::find_if_not(parents, &ModelParent::is_active) - parents.begin());
}

int ShareRig::repeats() const {
  int repeats = 0;
  for (const auto& [row, times] : receiver) repeats += times - 1;
  return repeats;
}

}  // namespace gapless::forward
