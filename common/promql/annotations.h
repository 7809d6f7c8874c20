#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/labels.h"
#include "common/promql/engine.h"
#include "common/promql/notes.h"
#include "common/promql/series.h"

namespace gapless::promql {

struct Expression;

// The warnings and infos of one query, each with the expression that it is about.
class Annotations {
 public:
  // The texts name the metric of `series`, or else the operator of `place`.
  void Add(Notes notes, const Expression& place, const Labels& series = {});
  void Warn(std::string text, const Expression& place);
  // Warns of the first that is outside of 0 to 1.
  void CheckQuantiles(const StepArray<Number>& quantiles, const Expression& place);

  void WriteTo(Answer& answer, std::string_view query) const;

 private:
  // By text, with a position in the query.
  using List = std::map<std::string, size_t>;

  List warnings_;
  List infos_;
};

}  // namespace gapless::promql
