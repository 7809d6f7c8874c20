#include "common/admin/fields.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/base/text.h"
#include "common/query/sample_text.h"
#include "common/replication/protocol.h"
#include "common/store/child_store.h"

namespace gapless::admin {

using google::protobuf::util::TimeUtil;

void PutTime(Time time, google::protobuf::Timestamp& timestamp) {
  timestamp = TimeUtil::MillisecondsToTimestamp(ToUnixMillis(time));
}

void PutSeconds(double seconds, google::protobuf::Duration& duration) {
  const auto limit = static_cast<double>(TimeUtil::kDurationMaxSeconds);
  duration = TimeUtil::MicrosecondsToDuration(
      static_cast<int64_t>(std::clamp(seconds, -limit, limit) * 1e6));
}

absl::StatusOr<Time> GetTime(const google::protobuf::Timestamp& timestamp, std::string_view field) {
  if (timestamp.seconds() < TimeUtil::kTimestampMinSeconds ||
      timestamp.seconds() > TimeUtil::kTimestampMaxSeconds || timestamp.nanos() < 0 ||
      timestamp.nanos() >= std::nano::den) {
    return absl::InvalidArgumentError(
        absl::StrCat(ToAbsl(field), " is not a valid timestamp: ", timestamp.seconds(),
                     " seconds, ", timestamp.nanos(), " nanos"));
  }
  return FromUnixMillis(TimeUtil::TimestampToMilliseconds(timestamp));
}

size_t PageSize(size_t asked, size_t usual, size_t limit) {
  return asked == 0 ? usual : std::min(asked, limit);
}

std::string ToPageToken(const query::ScanPosition& position) {
  return absl::WebSafeBase64Escape(
      absl::StrCat(Raw(position.part), " ", ToUnixMillis(position.after), " ", position.child));
}

absl::StatusOr<query::ScanPosition> FromPageToken(const std::string& token) {
  if (token.empty()) return query::ScanPosition();
  std::string text;
  uint32_t part = 0;
  int64_t after = 0;
  if (absl::WebSafeBase64Unescape(token, &text)) {
    const std::vector<std::string> fields = absl::StrSplit(text, absl::MaxSplits(' ', 2));
    if (fields.size() == 3 && absl::SimpleAtoi(fields[0], &part) &&
        absl::SimpleAtoi(fields[1], &after)) {
      return query::ScanPosition{fields[2], PartId{part}, replication::ClampedTime(after)};
    }
  }
  return absl::InvalidArgumentError("page_token is not one that this service gave out");
}

absl::Status CheckChild(const store::ReadView& view, const std::string& child) {
  if (child.empty() || view.Find(child) != nullptr) return absl::OkStatus();
  return absl::NotFoundError("no child is named " + Quoted(child) +
                             "; ListChildren gives the names");
}

absl::Status CheckChild(store::Store& store, const std::string& child) {
  GAPLESS_ASSIGN_OR_RETURN(const store::ReadView view, store.Read());
  return CheckChild(view, child);
}

absl::StatusOr<store::ChildStore*> FindChild(store::WriteTxn& transaction,
                                             const std::string& child) {
  if (child.empty()) return absl::InvalidArgumentError("child is required");
  GAPLESS_RETURN_IF_ERROR(CheckChild(transaction, child));
  return transaction.Find(child);
}

absl::StatusOr<store::ChildStore*> FindCopy(store::WriteTxn& transaction,
                                            const std::string& child) {
  GAPLESS_ASSIGN_OR_RETURN(store::ChildStore * child_store, FindChild(transaction, child));
  if (child_store->state().upstream) return child_store;
  return absl::FailedPreconditionError(Quoted(child) +
                                       " is collected here: make this call on a parent");
}

std::string ChartSelector(const Labels& labels) {
  std::vector<Label> list;
  for (const Label label : labels) list.push_back(label);
  return query::SeriesPrefix(list);
}

}  // namespace gapless::admin
