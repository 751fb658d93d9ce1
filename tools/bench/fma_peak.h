#ifndef PHASOR_TOOLS_BENCH_FMA_PEAK_H_
#define PHASOR_TOOLS_BENCH_FMA_PEAK_H_

#include <cstdint>

namespace phasor::bench {

// Does nothing but float32 multiply-adds in the widest registers, for well under a millisecond.
// Returns how many floating-point operations that was.
int64_t RunMultiplyAdds();

}  // namespace phasor::bench

#endif  // PHASOR_TOOLS_BENCH_FMA_PEAK_H_
