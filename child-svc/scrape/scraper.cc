#include "child-svc/scrape/scraper.h"

#include <algorithm>
#include <functional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "child-svc/scrape/scrape_recorder.h"
#include "common/base/status.h"

namespace gapless::child {
namespace {

// Targets that are due together share the threads' waking, which costs a tenth of a scrape.
constexpr int kOffsets = 40;

// With two, one large body delays no other.
size_t WorkerCount() { return std::clamp(std::thread::hardware_concurrency(), 2U, 4U); }

// What a target must have in common with one before a change, to be the same.
struct Likeness {
  bool url = false;
  bool labels = false;

  std::string KeyOf(const TargetSettings& target) const {
    std::string key = absl::StrCat(target.is_from_flag ? "f" : "j", target.job->name, "\xff",
                                   url ? target.url() : "");
    if (!labels) return key;
    for (const auto& [name, value] : target.labels) {
      absl::StrAppend(&key, "\xff", name, "\xff", value);
    }
    return key;
  }
};

// Spreads the targets over their interval, in the same way in each run. The child's name keeps
// children that share a target from calling it together.
Millis OffsetOf(const TargetSettings& target, std::string_view child) {
  if (target.is_from_flag) return Millis(0);
  const uint64_t hash = HashSpelling(Likeness{.url = true}.KeyOf(target), HashSpelling(child));
  return target.interval * static_cast<int>(hash % kOffsets) / kOffsets;
}

}  // namespace

struct Scraper::Target {
  enum class State : uint8_t { kWaiting, kCalling, kRecording };

  Target(const SharedSettings& first, const Intake& intake, ScrapeOutlet& outlet)
      : wanted(first),
        number(outlet.AddTarget(*first)),
        monitor(std::make_shared<TargetMonitor>(first)),
        recorder(intake, std::bind_front(&ScrapeOutlet::AddRow, &outlet, number), monitor) {}

  SharedSettings wanted;
  SharedSettings settings;  // They become the wanted ones between two scrapes.
  const size_t number;
  const std::shared_ptr<TargetMonitor> monitor;
  ScrapeRecorder recorder;  // A worker's during kRecording, and so is `scrape`.
  Scrape scrape;
  http::KeptConnection connection;
  std::optional<Pacer> pacer;
  State state = State::kWaiting;
  Instant since;  // When the call began, or else the key in `waiting_`.
  bool has_call = false;
  std::optional<Time> removed;
  std::list<Target>::iterator place;
};

Scraper::Scraper(const Intake& intake, ScrapeOutlet& outlet, TickerOptions ticks)
    : intake_(intake),
      outlet_(outlet),
      ticks_(std::move(ticks)),
      workers_(WorkerCount()),
      thread_([this] { Run(); }) {}

Scraper::~Scraper() {
  {
    const MutexLock lock(mutex_);
    is_stopping_ = true;
  }
  calls_.Wake();
  thread_.join();
}

void Scraper::SetTargets(std::vector<SharedSettings> targets, bool is_complete) {
  const MutexLock lock(mutex_);
  wanted_ = {std::move(targets), is_complete};
  calls_.Wake();
}

std::vector<TargetStatus> Scraper::targets() const {
  std::vector<std::shared_ptr<TargetMonitor>> monitors;
  {
    const MutexLock lock(mutex_);
    monitors = monitors_;
  }
  std::vector<TargetStatus> all;
  all.reserve(monitors.size());
  for (const auto& monitor : monitors) all.push_back(monitor->status());
  return all;
}

void Scraper::Run() {
  while (TakeMail()) {
    for (const Instant now = MonotonicNow(); !waiting_.empty() && waiting_.begin()->first <= now;) {
      Advance(*waiting_.extract(waiting_.begin()).value().second);
    }
    calls_.Run(waiting_.empty() ? Instant::max() : waiting_.begin()->first);
  }
  workers_.Finish();
  for (const Target& target : targets_) {
    if (target.has_call) calls_.End(target.connection);
  }
}

// Deals with what other threads have left for this one. Returns whether to go on.
bool Scraper::TakeMail() {
  std::optional<Wanted> wanted;
  std::vector<Target*> recorded;
  {
    const MutexLock lock(mutex_);
    if (is_stopping_) return false;
    wanted.swap(wanted_);
    recorded.swap(recorded_);
  }
  if (wanted) Apply(*wanted);
  for (Target* target : recorded) Advance(*target);
  return true;
}

void Scraper::Apply(const Wanted& wanted) {
  const Time now = ticks_.wall_clock();
  std::vector<Target*> matches = Match(wanted.targets);
  std::vector<std::shared_ptr<TargetMonitor>> monitors;
  for (size_t i = 0; i < matches.size(); ++i) {
    const SharedSettings& settings = wanted.targets[i];
    if (matches[i] == nullptr) matches[i] = &Add(settings);
    Target& target = *matches[i];
    monitors.push_back(target.monitor);
    if (target.wanted == settings || *target.wanted == *settings) continue;
    target.wanted = settings;
    target.monitor->SetSettings(settings);
    if (target.state == Target::State::kWaiting) {
      waiting_.erase({target.since, &target});
      Advance(target);
    }
  }
  // The removals come after the additions, so that the outlet knows who might take series over.
  const absl::flat_hash_set<const Target*> kept(matches.begin(), matches.end());
  for (auto next = targets_.begin(); next != targets_.end();) {
    Target& target = *next++;
    if (!target.removed && !kept.contains(&target)) Remove(target, now);
  }
  if (wanted.is_complete) outlet_.NoteAllAdded();
  const MutexLock lock(mutex_);
  monitors_ = std::move(monitors);
}

// For each wanted target, the present one that it continues, or null.
std::vector<Scraper::Target*> Scraper::Match(const std::vector<SharedSettings>& wanted) {
  std::vector<Target*> matches(wanted.size());
  absl::flat_hash_set<const Target*> taken;
  for (const Likeness likeness : {Likeness{true, true}, {false, true}, {true, false}}) {
    absl::flat_hash_map<std::string, std::vector<Target*>> free;
    for (Target& target : targets_) {
      if (target.removed || taken.contains(&target)) continue;
      free[likeness.KeyOf(*target.wanted)].push_back(&target);
    }
    for (size_t i = 0; i < wanted.size() && !free.empty(); ++i) {
      const auto alike = matches[i] == nullptr ? free.find(likeness.KeyOf(*wanted[i])) : free.end();
      if (alike == free.end()) continue;
      taken.insert(matches[i] = alike->second.back());
      alike->second.pop_back();
      if (alike->second.empty()) free.erase(alike);
    }
  }
  return matches;
}

Scraper::Target& Scraper::Add(const SharedSettings& settings) {
  const auto place = targets_.emplace(targets_.end(), settings, intake_, outlet_);
  place->place = place;
  Advance(*place);
  return *place;
}

void Scraper::Remove(Target& target, Time now) {
  target.removed = now;
  if (target.state == Target::State::kRecording) return;
  waiting_.erase({target.since, &target});
  Advance(target);
}

// Takes the next step with a target that is neither in `waiting_` nor with a worker.
void Scraper::Advance(Target& target) {
  if (std::exchange(target.has_call, false)) calls_.End(target.connection);
  if (target.removed) {
    outlet_.RemoveTarget(target.number, target.recorder.LastRow(target.settings, *target.removed));
    targets_.erase(target.place);
    return;
  }
  if (target.settings != target.wanted) Adopt(target);
  Pacer& pacer = target.pacer.value();
  if (target.monitor->TakeStampTaken()) pacer.ShiftPhase();
  const std::optional<Time> stamp = pacer.Poll();
  target.monitor->NoteSkipped(pacer.TakeSkipped());
  if (stamp && outlet_.HasRoomFor(target.number)) return BeginScrape(target, *stamp);
  if (stamp) target.monitor->NoteSkipped(1);
  target.state = Target::State::kWaiting;
  target.since = pacer.next_poll();
  waiting_.emplace(target.since, &target);
}

void Scraper::Adopt(Target& target) {
  const SharedSettings former = std::exchange(target.settings, target.wanted);
  const TargetSettings& settings = *target.settings;
  if (former != nullptr && former->endpoint != settings.endpoint) target.connection.Close();
  if (former != nullptr && former->interval == settings.interval) return;
  target.pacer.emplace(TickerOptions{settings.interval, ticks_.newest_stored, ticks_.wall_clock},
                       OffsetOf(settings, intake_.child));
}

void Scraper::BeginScrape(Target& target, Time stamp) {
  const TargetSettings& settings = *target.settings;
  target.scrape = {target.settings, stamp};
  target.since = MonotonicNow();
  if (!settings.refusal.ok()) return Record(target, settings.refusal);
  target.state = Target::State::kCalling;
  target.has_call = true;
  calls_.Start(settings.endpoint, target.connection, settings.Call(), std::nullopt,
               std::bind_front(&Scraper::Record, this, std::ref(target)));
}

void Scraper::Record(Target& target, absl::StatusOr<http::HttpReply> reply) {
  target.state = Target::State::kRecording;
  target.scrape.reply = std::move(reply);
  target.scrape.duration =
      std::chrono::ceil<std::chrono::microseconds>(MonotonicNow() - target.since);
  workers_.Add([this, &target] {
    target.recorder.Record(std::exchange(target.scrape, {}));
    {
      const MutexLock lock(mutex_);
      recorded_.push_back(&target);
    }
    calls_.Wake();
  });
}

}  // namespace gapless::child
