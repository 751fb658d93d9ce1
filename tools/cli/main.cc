// The `phasor` command: reads the command line, explains it, and turns errors into exit statuses.

#include <getopt.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "phasor/tools/cli/commands.h"
#include "phasor/tools/cli/text.h"

namespace phasor::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

struct Option {
  const char* name;
  std::string_view value;  // what the help calls it; empty for a switch
  std::string_view help;
  bool (*parse)(std::string_view value, Arguments& arguments);
};

template <bool Arguments::*kSwitch>
bool TurnOn(std::string_view, Arguments& arguments) {
  return arguments.*kSwitch = true;
}

template <std::string Arguments::*kPath>
bool SetPath(std::string_view value, Arguments& arguments) {
  return !(arguments.*kPath = value).empty();
}

bool ParseAmount(std::string_view text, double& amount) {
  return absl::SimpleAtod(text, &amount) && std::isfinite(amount) && amount >= 0;
}

constexpr Option kOptions[] = {
    {"input", "NAME=FILE.npy", "feed an input, or any other value of the graph; may be repeated",
     [](std::string_view value, Arguments& a) {
       return a.inputs.emplace_back(value).find('=') != std::string::npos;
     }},
    {"fetch", "NAME", "a value to compute, in place of the model's outputs; may be repeated",
     [](std::string_view value, Arguments& a) { return !a.fetches.emplace_back(value).empty(); }},
    {"output-dir", "DIR", "where to write; it is made if need be", SetPath<&Arguments::output_dir>},
    {"threads", "N", "the most threads to use; by default, one for each core",
     [](std::string_view value, Arguments& a) {
       return absl::SimpleAtoi(value, &a.threads) && a.threads >= 0;
     }},
    {"bfloat16", "", "multiply by weights in bfloat16, where that is faster",
     TurnOn<&Arguments::bfloat16>},
    {"seconds", "S", "how long to time for; 1 by default",
     [](std::string_view value, Arguments& a) { return ParseAmount(value, a.seconds); }},
    {"json", "", "print one JSON object", TurnOn<&Arguments::json>},
    {"profile", "", "also time each step of the plan", TurnOn<&Arguments::profile>},
    {"trace", "FILE.json", "write the steps' times for Perfetto or chrome://tracing",
     SetPath<&Arguments::trace>},
    {"tolerance", "T", "by default 1e-4, 1e-9 in double precision, 1e-2 in half, 0 for integers",
     [](std::string_view value, Arguments& a) {
       return ParseAmount(value, a.tolerance.emplace());
     }},
    {"plan", "", "also list the fused regions, their bytes, and why each edge did not fuse",
     TurnOn<&Arguments::plan>},
    {"dot", "", "print the graph for Graphviz: phasor show MODEL --dot | dot -Tsvg >model.svg",
     TurnOn<&Arguments::dot>},
};

struct Command {
  std::string_view name;
  size_t num_paths;
  std::string_view synopsis;
  std::string_view summary;
  std::string_view details;
  std::string_view options;  // their names, separated by spaces
  absl::Status (*run)(const Arguments&);

  std::vector<const Option*> Options() const {
    std::vector<const Option*> allowed;
    for (const std::string_view word : absl::StrSplit(options, ' ', absl::SkipEmpty())) {
      allowed.push_back(std::find_if(std::begin(kOptions), std::end(kOptions),
                                     [&](const Option& option) { return option.name == word; }));
    }
    return allowed;
  }
};

constexpr Command kCommands[] = {
    {"run", 1, "MODEL --input NAME=FILE.npy ... --output-dir DIR",
     "Run a model and write its outputs.",
     "Each goes to DIR/NAME.npy, with '_' for each '/' and ':' in NAME.",
     "input fetch output-dir threads bfloat16", Run},
    {"bench", 1, "MODEL --input NAME=FILE.npy ...", "Time loading, planning and running a model.",
     "Times are in microseconds. The median is that of a prepared run into existing buffers.",
     "input fetch threads bfloat16 seconds json profile trace", Bench},
    {"check", 1, "MODEL --input NAME=FILE.npy ...",
     "Hold the planned run against the reference evaluator.",
     "It fails if an output differs by more than the tolerance times its largest magnitude.",
     "input fetch threads bfloat16 tolerance", Check},
    {"show", 1, "MODEL [--plan | --dot]", "List a model's inputs, outputs and ops.",
     "A plan is for the shapes of the given inputs, or else takes each unknown size as 1.",
     "plan dot input fetch threads bfloat16", Show},
    {"convert", 2, "IN OUT", "Save a model in Phasor's format.",
     "OUT is text if it ends in .pbtxt, and binary otherwise.", "", Convert},
};

void PrintHelp(std::FILE* out) {
  absl::FPrintF(out, "Usage:\n");
  for (const Command& command : kCommands) {
    absl::FPrintF(out, "  phasor %-7s %s\n      %s\n", command.name, command.synopsis,
                  command.summary);
  }
  absl::FPrintF(out,
                "\nA model is a Phasor (.pb, .pbtxt), ONNX or frozen TensorFlow file.\n"
                "'phasor COMMAND --help' lists a command's options.\n"
                "The exit status is 0, 1 for a failure, or 2 for wrong usage.\n");
}

void PrintHelp(const Command& command) {
  absl::PrintF("Usage: phasor %s %s\n\n%s\n%s\n\n", command.name, command.synopsis, command.summary,
               command.details);
  for (const Option* option : command.Options()) {
    absl::PrintF("  --%-20s %s\n", absl::StrCat(option->name, " ", option->value), option->help);
  }
}

bool AsksForHelp(std::string_view word) { return word == "--help" || word == "-h"; }

// `argv` starts with the command's name.
absl::StatusOr<Arguments> Parse(const Command& command, int argc, char** argv) {
  const std::vector<const Option*> allowed = command.Options();
  std::vector<option> table;
  for (const Option* option : allowed) {
    table.push_back({option->name, option->value.empty() ? no_argument : required_argument});
  }
  table.emplace_back();

  Arguments arguments;
  // "-" keeps paths in line with options, and ":" leaves the messages to us.
  for (int word = 1, index = 0, found = 0;
       (found = getopt_long(argc, argv, "-:", table.data(), &index)) != -1; word = optind) {
    if (found == 1) {
      arguments.paths.emplace_back(optarg);
    } else if (found != 0) {
      return absl::InvalidArgumentError(
          absl::StrCat(argv[word], found == ':' ? " needs a value" : " is not one of its options"));
    } else if (!allowed[index]->parse(optarg != nullptr ? optarg : "", arguments)) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "--%s takes %s, not '%s'", allowed[index]->name, allowed[index]->value, optarg));
    }
  }
  arguments.paths.insert(arguments.paths.end(), argv + optind, argv + argc);

  if (arguments.paths.size() > command.num_paths) {
    return absl::InvalidArgumentError(absl::StrCat("did not expect '",
                                                   arguments.paths[command.num_paths],
                                                   "'; an option takes one value each time"));
  }
  if (arguments.paths.size() < command.num_paths ||
      (command.run == Run && arguments.output_dir.empty())) {
    return absl::InvalidArgumentError(absl::StrCat("expected ", command.synopsis));
  }
  if (arguments.plan && arguments.dot) {
    return absl::InvalidArgumentError("--plan and --dot cannot share one output");
  }
  return arguments;
}

absl::Status Execute(const Command& command, const Arguments& arguments) try {
  // A limit on file sizes is then an error like a full disk, which leaves no partial file behind.
  std::signal(SIGXFSZ, SIG_IGN);
  absl::Status status = command.run(arguments);
  if (std::fflush(stdout) != 0) status.Update(absl::ErrnoToStatus(errno, "cannot print"));
  if (std::ferror(stdout) != 0) status.Update(absl::DataLossError("cannot print"));
  return status;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory");
}

int Main(int argc, char** argv) {
  const std::string_view name = argc > 1 ? argv[1] : "";
  if (AsksForHelp(name) || name == "help") {
    PrintHelp(stdout);
    return 0;
  }
  const Command* command = std::find_if(std::begin(kCommands), std::end(kCommands),
                                        [&](const Command& known) { return known.name == name; });
  if (command == std::end(kCommands)) {
    if (argc > 1) absl::FPrintF(stderr, "phasor: '%s' is not a command\n", Printable(name));
    PrintHelp(stderr);
    return kWrongUsage;
  }
  if (std::any_of(argv + 2, argv + argc, AsksForHelp)) {
    PrintHelp(*command);
    return 0;
  }
  const absl::StatusOr<Arguments> arguments = Parse(*command, argc - 1, argv + 1);
  if (!arguments.ok()) {
    absl::FPrintF(stderr, "phasor %1$s: %2$s\nSee 'phasor %1$s --help'.\n", name,
                  Printable(arguments.status().message()));
    return kWrongUsage;
  }
  const absl::Status status = Execute(*command, *arguments);
  if (status.ok()) return 0;
  // A list of unsupported nodes has a line for each.
  constexpr std::string_view kGap = "\n  ";
  std::vector<std::string> lines = absl::StrSplit(
      status.message(), absl::MaxSplits(kGap, absl::IsUnimplemented(status) ? -1 : 0));
  for (std::string& line : lines) line = Printable(line);
  absl::FPrintF(stderr, "phasor %s: %s\n", name, absl::StrJoin(lines, kGap));
  return kFailure;
}

}  // namespace
}  // namespace phasor::cli

int main(int argc, char** argv) { return phasor::cli::Main(argc, argv); }
