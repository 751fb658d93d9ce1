#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "phasor/proto/onnx/tensors.h"
#include "phasor/tests/fuzz/document.h"
#include "phasor/tests/fuzz/exercise.h"
#include "phasor/tests/fuzz/seeds.h"

namespace phasor::fuzz {
namespace {

using absl::StrAppendFormat;

// "opset" is not an attribute, but chooses the model's.
constexpr std::string_view kSamples = R"(
AffineGrid f[1,2,3] L=[1,2,3,4] align_corners=1
ArgMax f[3,4] axis=1 keepdims=0 select_last_index=1
Attention f[1,2,3,4] f[1,2,5,4] f[1,2,5,4] b[3,7] f[1,2,2,4] f[1,2,2,4] is_causal=1 softcap=2.0 ->4
Attention f[2,3,8] f[2,5,4] f[2,5,4] - - - L=[5,3] q_num_heads=2 kv_num_heads=1 scale=0.5
AveragePool f[1,2,6,6] kernel_shape=[3,3] strides=[2,2] pads=[1,1,0,0] ceil_mode=1 count_include_pad=1
BatchNormalization f[2,3,4] F[3] F[3] F[3] F[3] epsilon=0.01
BatchNormalization f[2,3,4] F[3] F[3] F[3] F[3] training_mode=1 ->3
BitCast i[4] to=uint32
BitShift u[4] u[4] direction=LEFT
BlackmanWindow L=8 periodic=0
Cast f[2,3] to=float16
CausalConvWithState f[1,2,5] F[2,1,3] F[2] f[1,2,2] activation=silu ->2
CenterCropPad f[5,4] L=[3,6] axes=[0,1]
Clip f[2,3] F=0 F=1
Clip f[2,3] min=0.0 max=1.0 opset=9
Col2Im f[1,4,9] L=[4,4] L=[2,2] strides=[1,1] dilations=[1,1] pads=[0,0,0,0]
Compress f[3,2] b[3] axis=0
Concat f[2,3] f[2,1] F[2,2] axis=1
Constant value_ints=[1,2]
Constant value_floats=[0.5]
ConstantOfShape L=[2,3]
Conv f[1,2,6,6] F[3,2,3,3] F[3] strides=[1,1] dilations=[1,1] pads=[1,1,1,1] group=1
Conv f[1,4,5,5] F[4,1,3,3] strides=[2,2] auto_pad=SAME_UPPER group=4
Conv f[1,16,8,8] F[16,16,3,3] pads=[1,1,1,1]
Conv f[2,2,9] f[4,1,2] dilations=[2] group=2
Conv f[1,1,3,4,4] F[2,1,2,2,2] strides=[1,2,1]
ConvInteger u[1,2,5,5] U[2,2,2,2] U=1 U=0 pads=[1,1,1,1] strides=[1,1]
ConvTranspose f[1,2,3,3] F[2,2,3,3] F[2] strides=[2,2] pads=[1,1,1,1] output_padding=[1,1] dilations=[1,1]
ConvTranspose f[1,2,4] F[2,1,3] strides=[3] output_shape=[12] group=2
CumSum f[3,4] L=1 exclusive=1 reverse=1
DFT f[2,6,2] L=7 L=1 inverse=1 onesided=0
DFT f[2,8,1] onesided=1 axis=1 opset=17
DeformConv f[1,1,4,4] F[1,1,2,2] f[1,8,3,3] F[1] f[1,4,3,3] strides=[1,1]
DepthToSpace f[1,8,2,2] blocksize=2 mode=CRD
DequantizeLinear s[2,4] F[2,2] S[2,2] axis=1 block_size=2
Det f[2,3,3]
Dropout f[2,3] F=0.5 B=1 seed=3 ->2
DynamicQuantizeLinear f[2,3] ->3
Einsum f[2,3,4] f[4,3] equation=...ij,jk->...ik
Expand f[3,1] L=[2,1,4]
EyeLike f[3,4] k=1 dtype=float64
Flatten f[2,3,4] axis=2
GRU f[3,2,2] F[1,6,2] F[1,6,2] F[1,12] I=[3,2] f[1,2,2] linear_before_reset=1 ->2
Gather f[4,3] l[2,2] axis=0
Gather f[4,3] L=[2,0,-1] axis=1
GatherElements f[3,3] l[2,3] axis=0
GatherND f[2,3,2] l[2,1] batch_dims=1
Gelu f[2,3] approximate=tanh
Gemm f[3,4] F[5,4] F[5] transB=1 transA=0 alpha=0.5 beta=2.0
GridSample f[1,2,4,4] f[1,3,3,2] mode=cubic padding_mode=reflection align_corners=1
GroupNormalization f[2,4,3] F[4] F[4] num_groups=2
InstanceNormalization f[2,3,4] F[3] F[3]
IsInf f[3] detect_negative=0
LRN f[1,5,2,2] size=3
LSTM f[3,2,2] F[2,8,2] F[2,8,2] F[2,16] I=[3,2] f[2,2,2] f[2,2,2] F[2,6] direction=bidirectional clip=3.0 layout=0 ->3
LayerNormalization f[2,3,4] F[4] F[4] axis=-1 ->3
LinearAttention f[1,3,4] f[1,3,4] f[1,3,4] - f[1,3,2] f[1,3,2] q_num_heads=2 kv_num_heads=2 ->2
LpNormalization f[2,3] axis=1 p=1
LpPool f[1,2,5] kernel_shape=[2] strides=[2] p=3
MatMul f[2,3,4] f[4,5]
MatMul f[3,8] F[8,9]
MatMulInteger u[3,4] S[4,2] U=1 S=[0,1]
MaxPool f[1,2,6,6] kernel_shape=[2,2] strides=[2,2] dilations=[1,2] pads=[0,1,0,1]
MaxPool f[1,1,5,5] kernel_shape=[2,2] storage_order=1 auto_pad=SAME_LOWER ->2
MaxUnpool f[1,1,2,2] l[1,1,2,2] kernel_shape=[2,2] strides=[2,2] pads=[0,0,0,0]
MelWeightMatrix L=4 L=16 L=8000 F=0 F=4000
Mod i[4] i[4] fmod=1
NegativeLogLikelihoodLoss f[2,3,2] l[2,2] F[3] ignore_index=0 reduction=mean
NonMaxSuppression f[1,4,4] f[1,2,4] L=[3] F=[0.5] F=[0.1] center_point_box=1
OneHot l[3] L=4 F=[0,1] axis=0
Pad f[3,4] L=[1,0,2,-1] F=1.5
Pad f[3,4] L=[2,3] - L=[1] mode=reflect
Pad f[3,4] pads=[1,1,1,1] mode=edge opset=10
Pow i[3] f[3]
QLinearConv u[1,2,4,4] F=0.5 U=1 U[2,2,2,2] F=[0.5,0.25] U=[0,0] F=2 U=3 I[2]
QLinearMatMul u[2,3] F=0.5 U=1 U[3,2] F=0.5 U=0 F=2 U=3
QuantizeLinear f[2,3] F[3] U[3] axis=1
RMSNormalization f[2,4] F[4] axis=1
RNN f[2,3,2] F[1,2,2] F[1,2,2] direction=reverse layout=1 ->2
RandomNormal shape=[2,3] seed=1.0
RandomUniform shape=[2,3] dtype=float64
Range L=1 L=9 L=2
Range F=5 F=1 F=-0.5
ReduceL2 i[2,3] L=[0] noop_with_empty_axes=1
ReduceMean f[2,3,4] axes=[0,2] keepdims=0 opset=13
ReduceSum f[2,3,4] L=[1] keepdims=1
Reshape f[2,3,4] L=[0,-1,2] allowzero=0
Resize f[1,1,3,4] - F=[1,1,2,0.6] mode=linear antialias=1
Resize f[3,4] F=[0,0,1,1] - L=[5,3] mode=cubic coordinate_transformation_mode=tf_crop_and_resize
Resize f[1,1,3,4] - - L=[6,8] axes=[2,3] nearest_mode=floor keep_aspect_ratio_policy=not_smaller
Resize f[3,4] F=[2,0.5] opset=10
ReverseSequence f[4,2] L=[3,4] time_axis=0 batch_axis=1
RoiAlign f[1,2,5,5] f[2,4] L=[0,0] output_height=2 output_width=2 sampling_ratio=0 spatial_scale=1.0
RotaryEmbedding f[1,2,3,4] F[5,2] F[5,2] l[1,3] interleaved=1 rotary_embedding_dim=4
STFT f[1,24,1] L=4 F[8] L=8 onesided=1
Scatter f[3,3] l[2,3] f[2,3] opset=10
ScatterElements f[3,3] l[2,3] f[2,3] axis=1 reduction=add
ScatterND f[4,2] l[2,1] f[2,2] reduction=max
Shape f[2,3,4] start=1 end=-1
Slice f[5,6] L=[0,5] L=[4,0] L=[0,1] L=[2,-2]
Slice f[5,6] l[1] L=[4]
Slice f[5,6] starts=[1] ends=[3] axes=[1] opset=9
Softmax f[2,3,4] axis=1 opset=11
Softmax f[3,20] axis=-1
SoftmaxCrossEntropyLoss f[2,3] l[2] reduction=sum ->2
SpaceToDepth f[1,1,4,4] blocksize=2
Split f[7,2] num_outputs=3 axis=0 ->3
Split f[2,5] L=[2,3] axis=1 ->2
Squeeze f[1,3,1] L=[0,2]
TensorScatter f[2,5,3] f[2,2,3] l[2] axis=-2 mode=circular
Tile f[2,3] L=[2,3]
TopK f[3,5] L=[2] axis=1 largest=0 ->2
Transpose f[2,3,4] perm=[2,0,1]
Trilu f[2,3,4] L=1 upper=0
Unique f[6] sorted=0 ->4
Unsqueeze f[2,3] L=[0,-1]
Upsample f[1,1,2,2] scales=[1.0,1.0,2.0,2.0] opset=7
)";

constexpr std::string_view kBranch = R"(
  input { name: 'bx' type { tensor_type { elem_type: 1 shape { dim { dim_value: 3 } } } } }
  input { name: 'bp' type { tensor_type { elem_type: 9 shape {} } } }
  node { op_type: 'If' input: 'bp' output: 'by'
    attribute { name: 'then_branch' type: 5 g {
      node { op_type: 'Neg' input: 'bx' output: 'yes' } output { name: 'yes' } } }
    attribute { name: 'else_branch' type: 5 g {
      node { op_type: 'Abs' input: 'bx' output: 'no' } output { name: 'no' } } } }
  output { name: 'by' })";

// The op of its body decides whether its shapes change.
constexpr char kLoop[] = R"(
  input { name: 'lx' type { tensor_type { elem_type: 1 shape { dim {} } } } }
  input { name: 'lp' type { tensor_type { elem_type: 9 shape {} } } }
  initializer { name: 'trips' data_type: 7 int64_data: 3 }
  node { op_type: 'Loop' input: ['trips', 'lp', 'lx'] output: ['ly', 'all']
    attribute { name: 'body' type: 5 g {
      input { name: 'i' } input { name: 'go' } input { name: 'last' }
      node { %s input: ['last', 'lx'] output: 'next' }
      node { op_type: 'Less' input: ['i', 'trips'] output: 'more' }
      node { op_type: 'If' input: 'more' output: 'each'
        attribute { name: 'then_branch' type: 5 g { output { name: 'lx' } } }
        attribute { name: 'else_branch' type: 5 g {
          node { op_type: 'Exp' input: 'lx' output: 'e' } output { name: 'e' } } } }
      output { name: 'more' } output { name: 'next' } output { name: 'each' } } } }
  output { name: 'ly' } output { name: 'all' })";

constexpr std::string_view kScan = R"(
  input { name: 's0' type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } }
  input { name: 'sx' type { tensor_type { elem_type: 1 shape { dim {} dim { dim_value: 3 } } } } }
  node { op_type: 'Scan' input: ['s0', 'sx'] output: ['sum', 'sums']
    attribute { name: 'num_scan_inputs' type: 2 i: 1 }
    attribute { name: 'scan_input_axes' type: 7 ints: 1 }
    attribute { name: 'scan_output_axes' type: 7 ints: -1 }
    attribute { name: 'scan_input_directions' type: 7 ints: 1 }
    attribute { name: 'body' type: 5 g {
      input { name: 'a' } input { name: 'b' }
      node { op_type: 'Add' input: ['a', 'b'] output: 'c' }
      output { name: 'c' } output { name: 'c' } } } }
  output { name: 'sum' } output { name: 'sums' })";

constexpr char kTensors[] = R"(
  initializer { name: 'far' data_type: 1 dims: [2, 2] data_location: 1
    external_data { key: 'location' value: '%s' }
    external_data { key: 'offset' value: '8' } external_data { key: 'length' value: '16' } }
  initializer { name: 'raw' data_type: 1 dims: 2 raw_data: '12345678' }
  sparse_initializer { values { name: 'sparse' } }
  value_info { name: 'odd' type { tensor_type { elem_type: 1 } } }
  node { op_type: 'Frobnicate' domain: 'ours' name: 'n' input: 'sparse' output: ['odd', 'odder'] }
  node { op_type: 'Add' input: ['odd', 'odder'] output: 'unused' }
  node { op_type: 'Constant' output: 'one'
    attribute { name: 'value' type: 4 t { data_type: 1 float_data: 1 } } }
  node { op_type: 'Sum' input: ['far', 'raw', 'one'] output: 'ty' }
  output { name: 'ty' })";

constexpr std::string_view kCall = R"(
  input { name: 'fx' type { tensor_type { elem_type: 1 } } }
  node { op_type: 'Twice' domain: 'ours' input: 'fx' output: 'fy'
    attribute { name: 'second' type: 1 f: 2 } }
  output { name: 'fy' })";

constexpr std::string_view kFunctions = R"(
  functions { name: 'Leak' domain: 'ours' input: 'a' output: 'b' opset_import { version: 18 }
    attribute_with_default { name: 'slope' type: 1 f: 0.5 }
    node { op_type: 'LeakyRelu' input: 'a' output: 'b'
      attribute { name: 'alpha' type: 1 ref_attr_name: 'slope' } } }
  functions { name: 'Twice' domain: 'ours' input: 'a' output: 'b' attribute: 'second'
    node { op_type: 'Leak' domain: 'ours' input: 'a' output: 'c' }
    node { op_type: 'Leak' domain: 'ours' input: 'c' output: 'b'
      attribute { name: 'slope' type: 1 ref_attr_name: 'second' } } })";

constexpr int64_t kUsualOpset = 24;

std::string Model(std::string_view graph, std::string_view functions = "",
                  int64_t opset = kUsualOpset) {
  return ToBinary(Reader::kOnnx,
                  absl::StrFormat("ir_version: 10 graph { %s } opset_import { version: %d } %s",
                                  graph, opset, functions));
}

int CodeOf(DType dtype) {
  int code = 0;
  while (onnx::ReadDType(code) != absl::StatusOr<DType>(dtype)) ++code;
  return code;
}

std::string_view ListFor(DType dtype) {
  if (RealType(dtype) == DType::kFloat32) return "float_data";
  if (RealType(dtype) == DType::kFloat64) return "double_data";
  return dtype == DType::kInt64 ? "int64_data" : "int32_data";
}

std::string FieldsOf(const AttrValue& any) {
  if (const auto* value = std::get_if<double>(&any)) return absl::StrCat("type: 1 f: ", *value);
  if (const auto* value = std::get_if<int64_t>(&any)) return absl::StrCat("type: 2 i: ", *value);
  if (const auto* value = std::get_if<DType>(&any)) {
    return absl::StrCat("type: 2 i: ", CodeOf(*value));
  }
  if (const auto* list = std::get_if<std::vector<double>>(&any)) {
    return absl::StrCat("type: 6 floats: [", absl::StrJoin(*list, ","), "]");
  }
  if (const auto* list = std::get_if<std::vector<int64_t>>(&any)) {
    return "type: 7 ints: " + DimsString(*list);
  }
  return absl::StrCat("type: 3 s: '", std::get<std::string>(any), "'");
}

std::string Write(const Sample& sample) {
  std::string graph;
  std::string node;
  for (const auto& [name, value, is_constant] : sample.operands) {
    StrAppendFormat(&node, "input: '%s' ", name);
    if (is_constant) {
      StrAppendFormat(&graph, "initializer { name: '%s' data_type: %d dims: %s %s: %s } ", name,
                      CodeOf(value.dtype()), DimsString(value.dims()), ListFor(value.dtype()),
                      ListOf(value));
    } else if (!name.empty()) {
      std::string dims;
      for (const int64_t size : value.dims()) StrAppendFormat(&dims, "dim { dim_value: %d }", size);
      StrAppendFormat(&graph,
                      "input { name: '%s' type { tensor_type { elem_type: %d shape { %s } } } } ",
                      name, CodeOf(value.dtype()), dims);
    }
  }
  for (const std::string& name : sample.results) {
    StrAppendFormat(&node, "output: '%s' ", name);
    StrAppendFormat(&graph, "output { name: '%s' } ", name);
  }
  for (const auto& [name, value] : sample.attributes) {
    if (name != "opset")
      StrAppendFormat(&node, "attribute { name: '%s' %s } ", name, FieldsOf(value));
  }
  const auto* opset = std::get_if<int64_t>(sample.attributes.Find("opset"));
  return Model(absl::StrFormat("%s node { op_type: '%s' %s }", graph, sample.op, node), "",
               opset != nullptr ? *opset : kUsualOpset);
}

}  // namespace

Recipe OnnxRecipe() {
  return {
      Write,
      kSamples,
      {Model(kBranch), Model(absl::StrFormat(kLoop, "op_type: 'Add'")),
       Model(absl::StrFormat(kLoop, "op_type: 'Concat' attribute { name: 'axis' type: 2 }")),
       Model(kScan), Model(absl::StrFormat(kTensors, kExternalData)), Model(kCall, kFunctions)}};
}

}  // namespace phasor::fuzz
