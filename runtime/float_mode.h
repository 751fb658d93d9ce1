#ifndef PHASOR_RUNTIME_FLOAT_MODE_H_
#define PHASOR_RUNTIME_FLOAT_MODE_H_

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace phasor {

// A thread's floating-point control bits: how it rounds, and whether it flushes subnormals.
class FloatMode {
 public:
#if defined(__x86_64__)
  static FloatMode Current() { return FloatMode(_mm_getcsr()); }
  void Install() const { _mm_setcsr(bits_); }
#elif defined(__aarch64__)
  static FloatMode Current() {
    uint64_t bits;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return FloatMode(bits);
  }
  void Install() const { asm volatile("msr fpcr, %0" : : "r"(bits_)); }
#else
#error "Phasor runs on x86-64 and on 64-bit Arm"
#endif

  FloatMode() = default;
  FloatMode Flushing() const { return FloatMode(bits_ | kFlushBits); }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kFlushBits = 0x8040;  // flush to zero, and denormals are zero
#else
  static constexpr uint64_t kFlushBits = 1 << 24;
#endif

  explicit FloatMode(uint64_t bits) : bits_(bits) {}

  uint64_t bits_ = 0;
};

class ScopedFloatMode {
 public:
  explicit ScopedFloatMode(FloatMode mode) { mode.Install(); }
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;
  ~ScopedFloatMode() { before_.Install(); }

 private:
  const FloatMode before_ = FloatMode::Current();
};

}  // namespace phasor

#endif  // PHASOR_RUNTIME_FLOAT_MODE_H_
