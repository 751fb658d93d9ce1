#include "phasor/kernels/fft.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "phasor/kernels/fft_across.h"
#include "phasor/kernels/fft_along.h"
#include "phasor/kernels/fft_core.h"
#include "phasor/kernels/fft_lanes.h"
#include "phasor/kernels/fft_whole.h"

namespace phasor::kernels {
namespace {

static_assert(kMaxFftRadix == fft::kMaxOddRadix);

// The cheapest way to do what a spec asks.
template <typename T>
class Method {
 public:
  explicit Method(const FftSpec& spec) : spec_(spec), core_(spec) {
    if (spec.twisted) return;
    const double across = fft::AcrossLines<T>::Cost(toolbox_, spec, core_);
    const double along = fft::AlongLines<T>::Cost(toolbox_, spec, core_);
    if (along < across) choice_ = kAlong;
    if (fft::WholeLines<T>::Cost(spec, core_) < std::min(along, across)) choice_ = kWhole;
  }

  std::unique_ptr<const FftPlan> Plan() {
    if (choice_ == kWhole) return std::make_unique<fft::WholeLines<T>>(spec_, core_);
    if (choice_ == kAlong) return std::make_unique<fft::AlongLines<T>>(toolbox_, spec_, core_);
    return std::make_unique<fft::AcrossLines<T>>(toolbox_, spec_, core_);
  }

  size_t Grain() {
    if (choice_ == kWhole) return 1;
    if (choice_ == kAlong) return fft::AlongLines<T>::Grain(toolbox_, spec_);
    return fft::AcrossLines<T>::Grain(toolbox_, spec_, core_);
  }

 private:
  enum Choice : uint8_t { kAcross, kAlong, kWhole };

  fft::Toolbox<T> toolbox_;
  FftSpec spec_;
  fft::Core core_;
  Choice choice_ = kAcross;
};

void Advance(FftLines& lines, ptrdiff_t bytes) {
  lines.real = static_cast<std::byte*>(lines.real) + bytes;
  if (lines.imag != nullptr) lines.imag = static_cast<std::byte*>(lines.imag) + bytes;
}

}  // namespace

std::unique_ptr<const FftPlan> FftPlan::Create(const FftSpec& spec) {
  return spec.lane == Lane::kF32 ? Method<float>(spec).Plan() : Method<double>(spec).Plan();
}

size_t FftPlan::Grain(const FftSpec& spec) {
  return spec.lane == Lane::kF32 ? Method<float>(spec).Grain() : Method<double>(spec).Grain();
}

void FftPlan::RunGroups(FftLines from, FftLines to, size_t lines, const FftGroups& groups,
                        void* workspace) const {
  for (size_t group = 0; group < groups.count; ++group) {
    Run(from, to, lines, workspace);
    Advance(from, groups.from_step);
    Advance(to, groups.to_step);
  }
}

}  // namespace phasor::kernels
