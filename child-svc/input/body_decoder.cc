#include "child-svc/input/body_decoder.h"

#include <cerrno>
#include <cstdint>
#include <utility>

#include "common/base/status.h"

namespace gapless {
namespace {

constexpr size_t kUnitBytes = 2;
constexpr std::string_view kNeverUtf8 = "\xff";

}  // namespace

absl::StatusOr<std::string_view> BodyDecoder::Decode(std::string_view chunk) {
  if (chosen_ && !utf16_) return chunk;
  held_ += chunk;
  if (!chosen_) {
    if (held_.size() < kUnitBytes) return std::string_view();
    GAPLESS_RETURN_IF_ERROR(ChooseEncoding());
  }
  if (utf16_) {
    ConvertHeld();
  } else {
    decoded_ = std::exchange(held_, {});
  }
  return std::string_view(decoded_);
}

std::string_view BodyDecoder::Finish() const {
  return utf16_ && !held_.empty() ? kNeverUtf8 : held_;
}

absl::Status BodyDecoder::ChooseEncoding() {
  if (held_.starts_with("\x1f\x8b")) {
    return absl::InvalidArgumentError("the body is gzip: send it with Content-Encoding: gzip");
  }
  if (held_.starts_with("\xff\xfe") || held_.starts_with("\xfe\xff")) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<intptr_t>(converter) == -1) {
      return absl::InvalidArgumentError("this system cannot convert UTF-16: send UTF-8");
    }
    utf16_.reset(converter);
  }
  chosen_ = true;
  return absl::OkStatus();
}

void BodyDecoder::ConvertHeld() {
  decoded_.resize(held_.size() * 2);  // Two bytes become at most three.
  char* in = held_.data();
  char* out = decoded_.data();
  size_t in_left = held_.size();
  size_t out_left = decoded_.size();
  while (iconv(utf16_.get(), &in, &in_left, &out, &out_left) == SIZE_MAX && errno == EILSEQ) {
    in += kUnitBytes;
    in_left -= kUnitBytes;
    *out++ = kNeverUtf8.front();
    --out_left;
  }
  held_.erase(0, held_.size() - in_left);
  decoded_.resize(decoded_.size() - out_left);
}

}  // namespace gapless
