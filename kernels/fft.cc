#include "phasor/kernels/fft.h"

#include <cstddef>
#include <memory>

#include "phasor/kernels/fft_across.h"
#include "phasor/kernels/fft_along.h"
#include "phasor/kernels/fft_core.h"
#include "phasor/kernels/fft_lanes.h"

namespace phasor::kernels {
namespace {

static_assert(kMaxFftRadix == fft::kMaxOddRadix);

// The cheapest way to do what a spec asks.
template <typename T>
class Method {
 public:
  explicit Method(const FftSpec& spec)
      : spec_(spec),
        core_(spec),
        across_(spec.twisted || fft::AcrossLines<T>::Cost(toolbox_, spec, core_) <=
                                    fft::AlongLines<T>::Cost(toolbox_, spec, core_)) {}

  std::unique_ptr<const FftPlan> Plan() {
    if (across_) return std::make_unique<fft::AcrossLines<T>>(toolbox_, spec_, core_);
    return std::make_unique<fft::AlongLines<T>>(toolbox_, spec_, core_);
  }

  size_t Grain() {
    return across_ ? fft::AcrossLines<T>::Grain(toolbox_, spec_, core_)
                   : fft::AlongLines<T>::Grain(toolbox_, spec_);
  }

 private:
  fft::Toolbox<T> toolbox_;
  FftSpec spec_;
  fft::Core core_;
  bool across_;
};

}  // namespace

std::unique_ptr<const FftPlan> FftPlan::Create(const FftSpec& spec) {
  return spec.lane == Lane::kF32 ? Method<float>(spec).Plan() : Method<double>(spec).Plan();
}

size_t FftPlan::Grain(const FftSpec& spec) {
  return spec.lane == Lane::kF32 ? Method<float>(spec).Grain() : Method<double>(spec).Grain();
}

}  // namespace phasor::kernels
