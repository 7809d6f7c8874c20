#include "child-svc/clock/dating_sink.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "child-svc/clock/redate.h"
#include "common/base/log.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

// The two clocks are not read at one instant.
constexpr Millis kSmallestStep = std::chrono::seconds(1);
// Of a row, from its stamp to its write.
constexpr Millis kLongestWait = std::chrono::hours(1);

}  // namespace

DatingSink::DatingSink(Options options, store::Store& store, SampleSink& sink)
    : options_(std::move(options)),
      store_(store),
      sink_(sink),
      boot_time_(options_.clock.wall_clock() - options_.clock.uptime()),
      is_set_(options_.clock.wall_clock() >= options_.earliest_plausible) {}

absl::StatusOr<std::unique_ptr<DatingSink>> DatingSink::Open(Options options, store::Store& store,
                                                             SampleSink& sink) {
  std::unique_ptr<DatingSink> dating(new DatingSink(std::move(options), store, sink));
  const std::string& boot_id = dating->options_.clock.boot_id;
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
  for (const auto& [name, child] : view.children()) {
    const std::optional<store::Undated>& undated = child.state().undated;
    if (!undated || undated->correction) continue;
    if (!boot_id.empty() && undated->boot_id == boot_id) {
      dating->stretches_.push_back({undated->boot_time, name});
    } else {
      LogWarn("the machine restarted before its clock was set, so these samples have no true times",
              {{"child", name}, {"advice", "export them, or remove them with Forget"}});
    }
  }
  if (!dating->is_set_) {
    LogWarn("the clock is not set, so what is collected waits here for its true times",
            {{"earliest_plausible", FormatTime(dating->options_.earliest_plausible)}});
  }
  return dating;
}

void DatingSink::ReviewClock() {
  if (is_set_) return;
  const auto is_current = [&](const Stretch& stretch) {
    return std::chrono::abs(stretch.boot_time - boot_time_) < kSmallestStep;
  };
  if (std::ranges::none_of(stretches_, is_current)) stretches_.push_back({boot_time_});
  const Time now = options_.clock.wall_clock();
  const Time boot_time = now - options_.clock.uptime();
  const bool has_stepped = std::chrono::abs(boot_time - boot_time_) >= kSmallestStep;
  if (has_stepped) boot_time_ = boot_time;
  is_set_ = (has_stepped && now >= options_.earliest_plausible) || options_.is_confirmed();
  if (is_set_) {
    LogInfo("the clock is set");
  } else if (std::ranges::none_of(stretches_, is_current)) {
    stretches_.push_back({boot_time_});
  }
}

// The corrections are saved first, so that a run after a crash gives the same times.
absl::Status DatingSink::Settle() {
  std::vector<std::string> due;
  {
    GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
    GAPLESS_RETURN_IF_ERROR(transaction.writable());
    for (const auto& [boot_time, name] : stretches_) {
      store::ChildStore* child = transaction.Find(name);
      if (child == nullptr || !child->state().undated) continue;
      child->EditState().undated.value().correction = boot_time_ - boot_time;
    }
    GAPLESS_RETURN_IF_ERROR(transaction.Commit());
    for (const auto& [name, child] : transaction.children()) {
      if (child.state().undated && child.state().undated->correction) due.push_back(name);
    }
  }
  for (const std::string& name : due) {
    GAPLESS_RETURN_IF_ERROR(Redate(store_, name, options_.child, sink_));
    LogInfo("samples have moved to their true times", {{"from", name}});
  }
  return absl::OkStatus();
}

DatingSink::Stretch* DatingSink::StretchOf(const WriteBatch& batch) {
  if (batch.samples.empty() || stretches_.empty()) return nullptr;
  // A row's last sample has its stamp, which is about now by the clock that gave it.
  const Time boot_time = batch.samples.back().point.time - options_.clock.uptime();
  const auto distance = [&](Time other) { return std::chrono::abs(other - boot_time); };
  Stretch& nearest = *std::ranges::min_element(
      stretches_, {}, [&](const Stretch& stretch) { return distance(stretch.boot_time); });
  const bool is_by_set_clock =
      distance(nearest.boot_time) >= std::min(distance(boot_time_), kLongestWait);
  return is_set_ && is_by_set_clock ? nullptr : &nearest;
}

absl::Status DatingSink::AddChild(Stretch& stretch) {
  GAPLESS_ASSIGN_OR_RETURN(store::WriteTxn transaction, store_.Write());
  GAPLESS_RETURN_IF_ERROR(transaction.writable());
  const store::ChildStore* known = transaction.Find(stretch.child);
  if (known != nullptr && known->state().undated) return absl::OkStatus();
  std::string name;
  for (int number = 1; name.empty() || transaction.Find(name) != nullptr; ++number) {
    name = absl::StrCat("undated-", number);
  }
  transaction.FindOrAdd(name).EditState().undated = {options_.clock.boot_id, stretch.boot_time};
  GAPLESS_RETURN_IF_ERROR(transaction.Commit());
  stretch.child = std::move(name);
  return absl::OkStatus();
}

absl::StatusOr<WriteResult> DatingSink::Write(const WriteBatch& batch, std::string_view origin) {
  const Request request{batch, origin};
  return std::move(WriteAll({&request, 1}).front());
}

std::vector<absl::StatusOr<WriteResult>> DatingSink::WriteAll(std::span<const Request> requests) {
  ReviewClock();
  // The store reports its own failures, and the next write tries again.
  if (is_set_ && !is_settled_) is_settled_ = Settle().ok();

  std::deque<WriteBatch> corrected;
  std::vector<Request> routed;
  for (const Request& request : requests) {
    Stretch* stretch = StretchOf(request.batch);
    if (stretch == nullptr) {
      routed.push_back(request);
    } else if (is_set_) {
      WriteBatch& batch = corrected.emplace_back(request.batch);
      for (auto& [series, point] : batch.samples) point.time += boot_time_ - stretch->boot_time;
      routed.push_back({batch, request.origin});
    } else if (const absl::Status added = AddChild(*stretch); added.ok()) {
      routed.push_back({request.batch, request.origin, stretch->child});
    } else {
      return std::vector<absl::StatusOr<WriteResult>>(requests.size(), added);
    }
  }
  return sink_.WriteAll(routed);
}

}  // namespace gapless::child
