#include "phasor/tests/fuzz/mutator.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "phasor/graph/tensor_shape.h"

namespace phasor::fuzz {
namespace {

namespace protobuf = ::google::protobuf;

// clang-format off
constexpr int64_t kSmallIntegers[] = {-3, -2, -1, -1, 0, 0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 16, 17, 33, 64, 65};
constexpr int64_t kLargeIntegers[] = {
    257, 4097, 65'537, 1 << 24, INT32_MAX, INT32_MIN, int64_t{1} << 32, int64_t{1} << 40,
    kMaxElements / 8, kMaxElements, int64_t{1} << 62, INT64_MAX - 1, INT64_MAX, INT64_MIN};
constexpr double kNumbers[] = {0, -0.0, -1, 0.3, 0.5, 2, 3.5, 1e-30, 1e10, 1e30, -1e30, INFINITY, -INFINITY, NAN};
// Values of string attributes that the seeds do not all have, and names that are trouble.
constexpr std::string_view kWords[] = {
    "", "a:1", "\x1b[2J", "\xff", "../weights.bin", "SAME", "VALID", "EXPLICIT", "SAME_UPPER",
    "SAME_LOWER", "NCHW", "NHWC", "OIHW", "reflect", "symmetric", "edge", "wrap", "nearest", "linear",
    "cubic", "border", "reflection", "align_corners", "asymmetric", "tf_crop_and_resize",
    "pytorch_half_pixel", "not_larger", "ceil", "add", "mul", "max", "none", "ortho", "forward",
    "reverse", "bidirectional", "same", "valid", "htk", "CRD", "float16", "bfloat16", "float64",
    "complex128", "uint64", "int16", "aa->a", "...a,a...", "ab,bc,cd"};
constexpr std::string_view kArrayTypes[] = {
    "|b1", "<i1", ">i2", "<i4", ">i8", "<u8", ">f2", "<f4", ">f8", "<f16", ">c8", "<c32", "<U3", "|O"};
// clang-format on

// The outermost list of nodes: each format has it at the top, or in a field named "graph".
std::vector<protobuf::Message*> NodesOf(protobuf::Message& root) {
  protobuf::Message* graph = &root;
  if (const auto* field = root.GetDescriptor()->FindFieldByName("graph")) {
    graph = root.GetReflection()->MutableMessage(&root, field);
  }
  const auto* field = graph->GetDescriptor()->FindFieldByName("node");
  std::vector<protobuf::Message*> nodes(graph->GetReflection()->FieldSize(*graph, field));
  for (int i = 0; i < std::ssize(nodes); ++i) {
    nodes[i] = graph->GetReflection()->MutableRepeatedMessage(graph, field, i);
  }
  return nodes;
}

std::string StringAt(const protobuf::Message& message, const protobuf::FieldDescriptor* field,
                     int index) {
  const protobuf::Reflection& access = *message.GetReflection();
  if (!field->is_repeated()) return access.GetString(message, field);
  return index < access.FieldSize(message, field) ? access.GetRepeatedString(message, field, index)
                                                  : "";
}

std::string FirstResultOf(const protobuf::Message& node) {
  const auto* outputs = node.GetDescriptor()->FindFieldByName("output");
  return StringAt(node, outputs ? outputs : node.GetDescriptor()->FindFieldByName("name"), 0);
}

}  // namespace

Mutator::Mutator(Reader reader, const std::vector<std::string>& seeds,
                 std::function<void(std::string&)> mutate_bytes)
    : reader_(reader), mutate_bytes_(std::move(mutate_bytes)) {
  Places places;
  for (const std::string& seed : seeds) {
    std::optional<Document> document = Document::Parse(reader, seed);
    if (document) AddPlaces(*seeds_.emplace_back(*std::move(document)).message, places);
  }
  for (const Place& place : places) lent_[place.field].push_back(place);
}

void Mutator::AddPlaces(Message& message, Places& places) {
  const protobuf::Reflection& access = *message.GetReflection();
  std::vector<const Field*> fields;
  access.ListFields(message, &fields);
  for (const Field* field : fields) {
    const bool is_message = field->cpp_type() == Field::CPPTYPE_MESSAGE;
    if (!field->is_repeated()) {
      places.push_back({&message, field, -1});
      if (is_message) AddPlaces(*access.MutableMessage(&message, field), places);
      continue;
    }
    // The elements of a tensor would crowd out all else.
    constexpr int kMostNumbers = 8;
    const bool is_number = !is_message && field->cpp_type() != Field::CPPTYPE_STRING;
    const int size = access.FieldSize(message, field);
    for (int i = 0; i < (is_number ? std::min(size, kMostNumbers) : size); ++i) {
      places.push_back({&message, field, i});
      if (is_message) AddPlaces(*access.MutableRepeatedMessage(&message, field, i), places);
    }
  }
}

std::string Mutator::Mutate(std::string_view file, uint64_t seed) {
  random_.seed(seed);
  std::optional<Document> document = Document::Parse(reader_, file);
  if (!document || Below(16) == 0) {
    std::string bytes(file);
    reader_ == Reader::kNpy&& Below(2) == 0 ? MutateArray(bytes) : MutateBytes(bytes);
    return bytes;
  }
  if (Below(64) == 0) document->is_text = !document->is_text;
  do {
    Below(10) == 0 ? AppendSeed(*document->message) : MutateMessage(*document->message);
  } while (Below(4) == 0);
  return document->Serialize();
}

void Mutator::MutateBytes(std::string& bytes) {
  if (mutate_bytes_) return mutate_bytes_(bytes);
  const size_t at = Below(bytes.size() + 1);
  const size_t removed = Below(8) == 0 ? bytes.size() : Below(2);
  const size_t added = Below(2);
  bytes.replace(at, removed, added, static_cast<char>(random_()));
}

// Changes the type or the shape, and keeps the header's length true.
void Mutator::MutateArray(std::string& file) {
  constexpr size_t kLengthAt = 8;
  const size_t old_size = file.size();
  const bool of_shape = Below(3) > 0;
  const size_t start = of_shape ? file.find('(') : file.find(": '");
  if (start == file.npos || start < kLengthAt + sizeof(uint16_t)) return;
  if (of_shape) {
    std::string sizes;
    for (size_t i = Below(20) == 0 ? kMaxRank + Below(2) : Below(5); i > 0; --i) {
      absl::StrAppend(&sizes, i > 4 ? 1 : ChangeInteger(2), ",");
    }
    file.replace(start + 1, file.find(')', start) - start - 1, sizes);
  } else {
    file.replace(start + 3, file.find('\'', start + 3) - start - 3, OneOf(kArrayTypes));
  }
  uint16_t length = 0;
  std::memcpy(&length, &file[kLengthAt], sizeof(length));
  length += file.size() - old_size;
  std::memcpy(&file[kLengthAt], &length, sizeof(length));
}

// The last node of the seed then takes one of its operands from the graph.
void Mutator::AppendSeed(Message& root) {
  const size_t num_old = NodesOf(root).size();
  root.MergeFrom(*OneOf(seeds_).message);
  const std::vector<Message*> nodes = NodesOf(root);
  if (num_old == 0) return;
  Message& user = *nodes.back();
  const Field* inputs = user.GetDescriptor()->FindFieldByName("input");
  const int count = user.GetReflection()->FieldSize(user, inputs);
  if (count == 0) return;
  const Message& source = *nodes[Below(2) == 0 ? num_old - 1 : Below(num_old)];
  user.GetReflection()->SetRepeatedString(
      &user, inputs, Below(2) == 0 ? 0 : static_cast<int>(Below(count)), FirstResultOf(source));
}

void Mutator::MutateMessage(Message& root) {
  Places places;
  AddPlaces(root, places);
  if (places.empty()) return;
  // Numbers are the likeliest to change without breaking the graph, so they get further draws.
  Place place = OneOf(places);
  for (size_t draws = Below(6); draws > 0; --draws) {
    if (place.field->cpp_type() < Field::CPPTYPE_STRING) break;
    place = OneOf(places);
  }
  const auto [message, field, index] = place;
  const protobuf::Reflection& access = *message->GetReflection();
  const int last = field->is_repeated() ? access.FieldSize(*message, field) - 1 : -1;
  switch (Below(12)) {
    case 0:
      if (!field->is_repeated() || Below(4) == 0) return access.ClearField(message, field);
      for (int i = index; i < last; ++i) access.SwapElements(message, field, i, i + 1);
      return access.RemoveLast(message, field);
    case 1: {
      const protobuf::Descriptor& type = *message->GetDescriptor();
      return AddValue(*message, type.field(static_cast<int>(Below(type.field_count()))), places);
    }
    case 2:
      return AddValue(*message, field, places);
    case 3:
      if (last > 0) return access.SwapElements(message, field, index, index == last ? 0 : last);
      [[fallthrough]];
    default:
      return ChangeValue(place, places);
  }
}

void Mutator::AddValue(Message& message, const Field* field, const Places& others) {
  if (!field->is_repeated()) return ChangeValue({&message, field, -1}, others);
  const protobuf::Reflection& access = *message.GetReflection();
  switch (field->cpp_type()) {
      // clang-format off
    case Field::CPPTYPE_INT32: access.AddInt32(&message, field, 1); break;
    case Field::CPPTYPE_INT64: access.AddInt64(&message, field, 1); break;
    case Field::CPPTYPE_UINT32: access.AddUInt32(&message, field, 1); break;
    case Field::CPPTYPE_UINT64: access.AddUInt64(&message, field, 1); break;
    case Field::CPPTYPE_DOUBLE: access.AddDouble(&message, field, 1); break;
    case Field::CPPTYPE_FLOAT: access.AddFloat(&message, field, 1); break;
    case Field::CPPTYPE_BOOL: access.AddBool(&message, field, true); break;
    case Field::CPPTYPE_ENUM: access.AddEnumValue(&message, field, 1); break;
    case Field::CPPTYPE_STRING: access.AddString(&message, field, ""); break;
    case Field::CPPTYPE_MESSAGE: access.AddMessage(&message, field); break;
      // clang-format on
  }
  ChangeValue({&message, field, access.FieldSize(message, field) - 1}, others);
}

void Mutator::ChangeValue(const Place& place, const Places& others) {
  Message& message = *place.message;
  const Field* const field = place.field;
  const int index = place.index;
  const protobuf::Reflection& access = *message.GetReflection();
// Reflection has four functions for each type, which differ only in their names.
#define PHASOR_CHANGE(Type, change)                                                       \
  index < 0 ? access.Set##Type(&message, field, change(access.Get##Type(message, field))) \
            : access.SetRepeated##Type(&message, field, index,                            \
                                       change(access.GetRepeated##Type(message, field, index)))
  const auto integer = [&](auto old) { return static_cast<decltype(old)>(ChangeInteger(old)); };
  const auto number = [&](auto old) { return static_cast<decltype(old)>(ChangeNumber(old)); };
  const auto text = [&](std::string old) { return ChangeString(std::move(old), field, others); };
  const auto choice = [&](int) {
    return static_cast<int>(Below(field->enum_type()->value_count()));
  };
  switch (field->cpp_type()) {
      // clang-format off
    case Field::CPPTYPE_INT32: return PHASOR_CHANGE(Int32, integer);
    case Field::CPPTYPE_INT64: return PHASOR_CHANGE(Int64, integer);
    case Field::CPPTYPE_UINT32: return PHASOR_CHANGE(UInt32, integer);
    case Field::CPPTYPE_UINT64: return PHASOR_CHANGE(UInt64, integer);
    case Field::CPPTYPE_DOUBLE: return PHASOR_CHANGE(Double, number);
    case Field::CPPTYPE_FLOAT: return PHASOR_CHANGE(Float, number);
    case Field::CPPTYPE_BOOL: return PHASOR_CHANGE(Bool, std::logical_not());
    case Field::CPPTYPE_ENUM: return PHASOR_CHANGE(EnumValue, choice);
    case Field::CPPTYPE_STRING: return PHASOR_CHANGE(String, text);
    case Field::CPPTYPE_MESSAGE: break;
      // clang-format on
  }
#undef PHASOR_CHANGE
  const auto inner = [&](const Place& at) {
    return at.index < 0 ? access.MutableMessage(at.message, field)
                        : access.MutableRepeatedMessage(at.message, field, at.index);
  };
  Message* const target = inner(place);
  if (lent_.contains(field)) target->CopyFrom(*inner(OneOf(lent_[field])));
}

int64_t Mutator::ChangeInteger(int64_t value) {
  const auto bits = static_cast<uint64_t>(value);
  switch (Below(8)) {
    case 0:
      return OneOf(kLargeIntegers);
    case 1:
      return static_cast<int64_t>(Below(2) == 0 ? -bits : 2 * bits);
    case 2:
    case 3:
      return static_cast<int64_t>(Below(2) == 0 ? bits + 1 : bits - 1);
    case 4:
      return static_cast<int64_t>(Below(28));  // any code of a type, or any opset
    default:
      return OneOf(kSmallIntegers);
  }
}

double Mutator::ChangeNumber(double value) { return Below(4) == 0 ? -value : OneOf(kNumbers); }

std::string Mutator::ChangeString(std::string value, const Field* field, const Places& others) {
  const size_t way = Below(8);
  if (way == 0) {
    MutateBytes(value);
    return value;
  }
  if (way == 1 && value.size() >= sizeof(int32_t)) {  // as the bytes of a tensor
    const size_t width = value.size() % sizeof(int64_t) == 0 ? sizeof(int64_t) : sizeof(int32_t);
    const int64_t element = ChangeInteger(1);
    std::memcpy(&value[Below(value.size() / width) * width], &element, width);
    return value;
  }
  if (way <= 3 || !lent_.contains(field)) return std::string(OneOf(kWords));
  // An input must name a value of its own file.
  const bool is_local = field->name() == "input" || Below(4) == 0;
  for (int draws = 0; is_local && draws < 32; ++draws) {
    const Place& other = OneOf(others);
    const std::string_view kind = other.field->name();
    if (other.field->cpp_type() == Field::CPPTYPE_STRING &&
        (other.field == field || (field->name() == "input" && kind == "output"))) {
      return StringAt(*other.message, other.field, other.index);
    }
  }
  const Place& lender = OneOf(lent_[field]);
  return StringAt(*lender.message, field, lender.index);
}

}  // namespace phasor::fuzz
