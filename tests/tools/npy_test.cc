#include "phasor/tools/npy/npy.h"

#include <complex>
#include <random>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "phasor/tests/tools/scratch_files.h"

namespace phasor {
namespace {

using namespace std::string_view_literals;

std::string Npy(std::string_view dict, std::string_view data, char version = 1) {
  const uint32_t length = dict.size() + 1;
  return absl::StrCat(
      "\x93NUMPY", std::string{version, 0},
      std::string_view(reinterpret_cast<const char*>(&length), version == 1 ? 2 : 4), dict, "\n",
      data);
}

std::string Dict(std::string_view descr, std::string_view shape, std::string_view order = "False") {
  return absl::StrCat("{'descr': '", descr, "', 'fortran_order': ", order, ", 'shape': ", shape,
                      ", }");
}

absl::StatusOr<Tensor> Parse(std::string_view contents) {
  WriteScratch("array.npy", contents);
  return ReadNpy(Scratch("array.npy"));
}

TEST(NpyTest, ReadsWhatNumPyWrites) {
  const long double wide[] = {0.1L, -2};
  const std::string_view wide_bytes(reinterpret_cast<const char*>(wide), sizeof(wide));
  const struct {
    std::string file;
    Tensor expected;
  } kCases[] = {
      {Npy(Dict("<i2", "(2,)"), "\1\2\3\0"sv), Tensor::Of<int16_t>({2}, {0x201, 3})},
      {Npy(Dict(">i2", "(2,)"), "\1\2\3\0"sv, 2), Tensor::Of<int16_t>({2}, {0x102, 0x300})},
      {Npy(Dict("|u1", "()"), "\7", 3), Tensor::Scalar<uint8_t>(7)},
      {Npy(Dict("|b1", "(3,)"), "\0\1\5"sv), Tensor::Of<bool>({3}, {false, true, true})},
      {Npy(Dict(">c8", "()"), "\x3f\x80\0\0\xc0\0\0\0"sv),
       Tensor::Scalar(std::complex<float>(1, -2))},
      {Npy(Dict("<f8", "(2, 0)", "True"), ""), Tensor::Of<double>({2, 0}, {})},
      {Npy(Dict("|i1", "(1L, 2L)"), "\1\2"), Tensor::Of<int8_t>({1, 2}, {1, 2})},
      {Npy(Dict("|i1", "(2, 3, 2)", "True"), "\1\7\3\11\5\13\2\10\4\12\6\14"),
       Tensor::Of<int8_t>({2, 3, 2}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12})},
      {Npy("{'shape':(1,),'fortran_order':False,'descr':'|i1'}", "\1"),
       Tensor::Of<int8_t>({1}, {1})},
      {Npy(Dict("<f16", "(2,)"), wide_bytes), Tensor::Of<double>({2}, {0.1, -2})},
      {Npy(Dict("<c32", "()"), wide_bytes), Tensor::Scalar(std::complex<double>(0.1, -2))},
  };
  for (const auto& [file, expected] : kCases) {
    const absl::StatusOr<Tensor> read = Parse(file);
    ASSERT_TRUE(read.ok()) << read.status() << " in place of " << expected;
    EXPECT_EQ(*read, expected);
  }
}

TEST(NpyTest, NamesWhatIsWrong) {
  std::string high_rank = "(";
  for (int axis = 0; axis <= kMaxRank; ++axis) high_rank += "1,";
  const struct {
    std::string file;
    std::string_view message;
  } kCases[] = {
      {"", "not an .npy file"},
      {"1.0,2.0,3.0\n", "not an .npy file"},
      {"PK\3\4 and so on", ".npz archive"},
      {Npy(Dict("<f4", "()"), "1234", 4), "version 4"},
      {std::string("\x93NUMPY\2\0\xff\xff\xff\xff"sv), "truncated"},
      {Npy(Dict("<U3", "(1,)"), ""), "'<U3' is not numeric"},
      {Npy(Dict("|O", "(1,)"), ""), "'|O' is not numeric"},
      {Npy("{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': (), }", ""), "structured"},
      {Npy(Dict("<f4", "(x,)"), ""), "'shape'"},
      {Npy(Dict("<f4", "(99999999999999999999,)"), ""), "'shape'"},
      {Npy(Dict("<f4", "()", "Maybe"), "1234"), "'fortran_order'"},
      {Npy(Dict("<f4", "(3,)"), "12345678"), "needs 12 bytes, and 8 are there"},
      {Npy(Dict("<f4", "(1000000, 1000000)"), ""), "truncated"},
      {Npy(Dict("<f4", "(-1,)"), ""), "-1"},
      {Npy(Dict("<f4", "(4294967296, 4294967296)"), ""), "4294967296"},
      {Npy(Dict("<f4", high_rank + ")"), "1234"), "rank"},
  };
  for (const auto& [file, message] : kCases) {
    const absl::Status status = Parse(file).status();
    EXPECT_TRUE(absl::StrContains(status.message(), message)) << status << " lacks " << message;
    EXPECT_TRUE(absl::StrContains(status.message(), "array.npy")) << status;
  }
  EXPECT_TRUE(absl::IsNotFound(ReadNpy(Scratch("absent.npy")).status()));
}

TEST(NpyTest, RefusesEveryTruncation) {
  const std::string file = Npy(Dict("<i2", "(2, 2)"), "12345678");
  for (size_t size = 0; size < file.size(); ++size) EXPECT_FALSE(Parse(file.substr(0, size)).ok());
}

TEST(NpyTest, KeepsEveryBitOfEveryType) {
  std::mt19937 random(1);
  for (int type = 0; type < kNumDTypes; ++type) {
    const auto dtype = static_cast<DType>(type);
    if (dtype == DType::kBFloat16) continue;
    for (const Dims& dims : {Dims{}, Dims{0}, Dims{5}, Dims{2, 1, 3}, Dims(kMaxRank, 1)}) {
      std::string bytes(NumElements(dims) * SizeOf(dtype), 0);
      for (char& byte : bytes) byte = static_cast<char>(random());
      const Tensor tensor = Tensor::FromBytes(dtype, dims, bytes.data(), bytes.size());
      ASSERT_TRUE(WriteNpy(Scratch("out.npy"), tensor).ok());
      EXPECT_EQ(ReadNpy(Scratch("out.npy")).value_or(Tensor()), tensor);
    }
  }
}

TEST(NpyTest, WritesAnAlignedHeaderAndWidensBFloat16) {
  ASSERT_TRUE(WriteNpy(Scratch("out.npy"), Tensor::FromNumbers(DType::kBFloat16, {1}, {1})).ok());
  EXPECT_EQ(ReadScratch("out.npy"),
            Npy(Dict("<f4", "(1,)") + std::string(60, ' '), "\0\0\x80\x3f"sv));
}

}  // namespace
}  // namespace phasor
