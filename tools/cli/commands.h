// The commands of `phasor`. Each prints its result and leaves its error to the caller.

#ifndef PHASOR_TOOLS_CLI_COMMANDS_H_
#define PHASOR_TOOLS_CLI_COMMANDS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "phasor/runtime/session_options.h"

namespace phasor::cli {

// The command line, of which each command allows a part. main.cc says what each option means.
struct Arguments {
  SessionOptions session_options() const {
    return {.num_threads = threads, .bfloat16_products = bfloat16};
  }

  std::vector<std::string> paths;  // the model's comes first
  std::vector<std::string> inputs;
  std::vector<std::string> fetches;
  std::string output_dir;
  std::string trace;
  int threads = 0;
  double seconds = 1;
  std::optional<double> tolerance;
  bool bfloat16 = false;
  bool json = false;
  bool profile = false;
  bool plan = false;
  bool dot = false;
};

absl::Status Run(const Arguments& arguments);
absl::Status Check(const Arguments& arguments);
absl::Status Bench(const Arguments& arguments);
absl::Status Show(const Arguments& arguments);
absl::Status Convert(const Arguments& arguments);

}  // namespace phasor::cli

#endif  // PHASOR_TOOLS_CLI_COMMANDS_H_
