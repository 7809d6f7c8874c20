#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "common/promql/source.h"
#include "tests/support/promql/script.h"

namespace gapless::promql::script {

// How a source hands out its samples. No answer may depend on it.
struct Portions {
  size_t series_per_batch = SIZE_MAX;
  size_t samples_per_piece = SIZE_MAX;
  // Whether it gives only what lies in a window, or also all other samples and series. It always
  // gives the histogram just before a window, on which the reset hint of the next depends.
  bool exact = false;
};

// Series in memory, at any times. The series of a batch take turns, a piece each.
class MemorySource : public Source {
 public:
  void Add(const Load& load);
  void set_portions(Portions portions) { portions_ = portions; }

  absl::StatusOr<std::vector<Batch>> Select(const Selector& selector, const Windows& windows,
                                            Admit admit) override;

 private:
  std::vector<Column> PiecesOf(const std::map<Time, uint64_t>& samples,
                               const Windows& windows) const;

  Portions portions_;
  std::map<Labels, std::map<Time, uint64_t>> series_;
  Payloads payloads_;
};

}  // namespace gapless::promql::script
