#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "common/base/clock.h"
#include "common/ctl/text/printer.h"

namespace gapless::ctl {

// The three standard streams, whether or not they are a terminal.
class Terminal {
 public:
  // Answers go to the first. Notes, questions and errors go to the second.
  Printer out();
  Printer err();

  // Whether stdout can be drawn over.
  bool can_redraw() const;
  size_t height() const;
  // Replaces the frame before it. Lines that the screen has no room for are left out.
  void Redraw(std::string_view frame);

  // What the line of progress says. It shows only on a terminal, and once the work has taken a
  // while.
  void SetProgress(std::string text) { progress_ = std::move(text); }
  void ShowProgress();

  bool can_ask() const;
  // False for anything but a yes, and after Ctrl-C.
  bool Ask(std::string_view question);

  // Fails if any of stdout could not be written.
  absl::Status Flush();

 private:
  void ClearProgress();

  std::string progress_;
  Instant began_ = MonotonicNow();
  std::string shown_progress_;
  size_t frame_lines_ = 0;
  int write_error_ = 0;
};

}  // namespace gapless::ctl
