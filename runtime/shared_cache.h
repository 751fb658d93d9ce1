// Lets all the plans in a process share what is costly to make or to hold: twiddles, packed weights
// and folded constants. The cache owns nothing, so a value lives as long as some plan uses it.
//
//   auto table = Shared<Twiddles>(KeyOf("twiddles", length), [&] { return MakeTwiddles(length); });
//
// A key must cover all that the value depends on, the instruction set included. A key that holds an
// address needs a value that keeps that memory alive.

#ifndef PHASOR_RUNTIME_SHARED_CACHE_H_
#define PHASOR_RUNTIME_SHARED_CACHE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "phasor/graph/tensor_shape.h"

namespace phasor {

template <typename T>
requires std::is_scalar_v<T>
void AppendToKey(std::string& key, T part) {
  key.append(reinterpret_cast<const char*>(&part),
             sizeof(T));  // NOLINT(bugprone-sizeof-expression)
}

inline void AppendToKey(std::string& key, DimSpan dims) {
  AppendToKey(key, dims.size());
  for (const int64_t size : dims) AppendToKey(key, size);
}

template <typename... Parts>
std::string KeyOf(std::string_view kind, const Parts&... parts) {
  std::string key(kind);
  (AppendToKey(key, parts), ...);
  return key;
}

// Stands for the instruction set in use. Asking the CPU would take longer than planning a small
// FFT.
uintptr_t InstructionSetKey();

// Null if there is none.
std::shared_ptr<const void> FindShared(const std::string& key);
// Gives `value`, or the one that another thread has shared under this key meanwhile.
std::shared_ptr<const void> Share(const std::string& key, std::shared_ptr<const void> value);

// `make` gives a shared_ptr, which may be null for a failure.
template <typename T, typename Make>
std::shared_ptr<const T> Shared(const std::string& key, Make make) {
  std::shared_ptr<const void> value = FindShared(key);
  return std::static_pointer_cast<const T>(value != nullptr ? value : Share(key, make()));
}

}  // namespace phasor

#endif  // PHASOR_RUNTIME_SHARED_CACHE_H_
