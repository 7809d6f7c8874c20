#include "common/replication/send/request_queue.h"

#include <algorithm>
#include <iterator>
#include <vector>

namespace gapless::replication {

Request RequestQueue::front() const {
  if (!checks_.empty()) return checks_.front();
  const auto [after, part] = first();
  return by_part_.at({part, after});
}

RequestQueue::ByPart::iterator RequestQueue::Erase(ByPart::iterator it) {
  order_.erase({it->second.range.after, it->second.part});
  return by_part_.erase(it);
}

void RequestQueue::Add(Request request) {
  if (request.held) return checks_.push_back(request);
  auto it = by_part_.lower_bound({request.part, request.range.after});
  if (it != by_part_.begin()) {
    const Request& previous = std::prev(it)->second;
    if (previous.part == request.part && previous.range.before >= request.range.after) --it;
  }
  while (it != by_part_.end() && it->second.part == request.part &&
         it->second.range.after <= request.range.before) {
    const Request& other = it->second;
    request.range = {std::min(request.range.after, other.range.after),
                     std::max(request.range.before, other.range.before)};
    request.limit = std::max(request.limit, other.limit);
    request.start_streaming |= other.start_streaming;
    it = Erase(it);
  }
  order_.emplace(request.range.after, request.part);
  by_part_.insert({{request.part, request.range.after}, request});
}

void RequestQueue::PopFront() {
  if (!checks_.empty()) return checks_.pop_front();
  const auto [after, part] = first();
  Erase(by_part_.find({part, after}));
}

void RequestQueue::Trim(PartId part, TimeRange covered) {
  std::vector<Request> rests;
  for (auto it = by_part_.lower_bound({part, covered.after});
       it != by_part_.end() && it->first < std::pair(part, covered.before); it = Erase(it)) {
    Request rest = it->second;
    rest.range = {covered.before, std::max(rest.range.before, covered.before)};
    if (!rest.range.empty() || rest.start_streaming) rests.push_back(rest);
  }
  for (const Request& rest : rests) Add(rest);
}

}  // namespace gapless::replication
