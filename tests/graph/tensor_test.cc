#include "phasor/graph/tensor.h"

#include <cmath>
#include <complex>
#include <cstdint>
#include <memory>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/tests/support/says.h"

namespace phasor {
namespace {

using std::complex;

Number Rounded(DType dtype, Number value) { return Tensor::FromNumbers(dtype, {}, {value}).at(0); }

TEST(DTypeTest, NamesAndSizesAreNumPys) {
  for (int i = 0; i < kNumDTypes; ++i) {
    EXPECT_EQ(DTypeFromName(DTypeName(static_cast<DType>(i))), static_cast<DType>(i));
  }
  EXPECT_EQ(DTypeFromName("float"), std::nullopt);
  EXPECT_EQ(DTypeName(DTypeOf<uint16_t>()), "uint16");
  EXPECT_EQ(DTypeName(DTypeOf<int64_t>()), "int64");
  EXPECT_EQ(DTypeName(DTypeOf<BFloat16>()), "bfloat16");
  EXPECT_EQ(DTypeName(DTypeOf<complex<double>>()), "complex128");
  EXPECT_EQ(SizeOf(DType::kComplex64), sizeof(complex<float>));
}

TEST(DTypeTest, IntegersTruncateAndSaturate) {
  EXPECT_EQ(Rounded(DType::kInt8, -1.9), Number(-1));
  EXPECT_EQ(Rounded(DType::kInt8, 300), Number(127));
  EXPECT_EQ(Rounded(DType::kUInt8, -3), Number(0));
  EXPECT_EQ(Rounded(DType::kInt32, NAN), Number(0));
  EXPECT_EQ(Rounded(DType::kInt64, -INFINITY), Number(INT64_MIN));
  EXPECT_EQ(Rounded(DType::kUInt64, UINT64_MAX - 1), Number(UINT64_MAX - 1));
  EXPECT_EQ(Rounded(DType::kBool, {0, 0.5}), Number(1));
}

TEST(HalfTest, KnownValuesDecode) {
  EXPECT_EQ(Tensor::Scalar(Float16{0x3c00}).at(0), Number(1));
  EXPECT_EQ(Tensor::Scalar(Float16{0xfbff}).at(0), Number(-65504));
  EXPECT_EQ(Tensor::Scalar(Float16{0x0001}).at(0), Number(0x1p-24));
  EXPECT_EQ(Tensor::Scalar(Float16{0x7c00}).at(0), Number(INFINITY));
  EXPECT_EQ(Tensor::Scalar(BFloat16{0x4049}).at(0), Number(3.140625));
  EXPECT_EQ(Tensor::Scalar(BFloat16{0x0001}).at(0), Number(0x1p-133));
  EXPECT_TRUE(std::isnan(Tensor::Scalar(Float16{0x7c01}).at(0).real()));
}

TEST(HalfTest, EveryValueSurvivesAndTiesGoToEven) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    const auto decode = [&](uint16_t bits) { return ReadElement(dtype, &bits).real(); };
    const auto encode = [&](long double value) {
      uint16_t bits = 0;
      WriteElement(dtype, value, &bits);
      return bits;
    };
    uint16_t bits = 0;
    for (; std::isfinite(decode(bits + 1)); ++bits) {
      ASSERT_EQ(encode(decode(bits)), bits);
      ASSERT_EQ(encode(-decode(bits)), bits | 0x8000);
      const long double tie = (decode(bits) + decode(bits + 1)) / 2;
      ASSERT_EQ(encode(tie), bits + bits % 2);
      ASSERT_EQ(encode(std::nextafter(tie, 0.0L)), bits);
      ASSERT_EQ(encode(tie * (1 + 0x1p-60L)), bits + 1);
    }
    EXPECT_EQ(encode(decode(bits) + (decode(bits) - decode(bits - 1)) / 2), encode(INFINITY));
    EXPECT_TRUE(std::isnan(decode(encode(NAN))));
  }
}

TEST(TensorShapeTest, SaysWhatItKnows) {
  const TensorShape images = {-1, 3};
  EXPECT_EQ(images.ToString(), "[?,3]");
  EXPECT_EQ(images.dim(-1), 3);
  EXPECT_EQ(images.dim(2), kUnknownSize);
  EXPECT_EQ(images.num_elements(), kUnknownSize);
  EXPECT_TRUE(images.Accepts({0, 3}));
  EXPECT_FALSE(images.Accepts({2, 4}));
  EXPECT_FALSE(images.Accepts({3}));

  EXPECT_EQ(TensorShape().num_elements(), 1);
  EXPECT_FALSE(TensorShape().Accepts({1}));
  EXPECT_NE(TensorShape::Unknown(), TensorShape());
  EXPECT_EQ(TensorShape::Unknown().rank(), -1);
  EXPECT_TRUE(TensorShape::Unknown().Accepts({5, 6}));
  EXPECT_EQ(TensorShape::OfRank(2).ToString(), "[?,?]");
}

TEST(TensorShapeTest, RefusesWhatIsPastTheLimits) {
  EXPECT_TRUE(CheckDims({1 << 24, 1 << 24}).ok());
  EXPECT_TRUE(Says(CheckDims({1 << 24, 1 << 24, 2}), "2^48"));
  EXPECT_TRUE(Says(CheckDims({INT64_MAX, 0, INT64_MAX}), "2^48"));
  EXPECT_TRUE(Says(CheckDims({2, -1}), "negative"));
  EXPECT_TRUE(Says(CheckDims(Dims(kMaxRank + 1, 1)), "rank 65"));
  EXPECT_TRUE(TensorShape({2, -1}).Check().ok());
  EXPECT_FALSE(TensorShape({2, -2}).Check().ok());
}

TEST(TensorTest, HoldsAndPrintsItsValues) {
  const Tensor tensor = Tensor::Of<float>({2, 2}, {1, 2.5, 3, 4});
  EXPECT_EQ(tensor.ToString(), "float32[2,2] {1, 2.5, 3, 4}");
  EXPECT_EQ(tensor.byte_size(), 16);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.data()) % kAlignment, 0);
  EXPECT_TRUE(tensor.values<int32_t>().empty());
  EXPECT_EQ(Tensor::Scalar(complex<float>(1, -2)).ToString(), "complex64[] {1-2i}");
  EXPECT_EQ(Tensor::Scalar(UINT64_MAX).ToString(), "uint64[] {18446744073709551615}");
  EXPECT_EQ(Tensor::Zeros(DType::kInt8, {2, 0})->ToString(), "int8[2,0] {}");
}

TEST(TensorTest, ComparesByBits) {
  EXPECT_EQ(Tensor::Scalar(NAN), Tensor::Scalar(NAN));
  EXPECT_NE(Tensor::Scalar(0.0), Tensor::Scalar(-0.0));
  EXPECT_NE(Tensor::Scalar(0), Tensor::Scalar(0.0F));
  EXPECT_NE(Tensor::Scalar(0), Tensor::Of<int>({1}, {0}));
  EXPECT_NE(Tensor::Scalar(0.0F), Tensor());
  const uint8_t loose_truth = 7;
  EXPECT_EQ(Tensor::FromBytes(DType::kBool, {}, &loose_truth, 1), Tensor::Scalar(true));
}

TEST(TensorTest, CopiesShareStorageAndClonesDoNot) {
  Tensor tensor = Tensor::Of<int>({2}, {1, 2});
  const Tensor column = tensor.Reshaped({2, 1});
  const Tensor clone = tensor.Clone();
  Tensor snapshot = tensor.Snapshot();
  Tensor(tensor).mutable_values<int>()[0] = 9;
  EXPECT_EQ(column.values<int>()[0], 9);
  EXPECT_EQ(clone.values<int>()[0], 1);
  EXPECT_EQ(snapshot.values<int>()[0], 1);
  EXPECT_EQ(snapshot.mutable_data(), nullptr);
  EXPECT_EQ(snapshot.Snapshot().data(), snapshot.data());
}

TEST(TensorTest, BorrowsWithoutACopy) {
  std::vector<float> samples = {1, 2};
  Tensor::Borrow(samples.data(), {2}).mutable_values<float>()[1] = 5;
  EXPECT_EQ(samples[1], 5);
  Tensor read_only = Tensor::Borrow(std::as_const(samples).data(), {2});
  EXPECT_TRUE(read_only.mutable_values<float>().empty());
  EXPECT_NE(read_only.Snapshot().data(), read_only.data());

  auto owner = std::make_shared<double>(3);
  const std::weak_ptr<double> watch = owner;
  Tensor wrapped =
      Tensor::Wrap(DType::kFloat64, {}, owner.get(), Tensor::Storage::kImmutable, owner)
          .Reshaped({1});
  owner = nullptr;
  EXPECT_FALSE(watch.expired());
  wrapped = Tensor();
  EXPECT_TRUE(watch.expired());
}

TEST(TensorTest, WrongArgumentsSayWhy) {
  EXPECT_TRUE(Says(Tensor().status(), "never given a value"));
  EXPECT_TRUE(Says(Tensor::Of<int>({3}, {1, 2}).status(), "holds 3 elements, not 2"));
  EXPECT_TRUE(Says(Tensor::Scalar(1).Reshaped({2}).Clone().status(), "holds 2 elements, not 1"));
  EXPECT_TRUE(Says(Tensor::Borrow<float>(nullptr, {1}).status(), "null"));
  EXPECT_TRUE(Tensor::Borrow<float>(nullptr, {0}).ok());
  alignas(float) const char bytes[8] = {};
  EXPECT_TRUE(
      Says(Tensor::Wrap(DType::kFloat32, {}, bytes + 1, Tensor::Storage::kReadOnly).status(),
           "not aligned"));
  EXPECT_TRUE(Says(Tensor::Allocate(DType::kInt8, {-1}).status(), "negative"));
}

}  // namespace
}  // namespace phasor
