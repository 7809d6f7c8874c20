#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "common/ctl/text/printer.h"

namespace gapless::ctl {

struct Column {
  enum Kind : uint8_t {
    kName,    // May be cut in its middle.
    kProse,   // May be cut at its end.
    kFixed,   // Never cut, since half of a date misleads.
    kNumber,  // Likewise, and set to the right.
  };

  std::string heading;
  Kind kind = kName;
  bool is_optional = false;  // A narrow terminal leaves these out, the last first.
};

inline constexpr bool kOptional = true;

// Fits rows to the printer's width. Long cells are cut first, then optional columns go, and then
// cells are cut further. If even that is too wide, each cell gets a line of its own.
class Table {
 public:
  // It prints whenever it has this many, so a list of any length takes little memory.
  static constexpr size_t kMaxHeldRows = 10000;

  Table(Printer printer, std::vector<Column> columns);

  // Takes any text. An empty cell shows as a dash, so that awk counts the columns rightly.
  void Add(std::vector<std::string> cells);
  // Prints the rows that it holds. A table without rows prints nothing.
  void Flush();

 private:
  // The width of each column, which is 0 for one that is left out. Empty if nothing fits.
  std::vector<size_t> Fit() const;
  void PrintRow(const std::vector<std::string>& cells, const std::vector<size_t>& widths) const;
  void PrintRecord(const std::vector<std::string>& cells) const;

  const Printer printer_;
  const std::vector<Column> columns_;
  std::vector<size_t> widest_;
  std::vector<std::vector<std::string>> rows_;
  bool has_printed_ = false;
};

}  // namespace gapless::ctl
