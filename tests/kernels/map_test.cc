// The contract of every elementwise kernel, and the values of those that are exact.

#include "phasor/kernels/map.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/kernels/lane.h"
#include "phasor/tests/support/instruction_sets.h"

namespace phasor::kernels {
namespace {

using Bits = uint64_t;  // an element of any real type, in the low bytes
using Plane = std::vector<Bits>;
using Integer = __int128;

constexpr uint16_t kSlots[] = {0, 1, 2, 3, 4, 5};

struct Type {
  Lane lane;
  size_t size;
  bool is_signed = false;
  int mantissa_bits = 0;  // 0 unless it is a float

  int width() const { return 8 * static_cast<int>(size); }
  int exponent_bias() const { return (1 << (width() - mantissa_bits - 2)) - 1; }
  Bits mask() const { return ~Bits{0} >> (64 - width()); }
  Bits sign_bit() const { return Bits{1} << (width() - 1); }
  Bits infinity() const { return (sign_bit() - 1) >> mantissa_bits << mantissa_bits; }
};

constexpr Type kBool = {Lane::kBool, 1};
constexpr Type kFloat = {Lane::kF32, 4, true, 23};
constexpr Type kDouble = {Lane::kF64, 8, true, 52};
constexpr Type kTypes[] = {kBool,
                           {Lane::kI8, 1, true},
                           {Lane::kI16, 2, true},
                           {Lane::kI32, 4, true},
                           {Lane::kI64, 8, true},
                           {Lane::kU8, 1},
                           {Lane::kU16, 2},
                           {Lane::kU32, 4},
                           {Lane::kU64, 8},
                           {Lane::kF16, 2, true, 10},
                           {Lane::kBF16, 2, true, 7},
                           kFloat,
                           kDouble};

Integer IntegerOf(const Type& type, Bits bits) {
  if (type.lane == Lane::kBool) return bits != 0 ? 1 : 0;
  const bool negative = type.is_signed && (bits & type.sign_bit()) != 0;
  return Integer{bits} - (negative ? Integer{1} << type.width() : 0);
}

long double ValueOf(const Type& type, Bits bits) {
  if (type.mantissa_bits == 0) return static_cast<long double>(IntegerOf(type, bits));
  const Bits size = bits & ~type.sign_bit();
  const int exponent = std::max(1, static_cast<int>(size >> type.mantissa_bits));
  const Bits mantissa = size - (static_cast<Bits>(exponent - 1) << type.mantissa_bits);
  long double value = std::ldexp(static_cast<long double>(mantissa),
                                 exponent - type.exponent_bias() - type.mantissa_bits);
  if (size >= type.infinity()) value = size == type.infinity() ? INFINITY : NAN;
  return size == bits ? value : -value;
}

// The nearest float of this type, with ties to even.
Bits FloatBits(const Type& type, long double value) {
  const Bits sign = std::signbit(value) ? type.sign_bit() : 0;
  if (std::isnan(value)) return type.mask();
  const int exponent = std::max(std::ilogb(value), 1 - type.exponent_bias());
  if (exponent > type.exponent_bias()) return sign | type.infinity();
  const auto mantissa =
      static_cast<Bits>(std::nearbyint(std::ldexp(std::abs(value), type.mantissa_bits - exponent)));
  return sign | ((static_cast<Bits>(exponent + type.exponent_bias() - 1) << type.mantissa_bits) +
                 mantissa);
}

// All NaNs are alike.
Bits Canonical(const Type& type, Bits bits) {
  return type.mantissa_bits != 0 && (bits & ~type.sign_bit()) > type.infinity() ? type.mask()
                                                                                : bits;
}

// Favours the ends of each range, small numbers, and what lies on or beside a rounding tie.
Plane Draw(const Type& type, size_t count, std::mt19937_64& random) {
  Plane plane(count);
  for (Bits& bits : plane) {
    const Bits nudge = random() % 3 - 1;
    const Bits shift = random() % type.width();
    const Bits choices[] = {random(),
                            random() % 70 - 3,
                            nudge,
                            (Bits{1} << shift) + nudge,
                            (random() % 4096 << shift) + nudge,
                            (random() << shift) + nudge};
    bits = choices[random() % std::size(choices)];
    if (type.mantissa_bits != 0 && random() % 2 == 0) {
      const long double whole = IntegerOf({Lane::kI64, 8, true}, bits);
      bits = random() % 16 == 0
                 ? type.infinity()
                 : FloatBits(type, std::ldexp(whole, -static_cast<int>(random() % 3 * 5))) + nudge;
    }
    bits &= type.mask();
  }
  return plane;
}

struct Call {
  MapKernel kernel;
  std::vector<Type> operands;
  std::vector<Type> results;

  // Runs on elements [first, first + count), misaligned and between guard bytes. With `in_place`,
  // each result plane is the operand plane of that index, counting from the last.
  std::vector<Plane> Run(const std::vector<Plane>& inputs, size_t first, size_t count,
                         bool in_place = false) const {
    constexpr uint8_t kGuard = 0xA5;
    constexpr size_t kMargin = 72;
    std::vector<Type> types = operands;
    types.insert(types.end(), results.begin(), results.end());
    std::vector<std::vector<uint8_t>> memory;
    std::vector<void*> planes;
    for (size_t slot = 0; slot < types.size(); ++slot) {
      const size_t size = types[slot].size;
      uint8_t* const data = &memory.emplace_back(count * size + 2 * kMargin, kGuard)[kMargin];
      planes.push_back(data);
      for (size_t i = 0; slot < operands.size() && i < count; ++i) {
        std::memcpy(data + i * size, &inputs[slot][first + i], size);
      }
      if (in_place && slot >= operands.size()) planes[slot] = planes[slot - results.size()];
    }
    kernel(planes.data(), kSlots, count);

    std::vector<Plane> outputs;
    for (size_t slot = operands.size(); slot < types.size(); ++slot) {
      const size_t size = types[slot].size;
      const auto* const data = static_cast<const uint8_t*>(planes[slot]);
      EXPECT_EQ(std::count(data - kMargin, data, kGuard), kMargin);
      EXPECT_EQ(std::count(data + count * size, data + count * size + kMargin, kGuard), kMargin);
      Plane& plane = outputs.emplace_back(count);
      for (size_t i = 0; i < count; ++i) {
        std::memcpy(&plane[i], data + i * size, size);
        plane[i] = Canonical(types[slot], plane[i]);
      }
    }
    return outputs;
  }
};

// Checks that the values do not depend on position, neighbours or aliasing, and that they are what
// `expected` says, if that is given.
template <class Expected = std::nullptr_t>
void Check(const Call& call, size_t count, const Expected& expected = nullptr) {
  ASSERT_NE(call.kernel, nullptr);
  std::mt19937_64 random(count);
  std::vector<Plane> inputs;
  inputs.reserve(call.operands.size());
  for (const Type& type : call.operands) inputs.push_back(Draw(type, count, random));
  const std::vector<Plane> whole = call.Run(inputs, 0, count);
  if (call.operands.back().size == call.results[0].size) {
    ASSERT_EQ(call.Run(inputs, 0, count, /*in_place=*/true), whole);
  }
  size_t first = 3;
  for (const size_t length : {0, 1, 1, 7, 16, 33, 65, 129}) {
    const std::vector<Plane> part = call.Run(inputs, first, length);
    for (size_t plane = 0; plane < part.size(); ++plane) {
      ASSERT_TRUE(std::equal(part[plane].begin(), part[plane].end(), &whole[plane][first]))
          << "length " << length;
    }
    first += length;
  }
  if constexpr (!std::is_null_pointer_v<Expected>) {
    for (size_t i = 0; i < count; ++i) {
      Bits x[3] = {};
      for (size_t operand = 0; operand < inputs.size(); ++operand) x[operand] = inputs[operand][i];
      ASSERT_EQ(whole[0][i],
                Canonical(call.results[0], expected(x[0], x[1], x[2]) & call.results[0].mask()))
          << std::hex << "operands " << x[0] << " " << x[1] << " " << x[2];
    }
  }
}

constexpr size_t kCount = 1000;

testing::Message Describe(std::string_view opcode, Lane lane) {
  return testing::Message() << opcode << " on lane " << static_cast<int>(lane);
}

Integer Power(Integer base, Integer exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? Power(base, -exponent) : 0;
  if (exponent == 0) return 1;
  const auto root = static_cast<Bits>(Power(base, exponent / 2));
  return root * root * (exponent % 2 == 1 ? static_cast<Bits>(base) : 1);
}

struct IntegerOp {
  std::string_view opcode;
  size_t operands;
  bool takes_bools;
  Integer (*exact)(Integer a, Integer b, Integer c);
};

#define FORMULA(value) \
  [](Integer a, [[maybe_unused]] Integer b, [[maybe_unused]] Integer c) -> Integer { return value; }

// A shift by 64 is as good as any that is too long.
constexpr IntegerOp kIntegerOps[] = {
    {"neg", 1, false, FORMULA(-a)},
    {"abs", 1, false, FORMULA(a < 0 ? -a : a)},
    {"sign", 1, false, FORMULA(std::clamp<Integer>(a, -1, 1))},
    {"not", 1, true, FORMULA(~a)},
    {"add", 2, false, FORMULA(a + b)},
    {"sub", 2, false, FORMULA(a - b)},
    {"mul", 2, false, FORMULA(static_cast<Bits>(a) * static_cast<Bits>(b))},
    {"div", 2, false, FORMULA(b == 0 ? 0 : a / b)},
    {"floor_div", 2, false, FORMULA(b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0)))},
    {"rem", 2, false, FORMULA(b == 0 ? 0 : a % b)},
    {"pow", 2, false, FORMULA(Power(a, b))},
    {"min", 2, true, FORMULA(std::min(a, b))},
    {"max", 2, true, FORMULA(std::max(a, b))},
    {"and", 2, true, FORMULA(a& b)},
    {"or", 2, true, FORMULA(a | b)},
    {"xor", 2, true, FORMULA(a ^ b)},
    {"shl", 2, false, FORMULA(b < 0 || b >= 64 ? 0 : static_cast<Bits>(a) << b)},
    {"shr", 2, false, FORMULA(a >> (b < 0 || b >= 64 ? 64 : b))},
    {"clamp", 3, false, FORMULA(std::min(std::max(a, b), c))},
};

#undef FORMULA

TEST(MapTest, IntegersAndBoolsMatchScalarCode) {
  ForEachInstructionSet([] {
    for (const Type& type : kTypes) {
      for (const IntegerOp& op : kIntegerOps) {
        if (type.mantissa_bits != 0 || (type.lane == Lane::kBool && !op.takes_bools)) continue;
        SCOPED_TRACE(Describe(op.opcode, type.lane));
        Check({FindMap(op.opcode, type.lane), std::vector(op.operands, type), {type}}, kCount,
              [&](Bits a, Bits b, Bits c) {
                const auto exact = static_cast<Bits>(
                    op.exact(IntegerOf(type, a), IntegerOf(type, b), IntegerOf(type, c)));
                return type.lane == Lane::kBool ? exact & 1 : exact;
              });
      }
    }
  });
}

TEST(MapTest, IntegersTakeAScalarAsTheyDoAVector) {
  constexpr size_t kLength = 131;
  int forms = 0;
  ForEachInstructionSet([&] {
    std::mt19937_64 random(1);
    for (const Type& type : kTypes) {
      for (const IntegerOp& op : kIntegerOps) {
        const std::string_view opcode = op.opcode;
        const Call by_scalar = {FindMapWithScalars(opcode, type.lane, 0b10), {type, type}, {type}};
        if (by_scalar.kernel == nullptr || type.mantissa_bits != 0) continue;
        ++forms;
        const Call by_vector = {FindMap(opcode, type.lane), {type, type}, {type}};
        Plane seconds = Draw(type, 100, random);
        seconds.insert(seconds.end(), {0, 1, type.sign_bit(), type.mask()});
        for (const Bits second : seconds) {
          std::vector<Plane> inputs = {Draw(type, kLength, random), Plane(kLength, second)};
          inputs[0][0] = type.sign_bit();
          ASSERT_EQ(by_scalar.Run(inputs, 0, kLength), by_vector.Run(inputs, 0, kLength))
              << Describe(opcode, type.lane) << " by " << second;
        }
      }
    }
  });
  EXPECT_GT(forms, 0);
}

TEST(MapTest, InterleavedProductsHaveTheBitsOfPlanes) {
  constexpr size_t kLength = 77;
  ForEachInstructionSet([] {
    std::mt19937_64 random(1);
    for (const auto& [part, lane] :
         {std::pair(kFloat, Lane::kC64), std::pair(kDouble, Lane::kC128)}) {
      std::vector<Plane> planes;
      for (int i = 0; i < 4; ++i) planes.push_back(Draw(part, kLength, random));
      const Call on_planes = {FindMap("mul", lane), std::vector(4, part), {part, part}};
      const std::vector<Plane> expected = on_planes.Run(planes, 0, kLength);

      std::vector<uint8_t> numbers[3];
      for (std::vector<uint8_t>& bytes : numbers) bytes.resize(2 * kLength * part.size);
      for (size_t i = 0; i < 4 * kLength; ++i) {
        const size_t plane = i % 4;
        std::memcpy(&numbers[plane / 2][(i / 4 * 2 + plane % 2) * part.size], &planes[plane][i / 4],
                    part.size);
      }
      void* const pointers[] = {numbers[0].data(), numbers[1].data(), numbers[2].data()};
      FindInterleavedMap("mul", lane)(pointers, kSlots, kLength);
      for (size_t i = 0; i < 2 * kLength; ++i) {
        Bits bits = 0;
        std::memcpy(&bits, &numbers[2][i * part.size], part.size);
        ASSERT_EQ(Canonical(part, bits), expected[i % 2][i / 2]) << i;
      }
    }
  });
}

TEST(MapTest, ComparesSelectsAndChangesTheSignsOfHalves) {
  ForEachInstructionSet([] {
    for (const Type& type : kTypes) {
      SCOPED_TRACE(Describe("select", type.lane));
      Check({FindMap("select", type.lane), {kBool, type, type}, {type}}, kCount,
            [](Bits condition, Bits a, Bits b) { return condition != 0 ? a : b; });
      if (type.lane == Lane::kF16 || type.lane == Lane::kBF16) {
        Check({FindMap("neg", type.lane), {type}, {type}}, kCount,
              [&](Bits a, Bits, Bits) { return FloatBits(type, -ValueOf(type, a)); });
        Check({FindMap("abs", type.lane), {type}, {type}}, kCount,
              [&](Bits a, Bits, Bits) { return FloatBits(type, std::abs(ValueOf(type, a))); });
        continue;
      }
      for (const std::string_view opcode : {"eq", "ne", "lt", "le"}) {
        SCOPED_TRACE(opcode);
        Check({FindMap(opcode, type.lane), {type, type}, {kBool}}, kCount,
              [&](Bits a, Bits b, Bits) -> Bits {
                const long double x = ValueOf(type, a);
                const long double y = ValueOf(type, b);
                return opcode == "eq"   ? x == y
                       : opcode == "ne" ? x != y
                       : opcode == "lt" ? x < y
                                        : x <= y;
              });
      }
    }
  });
}

TEST(MapTest, FloatValuesDependOnlyOnTheirOwnOperands) {
  struct Family {
    const char* opcodes;
    bool is_complex;
    size_t operand_planes;
    size_t result_planes;
  };
  constexpr Family kFamilies[] = {
      {"neg abs sign sqrt exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh "
       "acosh atanh erf erfc sigmoid silu gelu gelu_tanh hard_swish floor ceil round trunc",
       false, 1, 1},
      {"add sub mul div rem pow atan2 hypot copysign prelu min max", false, 2, 1},
      {"mul_add clamp", false, 3, 1},
      {"abs", true, 2, 1},
      {"sqrt exp expm1 log log1p sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh "
       "sigmoid",
       true, 2, 2},
      {"mul div pow", true, 4, 2},
  };
  ForEachInstructionSet([&] {
    for (const Family& family : kFamilies) {
      std::istringstream opcodes(family.opcodes);
      for (std::string opcode; opcodes >> opcode;) {
        for (const Type& part : {kFloat, kDouble}) {
          const Lane complex = part.lane == Lane::kF32 ? Lane::kC64 : Lane::kC128;
          const Lane lane = family.is_complex ? complex : part.lane;
          SCOPED_TRACE(Describe(opcode, lane));
          Check({FindMap(opcode, lane), std::vector(family.operand_planes, part),
                 std::vector(family.result_planes, part)},
                300);
        }
      }
    }
  });
}

Bits ExpectedCast(const Type& from, const Type& to, Bits bits) {
  const long double value = ValueOf(from, bits);
  if (to.lane == Lane::kBool) return value != 0 ? 1 : 0;
  if (to.mantissa_bits != 0) return FloatBits(to, value);
  if (from.mantissa_bits == 0) return static_cast<Bits>(IntegerOf(from, bits));
  if (std::isnan(value)) return 0;
  const Bits lowest = to.is_signed ? to.sign_bit() : 0;
  return static_cast<Bits>(static_cast<Integer>(
      std::clamp(value, ValueOf(to, lowest), ValueOf(to, ~lowest & to.mask()))));
}

TEST(MapTest, CastsBetweenAllRealTypes) {
  ForEachInstructionSet([] {
    for (const Type& from : kTypes) {
      for (const Type& to : kTypes) {
        SCOPED_TRACE(Describe("cast", from.lane) << " to " << static_cast<int>(to.lane));
        Check({FindCast(from.lane, to.lane), {from}, {to}}, 5 * kCount,
              [&](Bits bits, Bits, Bits) { return ExpectedCast(from, to, bits); });
      }
    }
  });
}

TEST(MapTest, LookupGivesNullForWhatHasNoKernel) {
  EXPECT_EQ(FindMap("no_such_opcode", Lane::kF32), nullptr);
  EXPECT_EQ(FindMap("exp", Lane::kI32), nullptr);
  EXPECT_EQ(FindMap("add", Lane::kBool), nullptr);
  EXPECT_EQ(FindMap("add", Lane::kF16), nullptr);
  EXPECT_EQ(FindMap("add", Lane::kC64), nullptr);
  EXPECT_EQ(FindCast(Lane::kC64, Lane::kF32), nullptr);
}

}  // namespace
}  // namespace phasor::kernels
