#ifndef PHASOR_TOOLS_CLI_REQUEST_H_
#define PHASOR_TOOLS_CLI_REQUEST_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "phasor/graph/scope.h"
#include "phasor/runtime/session.h"
#include "phasor/tools/cli/commands.h"

namespace phasor::cli {

// What the command line asks of a model: its --input files, read and checked, and its fetches.
struct Request {
  static absl::StatusOr<Request> Make(const Scope& model, const Arguments& arguments);

  std::vector<FeedShape> shapes() const;
  std::vector<Tensor> inputs() const;

  std::vector<Feed> feeds;  // each by its Output
  OutputList fetches;
  std::vector<std::string> fetch_names;  // as they were asked for
  std::vector<std::string> files;        // the model's and the inputs'
};

}  // namespace phasor::cli

#endif  // PHASOR_TOOLS_CLI_REQUEST_H_
