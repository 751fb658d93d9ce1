// Prints the table in docs/accuracy.md: each function's worst error on any instruction set that
// this machine has. Fails if one is past its bound.
//
//   accuracy [SAMPLES [OPCODE]]     with an opcode, also says where each worst error lies

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "phasor/kernels/targets.h"
#include "phasor/tests/kernels/math_errors.h"
// After targets.h, which chooses the instruction sets.
#include "hwy/targets.h"

namespace phasor::kernels {
namespace {

template <class T>
MathError Sweep(const MathFunction& function, size_t count) {
  constexpr size_t kBatch = 100'000;  // bounds the memory
  MathError worst;
  for (size_t done = 0; done < count; done += kBatch) {
    const MathSamples<T> samples = DrawSamples<T>(function, std::min(kBatch, count - done), done);
    hwy::SetSupportedTargetsForTest(0);
    for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
      hwy::SetSupportedTargetsForTest(target);
      const MathError error = WorstError(function, samples);
      if (error.ulps > worst.ulps)
        worst = {error.ulps, hwy::TargetName(target) + (" " + error.where)};
    }
  }
  return worst;
}

bool PrintTable(size_t count, std::string_view only) {
  std::vector<std::string_view> order;
  std::map<std::string_view, std::string> cells[2];  // real and complex
  bool within_bounds = true;
  for (const MathFunction& function : MathFunctions()) {
    if (!only.empty() && function.opcode != only) continue;
    for (const MathError& error : {Sweep<float>(function, count), Sweep<double>(function, count)}) {
      char cell[64];
      std::snprintf(cell, sizeof(cell), " %.2g |", error.ulps);
      cells[function.is_complex ? 1 : 0][function.opcode] += cell;
      const bool within_bound = error.ulps <= function.bound;
      within_bounds &= within_bound;
      if (!within_bound || !only.empty()) {
        std::fprintf(stderr, "%s: %.3g ulp on %s\n", std::string(function.opcode).c_str(),
                     error.ulps, error.where.c_str());
      }
    }
    // Exact and correctly rounded functions are checked, but have nothing to show.
    const bool listed = std::find(order.begin(), order.end(), function.opcode) != order.end();
    if (function.bound > 0.5 && !listed) order.push_back(function.opcode);
  }
  std::puts("| Function | float32 | float64 | complex64 | complex128 |\n|---|---|---|---|---|");
  for (const std::string_view opcode : order) {
    const std::string& complex = cells[1].try_emplace(opcode, " | |").first->second;
    std::printf("| %s |%s%s\n", std::string(opcode).c_str(), cells[0][opcode].c_str(),
                complex.c_str());
  }
  return within_bounds;
}

}  // namespace
}  // namespace phasor::kernels

int main(int argc, char** argv) {
  const long count = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1'000'000;
  if (count <= 0 || argc > 3) {
    std::fputs("usage: accuracy [SAMPLES [OPCODE]]\n", stderr);
    return 2;
  }
  return phasor::kernels::PrintTable(count, argc > 2 ? argv[2] : "") ? 0 : 1;
}
