// Compiles and runs every C++ and C sample of the README and of docs/, as samples.awk finds them.

// A sample's own #include does nothing within a function only if that header is here too.
#include <unistd.h>

#include <complex>
#include <cstdio>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "phasor/phasor.h"

extern "C" const char* RunCSamples();

namespace phasor {
namespace {

void ExpectOk(const absl::Status& status, const char* name) {
  EXPECT_TRUE(status.ok()) << name << ": " << status;
}

template <typename T>
void ExpectOk(const T& value, const char* name) {
  if constexpr (std::is_base_of_v<Output, T>) {
    ExpectOk(value.scope().status(), name);
  } else if constexpr (requires { value.status(); }) {
    ExpectOk(value.status(), name);
  }
}

// Has each input and output that a sample names.
Scope StandInModel() {
  const Scope model = Scope::NewRootScope();
  const auto input = [&](const char* name) {
    return ops::Placeholder(model.WithOpName(name), DType::kFloat32, {256});
  };
  ops::Relu(model.WithOpName("output"), input("input"));
  ops::Tanh(model.WithOpName("enh"), input("mix"));
  const Output samples = input("samples");
  ops::Sub(model.WithOpName("clean"), samples, input("cache"));
  ops::Identity(model.WithOpName("cache_out"), samples);
  return model;
}

// What a sample may use without declaring it.
class Samples : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(chdir(::testing::TempDir().c_str()), 0);
    ASSERT_EQ(SaveGraph(model, "stand_in.pb"), absl::OkStatus());
    ASSERT_EQ(std::rename("stand_in.pb", "model.onnx"), 0);  // LoadGraph goes by the contents
  }

  // NOLINTBEGIN(readability-identifier-naming): as the samples spell them
  const Scope model = StandInModel();
  const Scope root = Scope::NewRootScope();
  const Scope scope = root;
  const Output x = ops::Placeholder(root.WithOpName("x"), DType::kFloat32, {256});
  const Output y = ops::Exp(root.WithOpName("y"), x);
  const Output spectrum = y;
  const Tensor images = Tensor::Zeros(DType::kFloat32, {256}).value();
  // NOLINTEND(readability-identifier-naming)
};

TEST_F(Samples, InC) { EXPECT_STREQ(RunCSamples(), ""); }

#undef assert
#define assert(...) ASSERT_TRUE((__VA_ARGS__))
#define EXPECT_OK(name) ExpectOk(name, #name)
#define PAGE(name) TEST_F(Samples, name)
#include "tests/docs/cpp.inc"

}  // namespace
}  // namespace phasor
