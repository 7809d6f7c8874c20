#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <set>

#include "absl/status/status.h"
#include "common/base/time.h"

namespace gapless::query {

// The memory that all reads of a service share. Each read opens a ReadAccount, and raises a Charge
// for what it is about to hold. A charge that does not fit waits its turn. Safe from any thread.
//
// A read does not know beforehand how much it will need, so reads that each hold some could wait
// for one another for ever. To rule that out, room is kept for whichever read holds the most: that
// one never waits, and when it ends the next largest takes its place. Small reads have a queue
// and some room of their own, so that large ones do not hold up a dashboard.
class ReadMemory {
 public:
  struct Limits {
    // Has room for an answer of `max_samples`, unless that takes over half of `process_bytes`.
    static Limits For(size_t max_samples, uint64_t process_bytes);

    size_t one_read = 0;
    size_t other_reads = 0;  // All but the largest, together.
    Millis wait = std::chrono::minutes(2);
  };

  struct Usage {
    size_t bytes = 0;
    size_t limit_bytes = 0;
    size_t waiting = 0;
  };

  explicit ReadMemory(Limits limits) : limits_(limits) {}

  Usage usage() const;
  // Whether a read has been waiting for several seconds.
  bool is_short() const;
  // Makes every charge fail from now on, also those that wait.
  void Close();

 private:
  friend class Charge;
  friend class ReadAccount;

  struct Read {
    ReadMemory& memory;
    const std::function<bool()> is_abandoned;
    size_t bytes = 0;
    // Its caller may never read on, so it cannot be the largest, on whose end the others count.
    bool is_spare = false;
  };

  struct Waiter {
    Instant since;
    bool is_small = false;
  };

  absl::Status Take(Read& read, size_t bytes);
  bool TakeSpare(Read& read, size_t bytes);
  void Return(Read& read, size_t bytes);

  // With the lock held.
  size_t largest() const { return holdings_.empty() ? 0 : *holdings_.rbegin(); }
  void Set(Read& read, size_t bytes, bool is_spare);

  const Limits limits_;
  mutable std::mutex mutex_;  // Guards what follows, and each read's bytes.
  std::condition_variable changed_;
  std::multiset<size_t> holdings_;
  size_t total_ = 0;
  std::list<Waiter> waiters_;  // In order of arrival.
  bool is_closed_ = false;
};

// One read. Copies are the same account, for one thread at a time. `memory` outlives them.
class ReadAccount {
 public:
  // A read stops waiting when `is_abandoned` says that its caller has gone.
  explicit ReadAccount(ReadMemory& memory, std::function<bool()> is_abandoned = nullptr)
      : read_(
            std::make_shared<ReadMemory::Read>(ReadMemory::Read{memory, std::move(is_abandoned)})) {
  }

 private:
  friend class Charge;

  std::shared_ptr<ReadMemory::Read> read_;
};

// Part of what a read holds, until the charge is destroyed. Declare it before the data that it pays
// for, so that the data is freed first.
class Charge {
 public:
  explicit Charge(const ReadAccount& account) : read_(account.read_) {}
  Charge(Charge&& other) noexcept;
  ~Charge();

  // It may wait, so never call it with the store's lock. Fails with InvalidArgument past the limit
  // of one read, and otherwise when the wait ends without the memory.
  absl::Status RaiseTo(size_t bytes);

  // Succeeds at once or not at all, and only while half of `other_reads` stays free. So however
  // long such charges are held, they cannot keep another read from running.
  bool RaiseFromSpareTo(size_t bytes);

 private:
  std::shared_ptr<ReadMemory::Read> read_;
  size_t bytes_ = 0;
};

}  // namespace gapless::query
