#pragma once

#include <atomic>
#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace gapless {

// Immutable bytes, of which the process holds one copy however many strings are equal. A string is
// one pointer, so to copy it or to compare it for equality does not read the bytes. To make one
// costs a lookup in a table that all threads share, and the bytes go with the last that has them.
//
// It is as thread-safe as std::string.
class InternedString {
 public:
  // The alignment of the bytes.
  static constexpr size_t kAlignment = 8;

  InternedString() = default;
  // NOLINTBEGIN(google-explicit-constructor): it stands in for std::string.
  InternedString(std::string_view bytes);
  InternedString(const std::string& bytes) : InternedString(std::string_view(bytes)) {}
  InternedString(const char* text) : InternedString(std::string_view(text)) {}
  operator std::string_view() const { return view(); }
  // NOLINTEND(google-explicit-constructor)

  InternedString(const InternedString& other) : entry_(other.entry_) {
    if (entry_ != nullptr) entry_->references.fetch_add(1, std::memory_order_relaxed);
  }
  InternedString(InternedString&& other) noexcept : entry_(std::exchange(other.entry_, nullptr)) {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it has the same entry then.
  InternedString& operator=(const InternedString& other) {
    if (entry_ != other.entry_) *this = InternedString(other);
    return *this;
  }
  InternedString& operator=(InternedString&& other) noexcept {
    Entry* const old = std::exchange(entry_, std::exchange(other.entry_, nullptr));
    if (old != nullptr) Release(old);
    return *this;
  }
  ~InternedString() {
    if (entry_ != nullptr) Release(entry_);
  }

  // It lasts as long as any equal string.
  std::string_view view() const { return entry_ == nullptr ? "" : entry_->view(); }
  std::string str() const { return std::string(view()); }
  bool empty() const { return entry_ == nullptr; }
  size_t size() const { return view().size(); }

  // The same for equal strings only, as long as one of them lasts. So a table that holds its keys
  // can hash this, and need not read them.
  const void* identity() const { return entry_; }

  // How many different strings the process holds.
  static size_t CountAll();

  friend bool operator==(const InternedString&, const InternedString&) = default;
  friend bool operator==(const InternedString& a,
                         const std::convertible_to<std::string_view> auto& b) {
    return a.view() == std::string_view(b);
  }
  friend std::strong_ordering operator<=>(const InternedString& a, const InternedString& b) {
    return a == b ? std::strong_ordering::equal : a.view() <=> b.view();
  }

 private:
  class Shard;

  // The bytes follow it.
  struct alignas(kAlignment) Entry {
    std::string_view view() const { return {reinterpret_cast<const char*>(this + 1), size}; }

    std::atomic<uint32_t> references;
    const uint32_t size;
  };

  static void Release(Entry* entry) noexcept;

  Entry* entry_ = nullptr;  // Null for the empty string.
};

}  // namespace gapless
