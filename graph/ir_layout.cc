// The views and assembly of ir.h.

#include <algorithm>
#include <numeric>

#include "phasor/graph/ir.h"
#include "phasor/graph/ir_checks.h"

namespace phasor::ir {
namespace {

struct Piece {
  Value value;
  Dims origin;
};

Value Assemble(DimSpan dims, absl::Span<const Piece> pieces) {
  Values operands;
  prim::Assemble assemble;
  for (const Piece& piece : pieces) {
    if (piece.value.num_elements() == 0) continue;
    operands.push_back(piece.value);
    assemble.origins.push_back(piece.origin);
  }
  if (operands.size() == 1) return operands[0];
  Builder& builder = operands.empty() ? pieces[0].value.builder() : BuilderOf(operands);
  return builder.Add(std::move(assemble), pieces[0].value.dtype(), dims, operands);
}

}  // namespace

std::optional<Dims> BroadcastDims(DimSpan a, DimSpan b) {
  if (a.size() < b.size()) std::swap(a, b);
  Dims dims(a.begin(), a.end());
  for (size_t i = 0; i < b.size(); ++i) {
    int64_t& size = dims[a.size() - b.size() + i];
    if (size == 1) size = b[i];
    if (b[i] != 1 && b[i] != size) return std::nullopt;
  }
  return dims;
}

Value Strided(Value x, DimSpan dims, DimSpan strides, int64_t offset) {
  Builder& builder = x.builder();
  if (const absl::Status status = CheckDims(dims); !builder.ok() || !status.ok()) {
    return builder.Fail(status);
  }
  prim::View view{offset, {strides.begin(), strides.end()}};
  if (NumElements(dims) > 0) {
    __int128 first = offset;
    __int128 last = offset;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis] == 1) view.strides[axis] = 0;
      (strides[axis] < 0 ? first : last) += static_cast<__int128>(dims[axis] - 1) * strides[axis];
    }
    if (first < 0 || last >= x.num_elements()) {
      return builder.Fail("a view reaches outside shape ", DimsString(x.dims()));
    }
  }
  if (dims == x.dims() && IsDense(dims, strides)) return x;
  return builder.Add(std::move(view), x.dtype(), dims, {x});
}

Value Reshape(Value x, DimSpan dims) {
  if (const absl::Status status = CheckDims(dims); !status.ok()) return x.builder().Fail(status);
  if (NumElements(dims) != x.num_elements()) {
    return x.builder().Fail("cannot reshape ", DimsString(x.dims()), " to ", DimsString(dims));
  }
  return Strided(x, dims, DenseStrides(dims));
}

Value Transpose(Value x, DimSpan order) {
  Dims axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::is_permutation(axes.begin(), axes.end(), order.begin(), order.end())) {
    return x.builder().Fail("", DimsString(order), " is not an order of the axes of shape ",
                            DimsString(x.dims()));
  }
  const Dims dense = DenseStrides(x.dims());
  Dims dims;
  Dims strides;
  for (const int64_t axis : order) {
    dims.push_back(x.dims()[axis]);
    strides.push_back(dense[axis]);
  }
  return Strided(x, dims, strides);
}

Value MoveAxis(Value x, int from, int to) {
  if (!HasAxis(x, from) || !HasAxis(x, to)) return Failed(x);
  Dims order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return Transpose(x, order);
}

Value BroadcastTo(Value x, DimSpan dims) {
  if (dims == x.dims()) return x;
  if (const std::optional<Dims> common = BroadcastDims(x.dims(), dims);
      !common || *common != dims) {
    return x.builder().Fail("cannot broadcast ", DimsString(x.dims()), " to ", DimsString(dims));
  }
  Dims strides = DenseStrides(x.dims());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), dims.size() - strides.size(), 0);
  return Strided(x, dims, strides);
}

Value Slice(Value x, int axis, int64_t start, int64_t count, int64_t step) {
  if (!HasAxis(x, axis)) return Failed(x);
  Dims dims = x.dims();
  const __int128 last = start + (static_cast<__int128>(count) - 1) * step;
  if (count < 0 || (count > 0 && (std::min<__int128>(start, last) < 0 ||
                                  std::max<__int128>(start, last) >= dims[axis]))) {
    return x.builder().Fail("a slice of ", count, " elements from ", start, " does not fit axis ",
                            axis, " of shape ", DimsString(dims));
  }
  Dims strides = DenseStrides(dims);
  const int64_t offset = count == 0 ? 0 : start * strides[axis];
  dims[axis] = count;
  if (count > 1) strides[axis] *= step;
  return Strided(x, dims, strides, offset);
}

Value Reverse(Value x, int axis) { return Slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1); }

Value Window(Value x, int axis, int64_t size, int64_t hop, int64_t dilation) {
  if (!HasAxis(x, axis)) return Failed(x);
  if (size < 1 || hop < 1 || dilation < 1) {
    return x.builder().Fail("a window's size, step and dilation must be positive, not ", size, ", ",
                            hop, " and ", dilation);
  }
  Dims dims = x.dims();
  Dims strides = DenseStrides(dims);
  const __int128 room = dims[axis] - (static_cast<__int128>(size - 1) * dilation + 1);
  const int64_t count = room < 0 ? 0 : static_cast<int64_t>(room) / hop + 1;
  const int64_t stride = strides[axis];
  dims[axis] = count;
  strides[axis] = count > 1 ? stride * hop : 0;
  dims.insert(dims.begin() + axis + 1, size);
  strides.insert(strides.begin() + axis + 1, count > 0 && size > 1 ? stride * dilation : 0);
  return Strided(x, dims, strides);
}

Value Concat(absl::Span<const Value> pieces, int axis) {
  const Values values = Unify(pieces);
  if (!HasAxis(values[0], axis)) return Failed(values[0]);
  Dims dims = values[0].dims();
  dims[axis] = 0;
  std::vector<Piece> placed;
  for (const Value value : values) {
    Dims expected = dims;
    expected[axis] = value.dim(axis);
    if (value.dims() != expected) {
      return value.builder().Fail("shapes ", DimsString(values[0].dims()), " and ",
                                  DimsString(value.dims()), " differ off axis ", axis);
    }
    placed.push_back({value, Dims(dims.size())});
    placed.back().origin[axis] = dims[axis];
    dims[axis] = std::min(dims[axis] + value.dim(axis), kMaxElements + 1);
  }
  return Assemble(dims, placed);
}

Value Pad(Value x, DimSpan before, DimSpan after, Term fill) {
  Builder& builder = x.builder();
  if (before.size() != x.dims().size() || after.size() != x.dims().size()) {
    return builder.Fail("padding needs two amounts for each axis of shape ", DimsString(x.dims()));
  }
  const Values unified = Unify(
      {x, fill.value.exists() ? Reshape(fill.value, {}) : builder.Scalar(x.dtype(), fill.number)});
  if (!builder.ok()) return Failed(x);

  Value core = unified[0];
  Dims dims = x.dims();
  Dims origin(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = dims[axis];
    const __int128 padded = static_cast<__int128>(size) + before[axis] + after[axis];
    if (padded < 0 || padded > kMaxElements ||
        std::min(before[axis], after[axis]) < -kMaxElements) {
      return builder.Fail("axis ", axis, " of shape ", DimsString(x.dims()),
                          " cannot be padded by ", before[axis], " and ", after[axis]);
    }
    dims[axis] = static_cast<int64_t>(padded);
    const int64_t start = std::clamp<int64_t>(-before[axis], 0, size);
    const int64_t end = std::clamp<int64_t>(size + after[axis], start, size);
    core = Slice(core, axis, start, end - start);
    origin[axis] = std::max<int64_t>(before[axis], 0);
  }
  if (core.num_elements() == 0 || !builder.ok()) return BroadcastTo(unified[1], dims);

  // Each axis in turn has two borders, which span what earlier axes have not covered.
  std::vector<Piece> pieces = {{core, origin}};
  Dims box = dims;
  Dims corner(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t end = origin[axis] + core.dim(axis);
    for (const auto& [start, size] :
         {std::pair<int64_t, int64_t>(0, origin[axis]), {end, dims[axis] - end}}) {
      corner[axis] = start;
      box[axis] = size;
      if (size > 0) pieces.push_back({BroadcastTo(unified[1], box), corner});
    }
    corner[axis] = origin[axis];
    box[axis] = core.dim(axis);
  }
  return Assemble(dims, pieces);
}

Value Resize(Value x, int axis, int64_t size) {
  if (!HasAxis(x, axis)) return Failed(x);
  if (size <= x.dim(axis)) return Slice(x, axis, 0, size);
  Dims after(x.rank());
  after[axis] = size - x.dim(axis);
  return Pad(x, Dims(x.rank()), after);
}

Value Roll(Value x, DimSpan shifts) {
  if (shifts.size() != x.dims().size()) {
    return x.builder().Fail("a roll needs a shift for each axis of shape ", DimsString(x.dims()));
  }
  if (x.num_elements() == 0) return x;
  // Each axis doubles the pieces, so past this many they are joined before the next.
  constexpr size_t kMostPieces = 8;
  std::vector<Piece> pieces = {{x, Dims(x.rank())}};
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = x.dim(axis);
    const int64_t shift = (shifts[axis] % size + size) % size;
    if (shift == 0) continue;
    if (pieces.size() == kMostPieces) pieces = {{Assemble(x.dims(), pieces), Dims(x.rank())}};
    for (size_t i = pieces.size(); i-- > 0;) {
      pieces.push_back({Slice(pieces[i].value, axis, size - shift, shift), pieces[i].origin});
      pieces[i].value = Slice(pieces[i].value, axis, 0, size - shift);
      pieces[i].origin[axis] = shift;
    }
  }
  return Assemble(x.dims(), pieces);
}

}  // namespace phasor::ir
