#include "common/codec/residuals.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "common/codec/bits.h"
#include "common/codec/number_model.h"

namespace gapless::codec {
namespace {

// A copy is found by its first residuals, and is taken if it saves more than it costs.
constexpr size_t kCopyKeyLength = 3;
constexpr int kCopyBits = 32;
constexpr int kLiteralOverheadBits = 3;

struct Token {
  // The values are stored.
  enum Kind : uint8_t { kZeros = 0, kPositive = 1, kNegative = 2, kCopy = 3 };

  Kind kind = kZeros;
  uint64_t length = 1;
  uint64_t value = 0;  // A literal's magnitude, or how far back a copy starts.
};

class TokenModel {
 public:
  template <typename Coder>
  [[gnu::always_inline]] Token Code(Coder& coder, Token token) {
    last_ = static_cast<Token::Kind>(coder.Symbol(kinds_[last_], token.kind));
    if (last_ == Token::kZeros) return {last_, zeros_.Code(coder, token.length)};
    if (last_ == Token::kCopy) {
      return {last_, copy_length_.Code(coder, token.length),
              copy_distance_.Code(coder, token.value)};
    }
    return {last_, 1, magnitudes_[last_ - Token::kPositive].Code(coder, token.value)};
  }

 private:
  Token::Kind last_ = Token::kCopy;
  std::array<SymbolModel<4>, 4> kinds_;
  NumberModel zeros_;
  NumberModel copy_length_;
  NumberModel copy_distance_;
  std::array<MagnitudeModel, 2> magnitudes_;
};

// Cuts residuals into tokens, greedily.
class Tokenizer {
 public:
  explicit Tokenizer(std::span<const uint64_t> residuals) : residuals_(residuals) {}

  Token At(size_t at) {
    if (residuals_[at] == 0) {
      size_t end = at + 1;
      while (end < residuals_.size() && residuals_[end] == 0) ++end;
      return {Token::kZeros, end - at};
    }
    const Token literal{Signed(residuals_[at]) < 0 ? Token::kNegative : Token::kPositive, 1,
                        Magnitude(residuals_[at])};
    if (at + kCopyKeyLength > residuals_.size()) return literal;
    const size_t from = std::exchange(last_seen_[HashAt(at)], static_cast<uint16_t>(at));
    if (from == at) return literal;
    size_t length = 0;
    int saved_bits = 0;
    for (const uint64_t residual : residuals_.subspan(at)) {
      if (residual != residuals_[from + length]) break;
      if (residual != 0) saved_bits += Width(Magnitude(residual)) + kLiteralOverheadBits;
      ++length;
    }
    if (saved_bits < kCopyBits) return literal;
    return {Token::kCopy, length, at - from};
  }

 private:
  static constexpr int kHashBits = 13;

  size_t HashAt(size_t at) const {
    uint64_t hash = 0;
    for (const uint64_t residual : residuals_.subspan(at, kCopyKeyLength)) {
      hash = (hash + residual) * 0x9e3779b97f4a7c15;
    }
    return hash >> (64 - kHashBits);
  }

  std::span<const uint64_t> residuals_;
  std::array<uint16_t, size_t{1} << kHashBits> last_seen_{};
};

}  // namespace

void EncodeResiduals(RangeEncoder& encoder, std::span<const uint64_t> residuals) {
  TokenModel model;
  Tokenizer tokenizer(residuals);
  for (size_t at = 0; at < residuals.size();) at += model.Code(encoder, tokenizer.At(at)).length;
}

[[gnu::flatten]] void DecodeResiduals(RangeDecoder& decoder, std::span<uint64_t> residuals) {
  TokenModel model;
  RangeDecoder copy = decoder;  // Which can stay in registers.
  for (size_t at = 0; at < residuals.size();) {
    const Token token = model.Code(copy, {});
    const size_t end = at + std::clamp<uint64_t>(token.length, 1, residuals.size() - at);
    if (token.kind == Token::kPositive || token.kind == Token::kNegative) {
      residuals[at] = token.kind == Token::kNegative ? 0 - token.value : token.value;
    } else if (token.kind == Token::kCopy && token.value <= at) {
      for (; at < end; ++at) residuals[at] = residuals[at - token.value];
    }
    at = end;
  }
  decoder = copy;
}

}  // namespace gapless::codec
