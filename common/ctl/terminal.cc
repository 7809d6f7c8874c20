#include "common/ctl/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "common/base/status.h"
#include "common/ctl/interrupt.h"
#include "common/ctl/text/amounts.h"
#include "common/ctl/text/display.h"

namespace gapless::ctl {
namespace {

constexpr Millis kProgressDelay{500};

// All zero for what is no terminal. A serial line does not know its size.
winsize SizeOf(int fd) {
  winsize size{};
  if (::ioctl(fd, TIOCGWINSZ, &size) != 0) return {};
  if (size.ws_col == 0) size.ws_col = 80;
  if (size.ws_row == 0) size.ws_row = 24;
  return size;
}

bool TakesEscapes(int fd) {
  const char* const kind = std::getenv("TERM");
  return ::isatty(fd) == 1 && (kind == nullptr || std::string_view(kind) != "dumb");
}

void WriteToStderr(std::string_view text) {
  (void)std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace

Printer Terminal::out() {
  return {[this](std::string_view text) {
            ClearProgress();
            if (std::fwrite(text.data(), 1, text.size(), stdout) < text.size())
              write_error_ = errno;
          },
          SizeOf(STDOUT_FILENO).ws_col};
}

Printer Terminal::err() {
  return {[this](std::string_view text) {
            Flush().IgnoreError();
            WriteToStderr(text);
          },
          SizeOf(STDERR_FILENO).ws_col};
}

bool Terminal::can_redraw() const { return TakesEscapes(STDOUT_FILENO); }
size_t Terminal::height() const { return SizeOf(STDOUT_FILENO).ws_row; }

void Terminal::Redraw(std::string_view frame) {
  std::vector<std::string> lines = absl::StrSplit(ToAbsl(frame), '\n');
  lines.pop_back();
  // The cursor needs the last line.
  const size_t room = std::max<size_t>(height(), 2) - 1;
  if (lines.size() > room) {
    lines.resize(room);
    lines.back() = CutEnd("(The rest needs a taller window.)", out().width());
  }
  std::string text = frame_lines_ == 0 ? "" : absl::StrCat("\r\x1b[", frame_lines_, "A");
  for (const std::string& line : lines) absl::StrAppend(&text, "\x1b[K", line, "\n");
  frame_lines_ = lines.size();
  out().Verbatim(text + "\x1b[J");
  Flush().IgnoreError();
}

void Terminal::ShowProgress() {
  const auto spent = std::chrono::floor<Millis>(MonotonicNow() - began_);
  if (progress_.empty() || spent < kProgressDelay || !TakesEscapes(STDERR_FILENO)) return;
  // In the background, it would be drawn over what the user is typing.
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  if (foreground > 0 && foreground != ::getpgrp()) return;
  const std::string seconds = ShowLength(std::chrono::floor<std::chrono::seconds>(spent));
  std::string line =
      CutEnd(Harmless(absl::StrCat("[", seconds, "] ", progress_)), err().width() - 1);
  if (line == shown_progress_) return;
  err().Verbatim("\r" + line);
  shown_progress_ = std::move(line);
}

void Terminal::ClearProgress() {
  if (!shown_progress_.empty()) WriteToStderr("\r\x1b[K");
  shown_progress_.clear();
}

bool Terminal::can_ask() const {
  return ::isatty(STDIN_FILENO) == 1 && ::isatty(STDERR_FILENO) == 1;
}

bool Terminal::Ask(std::string_view question) {
  // What was typed before the question is no answer to it.
  ::tcflush(STDIN_FILENO, TCIFLUSH);
  std::string prompt;
  Printer([&](std::string_view line) { prompt += line; }, err().width())
      .Line(absl::StrCat(ToAbsl(question), " [y/N]"), 0);
  prompt.back() = ' ';
  err().Verbatim(prompt);
  // The signal may go to one of gRPC's threads, and would then not end a read.
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  while (!IsInterrupted() && ::poll(&input, 1, 100) <= 0) {
  }
  std::array<char, 4096> typed{};
  const ssize_t size = IsInterrupted() ? 0 : ::read(STDIN_FILENO, typed.data(), typed.size());
  if (size <= 0) WriteToStderr("\n");
  began_ = MonotonicNow();
  const std::string answer = absl::AsciiStrToLower(
      absl::StripAsciiWhitespace(absl::string_view(typed.data(), std::max<ssize_t>(size, 0))));
  return answer == "y" || answer == "yes";
}

absl::Status Terminal::Flush() {
  ClearProgress();
  if (std::fflush(stdout) != 0) write_error_ = errno;
  if (write_error_ == 0) return absl::OkStatus();
  return absl::DataLossError("cannot write the output: " +
                             std::generic_category().message(write_error_));
}

}  // namespace gapless::ctl
