// Elementwise ops, matrix products and random numbers.

#include <bit>
#include <cfloat>
#include <cmath>

#include "phasor/ops/control_ops.h"
#include "phasor/proto/onnx/rules.h"

namespace phasor::onnx {
namespace {

Results Cast(Call& n, DType dtype) {
  n.Accept("saturate");  // these two are for the 8-bit floats
  n.Accept("round_mode");
  return n.Last("Cast", {n.in(0)}, {{"dtype", dtype}});
}

Results BitCast(Call& n) {
  const DType from = n.in(0).dtype();
  const DType to = n.Type("to");
  const bool keeps_bits = from == to || ((IsInteger(from) || from == DType::kBool) &&
                                         IsInteger(to) && SizeOf(from) == SizeOf(to));
  if (!keeps_bits) return n.Refuse("from ", from, " to ", to, " it is not supported");
  return CastTo(n, n.in(0), to);
}

Output Fold(Call& n, std::string_view op, const OutputList& operands) {
  Output result = n.in(0);
  for (size_t i = 1; i < operands.size(); ++i) result = n.Op(op, {result, operands[i]});
  return result;
}

Results Pow(Call& n) {
  const DType dtype = n.in(0).dtype();
  if (n.in(1).dtype() == dtype) return n.Last("Pow", {n.in(0), n.in(1)});
  DType common = IsInteger(n.in(1).dtype()) ? DType::kInt64 : DType::kFloat64;
  if (IsFloat(dtype)) common = IsHalf(dtype) ? DType::kFloat32 : dtype;
  return CastTo(n, n.Op("Pow", {CastTo(n, n.in(0), common), CastTo(n, n.in(1), common)}), dtype);
}

Results Clip(Call& n) {
  if (n.opset() < 11) {
    return n.Last("ClipByValue", {n.in(0), n.Float("min", -FLT_MAX), n.Float("max", FLT_MAX)});
  }
  // In this order, the upper bound wins where the two cross.
  const Output raised = n.has(1) ? n.Op("Maximum", {n.in(0), n.in(1)}) : n.in(0);
  return n.has(2) ? n.Last("Minimum", {raised, n.in(2)}) : raised;
}

Results IsInf(Call& n) {
  const bool negative = n.Flag("detect_negative", true);
  const bool positive = n.Flag("detect_positive", true);
  if (negative && positive) return n.Last("IsInf", {n.in(0)});
  // Nothing equals NaN.
  return n.Last("Equal", {n.in(0), negative ? -INFINITY : positive ? INFINITY : NAN});
}

Results Shrink(Call& n) {
  const Output x = CastTo(n, n.in(0), IsFloat(n.in(0).dtype()) ? n.in(0).dtype() : DType::kFloat64);
  const double bias = n.Float("bias", 0);
  const double limit = n.Float("lambd", 0.5);
  const Output high = n.Op("Select", {n.Op("Greater", {x, limit}), n.Op("Sub", {x, bias}), 0});
  const Output y = n.Op("Select", {n.Op("Less", {x, -limit}), n.Op("Add", {x, bias}), high});
  return CastTo(n, y, n.in(0).dtype());
}

Results Swish(Call& n) {
  const double alpha = n.Float("alpha", 1);
  if (alpha == 1) return n.Last("Silu", {n.in(0)});
  return n.Last("Mul", {n.in(0), n.Op("Sigmoid", {n.Op("Mul", {n.in(0), alpha})})});
}

Results Rectifier(Call& n, std::string_view op, double alpha) {
  return n.Last(op, {n.in(0)}, {{"alpha", n.Float("alpha", alpha)}});
}

Results Gemm(Call& n) {
  const auto scaled = [&](const Output& x, double factor) {
    return factor == 1 ? x : n.Op("Mul", {x, factor});
  };
  const Output product =
      n.Op("MatMul", {n.in(0), n.in(1)},
           {{"transpose_a", n.Flag("transA")}, {"transpose_b", n.Flag("transB")}});
  const Output y = scaled(product, n.Float("alpha", 1));
  const double beta = n.Float("beta", 1);
  if (!n.has(2)) return y;
  const Output addend = n.in(2);
  return beta == 0 ? y
                   : n.Last("Add", {y, scaled(addend, beta)});  // as in BLAS, where 0 * NaN is 0
}

// Gaussian elimination with partial pivoting, a column in each trip.
Results Det(Call& n) {
  const Output x = Widen(n, n.in(0));
  const Output size = SizeOn(n, x, -1);
  const Output batch = SizesOn(n, x, 0, -2);
  const Output count = n.Op("Prod", {batch});
  const Output rows = Count(n, size);
  const auto eliminate = [&](const Scope& body, const Output& k, const OutputList& carried) {
    const BodyOps op{body};
    const Output magnitudes = op("Abs", {op("Gather", {carried[0], k, 2})});
    const Output best = op("ArgMax", {op("Select", {op("Less", {rows, k}), -1, magnitudes}), 1},
                           {{"keep_dims", true}});
    const Output order = op("Select", {op("Equal", {rows, k}), best,
                                       op("Select", {op("Equal", {rows, best}), k, rows})});
    const Output a = op("Gather", {carried[0], order, 1}, {{"batch_dims", 1}});
    const Output column = op("Gather", {a, k, 2});
    const Output pivot = op("ExpandDims", {op("Gather", {column, k, 1}), 1});
    const Output factors = op("Select", {op("Equal", {pivot, 0}), 0, op("Div", {column, pivot})});
    const Output multiples =
        op("Mul", {op("ExpandDims", {factors, 2}), op("ExpandDims", {op("Gather", {a, k, 1}), 1})});
    const Output signed_pivot = op("Select", {op("Equal", {best, k}), pivot, op("Neg", {pivot})});
    return ops::Trip{.carried = {op("Sub", {a, multiples}), op("Mul", {carried[1], signed_pivot})}};
  };
  const OutputList initial = {ReshapeTo(n, x, Join(n, {count, size, size})),
                              n.Op("Fill", {Join(n, {count, 1}), Scalar(n, 1, x.dtype())})};
  return CastTo(n, ReshapeTo(n, ops::Loop(n.site(), size, initial, eliminate)[1], batch),
                n.in(0).dtype());
}

Output Random(Call& n, std::string_view op, const Input& shape, DType dtype) {
  return n.Op(op, {shape},
              {{"dtype", dtype}, {"seed", std::bit_cast<int64_t>(n.Float("seed", 0))}});
}

Results RandomNormal(Call& n, const Input& shape, DType standard) {
  const Output x = Random(n, "RandomNormal", shape, n.Type("dtype", standard));
  return n.Last("Add", {n.Op("Mul", {x, n.Float("scale", 1)}), n.Float("mean", 0)});
}

Results RandomUniform(Call& n, const Input& shape, DType standard) {
  const Output x = Random(n, "RandomUniform", shape, n.Type("dtype", standard));
  const double low = n.Float("low", 0);
  return n.Last("Add", {n.Op("Mul", {x, n.Float("high", 1) - low}), low});
}

Results Bernoulli(Call& n) {
  const Output odds = Widen(n, n.in(0));
  const Output draws = Random(n, "RandomUniform", ShapeOf(n, odds), odds.dtype());
  return CastTo(n, n.Op("Less", {draws, odds}), n.Type("dtype", n.in(0).dtype()));
}

Results Dropout(Call& n) {
  const Output x = n.in(0);
  const int64_t seed = n.Int("seed", 0);
  n.Accept("ratio");  // before opset 12, which has no training
  const Output ratio =
      n.has(1) ? CastTo(n, n.in(1), DType::kFloat32) : Scalar(n, 0.5, DType::kFloat32);
  const Tensor* training = n.has(2) ? n.in(2).node()->literal.get() : nullptr;
  const bool never_trains =
      !n.has(2) || (training != nullptr && *training == Tensor::Scalar(false));
  if (never_trains) {
    if (!n.wants(1)) return x;
    return {x,
            n.Op("Fill", {ShapeOf(n, x), Scalar(n, 1, n.opset() < 10 ? x.dtype() : DType::kBool)})};
  }
  const Output dropped = n.Op("Select", {n.in(2), ratio, 0});
  const Output draws = n.Op("RandomUniform", {ShapeOf(n, x)}, {{"seed", seed}});
  const Output kept = n.Op("GreaterEqual", {draws, dropped});
  const Output share = CastTo(n, n.Op("Sub", {1, dropped}), x.dtype());
  return {n.Op("Select", {kept, n.Op("Div", {x, share}), 0}), kept};
}

}  // namespace

Rules MathRules() {
  return {
      // clang-format off
      "Abs", "Acos", "Acosh", "Add", "Asin", "Asinh", "Atan", "Atanh", "BitwiseAnd", "BitwiseOr",
      "BitwiseXor", "Ceil", "Cos", "Cosh", "Div", "Equal", "Erf", "Exp", "Floor", "Greater",
      "HardSwish", "Identity", "Less", "Log", "MatMul", "Mish", "Mul", "Neg", "PRelu", "Reciprocal",
      "Relu", "Round", "Sigmoid", "Sign", "Sin", "Sinh", "Softplus", "Softsign", "Sqrt", "Sub",
      "Tan", "Tanh",
      // clang-format on
      {"And", "LogicalAnd"},
      {"BitwiseNot", "Invert"},
      {"GreaterOrEqual", "GreaterEqual"},
      {"IsNaN", "IsNan"},
      {"LessOrEqual", "LessEqual"},
      {"Not", "LogicalNot"},
      {"Or", "LogicalOr"},
      {"Sum", "AddN"},
      {"Where", "Select"},
      {"Xor", "LogicalXor"},
      {"Bernoulli", Bernoulli},
      {"BitCast", BitCast},
      {"BitShift",
       [](Call& n) {
         const std::string op =
             n.Choice("direction", {{"LEFT", "LeftShift"}, {"RIGHT", "RightShift"}});
         return n.Last(op, {n.in(0), n.in(1)});
       }},
      {"Cast", [](Call& n) { return Cast(n, n.Type("to")); }},
      {"CastLike", [](Call& n) { return Cast(n, n.in(1).dtype()); }},
      {"Celu", [](Call& n) { return Rectifier(n, "Celu", 1); }},
      {"Clip", Clip},
      {"Det", Det},
      {"Dropout", Dropout},
      {"Einsum",
       [](Call& n) {
         return n.Last("Einsum", InputList(n.inputs()), {{"equation", n.String("equation", "")}});
       }},
      {"Elu", [](Call& n) { return Rectifier(n, "Elu", 1); }},
      {"Gelu",
       [](Call& n) {
         const bool tanh = n.Choice("approximate", {{"none", "none"}, {"tanh", "tanh"}}) == "tanh";
         return n.Last("Gelu", {n.in(0)}, {{"approximate", tanh}});
       }},
      {"Gemm", Gemm},
      {"HardSigmoid",
       [](Call& n) {
         return n.Last("HardSigmoid", {n.in(0)},
                       {{"alpha", n.Float("alpha", 0.2)}, {"beta", n.Float("beta", 0.5)}});
       }},
      {"IsInf", IsInf},
      {"LeakyRelu", [](Call& n) { return Rectifier(n, "LeakyRelu", 0.01); }},
      {"Max", [](Call& n) -> Results { return Fold(n, "Maximum", n.inputs()); }},
      {"Mean",
       [](Call& n) {
         return n.Last("Div", {n.Op("AddN", InputList(n.inputs())), n.num_inputs()});
       }},
      {"Min", [](Call& n) -> Results { return Fold(n, "Minimum", n.inputs()); }},
      {"Mod",
       [](Call& n) {
         return n.Last(n.Flag("fmod") ? "TruncateMod" : "Mod", {n.in(0), n.in(1)});
       }},
      {"Pow", Pow},
      {"RandomNormal", [](Call& n) { return RandomNormal(n, n.Ints("shape"), DType::kFloat32); }},
      {"RandomNormalLike",
       [](Call& n) { return RandomNormal(n, ShapeOf(n, n.in(0)), n.in(0).dtype()); }},
      {"RandomUniform", [](Call& n) { return RandomUniform(n, n.Ints("shape"), DType::kFloat32); }},
      {"RandomUniformLike",
       [](Call& n) { return RandomUniform(n, ShapeOf(n, n.in(0)), n.in(0).dtype()); }},
      {"Selu",
       [](Call& n) {
         return n.Last("Selu", {n.in(0)},
                       {{"alpha", n.Float("alpha", 1.67326319217681884765625)},
                        {"scale", n.Float("gamma", 1.05070102214813232421875)}});
       }},
      {"Shrink", Shrink},
      {"Swish", Swish},
      {"ThresholdedRelu",
       [](Call& n) {
         return n.Last("Select", {n.Op("Greater", {n.in(0), n.Float("alpha", 1)}), n.in(0), 0});
       }},
  };
}

}  // namespace phasor::onnx
