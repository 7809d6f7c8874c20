#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/ctl/command.h"
#include "common/ctl/session.h"
#include "common/ctl/text/table.h"

namespace gapless::ctl {

// Prints a list as its pages come: as a table, or as the JSON of one page that has all entries.
class Listing {
 public:
  // `field` is the list's name in the response.
  Listing(Session& session, std::string field, std::vector<Column> columns);

  // Gives the entry to --json, and otherwise the cells to the table.
  void Add(const google::protobuf::Message& entry, std::vector<std::string> cells);
  // For an entry with any number of rows.
  void AddEntry(const google::protobuf::Message& entry);
  void AddRow(std::vector<std::string> cells);

  uint64_t size() const { return entries_; }

  // The note follows a table, on stderr. After an error, leave this out: the JSON then stays
  // unclosed, so that no program takes a part for the whole.
  void Finish(const std::string& note);

 private:
  Session& session_;
  const std::string field_;
  Table table_;
  uint64_t entries_ = 0;
};

}  // namespace gapless::ctl
