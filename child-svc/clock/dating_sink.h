#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "child-svc/clock/boot_clock.h"
#include "common/model/write_batch.h"
#include "common/store/store.h"

namespace gapless::child {

// Gives a child's own collections their true times, on a board that starts without knowing the
// time. Until the clock is set, rows go to an undated child of the store. Then they move to the
// child itself, later by as much as the clock has stepped. Write to it from one thread.
class DatingSink final : public SampleSink {
 public:
  struct Options {
    std::string child;
    BootClock clock;
    Time earliest_plausible;  // A clock that starts before this has not been set.
    // Whether something else shows that the clock is right after all.
    std::function<bool()> is_confirmed;
  };

  // `store` and `sink` must outlive the result.
  static absl::StatusOr<std::unique_ptr<DatingSink>> Open(Options options, store::Store& store,
                                                          SampleSink& sink);

  absl::StatusOr<WriteResult> Write(const WriteBatch& batch, std::string_view origin) override;
  std::vector<absl::StatusOr<WriteResult>> WriteAll(std::span<const Request> requests) override;

  // From any thread.
  bool is_clock_set() const { return is_set_; }

 private:
  // A stretch of this boot in which the clock was not set, and was not stepped.
  struct Stretch {
    Time boot_time;
    std::string child;  // Empty while it has no rows in the store.
  };

  DatingSink(Options options, store::Store& store, SampleSink& sink);

  void ReviewClock();
  absl::Status Settle();
  // Null if a clock that was set gave the batch its times.
  Stretch* StretchOf(const WriteBatch& batch);
  absl::Status AddChild(Stretch& stretch);

  const Options options_;
  store::Store& store_;
  SampleSink& sink_;
  Time boot_time_;  // As the wall clock last had it.
  std::atomic<bool> is_set_;
  std::vector<Stretch> stretches_;
  bool is_settled_ = false;  // Nothing that can be dated is left undated.
};

}  // namespace gapless::child
