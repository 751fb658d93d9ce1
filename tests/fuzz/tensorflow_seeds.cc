#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "phasor/proto/tensorflow/call.h"
#include "phasor/tests/fuzz/document.h"
#include "phasor/tests/fuzz/seeds.h"

namespace phasor::fuzz {
namespace {

using absl::StrAppendFormat;
using absl::StrCat;

constexpr std::string_view kSamples = R"(
ArgMax f[3,4] I=1 output_type=int32
AudioSpectrogram f[24,2] window_size=6 stride=3 magnitude_squared=true
AvgPool f[1,5,5,2] ksize=[1,3,3,1] strides=[1,2,2,1] padding=SAME
AvgPool3D f[1,3,3,3,1] ksize=[1,2,2,2,1] strides=[1,1,1,1,1] padding=VALID data_format=NDHWC
BatchMatMulV3 s[2,3,4] s[1,5,4] adj_y=true Tout=int32
BatchToSpaceND f[4,2,2,1] I=[2,2] I[2,2]=[0,1,1,0]
BiasAdd f[1,2,3,3] F[2] data_format=NCHW
BroadcastArgs I=[2,1] I=[3]
BroadcastTo f[3] I=[2,3]
Cast f[2,3] DstT=int16 Truncate=false
Concat I=0 f[2,3] f[1,3]
ConcatV2 f[2,3] f[2,1] I=-1 N=2
Conv f[1,6,4] F[2,2,2] strides=[1,2,1] padding=SAME groups=2 batch_dims=1
Conv2D f[1,6,6,2] F[3,3,2,3] strides=[1,1,1,1] dilations=[1,1,1,1] padding=EXPLICIT explicit_paddings=[0,0,1,1,2,0,0,0]
Conv2DBackpropInput I=[1,6,6,2] F[3,3,2,1] f[1,3,3,1] strides=[1,2,2,1] padding=SAME
Conv3D f[1,3,4,4,1] F[2,2,2,1,2] strides=[1,1,2,1,1] padding=VALID
Conv3DBackpropInputV2 I=[1,3,3,3,1] F[2,2,2,1,1] f[1,2,2,2,1] strides=[1,1,1,1,1] padding=VALID
CropAndResize f[2,4,4,2] f[2,4] I=[0,1] I=[2,3] method=bilinear
Cumsum f[3,4] I=1 exclusive=true reverse=true
DepthToSpace f[1,2,2,8] block_size=2
DepthwiseConv2dNative f[1,5,5,2] F[2,2,2,2] strides=[1,2,2,1] padding=SAME
Einsum f[2,3] f[3,4] equation=ab,bc->ca
ExtractImagePatches f[1,5,5,2] ksizes=[1,2,2,1] strides=[1,2,2,1] rates=[1,1,2,1] padding=SAME
FFTND c[3,5] I=[4,5] I=[0,1]
FakeQuantWithMinMaxArgs f[2,3] min=-1.0 max=2.0 num_bits=4 narrow_range=true
Fill I=[2,3] f
FusedBatchNormV3 f[1,2,2,3] F[3] F[3] F[3] F[3] is_training=false epsilon=0.01
GatherNd f[3,3,2] i[2,2]
GatherV2 f[2,4,3] i[2,2] I=1 batch_dims=1
IRFFT2D c[4,3] I=[4,5]
InvertPermutation I=[2,0,1]
LRN f[1,2,2,5] depth_radius=2 alpha=0.5
LinSpace f f I=5
MatMul f[3,4] F[5,4] transpose_b=true
MatrixBandPart f[2,3,4] I=1 I=-1
MaxPool f[1,2,5,5] ksize=[1,1,2,2] strides=[1,1,2,2] padding=VALID data_format=NCHW
MaxPool3D f[1,3,3,3,1] ksize=[1,2,2,2,1] strides=[1,1,1,1,1] padding=SAME
MaxPoolV2 f[1,4,4,1] I=[1,2,2,1] I=[1,2,2,1] padding=SAME
MaxPoolWithArgmax f[2,4,4,1] ksize=[1,2,2,1] strides=[1,2,2,1] padding=SAME include_batch_in_index=true
Mfcc f[1,2,17] I=8000 filterbank_channel_count=5 dct_coefficient_count=3 upper_frequency_limit=3000.0
MirrorPad f[3,4] I[2,2]=[1,1,2,0] mode=SYMMETRIC
NonMaxSuppressionV3 f[4,4] f[4] I=3 F=0.5 F=0.1
NonMaxSuppressionV4 f[4,4] f[4] I=3 F=0.5 F=0.1 pad_to_max_output_size=true
OneHot i[3] I=4 F=1 F=0 axis=0
Pack f[2,3] f[2,3] axis=1
Pad f[3,4] I[2,2]=[1,1,2,0]
PadV2 f[3] L[1,2]=[1,4] f
RFFT f[2,10] I=[12]
RandomUniformInt I=[2,3] I=1 I=9 seed=4
Range I=1 I=9 I=3
Reshape f[2,3,4] I=[-1,6]
ResizeBicubic f[1,3,3,1] I=[4,5] half_pixel_centers=true
ResizeBilinear f[1,3,3,2] I=[5,2] align_corners=true
ResizeNearestNeighbor f[1,3,3,1] I=[6,6]
ReverseSequence f[2,4] L=[3,4] seq_dim=1 batch_dim=0
ReverseV2 f[2,3] I=[0,1]
Roll f[3,4] I=[1,-2] I=[0,1]
ScatterNd i[3,1] f[3,2] I=[4,2]
Select b[2] f[2,3] f[2,3]
Slice f[4,5] i[2] I=[2,3]
SpaceToBatchND f[1,3,4,1] I=[2,2] I[2,2]=[0,1,0,0]
SpaceToDepth f[1,4,4,1] block_size=2
Split I=1 f[2,6] num_split=3
SplitV f[6,2] I=[2,-1] I=0 num_split=2
Squeeze f[1,3,1] squeeze_dims=[0]
StridedSlice f[4,5,3] I=[0,4,1] I=[3,0,2] I=[2,-1,1] begin_mask=1 end_mask=2 shrink_axis_mask=4 ellipsis_mask=0 new_axis_mask=0
Sum f[2,3,4] I=[0,2] keep_dims=true
TensorScatterSub f[4,2] i[3,1] f[3,2]
TensorScatterUpdate f[4,2] I[1,2]=[3,1] f[1]
Tile f[2,3] I=[2,2]
TopKV2 f[3,5] I=2 sorted=true
Transpose f[2,3,4] I=[2,0,1]
UniqueWithCounts i[6] out_idx=int64
Unpack f[2,3] num=3 axis=1
UnsortedSegmentSum f[3,2] i[3] I=2
)";

constexpr std::string_view kSwitch = R"(
  node { name: 'sx' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
  node { name: 'sp' op: 'Const' attr { key: 'value' value { tensor { dtype: DT_BOOL bool_val: true } } } }
  node { name: 'why' op: 'Const' attr { key: 'dtype' value { type: DT_STRING } }
         attr { key: 'value' value { tensor { dtype: DT_STRING string_val: 'never' } } } }
  node { name: 'check' op: 'Assert' input: ['sp', 'why'] }
  node { name: 'all' op: 'NoOp' input: '^check' }
  node { name: 'fork' op: 'Switch' input: ['sx', 'sp'] }
  node { name: 'yes' op: 'Neg' input: ['fork:1', '^all'] }
  node { name: 'no' op: 'Square' input: 'fork' }
  node { name: 'either' op: 'Merge' input: ['yes', 'no'] }
  node { name: 'sy' op: 'EnsureShape' input: 'either'
         attr { key: 'shape' value { shape { dim { size: -1 } dim { size: 3 } } } } })";

constexpr std::string_view kFrame = R"(
  node { name: 'n' op: 'Const' attr { key: 'value' value { tensor { dtype: DT_INT32 int_val: 3 } } } }
  node { name: 'zero' op: 'Const' attr { key: 'value' value { tensor { dtype: DT_INT32 } } } }
  node { name: 'array' op: 'TensorArrayV3' input: 'n' }
  node { name: 'limit' op: 'Enter' input: 'n' attr { key: 'frame_name' value { s: 'w' } } }
  node { name: 'i/in' op: 'Enter' input: 'zero' attr { key: 'frame_name' value { s: 'w' } } }
  node { name: 'a/in' op: 'Enter' input: 'array:1' attr { key: 'frame_name' value { s: 'w' } } }
  node { name: 'i/merge' op: 'Merge' input: ['i/in', 'i/next'] }
  node { name: 'a/merge' op: 'Merge' input: ['a/in', 'a/next'] }
  node { name: 'less' op: 'Less' input: ['i/merge', 'limit'] }
  node { name: 'go' op: 'LoopCond' input: 'less' }
  node { name: 'i' op: 'Switch' input: ['i/merge', 'go'] }
  node { name: 'a' op: 'Switch' input: ['a/merge', 'go'] }
  node { name: 'one' op: 'OnesLike' input: 'i:1' }
  node { name: 'after' op: 'AddV2' input: ['i:1', 'one'] }
  node { name: 'put' op: 'TensorArrayWriteV3' input: ['a:1', 'i:1', 'after', 'a:1'] }
  node { name: 'i/next' op: 'NextIteration' input: 'after' }
  node { name: 'a/next' op: 'NextIteration' input: 'put' }
  node { name: 'i/out' op: 'Exit' input: 'i' }
  node { name: 'a/out' op: 'Exit' input: 'a' }
  node { name: 'size' op: 'TensorArraySizeV3' input: ['array', 'a/out'] }
  node { name: 'read' op: 'TensorArrayReadV3' input: ['array', 'zero', 'a/out'] })";

constexpr std::string_view kFunctions = R"(
  node { name: 'k' op: 'Const' attr { key: 'value' value { tensor { dtype: DT_INT32 int_val: 2 } } } }
  node { name: 'fp' op: 'Placeholder' attr { key: 'dtype' value { type: DT_BOOL } }
         attr { key: 'shape' value { shape {} } } }
  node { name: 'list' op: 'TensorListReserve' input: ['k', 'k'] }
  node { name: 'loop' op: 'While' input: ['k', 'list']
         attr { key: 'cond' value { func { name: 'positive' } } }
         attr { key: 'body' value { func { name: 'trip' } } } }
  node { name: 'stack' op: 'TensorListStack' input: ['loop:1', 'k'] }
  node { name: 'length' op: 'TensorListLength' input: 'loop:1' }
  node { name: 'fy' op: 'If' input: ['fp', 'k']
         attr { key: 'then_branch' value { func { name: 'less' } } }
         attr { key: 'else_branch' value { func { name: 'less' } } } }
  versions { producer: 2000 }
  library {
    function { signature { name: 'less' input_arg { name: 'i' } output_arg { name: 'o' } }
      node_def { name: 'one' op: 'OnesLike' input: 'i' }
      node_def { name: 'y' op: 'Sub' input: ['i', 'one:y:0'] }
      ret { key: 'o' value: 'y:z:0' } control_ret { key: 'one' value: 'one' } }
    function {
      signature { name: 'positive' input_arg { name: 'i' } input_arg { name: 'l' } output_arg { name: 'o' } }
      node_def { name: 'y' op: 'Sign' input: 'i' } ret { key: 'o' value: 'y:y:0' } }
    function {
      signature { name: 'trip' input_arg { name: 'i' } input_arg { name: 'l' }
                  output_arg { name: 'j' } output_arg { name: 'm' } }
      node_def { name: 'y' op: 'PartitionedCall' input: 'i' attr { key: 'f' value { func { name: 'less' } } } }
      node_def { name: 'put' op: 'TensorListSetItem' input: ['l', 'y:output:0', 'i'] }
      ret { key: 'j' value: 'y:output:0' } ret { key: 'm' value: 'put:output_handle:0' } } })";

constexpr std::string_view kTensors = R"(
  node { name: 'raw' op: 'Const' attr { key: 'value' value { tensor {
    dtype: DT_HALF tensor_shape { dim { size: 2 } } tensor_content: '1234' } } } }
  node { name: 'tail' op: 'Const' attr { key: 'value' value { tensor {
    dtype: DT_HALF tensor_shape { dim { size: 50 } dim { size: 2 } } half_val: [1, 2] } } } }
  node { name: 'qr' op: 'Qr' input: 'tail' attr { key: 'Tout' value { list { type: [DT_HALF, DT_INT8] } } } }
  node { name: 'unused' op: 'NoOp' input: 'qr:1' }
  node { name: 'ty' op: 'Mul' input: ['raw', 'tail'] })";

std::string NameOf(DType dtype) {
  int code = 0;
  while (proto::tensorflow::DTypeFor(code) != dtype) ++code;
  return proto::tensorflow::DataType_Name(code);
}

std::string_view ListFor(DType dtype) {
  if (dtype == DType::kFloat32) return "float_val";
  if (dtype == DType::kBool) return "bool_val";
  return dtype == DType::kInt64 ? "int64_val" : "int_val";
}

std::string FieldOf(const AttrValue& any) {
  if (const auto* value = std::get_if<bool>(&any)) return *value ? "b: true" : "b: false";
  if (const auto* value = std::get_if<double>(&any)) return StrCat("f: ", *value);
  if (const auto* value = std::get_if<int64_t>(&any)) return StrCat("i: ", *value);
  if (const auto* value = std::get_if<DType>(&any)) return "type: " + NameOf(*value);
  if (const auto* list = std::get_if<std::vector<int64_t>>(&any)) {
    return StrCat("list { i: ", DimsString(*list), " }");
  }
  return StrCat("s: '", std::get<std::string>(any), "'");
}

std::string Attr(std::string_view key, std::string_view value) {
  return absl::StrFormat("attr { key: '%s' value { %s } } ", key, value);
}

std::string Write(const Sample& sample) {
  std::string graph;
  std::string fields;
  for (const auto& [name, value, is_constant] : sample.operands) {
    StrAppendFormat(&fields, "input: '%s' ", name);
    std::string dims;
    for (const int64_t size : value.dims()) StrAppendFormat(&dims, "dim { size: %d } ", size);
    const std::string type = NameOf(value.dtype());
    const std::string tensor = absl::StrFormat("tensor { dtype: %s tensor_shape { %s} %s: %s }",
                                               type, dims, ListFor(value.dtype()), ListOf(value));
    StrAppendFormat(
        &graph, "node { name: '%s' op: '%s' %s}\n", name, is_constant ? "Const" : "Placeholder",
        is_constant ? Attr("value", tensor)
                    : Attr("dtype", "type: " + type) + Attr("shape", "shape { " + dims + "}"));
  }
  for (const auto& [name, value] : sample.attributes) fields += Attr(name, FieldOf(value));
  StrAppendFormat(&graph, "node { name: '%s' op: '%s' %s}\nversions { producer: 2000 }\n",
                  sample.results[0], sample.op, fields);
  return graph.size() % 8 == 0 ? graph : ToBinary(Reader::kTensorFlow, graph);
}

}  // namespace

Recipe TensorFlowRecipe() {
  Recipe recipe = {Write, kSamples};
  for (const std::string_view text : {kSwitch, kFrame, kFunctions, kTensors}) {
    recipe.whole_files.emplace_back(text);
    recipe.whole_files.push_back(ToBinary(Reader::kTensorFlow, text));
  }
  return recipe;
}

}  // namespace phasor::fuzz
