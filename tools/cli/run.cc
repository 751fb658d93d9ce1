// The commands that use a model once: run, check and convert.

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "phasor/graph/status_macros.h"
#include "phasor/phasor.h"
#include "phasor/tools/cli/commands.h"
#include "phasor/tools/cli/request.h"
#include "phasor/tools/cli/text.h"
#include "phasor/tools/difference.h"
#include "phasor/tools/npy/npy.h"

namespace phasor::cli {
namespace {

absl::Status CheckFileNamesDiffer(const std::vector<std::string>& names) {
  std::map<std::string, std::string_view> owners;
  for (const std::string& name : names) {
    const auto& [file, owner] = *owners.emplace(NpyFileName(name), name).first;
    if (owner == name) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("'%s' and '%s' would both be written to %s; --fetch them in separate runs",
                        owner, name, file));
  }
  return absl::OkStatus();
}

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
  PHASOR_RETURN_IF_ERROR(CheckFileNamesDiffer(request.fetches));
  const Session session(model, arguments.session_options());
  PHASOR_ASSIGN_OR_RETURN(const auto outputs, session.Run(request.feeds, request.fetches));

  const std::filesystem::path directory = arguments.output_dir;
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot make " + arguments.output_dir);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string path = directory / NpyFileName(request.fetches[i]);
    PHASOR_RETURN_IF_ERROR(WriteNpy(path, outputs[i]));
    absl::PrintF("%s: %v%v\n", Printable(path), outputs[i].dtype(), outputs[i].shape());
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
                 agrees ? "ok" : "FAILED", Printable(request.fetches[i]), difference, tolerance);
  }
  if (failures == 0) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat(failures, " of ", actual.size(), " outputs differ from the reference"));
}

absl::Status Convert(const Arguments& arguments) {
  const std::string& out = arguments.paths[1];
  if (absl::EndsWithIgnoreCase(out, ".onnx")) {
    return absl::UnimplementedError("Phasor does not write ONNX; name the output .pb or .pbtxt");
  }
  PHASOR_ASSIGN_OR_RETURN(const Scope model, LoadGraph(arguments.paths[0]));
  return SaveGraph(model, out, model.outputs());
}

}  // namespace phasor::cli
