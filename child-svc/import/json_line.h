#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "common/model/labels.h"
#include "common/model/sample.h"

namespace gapless::child {

// Whether a trimmed line begins like a JSON object. No line of the text formats does.
bool IsJsonLine(std::string_view line);

// Reads the JSON lines of VictoriaMetrics, each of which has some samples of one series:
//
//   {"metric":{"__name__":"up","job":"node"},"values":[1,0],"timestamps":[1000,2000]}
//
// It also takes what vmctl writes although JSON forbids it: NaN and +Inf without quotes, and Go's
// escapes in strings.
class JsonLineParser {
 public:
  JsonLineParser();
  ~JsonLineParser();

  // Checks the syntax alone; SeriesName::From checks the labels.
  absl::Status Parse(std::string_view line);

  // These last until the next Parse. The caller may add to the labels.
  std::vector<Label>& labels() { return labels_; }
  const std::vector<Point>& points() const { return points_; }

 private:
  class Reader;

  std::unique_ptr<Reader> reader_;
  std::vector<Label> labels_;
  std::vector<Point> points_;
};

}  // namespace gapless::child
