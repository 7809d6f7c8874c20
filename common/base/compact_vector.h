#pragma once

#include <concepts>
#include <cstddef>
#include <limits>
#include <memory>
#include <utility>

#include "common/base/status.h"

namespace gapless {

// A vector for what there is one of for each series or part. It counts in `Size` where std::vector
// has two more pointers, and it grows only as far as its owner asks.
template <typename T, std::unsigned_integral Size>
class CompactVector {
 public:
  static constexpr size_t kMaxSize = std::numeric_limits<Size>::max();

  CompactVector() = default;
  CompactVector(const CompactVector& other) {
    reserve(other.size());
    std::uninitialized_copy(other.begin(), other.end(), data_);
    size_ = other.size_;
  }
  CompactVector(CompactVector&& other) noexcept { Swap(other); }
  CompactVector& operator=(CompactVector other) noexcept {
    Swap(other);
    return *this;
  }
  ~CompactVector() { Free(); }

  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }

  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  T& operator[](size_t index) { return data_[index]; }
  T& back() { return data_[size_ - 1]; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  const T& operator[](size_t index) const { return data_[index]; }
  const T& back() const { return data_[size_ - 1]; }

  // `capacity` is at most kMaxSize.
  void reserve(size_t capacity) {
    if (capacity <= capacity_) return;
    GAPLESS_CHECK(capacity <= kMaxSize);
    T* const data = std::allocator<T>().allocate(capacity);
    std::uninitialized_move(begin(), end(), data);
    Free();
    data_ = data;
    capacity_ = static_cast<Size>(capacity);
  }

  // Without spare capacity, it grows by one.
  void push_back(T value) {
    if (size_ == capacity_) reserve(size() + 1);
    std::construct_at(data_ + size_++, std::move(value));
  }

 private:
  void Swap(CompactVector& other) {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }
  void Free() {
    std::destroy(begin(), end());
    if (data_ != nullptr) std::allocator<T>().deallocate(data_, capacity_);
  }

  T* data_ = nullptr;
  Size size_ = 0;
  Size capacity_ = 0;
};

}  // namespace gapless
