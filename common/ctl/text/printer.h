#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <utility>

namespace gapless::ctl {

// Where text goes: a terminal, a file, or a frame of --watch.
class Printer {
 public:
  using Sink = std::function<void(std::string_view)>;

  // A width of 0 is for what is no terminal: nothing is wrapped or cut there.
  Printer(Sink sink, size_t width) : sink_(std::move(sink)), width_(width) {}

  size_t width() const { return width_; }

  // Takes any text, makes it harmless, and wraps it with `indent` spaces before each further line.
  void Line(std::string_view text = "", size_t indent = 2) const;
  // For text that has its own escapes, such as JSON.
  void Verbatim(std::string_view text) const { sink_(text); }

 private:
  Sink sink_;
  size_t width_;
};

}  // namespace gapless::ctl
