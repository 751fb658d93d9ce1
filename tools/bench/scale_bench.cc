// Shows that time and memory grow linearly with a graph, whatever its form.
//
//   scale_bench [NODES [FORM...]]
//
// Each form is built with a tenth of NODES and then with all of them, a million by default, each
// time in a new process. Times are of the CPU and, like the peak memory, are for one node. So the
// two rows of a form should be alike.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "phasor/graph/status_macros.h"
#include "phasor/phasor.h"

namespace phasor {
namespace {

constexpr int64_t kLength = 4;

// Each form makes about `n` nodes from `x`, a list of kLength floats, and gives what to fetch.
struct Form {
  std::string_view name;
  OutputList (*build)(const Scope& s, Output x, int n);
};

// Values that cannot be merged, at two nodes each.
OutputList Distinct(const Output& x, int count) {
  OutputList values;
  for (int i = 0; i < count; ++i) values.push_back(x + i);
  return values;
}

// Seven nodes.
Output Toggle(const Scope& s, const Output& x) {
  return ops::If(
      s, ops::Less(s, x, 0), [&](const Scope& t) -> OutputList { return {ops::Abs(t, x)}; },
      [&](const Scope& t) -> OutputList { return {ops::Neg(t, x)}; });
}
constexpr int kNodesInToggle = 7;

OutputList Chain(const Scope& /*s*/, Output x, int n) {
  for (int i = 0; i < n / 2; ++i) x = x + 1;
  return {x};
}

OutputList SameNames(const Scope& s, Output x, int n) {
  for (int i = 0; i < n; ++i) x = ops::Neg(s.WithOpName(i % 2 == 0 ? "y" : "y_1"), x);
  return {x};
}

// No two neighbours join in one stage.
OutputList Stages(const Scope& s, Output x, int n) {
  const Output axis = ops::Const(s, 0);
  for (int i = 0; i < n / 2; ++i) x = ops::Tanh(s, ops::Cumsum(s, x, axis));
  return {x};
}

OutputList Fetches(const Scope& /*s*/, Output x, int n) { return Distinct(x, n / 2); }

OutputList Feeds(const Scope& s, Output x, int n) {
  OutputList terms = {x};
  for (int i = 0; i < n; ++i) terms.push_back(ops::Placeholder(s, x.dtype(), x.shape()));
  return {ops::AddN(s, terms)};
}

OutputList Concatenation(const Scope& s, Output x, int n) {
  return {ops::Concat(s, Distinct(x, n / 2), 0)};
}

OutputList Parts(const Scope& s, Output x, int n) {
  constexpr int kMostParts = 1 << 16;  // of one Split
  OutputList parts;
  for (int left = n; left > 0; left -= kMostParts) {
    const int count = std::min(left, kMostParts);
    for (const Output& part : ops::Split(s, 0, ops::Tile(s, x + left, {count}), count).outputs()) {
      parts.push_back(ops::Neg(s, part));
    }
  }
  return {ops::Stack(s, parts)};
}

OutputList Assertions(const Scope& s, Output x, int n) {
  std::vector<Operation> checks;
  for (int i = 0; i < n / 3; ++i) checks.push_back(ops::Assert(s, ops::Less(s, x, i + 2), "large"));
  return {ops::Identity(s.WithControlDependencies(checks), x)};
}

OutputList Spectra(const Scope& s, Output x, int n) {
  OutputList spectra;
  const Output shared = ops::FFT(s, x);
  for (const Output& value : Distinct(shared, n / 4)) {
    spectra.push_back(ops::IFFT(s, ops::FFT(s, value)));
  }
  return {ops::Stack(s, spectra)};
}

OutputList WideLoop(const Scope& s, Output x, int n) {
  const auto body = [](const Scope& t, const Output& /*trip*/, const OutputList& last) {
    ops::Trip trip;
    for (const Output& value : last) trip.carried.push_back(ops::Neg(t, value));
    return trip;
  };
  return ops::Loop(s, 2, Distinct(x, n / 4), body).outputs();
}

OutputList WideCustom(const Scope& s, Output x, int n) {
  return ops::Custom(s, "Copy", Distinct(x, n / 2), std::vector<DType>(n / 2, x.dtype())).outputs();
}

// Each If ends a phase.
OutputList Phases(const Scope& s, Output x, int n) {
  x = ops::Sum(s, x);
  for (int i = 0; i < n / kNodesInToggle; ++i) x = Toggle(s, x);
  return {x};
}

OutputList IfsInLoop(const Scope& s, Output x, int n) {
  const auto body = [n](const Scope& t, const Output& /*trip*/, OutputList last) {
    for (int i = 0; i < n / kNodesInToggle; ++i) last[0] = Toggle(t, last[0]);
    return ops::Trip{last};
  };
  return {ops::Loop(s, 2, {ops::Sum(s, x)}, body)};
}

// Each shape hangs on the end of a longer chain of constants.
OutputList Shapes(const Scope& s, Output x, int n) {
  Output size = ops::Const(s, {kLength});
  for (int i = 0; i < n / 3; ++i) {
    size = ops::Neg(s, size);
    x = ops::Reshape(s, x, ops::Abs(s, size));
  }
  return {x};
}

constexpr Form kForms[] = {
    {"chain", Chain},
    {"same_names", SameNames},
    {"stages", Stages},
    {"fetches", Fetches},
    {"feeds", Feeds},
    {"concat", Concatenation},
    {"split", Parts},
    {"assertions", Assertions},
    {"spectra", Spectra},
    {"wide_loop", WideLoop},
    {"wide_custom", WideCustom},
    {"phases", Phases},
    {"ifs_in_loop", IfsInLoop},
    {"shapes", Shapes},
};

SessionOptions Options() {
  const auto shapes = [](absl::Span<const Dims> in) { return std::vector(in.begin(), in.end()); };
  const auto copy = [](absl::Span<const Tensor> in, absl::Span<Tensor> out) {
    for (size_t i = 0; i < in.size(); ++i) {
      std::copy_n(in[i].data(), in[i].byte_size(), out[i].mutable_data());
    }
    return absl::OkStatus();
  };
  return {.num_threads = 1, .kernels = {{"Copy", {shapes, copy}}}};
}

absl::Status Measure(const Form& form, int n, const std::string& file) {
  std::printf("%-12s %8d", std::string(form.name).c_str(), n);
  std::clock_t last = std::clock();
  const auto lap = [&] {
    const std::clock_t now = std::clock();
    std::printf(" %8.2f", 1e6 * static_cast<double>(now - last) / CLOCKS_PER_SEC / n);
    last = now;
  };
  {
    const Scope root = Scope::NewRootScope();
    const OutputList fetches =
        form.build(root, ops::Placeholder(root, DType::kFloat32, {kLength}), n);
    PHASOR_RETURN_IF_ERROR(root.status());
    lap();
    const Tensor input = Tensor::Of<float>({kLength}, std::vector<float>(kLength, 1));
    std::vector<Feed> feeds;
    for (const Output& port : root.inputs()) feeds.push_back({port, input});
    const Session session(root, Options());
    for (int run = 0; run < 2; ++run) {
      PHASOR_RETURN_IF_ERROR(session.Run(feeds, fetches).status());
      lap();
    }
    PHASOR_RETURN_IF_ERROR(SaveGraph(root, file, fetches));
    lap();
  }
  lap();
  const absl::StatusOr<Scope> loaded = LoadGraph(file);
  PHASOR_RETURN_IF_ERROR(loaded.status());
  lap();
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  std::printf(" %8.0f\n", 1024 * static_cast<double>(usage.ru_maxrss) / n);
  return absl::OkStatus();
}

bool MeasureApart(const Form& form, int n) {
  const char* folder = std::getenv("TMPDIR");
  const std::string file =
      absl::StrCat(folder ? folder : "/tmp", "/phasor_scale_", getpid(), ".pb");
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    const absl::Status status = Measure(form, n, file);
    if (!status.ok()) std::printf(" %s\n", status.ToString().c_str());
    std::exit(status.ok() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  unlink(file.c_str());
  return status == 0;
}

int Main(absl::Span<char* const> arguments) {
  constexpr int kFewestNodes = 100;
  int nodes = 1'000'000;
  bool ok = arguments.empty() || (absl::SimpleAtoi(arguments[0], &nodes) && nodes >= kFewestNodes);
  std::vector<Form> forms;
  for (size_t i = 1; ok && i < arguments.size(); ++i) {
    const auto* form = std::find_if(std::begin(kForms), std::end(kForms),
                                    [&](const Form& f) { return f.name == arguments[i]; });
    ok = form != std::end(kForms);
    if (ok) forms.push_back(*form);
  }
  if (!ok) {
    std::fprintf(stderr, "Usage: scale_bench [NODES [FORM...]], where the forms are");
    for (const Form& form : kForms) std::fprintf(stderr, " %s", std::string(form.name).c_str());
    std::fprintf(stderr, "\n");
    return 2;
  }
  if (forms.empty()) forms.assign(std::begin(kForms), std::end(kForms));
  std::printf("Microseconds and bytes for each node. 'plan' includes the first run.\n");
  std::printf("%-12s %8s", "form", "nodes");
  for (const char* column : {"build", "plan", "run", "save", "destroy", "load", "bytes"}) {
    std::printf(" %8s", column);
  }
  std::printf("\n");
  for (const Form& form : forms) {
    for (const int n : {nodes / 10, nodes}) ok &= MeasureApart(form, n);
  }
  return ok ? 0 : 1;
}

}  // namespace
}  // namespace phasor

int main(int argc, char** argv) { return phasor::Main(absl::MakeSpan(argv + 1, argv + argc)); }
