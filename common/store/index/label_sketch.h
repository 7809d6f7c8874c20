#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "common/model/labels.h"

namespace gapless::store {

// A Bloom filter of a child's labels. Each child has its own label index, so without this a
// selector such as {instance="a"} would cost a read for every child that has nothing of the kind.
// Of a label with many values it knows only the name. It may hold labels that have gone.
class LabelSketch {
 public:
  // A label that a series must have, with one of these values.
  class Probe {
   public:
    Probe(std::string_view name, std::span<const std::string> values);

   private:
    friend class LabelSketch;

    uint64_t name_;
    std::vector<uint64_t> values_;
  };

  class Builder {
   public:
    // Returns whether it wants further values of that name.
    bool Add(Label label);
    // It has had so many labels that the sketch will rule out nothing.
    bool has_given_up() const;
    LabelSketch Build() const;

   private:
    absl::flat_hash_map<uint64_t, absl::flat_hash_set<uint64_t>> values_;  // By name.
    size_t added_ = 0;
  };

  bool MayHave(const Probe& probe) const;
  void Add(const Labels& labels);
  // So much has been added that a new one would rule out far more.
  bool is_worn() const { return room_ == 0; }

 private:
  bool Has(uint64_t hash) const;
  void Set(uint64_t hash);

  std::vector<uint64_t> words_;  // Without any, it has every label.
  size_t room_ = SIZE_MAX;
};

}  // namespace gapless::store
