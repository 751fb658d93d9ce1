// The folds, products and transforms of ir.h.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "phasor/graph/ir.h"
#include "phasor/graph/ir_checks.h"

namespace phasor::ir {
namespace {

// For less, the epilogue of a matrix kernel saves more than maps and folds would.
constexpr int64_t kFewestMappedElements = 1024;
constexpr int64_t kLargestMappedSide = 4;

Number IdentityOf(Opcode opcode, DType dtype) {
  if (opcode == Opcode::kMin) return Highest(dtype);
  if (opcode == Opcode::kMax) return Lowest(dtype);
  return opcode == Opcode::kMul ? 1 : 0;
}

bool CanFold(Opcode opcode, Value x) {
  if (InfoOf(opcode).Accepts(x.dtype())) return x.builder().ok();
  x.builder().Fail("", InfoOf(opcode).name, " is not defined for ", x.dtype(), "; use Cast");
  return false;
}

// Extends a product of real operands of one type to any numbers that mix. Narrow integers are
// multiplied as `narrow_as`, and 64-bit ones as `wide_as`.
Value Bilinear(Value a, Value b, DType narrow_as, DType wide_as,
               absl::FunctionRef<Value(Value, Value)> product) {
  const DType dtype = Unify({a, b})[0].dtype();
  Builder& builder = BuilderOf({a, b});
  if (dtype == DType::kBool) return builder.Fail("a product is not defined for bool; use Cast");
  if (!builder.ok()) return Failed(a);
  if (IsInteger(dtype)) {
    const DType as = SizeOf(dtype) == sizeof(int64_t) ? wide_as : narrow_as;
    const Value sum = product(Cast(a, as), Cast(b, as));
    return Cast(IsFloat(as) ? Cast(sum, DType::kInt64) : sum, dtype);  // so that it wraps
  }
  if (!IsComplex(dtype)) return Cast(product(Widen(a), Widen(b)), dtype);
  if (!IsComplex(a.dtype())) return Complex(product(a, Real(b)), product(a, Imag(b)));
  if (!IsComplex(b.dtype())) return Complex(product(Real(a), b), product(Imag(a), b));
  return Complex(product(Real(a), Real(b)) - product(Imag(a), Imag(b)),
                 product(Real(a), Imag(b)) + product(Imag(a), Real(b)));
}

Dims WithMatrix(Dims batch, int64_t rows, int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

}  // namespace

Value Reduce(Opcode opcode, Value x, DimSpan axes) {
  if (!CanFold(opcode, x)) return Failed(x);
  Dims dims = x.dims();
  for (const int64_t axis : axes) {
    if (!HasAxis(x, axis)) return Failed(x);
    dims[axis] = 1;
  }
  if (dims == x.dims()) return opcode == Opcode::kHypot ? Map(Opcode::kAbs, x) : x;
  if (x.num_elements() == 0)
    return x.builder().Fill(x.dtype(), dims, IdentityOf(opcode, x.dtype()));
  if (IsHalf(x.dtype())) return Cast(Reduce(opcode, Widen(x), axes), x.dtype());
  return x.builder().Add(prim::Reduce{opcode}, x.dtype(), dims, {x});
}

Value ReduceAll(Opcode opcode, Value x) {
  Dims axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return Reshape(Reduce(opcode, x, axes), {});
}

Value Scan(Opcode opcode, Value x, int axis) {
  if (!CanFold(opcode, x) || !HasAxis(x, axis)) return Failed(x);
  if (x.dim(axis) <= 1) return x;
  if (IsHalf(x.dtype())) return Cast(Scan(opcode, Widen(x), axis), x.dtype());
  const Value lines = Reshape(x, AroundAxis(x, axis));
  return Reshape(x.builder().Add(prim::Scan{opcode}, x.dtype(), lines.dims(), {lines}), x.dims());
}

Value Dot(Value a, Value b) {
  Builder& builder = BuilderOf({a, b});
  std::optional<Dims> batch;
  if (a.rank() >= 2 && b.rank() >= 2 && a.dim(-1) == b.dim(-2)) {
    batch =
        BroadcastDims(DimSpan(a.dims()).first(a.rank() - 2), DimSpan(b.dims()).first(b.rank() - 2));
  }
  if (!batch) {
    return builder.Fail("cannot multiply matrices of shapes ", DimsString(a.dims()), " and ",
                        DimsString(b.dims()));
  }
  const int64_t rows = a.dim(-2);
  const int64_t depth = a.dim(-1);
  const int64_t columns = b.dim(-1);
  const Dims dims = WithMatrix(*batch, rows, columns);
  const DType dtype = Unify({a, b})[0].dtype();
  const bool is_large = std::max(a.num_elements(), b.num_elements()) >= kFewestMappedElements;
  // With a vector each element is used once. A matrix kernel then pays only for a matrix of floats,
  // which it takes as it is.
  const int64_t others = IsFloat(dtype) ? std::max(rows, columns) : std::min(rows, columns);
  if (is_large && others == 1 && dtype != DType::kBool) {
    const Value terms = rows == 1 ? Widen(MoveAxis(a, a.rank() - 1, a.rank() - 2)) * Widen(b)
                                  : Widen(a) * Widen(MoveAxis(b, b.rank() - 1, b.rank() - 2));
    return Cast(Reduce(Opcode::kAdd, terms, {terms.rank() - (rows == 1 ? 2 : 1)}), dtype);
  }
  // A complex product is four calls of that kernel, which are all overhead for tiny matrices.
  if (is_large && IsComplex(dtype) && std::max({rows, depth, columns}) <= kLargestMappedSide) {
    Value sum;
    for (int64_t k = 0; k < depth; ++k) {
      const Value outer = Slice(a, a.rank() - 1, k, 1) * Slice(b, b.rank() - 2, k, 1);
      sum = k == 0 ? outer : sum + outer;
    }
    return sum;
  }
  return Bilinear(a, b, DType::kInt32, DType::kInt64, [&](Value left, Value right) {
    if (depth == 0) return builder.Fill(left.dtype(), dims, 0);
    return builder.Add(prim::Dot{}, left.dtype(), dims,
                       {BroadcastTo(left, WithMatrix(*batch, rows, depth)),
                        BroadcastTo(right, WithMatrix(*batch, depth, columns))});
  });
}

Value Conv(Value input, Value filter, const prim::Conv& conv, DimSpan padding_after) {
  Builder& builder = BuilderOf({input, filter});
  const size_t spatial = conv.strides.size();
  if (spatial < 1 || spatial > 3 || input.dims().size() != spatial + 2 ||
      filter.dims().size() != spatial + 2 || conv.dilations.size() != spatial ||
      conv.padding.size() != spatial || padding_after.size() != spatial) {
    return builder.Fail(
        "a convolution needs 1 to 3 spatial axes, with a stride, a dilation and two "
        "paddings for each");
  }
  if (conv.groups < 1 || input.dim(-1) % conv.groups != 0 || filter.dim(-1) % conv.groups != 0 ||
      input.dim(-1) / conv.groups != filter.dim(-2)) {
    return builder.Fail("", input.dim(-1), " input channels in ", conv.groups,
                        " groups do not suit ", filter.dim(-1), " filters of ", filter.dim(-2),
                        " channels");
  }
  Dims dims = input.dims();
  dims.back() = filter.dim(-1);
  for (size_t i = 0; i < spatial; ++i) {
    const auto within = [](int64_t value, int64_t least) {
      return value >= least && value <= INT32_MAX;
    };
    if (!within(conv.strides[i], 1) || !within(conv.dilations[i], 1) ||
        !within(filter.dims()[i], 1) || !within(conv.padding[i], 0) ||
        !within(padding_after[i], 0)) {
      return builder.Fail(
          "strides, dilations and filter sizes must be positive, paddings not "
          "negative, and all below 2^31");
    }
    const int64_t reach = (filter.dims()[i] - 1) * conv.dilations[i] + 1;
    const int64_t room = dims[i + 1] + conv.padding[i] + padding_after[i] - reach;
    dims[i + 1] = room < 0 ? 0 : room / conv.strides[i] + 1;
  }
  const int64_t terms = NumElements(DimSpan(filter.dims()).first(spatial + 1));
  const double largest = std::exp2(16 * SizeOf(input.dtype()));  // of a product
  if (IsInteger(input.dtype()) && largest * static_cast<double>(terms) >= 0x1p53) {
    const auto sizes = [](Value x) { return Map(Opcode::kAbs, Cast(x, DType::kFloat64)); };
    const Value taps = Reshape(filter, {terms, filter.dim(-1)});
    const Value sums =
        Max(ReduceAll(Opcode::kMax, sizes(input)), 0) * Reduce(Opcode::kAdd, sizes(taps), {0});
    Check(sums < 0x1p53, "an integer convolution whose sums may pass 2^53 would not be exact");
  }
  return Bilinear(input, filter, DType::kFloat64, DType::kFloat64, [&](Value x, Value weights) {
    if (x.num_elements() == 0) return builder.Fill(x.dtype(), dims, 0);
    return builder.Add(conv, x.dtype(), dims, {x, weights});
  });
}

Value Fft(Value x, const prim::Fft& fft, int64_t length) {
  Builder& builder = x.builder();
  if (!HasAxis(x, fft.axis)) return Failed(x);
  if (length < 0)
    return builder.Fail("the length of an FFT cannot be negative, as ", length, " is");
  const bool from_real = fft.kind == prim::Fft::kRealToComplex;
  const bool to_real = fft.kind == prim::Fft::kComplexToReal;
  if (!IsFloat(from_real ? x.dtype() : RealType(x.dtype()))) {
    return builder.Fail("this FFT takes ", from_real ? "real" : "real or complex",
                        " floating-point input, not ", x.dtype(), "; use Cast");
  }
  const DType complex = ComplexType(x.dtype());
  const DType dtype = to_real ? RealType(complex) : complex;
  const int64_t bins = length == 0 ? 0 : length / 2 + 1;
  Dims dims = x.dims();
  dims[fft.axis] = from_real ? bins : length;
  if (x.num_elements() == 0) return builder.Fill(dtype, dims, 0);
  const Value lines = from_real ? Widen(x) : Cast(x, complex);
  return builder.Add(fft, dtype, dims, {Resize(lines, fft.axis, to_real ? bins : length)});
}

}  // namespace phasor::ir
