// TensorFlow's ops that make, reshape, slice and index tensors.

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "phasor/ops/ops.h"
#include "phasor/proto/tensorflow/call.h"

namespace phasor::proto::tensorflow {
namespace {

Output SizeOfAxis(const Scope& scope, const Output& x, int64_t axis) {
  return ops::Gather(scope, ops::Shape(scope, x, ops::Shape::OutType(DType::kInt64)), axis);
}

Values TranslatePlaceholder(const Call& c) {
  // Writers before this version wrote the shape of a scalar where they meant any shape.
  constexpr int kFirstWithScalarPlaceholders = 22;
  TensorShape shape = c.Shape("shape");
  if (shape.rank() == 0 && c.module.producer() < kFirstWithScalarPlaceholders) {
    shape = TensorShape::Unknown();
  }
  return ops::Placeholder(c.named, c.Type("dtype"), shape);
}

Values TranslateCast(const Call& c) {
  if (c.Bool("Truncate") && IsFloat(RealType(c.Type("DstT")))) {
    return c.Refuse("Truncate is not supported");
  }
  return c.Build({c[0]});
}

Values TranslateShapeN(const Call& c) {
  OutputList shapes;
  for (const Output& x : c.tensors()) {
    shapes.push_back(
        ops::Shape(c.scope, x, ops::Shape::OutType(c.Type("out_type", DType::kInt32))));
  }
  return shapes;
}

Values TranslateConcatV2(const Call& c) {
  OutputList operands = c.tensors(0, 1);
  operands.insert(operands.begin(), c[operands.size()]);
  return c.Build(operands);
}

// The first Select lines a list of conditions up with the first axis, and not with the last.
Values TranslateSelect(const Call& c) {
  const Scope& s = c.scope;
  const int rank = c[0].shape().rank();
  if (rank == 0 || rank > 1 || c[1].shape().rank() == 1) return c.Build(c.tensors());
  return ops::Transpose(
      s, ops::Select(s, ops::Transpose(s, c[0]), ops::Transpose(s, c[1]), ops::Transpose(s, c[2])));
}

Values TranslateBroadcastArgs(const Call& c) {
  const ops::BroadcastTo both(c.scope, ops::Fill(c.scope, c[0], false), c[1],
                              ops::BroadcastTo::TwoWay(true));
  return ops::Shape(c.scope, both, ops::Shape::OutType(c[0].dtype()));
}

Values TranslateLinSpace(const Call& c) {
  const Scope& s = c.scope;
  const DType dtype = c[0].dtype();
  const ops::Cast steps(s, ops::Range(s, 0, c[2]), dtype);
  return steps * ops::Sub(s, c[1], c[0]) / ops::Maximum(s, ops::Cast(s, c[2], dtype) - 1, 1) + c[0];
}

Values TranslateReverseSequence(const Call& c) {
  const Scope& s = c.scope;
  const int64_t rank = c[0].shape().rank();
  const int64_t time_axis = c.Int("seq_dim");
  const int64_t batch_axis = c.Int("batch_dim");
  if (std::min(time_axis, batch_axis) < 0 || std::max(time_axis, batch_axis) >= rank) {
    return c.Refuse("its input must have a known rank that includes both axes");
  }
  const auto along = [&](const Output& list, int64_t axis) {
    Dims dims(rank, 1);
    dims[axis] = -1;
    return ops::Reshape(s, list, dims);
  };
  const Output steps = along(ops::Range(s, 0, SizeOfAxis(s, c[0], time_axis)), time_axis);
  const Output lengths = along(ops::Cast(s, c[1], DType::kInt64), batch_axis);
  const ops::Select sources(s, ops::Less(s, steps, lengths), lengths - 1 - steps, steps);
  return ops::GatherElements(s, c[0], ops::BroadcastTo(s, sources, ops::Shape(s, c[0])), time_axis);
}

// Negative ids go to one more segment, which is dropped.
Values TranslateUnsortedSegmentSum(const Call& c) {
  const Scope& s = c.scope;
  const ops::Cast ids(s, c[1], DType::kInt64);
  const ops::Reshape count(s, ops::Cast(s, c[2], DType::kInt64), {1});
  const ops::Assert check(s, ops::Less(s, ids, count), "a segment id is out of range");
  const ops::SliceAxes each(s, ops::Shape(s, c[0], ops::Shape::OutType(DType::kInt64)),
                            ops::Reshape(s, ops::Rank(s, ids), {1}), {INT32_MAX});
  const ops::ScatterND sums(s, ops::ExpandDims(s, ops::Maximum(s, ids, -1), -1), c[0],
                            ops::Concat(s, {count + 1, each}, 0));
  return ops::SliceAxes(s.WithControlDependencies({check}), sums, {0}, {-1});
}

Values TranslateUnique(const Call& c) {
  const ops::Unique unique(c.scope, c[0]);
  const DType index = c.Type("out_idx", DType::kInt32);
  OutputList results = {unique.values(), ops::Cast(c.scope, unique.inverse(), index)};
  if (c.node.op() != "Unique") results.push_back(ops::Cast(c.scope, unique.counts(), index));
  return results;
}

Values TranslateTensorScatter(const Call& c) {
  const std::string how = absl::AsciiStrToLower(c.node.op().substr(strlen("TensorScatter")));
  if (how != "sub") return c.Build(c.tensors(), {{"reduction", how}});
  return c.Build({c[0], c[1], ops::Neg(c.scope, c[2])}, {{"reduction", "add"}});
}

// The op's first input and then a list that an attribute holds, if it does.
Values WithList(const Call& c, std::string_view attribute) {
  return c.Build({c[0], ops::Const(c.scope, c.Ints(attribute))});
}

constexpr Translation kTranslations[] = {
    {"Const", "", "value", TranslateConst},
    {"Placeholder PlaceholderV2", "", "shape", TranslatePlaceholder},
    {"PlaceholderWithDefault", "Identity", "shape"},
    {"Cast", "", "Truncate DstT=dtype", TranslateCast},
    {"Shape Size", "", "out_type"},
    {"ShapeN", "", "", TranslateShapeN},
    {"Rank Reshape Transpose ConjugateTranspose ExpandDims BroadcastTo Range Fill ZerosLike "
     "OnesLike Slice Concat Tile Pad Roll MatrixBandPart Where"},
    {"Squeeze", "", "squeeze_dims", [](const Call& c) { return WithList(c, "squeeze_dims"); }},
    {"BroadcastArgs", "", "", TranslateBroadcastArgs},
    {"LinSpace", "", "", TranslateLinSpace},
    {"StridedSlice", "", "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask"},
    {"Split SplitV", "", "num_split"},
    {"Unpack", "Unstack", "num axis"},
    {"Pack", "Stack", "axis"},
    {"ConcatV2", "Concat", "", TranslateConcatV2},
    {"PadV2", "Pad"},
    {"MirrorPad", "", "mode",
     [](const Call& c) -> Values {
       return ops::Pad(c.scope, c[0], c[1],
                       ops::Pad::Mode(absl::AsciiStrToLower(c.String("mode"))));
     }},
    {"ReverseV2", "Reverse"},
    {"ReverseSequence", "", "seq_dim batch_dim", TranslateReverseSequence},
    {"Select", "", "", TranslateSelect},
    {"SelectV2", "Select"},
    // An index out of range always fails the run, whatever these attributes ask for.
    {"Gather GatherV2", "Gather", "batch_dims validate_indices"},
    {"GatherNd", "GatherND", "bad_indices_policy"},
    {"ScatterNd", "ScatterND", "bad_indices_policy"},
    {"TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax",
     "TensorScatter", "bad_indices_policy", TranslateTensorScatter},
    {"UnsortedSegmentSum", "", "", TranslateUnsortedSegmentSum},
    {"OneHot", "", "axis",
     [](const Call& c) {
       return c.Build(c.tensors(), {{"check_range", false}, {"wrap_negative", false}});
     }},
    {"TopKV2", "TopK", "sorted index_type"},
    {"InvertPermutation", "", "",
     [](const Call& c) -> Values {
       return ops::Cast(c.scope, ops::ArgSort(c.scope, c[0]), c[0].dtype());
     }},
    {"Unique UniqueWithCounts", "", "", TranslateUnique},
    {"DepthToSpace SpaceToDepth", "", "block_size data_format"},
    {"SpaceToBatchND BatchToSpaceND"},
    // The numbers are Phasor's own, and not those that TensorFlow would draw.
    {"RandomUniform RandomUniformInt", "", "dtype seed seed2"},
    {"RandomStandardNormal", "RandomNormal", "dtype seed seed2"},
};

}  // namespace

absl::Span<const Translation> ArrayTranslations() { return kTranslations; }

}  // namespace phasor::proto::tensorflow
