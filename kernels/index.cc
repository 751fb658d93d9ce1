// These are plain loops: a processor's own gathers and scatters also move one element at a time.

#include "phasor/kernels/index.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "phasor/kernels/scalar_ops.h"

namespace phasor::kernels {
namespace {

// A `Move` has a static `Run(table, plain, bytes)`, and `kBytes` if its elements are of one size.
// `kDense` stands for the commonest steps, which then cost nothing.
template <class Move, bool kDense>
const int64_t* Walk(const IndexedBlock block, const int64_t* indices, char* table, char* plain) {
  const ptrdiff_t index_column = kDense ? 1 : block.indices.column;
  const ptrdiff_t table_column = kDense ? 0 : block.table.column;
  const ptrdiff_t plain_column = kDense ? Move::kBytes : block.plain.column;
  const ptrdiff_t indexed_step = kDense ? Move::kBytes : block.indexed_step;
  const auto size = static_cast<uint64_t>(block.size);
  for (ptrdiff_t row = 0; row < static_cast<ptrdiff_t>(block.rows); ++row) {
    const int64_t* const row_indices = indices + row * block.indices.row;
    char* const row_table = table + row * block.table.row;
    char* const row_plain = plain + row * block.plain.row;
#pragma GCC unroll 4
    for (ptrdiff_t column = 0; column < static_cast<ptrdiff_t>(block.columns); ++column) {
      auto index = static_cast<uint64_t>(row_indices[column * index_column]);
      if (index >= size) [[unlikely]] {
        index += size;
        if (index >= size) return row_indices + column * index_column;
      }
      Move::Run(row_table + column * table_column + static_cast<ptrdiff_t>(index) * indexed_step,
                row_plain + column * plain_column, block.element_bytes);
    }
  }
  return nullptr;
}

template <class Move>
const int64_t* Enter(const IndexedBlock& block, const int64_t* indices, void* table, void* plain) {
  if constexpr (Move::kBytes > 0) {
    if (block.indices.column == 1 && block.table.column == 0 &&
        block.plain.column == Move::kBytes && block.indexed_step == Move::kBytes) {
      return Walk<Move, true>(block, indices, static_cast<char*>(table), static_cast<char*>(plain));
    }
  }
  return Walk<Move, false>(block, indices, static_cast<char*>(table), static_cast<char*>(plain));
}

template <bool kGathers, ptrdiff_t kSize>
struct MoveWhole {
  static constexpr ptrdiff_t kBytes = kSize;  // or 0 for any
  static void Run(char* table, char* plain, size_t bytes) {
    std::memcpy(kGathers ? plain : table, kGathers ? table : plain, kBytes > 0 ? kBytes : bytes);
  }
};

// For up to twice `kPiece` bytes: two moves, which may overlap.
template <bool kGathers, ptrdiff_t kPiece>
struct MoveEnds {
  static constexpr ptrdiff_t kBytes = 0;
  static void Run(char* table, char* plain, size_t bytes) {
    MoveWhole<kGathers, kPiece>::Run(table, plain, kPiece);
    MoveWhole<kGathers, kPiece>::Run(table + bytes - kPiece, plain + bytes - kPiece, kPiece);
  }
};

template <bool kGathers, ptrdiff_t kPiece = 1>
IndexKernel ChooseMove(ptrdiff_t bytes) {
  // Past twice this, a call to the C library repays its cost.
  constexpr ptrdiff_t kLargestPiece = 64;
  if constexpr (kPiece > kLargestPiece) {
    return Enter<MoveWhole<kGathers, 0>>;
  } else {
    if (bytes >= 2 * kPiece) return ChooseMove<kGathers, 2 * kPiece>(bytes);
    if constexpr (kPiece <= 16) {
      if (bytes == kPiece) return Enter<MoveWhole<kGathers, kPiece>>;
    }
    return Enter<MoveEnds<kGathers, kPiece>>;
  }
}

template <bool kGreatest>
struct Extreme {
  template <class T>
  static T Combine(T a, T b) {
    if (std::isnan(b)) [[unlikely]] {
      return b;
    }
    return kGreatest ? std::max(a, b) : std::min(a, b);
  }
};

template <class Op, class T>
struct FoldInto {
  static constexpr ptrdiff_t kBytes = sizeof(T);
  static void Run(char* table, const char* plain, size_t /*bytes*/) {
    T& total = *reinterpret_cast<T*>(table);
    total = Op::Combine(total, *reinterpret_cast<const T*>(plain));
  }
};

struct Scatters {
  template <class Op, class T>
  static IndexKernel Of() {
    return Enter<FoldInto<Op, T>>;
  }
};

template <class Op>
IndexKernel ChooseOrdered(Lane lane) {
  // In the order of Lane.
  const IndexKernel kernels[] = {
      Scatters::Of<Op, uint8_t>(),  Scatters::Of<Op, int8_t>(),   Scatters::Of<Op, int16_t>(),
      Scatters::Of<Op, int32_t>(),  Scatters::Of<Op, int64_t>(),  Scatters::Of<Op, uint8_t>(),
      Scatters::Of<Op, uint16_t>(), Scatters::Of<Op, uint32_t>(), Scatters::Of<Op, uint64_t>()};
  if (lane <= Lane::kU64) return kernels[static_cast<size_t>(lane)];
  if (lane == Lane::kF32) return Scatters::Of<Op, float>();
  return lane == Lane::kF64 ? Scatters::Of<Op, double>() : nullptr;
}

}  // namespace

IndexKernel FindGather(size_t element_bytes) {
  return ChooseMove<true>(static_cast<ptrdiff_t>(element_bytes));
}

IndexKernel FindScatter(size_t element_bytes) {
  return ChooseMove<false>(static_cast<ptrdiff_t>(element_bytes));
}

IndexKernel FindScatter(Fold fold, Lane lane) {
  if (fold == Fold::kSum) return ChooseArithmetic<Scatters, ScalarSum>(lane);
  if (fold == Fold::kProduct) return ChooseArithmetic<Scatters, ScalarProduct>(lane);
  return fold == Fold::kMax ? ChooseOrdered<Extreme<true>>(lane)
                            : ChooseOrdered<Extreme<false>>(lane);
}

}  // namespace phasor::kernels
