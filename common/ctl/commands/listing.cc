#include "common/ctl/commands/listing.h"

#include <utility>

#include "common/ctl/json.h"
#include "common/ctl/text/amounts.h"

namespace gapless::ctl {

Listing::Listing(Session& session, std::string field, std::vector<Column> columns)
    : session_(session), field_(std::move(field)), table_(session.out(), std::move(columns)) {}

void Listing::Add(const google::protobuf::Message& entry, std::vector<std::string> cells) {
  AddEntry(entry);
  AddRow(std::move(cells));
}

void Listing::AddEntry(const google::protobuf::Message& entry) {
  ++entries_;
  session_.terminal().SetProgress(absl::StrCat("Listing ", field_, ": ", ShowCount(entries_)));
  if (!session_.is_json()) return;
  session_.out().Verbatim(absl::StrCat(entries_ == 1 ? "{\n  \"" + field_ + "\": [" : ",", "\n    ",
                                       ToJson(entry, /*depth=*/2)));
}

void Listing::AddRow(std::vector<std::string> cells) {
  if (!session_.is_json()) table_.Add(std::move(cells));
}

void Listing::Finish(const std::string& note) {
  if (session_.is_json()) return session_.out().Verbatim(entries_ == 0 ? "{}\n" : "\n  ]\n}\n");
  table_.Flush();
  if (!note.empty()) session_.err().Line(note, 0);
}

}  // namespace gapless::ctl
