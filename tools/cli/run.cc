// The commands that use a model once: run, check and convert.

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "phasor/graph/status_macros.h"
#include "phasor/phasor.h"
#include "phasor/tools/cli/commands.h"
#include "phasor/tools/cli/output_files.h"
#include "phasor/tools/cli/request.h"
#include "phasor/tools/cli/text.h"
#include "phasor/tools/difference.h"
#include "phasor/tools/npy/npy.h"

namespace phasor::cli {
namespace {

// Room for the rounding errors of a deep model, far below what a wrong kernel gives.
double DefaultTolerance(DType dtype) {
  if (IsHalf(dtype)) return 1e-2;
  if (RealType(dtype) == DType::kFloat32) return 1e-4;
  return RealType(dtype) == DType::kFloat64 ? 1e-9 : 0;
}

}  // namespace

absl::Status Run(const Arguments& arguments) {
  PHASOR_ASSIGN_OR_RETURN(const Scope model, LoadGraph(arguments.paths[0]));
  PHASOR_ASSIGN_OR_RETURN(const Request request, Request::Make(model, arguments));
  PHASOR_ASSIGN_OR_RETURN(const std::vector<std::string> paths,
                          OutputPaths(arguments.output_dir, request.fetch_names, request.files));
  const Session session(model, arguments.session_options());
  PHASOR_ASSIGN_OR_RETURN(const auto outputs, session.Run(request.feeds, request.fetches));

  std::vector<std::pair<std::string, Tensor>> files;
  for (size_t i = 0; i < outputs.size(); ++i) files.emplace_back(paths[i], outputs[i]);
  PHASOR_RETURN_IF_ERROR(MakeFolder(arguments.output_dir));
  PHASOR_RETURN_IF_ERROR(WriteNpyFiles(files));
  for (const auto& [path, output] : files) {
    absl::PrintF("%s: %v%v\n", Printable(path), output.dtype(), output.shape());
  }
  return absl::OkStatus();
}

absl::Status Check(const Arguments& arguments) {
  PHASOR_ASSIGN_OR_RETURN(const Scope model, LoadGraph(arguments.paths[0]));
  PHASOR_ASSIGN_OR_RETURN(const Request request, Request::Make(model, arguments));
  const Session planned(model, arguments.session_options());
  const Session reference(model, {.reference = true});
  PHASOR_ASSIGN_OR_RETURN(const auto actual, planned.Run(request.feeds, request.fetches));
  PHASOR_ASSIGN_OR_RETURN(const auto expected, reference.Run(request.feeds, request.fetches));

  int failures = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const double difference = Difference(actual[i], expected[i]);
    const double tolerance = arguments.tolerance.value_or(DefaultTolerance(expected[i].dtype()));
    const bool agrees = difference <= tolerance;
    failures += agrees ? 0 : 1;
    absl::PrintF("%-6s %s: differs by %.2g of its largest magnitude (tolerance %g)\n",
                 agrees ? "ok" : "FAILED", Printable(request.fetch_names[i]), difference,
                 tolerance);
  }
  if (failures == 0) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat(failures, " of ", actual.size(), " outputs differ from the reference"));
}

absl::Status Convert(const Arguments& arguments) {
  PHASOR_RETURN_IF_ERROR(CheckIsNoSource(arguments.paths[1], {arguments.paths[0]}));
  PHASOR_ASSIGN_OR_RETURN(const Scope model, LoadGraph(arguments.paths[0]));
  return SaveGraph(model, arguments.paths[1], model.outputs());
}

}  // namespace phasor::cli
