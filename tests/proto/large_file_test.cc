// Writes 4.3 GB, so it runs only when it is named.

#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/phasor.h"

namespace phasor {
namespace {

TEST(LargeFileTest, MapsWeightsPast4GiB) {
  constexpr int64_t kCount = (int64_t{1} << 30) + 5;
  const std::string path = ::testing::TempDir() + "/large.pb";
  {
    // Pages of zeros take no memory until they are written.
    const std::shared_ptr<float> data(static_cast<float*>(std::calloc(kCount, sizeof(float))),
                                      std::free);
    data.get()[kCount - 1] = 7;
    const Scope root = Scope::NewRootScope();
    auto large = ops::Const(
        root.WithOpName("large"),
        Tensor::Wrap(DType::kFloat32, {kCount}, data.get(), Tensor::Storage::kImmutable, data));
    auto after = ops::Const(root.WithOpName("after"), std::vector<float>(1000, 2));
    auto index = ops::Placeholder(root.WithOpName("index"), DType::kInt64, {});
    ops::Mul(root.WithOpName("y"), ops::Gather(root, large, index), after);
    ASSERT_TRUE(SaveGraph(root, path).ok());
    EXPECT_TRUE(absl::IsResourceExhausted(SaveGraph(root, path + "txt")));
  }
  const Scope loaded = LoadGraph(path).value();
  unlink(path.c_str());
  EXPECT_EQ(reinterpret_cast<uintptr_t>(loaded.Find("after")->node()->literal->data()) % kAlignment,
            0);
  const Tensor y = Session(loaded).Run({{"index", Tensor::Scalar(kCount - 1)}}, {"y"}).value()[0];
  EXPECT_EQ(y, Tensor::Of<float>({1000}, std::vector<float>(1000, 14)));
}

}  // namespace
}  // namespace phasor
