#include "phasor/runtime/reference.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "phasor/graph/inference.h"
#include "phasor/graph/memory.h"
#include "phasor/graph/status_macros.h"
#include "phasor/runtime/failures.h"
#include "phasor/runtime/rewrite.h"

namespace phasor {
namespace {

// Calls `visit(i, offset + sum(index * strides))` for the i-th index of an array of sizes `dims`.
template <typename Visit>
void Walk(DimSpan dims, DimSpan strides, int64_t offset, Visit visit) {
  Dims index(dims.size());
  for (int64_t i = 0, count = NumElements(dims); i < count; ++i) {
    visit(i, offset);
    for (size_t axis = dims.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < dims[axis]) break;
      offset -= strides[axis] * dims[axis];
      index[axis] = 0;
    }
  }
}

std::vector<long double> RealsOf(const Tensor& tensor) {
  std::vector<long double> values(tensor.num_elements());
  for (int64_t i = 0; i < tensor.num_elements(); ++i) values[i] = tensor.at(i).real();
  return values;
}

// Computes one primitive into `result`, which has its type and sizes.
class Evaluation {
 public:
  Evaluation(const Primitive& primitive, absl::Span<const Tensor> operands, uint64_t run_count,
             const std::function<bool()>& should_stop, Tensor& result,
             std::vector<Tensor>& further_results)
      : primitive_(primitive),
        in_(operands),
        run_count_(run_count),
        should_stop_(should_stop),
        out_(result),
        further_results_(further_results) {}

  absl::Status Run() {
    PHASOR_RETURN_IF_ERROR(CheckRoomFor(ScratchBytes(), "the reference evaluator"));
    std::visit([this](const auto& kind) { Compute(kind); }, primitive_.kind);
    return status_;
  }

 private:
  // At most what Compute holds beside the tensors.
  size_t ScratchBytes() const {
    if (const auto* fft = primitive_.As<prim::Fft>()) {
      constexpr size_t kLinesHeld = 24;  // by Bluestein's method, at four times the length
      const int64_t length = std::max(in_[0].dims()[fft->axis], out_.dims()[fft->axis]);
      return kLinesHeld * length * sizeof(Number);
    }
    if (primitive_.Is<prim::Dot>() || primitive_.Is<prim::Conv>()) {
      return (in_[0].num_elements() + in_[1].num_elements()) * sizeof(long double);
    }
    if (primitive_.Is<prim::Gather>() || primitive_.Is<prim::Scatter>()) {
      return in_[1].num_elements() * sizeof(int64_t);
    }
    if (primitive_.Is<prim::Sort>()) return in_[0].num_elements() * sizeof(Number);
    if (primitive_.Is<prim::Scan>()) return out_.num_elements() * sizeof(Number);
    if (!primitive_.Is<prim::Reduce>()) return 0;
    return out_.num_elements() * sizeof(std::optional<Number>);
  }

  void Set(int64_t index, Number value) {
    WriteElement(out_.dtype(), value, out_.mutable_data() + index * SizeOf(out_.dtype()));
  }
  void Copy(const Tensor& from, int64_t source, int64_t target, int64_t count = 1) {
    const size_t size = SizeOf(out_.dtype());
    std::memcpy(out_.mutable_data() + target * size, from.data() + source * size, count * size);
  }
  Number Combine(Opcode opcode, Number a, Number b) const {
    return ReferenceMap(opcode, out_.dtype(), out_.dtype(), {a, b});
  }
  // Counted from the start, or nothing after a failure.
  Dims Indices(int64_t size) {
    Dims indices = IntsOf(in_[1]);
    for (int64_t& index : indices) {
      if (index < -size || index >= size) {
        status_ = IndexOutOfRange(primitive_.origin, index, size);
        return {};
      }
      if (index < 0) index += size;
    }
    return indices;
  }

  // These have their values already.
  void Compute(const prim::Parameter& /*unused*/) {}
  void Compute(const prim::Constant& /*unused*/) {}
  void Compute(const prim::Result& /*unused*/) {}

  void Compute(const prim::Iota& /*unused*/) {
    for (int64_t i = 0; i < out_.num_elements(); ++i) Set(i, i);
  }

  void Compute(const prim::RunCount& /*unused*/) { Set(0, run_count_); }

  void Compute(const prim::Map& map) {
    Number operands[3];
    for (int64_t i = 0; i < out_.num_elements(); ++i) {
      for (size_t k = 0; k < in_.size(); ++k) operands[k] = in_[k].at(i);
      Set(i, ReferenceMap(map.opcode, in_.back().dtype(), out_.dtype(), {operands, in_.size()}));
    }
  }

  void Compute(const prim::View& view) {
    Walk(out_.dims(), view.strides, view.offset,
         [&](int64_t i, int64_t source) { Copy(in_[0], source, i); });
  }

  void Compute(const prim::Assemble& assemble) {
    const Dims strides = DenseStrides(out_.dims());
    for (size_t k = 0; k < in_.size(); ++k) {
      const int64_t corner = std::inner_product(strides.begin(), strides.end(),
                                                assemble.origins[k].begin(), int64_t{0});
      Walk(in_[k].dims(), strides, corner,
           [&](int64_t i, int64_t target) { Copy(in_[k], i, target); });
    }
  }

  void Compute(const prim::Reduce& reduce) {
    Dims strides = DenseStrides(out_.dims());
    for (int axis = 0; axis < out_.rank(); ++axis) {
      if (out_.dims()[axis] == 1) strides[axis] = 0;
    }
    const bool is_length = reduce.opcode == Opcode::kHypot;
    std::vector<std::optional<Number>> totals(out_.num_elements());
    Walk(in_[0].dims(), strides, 0, [&](int64_t i, int64_t target) {
      const Number term = is_length ? std::norm(in_[0].at(i)) : in_[0].at(i);
      std::optional<Number>& total = totals[target];
      total = total ? Combine(is_length ? Opcode::kAdd : reduce.opcode, *total, term) : term;
    });
    for (int64_t i = 0; i < out_.num_elements(); ++i) {
      const Number total = totals[i].value_or(0);
      Set(i, is_length ? std::sqrt(total.real()) : total);
    }
  }

  void Compute(const prim::Scan& scan) {
    const int64_t inner = out_.dims()[2];
    std::vector<Number> totals(inner);
    for (int64_t i = 0; i < out_.num_elements(); ++i) {
      Number& total = totals[i % inner];
      const bool first = i / inner % out_.dims()[1] == 0;
      total = first ? in_[0].at(i) : Combine(scan.opcode, total, in_[0].at(i));
      Set(i, total);
    }
  }

  void Compute(const prim::Dot& /*unused*/) {
    const std::vector<long double> a = RealsOf(in_[0]);
    const std::vector<long double> b = RealsOf(in_[1]);
    const int64_t rows = out_.shape().dim(-2);
    const int64_t columns = out_.shape().dim(-1);
    const int64_t group = in_[0].rank() > out_.rank() ? in_[0].shape().dim(-1) : 1;
    const int64_t depth = in_[0].shape().dim(out_.rank() - 1) * group;
    for (int64_t i = 0; i < out_.num_elements(); ++i) {
      const long double* row = &a[i / columns * depth];
      const long double* column = &b[i / (rows * columns) * depth * columns + i % columns * group];
      long double sum = 0;
      for (int64_t k = 0; k < depth; ++k) {
        const long double weight = column[(k - k % group) * columns + k % group];
        sum = IsFloat(out_.dtype())
                  ? sum + row[k] * weight
                  : Combine(Opcode::kAdd, sum, Combine(Opcode::kMul, row[k], weight)).real();
      }
      Set(i, sum);
    }
  }

  // The pixel of the input under `tap` of the filter at `pixel` of the output, or -1 in the
  // padding.
  int64_t SourcePixel(const prim::Conv& conv, int64_t pixel, int64_t tap) const {
    int64_t source = 0;
    int64_t stride = 1;
    for (size_t axis = conv.strides.size(); axis-- > 0;) {
      const int64_t size = in_[0].dims()[axis + 1];
      const int64_t place = pixel % out_.dims()[axis + 1] * conv.strides[axis] +
                            tap % in_[1].dims()[axis] * conv.dilations[axis] - conv.padding[axis];
      if (place < 0 || place >= size) return -1;
      source += place * stride;
      stride *= size;
      pixel /= out_.dims()[axis + 1];
      tap /= in_[1].dims()[axis];
    }
    return source + pixel * stride;
  }

  void Compute(const prim::Conv& conv) {
    const std::vector<long double> input = RealsOf(in_[0]);
    const std::vector<long double> filter = RealsOf(in_[1]);
    const int64_t depth = in_[1].shape().dim(-2);
    const int64_t filters = in_[1].shape().dim(-1);
    const int64_t taps = in_[1].num_elements() / (depth * filters);
    for (int64_t pixel = 0; pixel < out_.num_elements() / filters; ++pixel) {
      std::vector<long double> sums(filters);
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t source = SourcePixel(conv, pixel, tap);
        for (int64_t f = 0; source >= 0 && f < filters; ++f) {
          const long double* x =
              &input[(source * conv.groups + f / (filters / conv.groups)) * depth];
          long double sum = sums[f];
          for (int64_t c = 0; c < depth; ++c) sum += x[c] * filter[(tap * depth + c) * filters + f];
          sums[f] = sum;
        }
      }
      for (int64_t f = 0; f < filters; ++f) Set(pixel * filters + f, sums[f]);
    }
  }

  void Compute(const prim::Fft& fft) {
    const bool to_real = fft.kind == prim::Fft::kComplexToReal;
    const int64_t given = in_[0].dims()[fft.axis];
    const int64_t wanted = out_.dims()[fft.axis];
    const int64_t length = to_real ? wanted : given;
    const int64_t inner = DenseStrides(out_.dims())[fft.axis];
    for (int64_t index = 0; index < out_.num_elements() / wanted; ++index) {
      const int64_t outer = index / inner;
      std::vector<Number> line(length);
      for (int64_t k = 0; k < given; ++k)
        line[k] = in_[0].at((outer * given + k) * inner + index % inner);
      if (to_real) {
        line[0].imag(0);
        if (length % 2 == 0) line[length / 2].imag(0);
        for (int64_t k = given; k < length; ++k) line[k] = std::conj(line[length - k]);
      }
      line = ReferenceFft(line, to_real || fft.kind == prim::Fft::kInverse);
      for (int64_t k = 0; k < wanted; ++k) {
        Set((outer * wanted + k) * inner + index % inner,
            line[k] * static_cast<long double>(fft.scale));
      }
    }
  }

  // Calls `visit(i, place)` for each element of [outer, m, inner], with its place in the table.
  template <typename Visit>
  void ForEachIndexed(int64_t count, Visit visit) {
    const int64_t size = in_[0].shape().dim(-2);
    const int64_t inner = in_[0].shape().dim(-1);
    const bool per_element = in_[1].rank() == 3;
    const int64_t picked = in_[1].dims()[per_element ? 1 : 0];
    const Dims indices = Indices(size);
    for (int64_t i = 0; i < count && status_.ok(); ++i) {
      const int64_t index = indices[per_element ? i : i / inner % picked];
      visit(i, (i / (picked * inner) * size + index) * inner + i % inner);
    }
  }

  void Compute(const prim::Gather& /*unused*/) {
    ForEachIndexed(out_.num_elements(), [&](int64_t i, int64_t place) { Copy(in_[0], place, i); });
  }

  void Compute(const prim::Blend& /*unused*/) {
    const absl::Span<const int64_t> indices = in_[1].values<int64_t>();
    const int64_t size = in_[0].dims()[1];
    const int64_t points = out_.dims()[1];
    const int64_t inner = out_.dims()[2];
    for (int64_t i = 0; i < out_.num_elements(); ++i) {
      const int64_t first = i / (points * inner) * size * inner + i % inner;
      long double sum = 0;
      for (int64_t tap = i / inner % points; tap < std::ssize(indices); tap += points) {
        const bool is_inside = indices[tap] >= 0 && indices[tap] < size;
        sum += in_[2].at(tap).real() *
               (is_inside ? in_[0].at(first + indices[tap] * inner).real() : 0);
      }
      Set(i, sum);
    }
  }

  void Compute(const prim::Scatter& scatter) {
    Copy(in_[0], 0, 0, out_.num_elements());
    ForEachIndexed(in_[2].num_elements(), [&](int64_t i, int64_t place) {
      if (!scatter.combiner) return Copy(in_[2], i, place);
      Set(place, Combine(*scatter.combiner, out_.at(place), in_[2].at(i)));
    });
  }

  void Compute(const prim::Sort& sort) {
    const bool gives_values = sort.kind == prim::Sort::kValues;
    const bool nan_is_least = sort.kind == prim::Sort::kExtreme && !sort.descending;
    const auto less = [&](long double a, long double b) {
      if (std::isnan(a) || std::isnan(b)) return !std::isnan(nan_is_least ? b : a);
      return a < b || (gives_values && a == b && std::signbit(a) && !std::signbit(b));
    };
    const std::vector<long double> values = RealsOf(in_[0]);
    std::vector<int64_t> order(in_[0].dims()[1]);
    for (int64_t line = 0; line < out_.dims()[0]; ++line) {
      const long double* keys = &values[line * order.size()];
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
        return sort.descending ? less(keys[b], keys[a]) : less(keys[a], keys[b]);
      });
      for (int64_t k = 0; k < out_.dims()[1]; ++k) {
        const long double key = keys[order[k]];
        const long double value = std::isnan(key) ? std::abs(key) : key;
        Set(line * out_.dims()[1] + k, gives_values ? value : order[k]);
      }
    }
  }

  void Compute(const prim::Check& check) {
    if (in_[0].at(0) == Number(0)) status_ = FailureAt(primitive_.origin, check.message);
    Set(0, 1);
  }

  void Compute(const prim::Loop& loop) { status_ = RunLoop(loop); }

  absl::Status RunLoop(const prim::Loop& loop) {
    const Program& body = *loop.body;
    const size_t first_emitted = 1 + loop.num_carried;
    std::vector<Tensor> stacks;
    for (size_t i = first_emitted; i < body.results.size(); ++i) {
      Dims dims = body[body.results[i]].dims;
      dims.insert(dims.begin(), loop.capacity);
      PHASOR_ASSIGN_OR_RETURN(stacks.emplace_back(),
                              Tensor::Zeros(body[body.results[i]].dtype, dims));
    }
    std::vector<Tensor> arguments(in_.begin(), in_.end());
    const int64_t most = std::min(IntsOf(in_[0])[0], loop.capacity);
    int64_t trip = 0;
    for (bool go_on = true; go_on && trip < most; ++trip) {
      arguments[0] = Tensor::Scalar(trip);
      PHASOR_ASSIGN_OR_RETURN(
          const std::vector<Tensor> results,
          EvaluateReference(body, arguments, prim::RunCount::ForTrip(run_count_, trip),
                            should_stop_));
      go_on = results[0].at(0) != Number(0);
      std::copy_n(results.begin() + 1, loop.num_carried, arguments.begin() + 1);
      for (size_t i = 0; i < stacks.size(); ++i) {
        const Tensor& emitted = results[first_emitted + i];
        std::copy_n(emitted.data(), emitted.byte_size(),
                    stacks[i].mutable_data() + trip * emitted.byte_size());
      }
    }
    Set(0, trip);
    further_results_.assign(arguments.begin() + 1, arguments.begin() + 1 + loop.num_carried);
    further_results_.insert(further_results_.end(), stacks.begin(), stacks.end());
    return absl::OkStatus();
  }

  void Compute(const prim::Call& call) { status_ = RunCall(call); }

  absl::Status RunCall(const prim::Call& call) {
    for (const auto& [dtype, dims] : call.outputs) {
      PHASOR_ASSIGN_OR_RETURN(further_results_.emplace_back(), Tensor::Zeros(dtype, dims));
    }
    return RunCustomKernel(primitive_.origin, *call.kernel, in_, further_results_);
  }

  const Primitive& primitive_;
  absl::Span<const Tensor> in_;
  uint64_t run_count_;
  const std::function<bool()>& should_stop_;
  Tensor& out_;
  std::vector<Tensor>& further_results_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<std::vector<Tensor>> EvaluateReference(const Program& program,
                                                      absl::Span<const Tensor> parameters,
                                                      uint64_t run_count,
                                                      const std::function<bool()>& should_stop) {
  struct Held {
    Tensor value;
    std::vector<Tensor> further_results;
  };
  std::vector<Held> held(program.size());
  std::vector<int> uses = CountUses(program);
  for (ValueId id = 0; id < program.size(); ++id) {
    if (uses[id] == 0) continue;
    if (should_stop && should_stop()) return absl::CancelledError("the run was stopped");
    const Primitive& primitive = program[id];
    Tensor& value = held[id].value;
    if (const auto* parameter = primitive.As<prim::Parameter>()) {
      value = parameters[parameter->index];
    } else if (const auto* constant = primitive.As<prim::Constant>()) {
      value = constant->value;
    } else if (const auto* result = primitive.As<prim::Result>()) {
      value = held[primitive.operands[0]].further_results[result->index];
    } else {
      std::vector<Tensor> operands;
      for (const ValueId operand : primitive.operands) operands.push_back(held[operand].value);
      PHASOR_ASSIGN_OR_RETURN(value, Tensor::Allocate(primitive.dtype, primitive.dims));
      PHASOR_RETURN_IF_ERROR(
          Evaluation(primitive, operands, run_count, should_stop, value, held[id].further_results)
              .Run());
    }
    for (const ValueId operand : primitive.operands) {
      if (--uses[operand] == 0) held[operand] = {};
    }
  }
  std::vector<Tensor> results;
  for (const ValueId id : program.results) results.push_back(held[id].value);
  return results;
}

}  // namespace phasor
