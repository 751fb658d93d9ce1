#include "phasor/ops/windows.h"

#include <algorithm>
#include <string>

#include "absl/strings/escaping.h"
#include "phasor/graph/status_macros.h"

namespace phasor::ops {
namespace {

using IntList = std::vector<int64_t>;

absl::StatusOr<Padding> ReadPadding(const Attributes& attributes) {
  constexpr std::string_view kNames[] = {"VALID", "SAME", "SAME_LOWER", "EXPLICIT"};
  const auto& name = attributes.Get<std::string>("padding");
  const auto* found = std::find(std::begin(kNames), std::end(kNames), name);
  if (found == std::end(kNames)) {
    return absl::InvalidArgumentError(
        absl::StrCat("padding must be one of VALID, SAME, SAME_LOWER, EXPLICIT, not '",
                     absl::CHexEscape(name), "'"));
  }
  const auto padding = static_cast<Padding>(found - kNames);
  const size_t amounts = attributes.Get<IntList>("explicit_paddings").size();
  if (amounts % 2 != 0 || (amounts > 0 && padding != Padding::kExplicit)) {
    return absl::InvalidArgumentError(
        "explicit_paddings needs the padding EXPLICIT, and two amounts for each axis");
  }
  return padding;
}

// Works out the number of windows, and a SAME padding.
void Fit(int64_t length, bool ceil_mode, Slide& slide) {
  if (slide.is_same()) {
    slide.count = (length + slide.stride - 1) / slide.stride;
    const int64_t total =
        std::max<int64_t>((slide.count - 1) * slide.stride + slide.reach() - length, 0);
    slide.before = length == 0 ? 0 : slide.SameBefore(total);
    slide.after = length == 0 ? 0 : total - slide.before;
    return;
  }
  const int64_t room =
      length + slide.before + slide.after - slide.reach() + (ceil_mode ? slide.stride - 1 : 0);
  slide.count = room < 0 ? 0 : room / slide.stride + 1;
  if (ceil_mode && slide.count > 0 && (slide.count - 1) * slide.stride >= length + slide.before) {
    --slide.count;
  }
}

}  // namespace

bool ChannelsFirst(Lowering& op) { return op.Choice("data_format", {"NHWC", "NCHW"}) == 1; }

bool ChannelsFirst(const Attributes& attributes) {
  return attributes.Get<std::string>("data_format") == "NCHW";
}

ir::Value ToChannelsLast(Lowering& op, ir::Value x) {
  return ChannelsFirst(op) && x.rank() > 2 ? ir::MoveAxis(x, 1, x.rank() - 1) : x;
}

ir::Value FromChannelsLast(Lowering& op, ir::Value x) {
  return ChannelsFirst(op) && x.rank() > 2 ? ir::MoveAxis(x, x.rank() - 1, 1) : x;
}

Dims ToChannelsLast(const Attributes& attributes, Dims dims) {
  if (ChannelsFirst(attributes) && dims.size() > 2) {
    std::rotate(dims.begin() + 1, dims.begin() + 2, dims.end());
  }
  return dims;
}

Dims FromChannelsLast(const Attributes& attributes, Dims dims) {
  if (ChannelsFirst(attributes) && dims.size() > 2) {
    std::rotate(dims.begin() + 1, dims.end() - 1, dims.end());
  }
  return dims;
}

absl::StatusOr<Dims> ForEveryAxis(const Attributes& attributes, std::string_view name, DimSpan list,
                                  int rank, int64_t least) {
  // So that the product of two entries cannot overflow.
  for (const int64_t entry : list) {
    if (entry >= least && entry <= INT32_MAX) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(name, " must be at least ", least, " and below 2^31, not ", entry));
  }
  if (std::ssize(list) == rank) return ToChannelsLast(attributes, {list.begin(), list.end()});
  Dims all(rank, least);
  if (list.empty()) return all;
  if (std::ssize(list) != rank - 2) {
    return absl::InvalidArgumentError(absl::StrCat(
        name, " covers ", list.size(), " axes, but must cover all ", rank, " or the spatial ones"));
  }
  std::copy(list.begin(), list.end(), all.begin() + 1);
  return all;
}

absl::StatusOr<std::vector<Slide>> ReadSlides(const Attributes& attributes, DimSpan dims,
                                              DimSpan ksize) {
  const int rank = static_cast<int>(dims.size());
  const auto read = [&](std::string_view name) {
    return ForEveryAxis(attributes, name, attributes.Get<IntList>(name), rank, 1);
  };
  PHASOR_ASSIGN_OR_RETURN(const Dims sizes, ForEveryAxis(attributes, "a window", ksize, rank, 1));
  PHASOR_ASSIGN_OR_RETURN(const Dims strides, read("strides"));
  PHASOR_ASSIGN_OR_RETURN(const Dims dilations, read("dilations"));
  PHASOR_ASSIGN_OR_RETURN(const Padding padding, ReadPadding(attributes));
  Dims sides[2];
  const auto& amounts = attributes.Get<IntList>("explicit_paddings");
  for (size_t i = 0; i < amounts.size(); ++i) sides[i % 2].push_back(amounts[i]);
  for (Dims& side : sides) {
    PHASOR_ASSIGN_OR_RETURN(side, ForEveryAxis(attributes, "explicit_paddings", side, rank, 0));
  }
  std::vector<Slide> slides;
  for (int i = 0; i < rank; ++i) {
    slides.push_back(
        {sizes[i], strides[i], dilations[i], padding, sides[0][i], sides[1][i], kUnknownSize});
    if (dims[i] != kUnknownSize) Fit(dims[i], attributes.Get<bool>("ceil_mode"), slides.back());
  }
  return slides;
}

ir::Value WindowsOf(ir::Value x, absl::Span<const Slide> slides, ir::Term fill, bool trims) {
  std::vector<Slide> kept(slides.begin(), slides.end());
  Dims before;
  Dims after;
  for (Slide& slide : kept) {
    const int64_t length = x.dim(static_cast<int>(before.size()));
    const int64_t last_start = (slide.count - 1) * slide.stride;
    if (trims && slide.count > 0) {
      const int64_t skipped =
          std::clamp<int64_t>((slide.before - last_start) / slide.dilation, 0, slide.size - 1);
      slide.before -= skipped * slide.dilation;
      slide.size = std::clamp<int64_t>((length + slide.before - 1) / slide.dilation + 1, 1,
                                       slide.size - skipped);
    }
    after.push_back((slide.count == 0 ? 0 : last_start + slide.reach()) - slide.before - length);
    before.push_back(slide.before);
  }
  x = ir::Pad(x, before, after, fill);
  for (int axis = static_cast<int>(kept.size()); axis-- > 0;) {
    const Slide& slide = kept[axis];
    if (!slides[axis].is_trivial())
      x = ir::Window(x, axis, slide.size, slide.stride, slide.dilation);
  }
  return x;
}

ir::Value PatchesOf(ir::Value x, absl::Span<const Slide> slides, ir::Term fill) {
  ir::Value patches = WindowsOf(x, slides, fill, /*trims=*/false);
  int64_t depth = patches.dim(-1);
  Dims dims;
  for (const Slide& slide : slides) {
    dims.push_back(slide.count);
    if (slide.is_trivial() || !x.builder().ok()) continue;
    patches = ir::MoveAxis(patches, static_cast<int>(dims.size()), patches.rank() - 2);
    depth *= slide.size;
  }
  dims.back() = depth;
  return ir::Reshape(patches, dims);
}

Attributes WindowAttributes(const Attributes& more) {
  Attributes all = {{"strides", IntList()},
                    {"dilations", IntList()},
                    {"padding", "VALID"},
                    {"explicit_paddings", IntList()},
                    {"data_format", "NHWC"}};
  for (const auto& [name, value] : more) all.Set(name, value);
  return all;
}

}  // namespace phasor::ops
