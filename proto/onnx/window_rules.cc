// Convolutions, pools, and the norms over channels.

#include <algorithm>

#include "phasor/proto/onnx/rules.h"

namespace phasor::onnx {
namespace {

Attributes ChannelsFirst() { return {{"data_format", "NCHW"}}; }

// ONNX lists every amount before and then every amount after. Phasor pairs them.
IntList PairedPads(Call& n) {
  const IntList pads = n.Ints("pads");
  if (pads.size() % 2 != 0) n.Refuse("pads must have two entries for each axis");
  IntList pairs;
  for (size_t i = 0; i < pads.size() / 2; ++i) {
    pairs.insert(pairs.end(), {pads[i], pads[i + pads.size() / 2]});
  }
  return pairs;
}

Attributes WindowAttributes(Call& n) {
  std::string padding = n.Choice("auto_pad", {{"NOTSET", "EXPLICIT"},
                                              {"", "EXPLICIT"},
                                              {"VALID", "VALID"},
                                              {"SAME_UPPER", "SAME"},
                                              {"SAME_LOWER", "SAME_LOWER"}});
  Attributes attributes = ChannelsFirst();
  const IntList pads = PairedPads(n);
  if (std::any_of(pads.begin(), pads.end(), [](int64_t pad) { return pad != 0; })) {
    if (padding != "EXPLICIT") n.Refuse("it has both pads and auto_pad");
    attributes.Set("explicit_paddings", pads);
  } else if (padding == "EXPLICIT") {
    padding = "VALID";
  }
  return attributes.Set("padding", padding)
      .Set("strides", n.Ints("strides"))
      .Set("dilations", n.Ints("dilations"));
}

Results ConvTranspose(Call& n) {
  Attributes attributes = ConvAttributes(n).Set("output_padding", n.Ints("output_padding"));
  Input sizes = std::nullopt;
  if (n.has("output_shape")) {
    sizes = n.Ints("output_shape");
    // The sizes then decide the padding, whose odd element goes first unless auto_pad says not.
    if (attributes.Get<std::string>("padding") != "SAME") attributes.Set("padding", "SAME_LOWER");
    attributes.Set("explicit_paddings", IntList());
  }
  return n.Last("ConvTranspose", {n.in(0), n.in(1), n.optional(2), sizes}, attributes);
}

Results DeformConv(Call& n) {
  n.Accept("offset_group");  // the offsets' shape tells the same
  return n.Last("DeformConv", {n.in(0), n.in(1), n.optional(3), n.in(2), n.optional(4)},
                ConvAttributes(n));
}

Results CausalConvWithState(Call& n) {
  const Output x = n.in(0);
  const Output kept = n.Op("Sub", {SizeOn(n, n.in(1), 2), 1});
  const Output padded = n.has(3)
                            ? n.Op("Concat", {2, n.in(3), x})
                            : n.Op("Pad", {x, ReshapeTo(n, Join(n, {kept, 0}), {1, 2}), 0, {2}});
  const Output y =
      n.Op("Conv", {padded, n.in(1), n.optional(2)}, ChannelsFirst().Set("filter_format", "OIHW"));
  const std::string activation =
      n.Choice("activation", {{"none", "Identity"}, {"silu", "Silu"}, {"swish", "Silu"}});
  return {n.Op(activation, {y}), n.Op("SliceAxes", {padded, SizesOn(n, x, 2), {INT64_MAX}, {2}})};
}

Attributes PoolAttributes(Call& n) {
  return WindowAttributes(n)
      .Set("ksize", n.Ints("kernel_shape"))
      .Set("ceil_mode", n.Flag("ceil_mode"));
}

Results MaxPool(Call& n) {
  const bool column_major = n.Flag("storage_order");
  if (!n.wants(1)) return n.Last("MaxPool", {n.in(0)}, PoolAttributes(n));
  return n.Last(
      "MaxPoolWithArgmax", {n.in(0)},
      PoolAttributes(n).Set("include_batch_in_index", true).Set("column_major", column_major));
}

Results GlobalPool(Call& n, std::string_view op, Attributes attributes = {}) {
  return n.Last(op, {n.in(0), AxesFrom(n, n.in(0), 2)}, attributes.Set("keep_dims", true));
}

// How the windows of an op lie, as lists or as one number for all axes.
struct Layout {
  explicit Layout(Call& n) {
    if (n.has("strides")) strides = n.Ints("strides");
    const IntList pads = PairedPads(n);
    if (pads.empty()) return;
    pairs = ReshapeTo(n, pads, {-1, 2});
    padding = n.Op("Sum", {pairs, 1});
  }

  Input strides = 1;
  Input padding = 0;  // before and after together
  Output pairs;       // invalid if there is no padding
};

// The third input, a shape, is left unread: the standard and the exporters disagree on whether the
// indices count in that shape.
Results MaxUnpool(Call& n) {
  const Output x = n.in(0);
  const Layout layout(n);
  const Output steps = n.Op("Mul", {n.Op("Sub", {SizesOn(n, x, 2), 1}), layout.strides});
  const Output sizes = n.Op("Sub", {n.Op("Add", {steps, n.Ints("kernel_shape")}), layout.padding});
  const Output shape = Join(n, {SizesOn(n, x, 0, 2), sizes});
  const Output zeros = ReshapeTo(n, n.Op("Fill", {shape, Scalar(n, 0, x.dtype())}), {-1});
  return ReshapeTo(
      n, n.Op("ScatterElements", {zeros, ReshapeTo(n, n.in(1), {-1}), ReshapeTo(n, x, {-1}), 0}),
      shape);
}

Results Col2Im(Call& n) {
  const Output x = n.in(0);
  const Output block = n.in(2);
  const Layout layout(n);
  const Input dilations = n.has("dilations") ? Input(n.Ints("dilations")) : Input(1);
  const Output padded = n.Op("Add", {n.in(1), layout.padding});
  const Output reach = n.Op("Add", {n.Op("Mul", {n.Op("Sub", {block, 1}), dilations}), 1});
  const Output counts =
      n.Op("Add", {n.Op("Div", {n.Op("Sub", {padded, reach}), layout.strides}), 1});
  // [taps, windows, axes]
  const Output places =
      n.Op("Add", {n.Op("ExpandDims", {n.Op("Mul", {Positions(n, block), dilations}), 1}),
                   n.Op("Mul", {Positions(n, counts), layout.strides})});
  const Output planes = ReshapeTo(n, x, Join(n, {-1, SizeOn(n, places, 0), SizeOn(n, x, 2)}));
  const Output count = SizeOn(n, planes, 0);
  const Output sums =
      n.Op("ScatterND", {places, n.Op("Transpose", {planes, {1, 2, 0}}), Join(n, {padded, count})});
  const Output image = ReshapeTo(n, n.Op("Transpose", {ReshapeTo(n, sums, Join(n, {-1, count}))}),
                                 Join(n, {SizeOn(n, x, 0), -1, padded}));
  if (!layout.pairs.ok()) return image;
  return n.Last("Pad", {image, n.Op("Neg", {layout.pairs}), std::nullopt, AxesFrom(n, image, 2)});
}

Attributes NormAttributes(Call& n) {
  return ChannelsFirst().Set("epsilon", n.Float("epsilon", 1e-5));
}

Results BatchNormalization(Call& n) {
  const Output x = n.in(0);
  const double momentum = n.Float("momentum", 0.9);
  n.Accept("spatial");  // the parameters' shapes tell the same
  if (!n.Flag("training_mode")) {
    return n.Last("BatchNorm", {x, n.in(1), n.in(2), n.in(3), n.in(4)}, NormAttributes(n));
  }
  const Output axes = Join(n, {0, AxesFrom(n, x, 2)});
  const auto running = [&](const Output& old, std::string_view statistic) {
    const Output fresh = CastTo(n, n.Op(statistic, {Widen(n, x), axes}), old.dtype());
    return n.Op("Add", {n.Op("Mul", {old, momentum}), n.Op("Mul", {fresh, 1 - momentum})});
  };
  const Output y = n.Op("BatchNorm", {x, n.in(1), n.in(2)}, NormAttributes(n));
  const Output mean = running(n.in(3), "Mean");
  return {y, mean, running(n.in(4), "Variance")};
}

Results GroupNormalization(Call& n) {
  const DType dtype = n.in(0).dtype();
  const DType working = WorkingType(n, "stash_type", dtype);
  InputList operands;
  for (const Output& input : n.inputs()) operands.emplace_back(CastTo(n, input, working));
  return CastTo(
      n, n.Op("GroupNorm", operands, NormAttributes(n).Set("groups", n.Int("num_groups"))), dtype);
}

Results Lrn(Call& n) {
  const int64_t size = n.Int("size");
  return n.Last("LRN", {n.in(0)},
                ChannelsFirst()
                    .Set("size", size)
                    .Set("alpha", n.Float("alpha", 1e-4) / static_cast<double>(size))
                    .Set("beta", n.Float("beta", 0.75))
                    .Set("bias", n.Float("bias", 1)));
}

}  // namespace

Attributes ConvAttributes(Call& n) {
  n.Accept("kernel_shape");  // the filter has it too
  return WindowAttributes(n).Set("filter_format", "OIHW").Set("groups", n.Int("group", 1));
}

Rules WindowRules() {
  return {
      {"AveragePool",
       [](Call& n) {
         return n.Last("AvgPool", {n.in(0)},
                       PoolAttributes(n).Set("count_include_pad", n.Flag("count_include_pad")));
       }},
      {"BatchNormalization", BatchNormalization},
      {"CausalConvWithState", CausalConvWithState},
      {"Col2Im", Col2Im},
      {"Conv",
       [](Call& n) {
         return n.Last("Conv", {n.in(0), n.in(1), n.optional(2)}, ConvAttributes(n));
       }},
      {"ConvTranspose", ConvTranspose},
      {"DeformConv", DeformConv},
      {"GlobalAveragePool", [](Call& n) { return GlobalPool(n, "Mean"); }},
      {"GlobalLpPool",
       [](Call& n) {
         return GlobalPool(n, "Norm", {{"ord", n.Int("p", 2)}});
       }},
      {"GlobalMaxPool", [](Call& n) { return GlobalPool(n, "Max"); }},
      {"GroupNormalization", GroupNormalization},
      {"InstanceNormalization",
       [](Call& n) {
         return n.Last("InstanceNorm", {n.in(0), n.in(1), n.in(2)}, NormAttributes(n));
       }},
      {"LRN", Lrn},
      {"LpPool",
       [](Call& n) {
         return n.Last("LpPool", {n.in(0)}, PoolAttributes(n).Set("p", n.Int("p", 2)));
       }},
      {"MaxPool", MaxPool},
      {"MaxUnpool", MaxUnpool},
  };
}

}  // namespace phasor::onnx
