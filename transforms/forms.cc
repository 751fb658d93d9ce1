#include "phasor/transforms/forms.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "phasor/graph/status_macros.h"
#include "phasor/ops/core_ops.h"
#include "phasor/runtime/session.h"
#include "phasor/runtime/thread_pool.h"

namespace phasor::transforms {
namespace {

using absl::InvalidArgumentError;

// Room for every function on one shape, and few enough to search one by one.
constexpr size_t kMostPlans = 32;
// A plan that needs more memory than this takes far longer to run than to make, and is not kept.
constexpr int64_t kMostWorkspaceBytes = int64_t{1} << 20;

DType TypeOfNumber(DType x, bool is_complex) { return is_complex ? ComplexType(x) : RealType(x); }

struct Call {
  Definition definition;
  Location location;
  const Tensor& x;
  const Tensor* y = nullptr;      // fed
  const Tensor* sizes = nullptr;  // built into the plan
};

struct Plan {
  bool Serves(const Call& call) const {
    if (call.definition != definition) return false;
    const auto fits = [&](size_t input, const Tensor& tensor) {
      const TensorType& type = callable.input_types()[input];
      return type.dtype == tensor.dtype() && type.shape.dims() == tensor.dims();
    };
    return fits(0, call.x) && (call.y == nullptr || fits(1, *call.y)) &&
           (call.sizes == nullptr || *call.sizes == sizes);
  }

  Definition definition;
  Tensor sizes;
  Callable callable;
};

// Runs the tasks of all plans, each of which would otherwise start threads of its own.
void OnSharedPool(int count, const std::function<void(int)>& task) {
  static auto* const kPool = new ThreadPool(UsableCores());
  kPool->ForEach(count, [&](int /*thread*/, int64_t item) { task(static_cast<int>(item)); });
}

absl::StatusOr<std::unique_ptr<Plan>> MakePlan(const Call& call) {
  const Scope scope = Scope::NewRootScope();
  const Site site(scope, call.location);
  std::vector<FeedShape> feeds;
  const auto fed = [&](const Tensor& tensor) -> Output {
    feeds.push_back({ops::Placeholder(site, tensor.dtype(), tensor.shape()), tensor.dims()});
    return feeds.back().port.output;
  };
  const Output x = fed(call.x);
  const Tensor sizes = call.sizes == nullptr ? Tensor() : call.sizes->Snapshot();
  Output y;
  if (call.y != nullptr) y = fed(*call.y);
  if (call.sizes != nullptr) y = ops::Const(site, sizes);
  const Output result = call.definition(site, x, y);
  PHASOR_RETURN_IF_ERROR(scope.status());
  const Session session(scope, {.parallel_for = OnSharedPool});
  PHASOR_ASSIGN_OR_RETURN(Callable callable, session.Prepare(feeds, {result}));
  return std::make_unique<Plan>(Plan{call.definition, sizes, std::move(callable)});
}

absl::Status CheckOverwrite(const Tensor& x, const TensorType& result) {
  if (!x.is_mutable()) return InvalidArgumentError("cannot overwrite a read-only tensor");
  if (result.dtype == x.dtype() && result.shape == x.shape()) return absl::OkStatus();
  return InvalidArgumentError(absl::StrCat("cannot overwrite ", x.dtype(), x.shape(),
                                           " with a result of ", result.dtype, result.shape));
}

absl::StatusOr<Tensor> Run(Callable& callable, const Call& call, Dup dup) {
  Tensor result;
  if (dup == Dup::kOverwrite) {
    PHASOR_RETURN_IF_ERROR(CheckOverwrite(call.x, callable.output_types()[0]));
    result = call.x;
  }
  PHASOR_RETURN_IF_ERROR(call.y == nullptr ? callable.Run({&call.x, 1}, {&result, 1})
                                           : callable.Run({call.x, *call.y}, {&result, 1}));
  return result;
}

absl::StatusOr<Tensor> RunEagerly(const Call& call, Dup dup = Dup::kCopy) {
  for (const Tensor* tensor : {&call.x, call.y, call.sizes}) {
    if (tensor != nullptr && !tensor->ok()) return tensor->status();
  }
  thread_local std::vector<std::unique_ptr<Plan>> plans;  // the last one used comes first
  const auto found = std::find_if(plans.begin(), plans.end(),
                                  [&](const auto& plan) { return plan->Serves(call); });
  if (found != plans.end()) {
    std::rotate(plans.begin(), found, found + 1);
  } else {
    PHASOR_ASSIGN_OR_RETURN(std::unique_ptr<Plan> plan, MakePlan(call));
    if (plan->callable.workspace_bytes() > kMostWorkspaceBytes)
      return Run(plan->callable, call, dup);
    if (plans.size() == kMostPlans) plans.pop_back();
    plans.insert(plans.begin(), std::move(plan));
  }
  return Run(plans.front()->callable, call, dup);
}

Output AsOutput(Site site, const Input& input) {
  return input.output() != nullptr ? *input.output() : ops::Const(site, input).output();
}

}  // namespace

Output Normalization::operator()(const Output& x, Location location) const {
  return definition({x.scope(), location}, x, {});
}

absl::StatusOr<Tensor> Normalization::operator()(const Tensor& x, Location location) const {
  return RunEagerly({definition, location, x});
}

Output UnaryMap::operator()(const Output& x, Location location) const {
  return definition({x.scope(), location}, x, {});
}

absl::StatusOr<Tensor> UnaryMap::operator()(const Tensor& x, Dup dup, Location location) const {
  return RunEagerly({definition, location, x}, dup);
}

Output BinaryMap::operator()(const Output& x, const Input& y, Location location) const {
  const Scope scope = x.scope();
  const Site site(scope, location);
  if (y.literal() == nullptr) return definition(site, x, AsOutput(site, y));
  const DType dtype = TypeOfNumber(x.dtype(), IsComplex(y.literal()->dtype()));
  return definition(site, x, ops::Const(site, y, dtype));
}

absl::StatusOr<Tensor> BinaryMap::operator()(const Tensor& x, const Operand& y, Dup dup,
                                             Location location) const {
  if (y.tensor != nullptr) return RunEagerly({definition, location, x, y.tensor}, dup);
  const DType dtype = TypeOfNumber(x.dtype(), y.is_complex);
  std::complex<double> element;  // room for one of any type
  WriteElement(dtype, y.number, &element);
  if (!IsFloat(RealType(dtype)) && ReadElement(dtype, &element) != y.number) {
    return InvalidArgumentError(
        absl::StrCat(dtype, " cannot hold ", static_cast<double>(y.number.real()), "; use Cast"));
  }
  const Tensor scalar = Tensor::Wrap(dtype, {}, &element, Tensor::Storage::kReadOnly);
  return RunEagerly({definition, location, x, &scalar}, dup);
}

Output Resampling::operator()(const Output& x, const Input& sizes, Location location) const {
  const Scope scope = x.scope();
  return definition({scope, location}, x, AsOutput({scope, location}, sizes));
}

absl::StatusOr<Tensor> Resampling::operator()(const Tensor& x, const Input& sizes,
                                              Location location) const {
  if (sizes.tensor() != nullptr)
    return RunEagerly({definition, location, x, nullptr, sizes.tensor()});
  if (sizes.literal() == nullptr)
    return InvalidArgumentError("sizes must be a literal or a Tensor");
  PHASOR_ASSIGN_OR_RETURN(const Tensor list, sizes.literal()->ToTensor(sizes.literal()->dtype()));
  return RunEagerly({definition, location, x, nullptr, &list});
}

}  // namespace phasor::transforms
