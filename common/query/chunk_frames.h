#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "common/query/remote_read.h"
#include "common/query/series_scan.h"

namespace gapless::query {

// Writes one query's streamed answer, with one frame for each series however long it is. The
// protocol lets a series span frames, but Prometheus makes a series of each.
class ChunkFrames {
 public:
  // Enough for the frame of a series of this weight, whatever its values.
  static size_t BytesFor(size_t weight);

  // `charge` is raised to the size of the largest frame. It and `sink` outlive this.
  ChunkFrames(int query_index, Charge& charge, const ReadAnswer::Sink& sink)
      : query_index_(query_index), charge_(charge), sink_(sink) {}

  absl::Status Take(const SeriesScan::Piece& piece);
  absl::Status Finish();

 private:
  absl::Status EndSeries();
  absl::Status Write(std::string_view bytes);

  const int query_index_;
  Charge& charge_;
  const ReadAnswer::Sink& sink_;
  // A ChunkedSeries in parts, which can follow each other since protobuf joins repeated fields.
  std::vector<std::string> series_;
  size_t series_bytes_ = 0;
  std::string output_;  // Lets small frames share a write.
};

}  // namespace gapless::query
