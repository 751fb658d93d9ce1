#include "phasor/proto/tensorflow/import.h"

#include <algorithm>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "phasor/graph/graph.h"
#include "phasor/graph/status_macros.h"
#include "phasor/ops/core_ops.h"
#include "phasor/ops/graph_ops.h"
#include "phasor/proto/reading.h"
#include "phasor/proto/tensorflow/call.h"
#include "phasor/proto/tensorflow/wiring.h"

namespace phasor::proto::tensorflow {
namespace {

using Table = absl::flat_hash_map<std::string_view, const Translation*>;

const Table& TheTable() {
  static const Table* const kTable = [] {
    auto* table = new Table();
    for (const auto family : {ArrayTranslations(), ControlTranslations(), NumericTranslations()}) {
      for (const Translation& row : family) {
        for (const std::string_view name : absl::StrSplit(row.names, ' ')) (*table)[name] = &row;
      }
    }
    return table;
  }();
  return *kTable;
}

bool Mentions(std::string_view attributes, std::string_view name) {
  for (const std::string_view entry : absl::StrSplit(attributes, ' ')) {
    if (entry.substr(0, entry.find('=')) == name) return true;
  }
  return false;
}

// The types and attributes of a node that its translation would not heed.
std::vector<std::string> Objections(const NodeDef& node, const Translation& translation) {
  // These count inputs, or only say how TensorFlow is to get the same values.
  constexpr std::string_view kHints = "N use_cudnn_on_gpu grad_a grad_b grad_x grad_y";
  std::vector<std::string> objections;
  for (const AttrEntry& entry : node.attr()) {
    const AttrValue& value = entry.value();
    if (entry.key().starts_with('_')) continue;
    if (value.has_type()) {
      // Lists and arrays pass through some ops. Those that cannot take them fail later.
      if (DTypeFor(value.type()) || value.type() == DT_VARIANT || value.type() == DT_RESOURCE) {
        continue;
      }
      objections.push_back(absl::StrCat("the type ", DataType_Name(value.type())));
    } else if (!entry.key().starts_with('T') && !Mentions(kHints, entry.key()) &&
               !Mentions(translation.attributes, entry.key())) {
      objections.push_back(absl::StrCat("the attribute ", Quoted(entry.key())));
    }
  }
  return objections;
}

// Our best guess, so that a result can be fed and what follows it built.
DType TypeOfOpaqueResult(const NodeDef& node, int index) {
  if (node.op() == "DecodeWav" && index == 1) return DType::kInt32;  // the sample rate
  for (const char* name : {"dtype", "out_type", "output_type", "output_types", "component_types",
                           "DstT", "Tout", "element_dtype", "type", "T"}) {
    const AttrValue* value = FindAttr(node, name);
    if (value == nullptr) continue;
    const int type = index < value->list().type_size() ? value->list().type(index) : value->type();
    return DTypeFor(type).value_or(DType::kFloat32);
  }
  return DType::kFloat32;
}

constexpr int64_t kBytesPerCost = 256;

// Each building of a node takes time and memory in proportion to this.
int64_t CostOf(const NodeDef& node) {
  size_t bytes = node.name().size() + node.op().size();
  for (const AttrEntry& entry : node.attr()) {
    const AttrValue& value = entry.value();
    bytes += 1 + entry.key().size() + value.s().size() + value.list().i_size() * sizeof(int64_t);
    // Raw bytes are shared, and lists are copied.
    if (value.has_tensor() && value.tensor().tensor_content().empty())
      bytes += value.ByteSizeLong();
  }
  return static_cast<int64_t>(1 + bytes / kBytesPerCost);
}

class Importer final : public Module {
 public:
  explicit Importer(std::shared_ptr<const GraphDef> file) : file_(std::move(file)) {
    int64_t cost = 0;
    for (const NodeDef& node : file_->node()) cost += CostOf(node);
    for (const FunctionDef& function : file_->library().function()) {
      functions_[function.signature().name()] = &function;
      for (const NodeDef& node : function.node_def()) cost += CostOf(node);
    }
    steps_left_ = kSpareSteps + kStepsPerCost * cost;
  }

  absl::StatusOr<Scope> Import();
  Values CallFunction(std::string_view name, const Scope& scope, const Values& arguments) override;
  int producer() const override { return file_->versions().producer(); }
  TensorSource& tensors() override { return tensors_; }

 private:
  class Region;

  // A function is built for each call and a loop's body a few times, so nesting multiplies the
  // work.
  static constexpr int64_t kStepsPerCost = 32;
  static constexpr int64_t kSpareSteps = 500'000;

  const std::shared_ptr<const GraphDef> file_;
  TensorSource tensors_{file_};
  absl::flat_hash_map<std::string_view, const FunctionDef*> functions_;
  std::unordered_map<std::string_view, Wiring> wired_functions_;
  int64_t steps_left_;
  int64_t num_effects_ = 0;  // steps so far that may fail a run
  int depth_ = 0;
};

// One building of the steps of one level: the graph itself, a function's body, a branch, or a
// loop's condition or body.
class Importer::Region {
 public:
  Region(Importer& importer, const Wiring& wiring, const Scope& scope, Region* outer = nullptr)
      : importer_(importer),
        wiring_(wiring),
        scope_(scope),
        outer_(outer),
        level_(outer == nullptr ? 0 : outer->level_ + 1),
        keeps_names_(importer.depth_ == 0) {
    if (++importer_.depth_ <= kMaxNesting) return;
    scope.UpdateStatus(absl::ResourceExhaustedError(
        absl::StrCat("functions and loops nest past the limit of ", kMaxNesting, " levels")));
  }
  ~Region() { --importer_.depth_; }

  void Bind(int step, const Value& value) { built_[step].results = {value}; }

  // Builds the steps of this level that `roots` need.
  void Build(std::vector<int> roots) {
    absl::flat_hash_set<int> seen;
    std::vector<int> pending;
    while (!roots.empty() && Spend()) {
      const int i = roots.back();
      roots.pop_back();
      const Step& step = wiring_.steps[i];
      if (step.level < level_ || built_.contains(i) || !seen.insert(i).second) continue;
      if (step.level == level_) pending.push_back(i);
      roots.insert(roots.end(), step.needs.begin(), step.needs.end());
    }
    std::sort(pending.begin(), pending.end(),
              [&](int a, int b) { return wiring_.steps[a].position < wiring_.steps[b].position; });
    for (const int i : pending) {
      if (!Spend(CostOf(*wiring_.steps[i].node))) return;
      BuildStep(i);
    }
  }

  // The values of `ports`, which also wait for the steps `effects`.
  Values Results(absl::Span<const Port> ports, const std::vector<int>& effects = {}) {
    std::vector<int> roots = effects;
    for (const Port port : ports) roots.push_back(port.step);
    Build(roots);
    Values values;
    for (const Port port : ports) values.push_back(Find(port));
    if (values.empty()) values = ops::Const(scope_, true);  // to carry the effects
    const Scope after = After(effects);
    for (Value& value : values) {
      if (after.control_inputs().empty() || !value.tensor.ok()) continue;
      value.tensor = ops::Identity(after, value.tensor);
    }
    return values;
  }

  const Values& ResultsOf(int step) { return built_[step].results; }

 private:
  struct Built {
    Values results;
    bool is_opaque = false;
    bool may_fail = false;  // itself or in what it needs, so that waiting for it means something
    absl::flat_hash_map<int, Output> lacking;  // further results, which are opaque
  };

  bool Spend(int64_t steps = 1) {
    importer_.steps_left_ -= steps;
    if (importer_.steps_left_ < 0) {
      scope_.UpdateStatus(
          absl::ResourceExhaustedError("its functions and loops expand to too many nodes"));
    }
    return scope_.ok();
  }

  // The region that has built the step, or null.
  Region* OwnerOf(int step) {
    Region* region = this;
    while (region != nullptr && !region->built_.contains(step)) region = region->outer_;
    return region;
  }

  Value Find(Port port) {
    Region* owner = OwnerOf(port.step);
    const NodeDef* node = wiring_.steps[port.step].node;
    if (owner == nullptr || (node == nullptr && port.index > 0)) {
      return Refuse(scope_, "it uses a value outside its branch or loop");
    }
    Built& built = owner->built_[port.step];
    if (port.index < std::ssize(built.results)) return built.results[port.index];
    Output& lacking = built.lacking[port.index];
    if (!lacking.ok()) {
      lacking = ops::Opaque(
          owner->scope_.WithOpName(absl::StrCat(node->name(), ":", port.index)), {},
          {TypeOfOpaqueResult(*node, port.index)},
          built.is_opaque ? "" : absl::StrCat("this result of ", node->op(), " is not supported"));
    }
    return lacking;
  }

  bool MayFail(int step) {
    Region* owner = OwnerOf(step);
    return owner != nullptr && owner->built_[step].may_fail;
  }

  // A scope whose ops wait for those of these steps that may fail. The rest only fix an order.
  Scope After(const std::vector<int>& steps) {
    std::vector<Operation> operations;
    for (const int step : steps) {
      if (!MayFail(step)) continue;
      const Output first = Find({step}).tensor;
      if (first.ok()) operations.emplace_back(first);
    }
    return operations.empty() ? scope_ : scope_.WithControlDependencies(operations);
  }

  void BuildStep(int i) {
    const Step& step = wiring_.steps[i];
    const NodeDef& node = *step.node;
    const int64_t effects_before = importer_.num_effects_;
    const Scope after = After(step.controls);
    const Scope named = after.WithOpName(node.name());

    Built built;
    built.results = Translate(i, after);
    if (built.results.empty()) Refuse(scope_, "it has no results");
    if (!scope_.ok()) {
      const absl::Status status = scope_.graph()->TakeStatus();
      if (absl::IsDataLoss(status) || absl::IsResourceExhausted(status)) {
        return scope_.UpdateStatus(Within(Quoted(node.name()), status));
      }
      built = {.results = Opaque(step, named, status.message()), .is_opaque = true};
    }
    // Each further result is a node, with a name of its own.
    if (!Spend((std::ssize(built.results) - 1) * (1 + std::ssize(node.name()) / kBytesPerCost)))
      return;
    for (int index = 0; index < std::ssize(built.results); ++index) {
      Output& tensor = built.results[index].tensor;
      const std::string name = index == 0 ? node.name() : absl::StrCat(node.name(), ":", index);
      const bool must_name = keeps_names_ && !built.results[index].is_reserved();
      if (tensor.ok() && tensor.name() != name && (must_name || !after.control_inputs().empty())) {
        tensor = ops::Identity(after.WithOpName(name), tensor);
      }
    }
    if (node.op() == "Assert" || node.op() == "EnsureShape" ||
        node.op().starts_with("CheckNumerics")) {
      ++importer_.num_effects_;
    }
    built.may_fail = importer_.num_effects_ != effects_before ||
                     std::any_of(step.needs.begin(), step.needs.end(),
                                 [&](int needed) { return MayFail(needed); });
    built_[i] = std::move(built);
  }

  Output Opaque(const Step& step, const Scope& named, std::string_view reason) {
    OutputList inputs;
    for (const Port port : step.inputs) {
      const Output input = OwnerOf(port.step) == nullptr ? Output() : Find({port.step}).tensor;
      if (input.ok()) inputs.push_back(input);
    }
    // Assertions have constant strings, which are no loss. Any other user of one is reported.
    const bool is_constant = step.node->op() == "Const";
    const AttrValue* dtype = FindAttr(*step.node, "dtype");
    const bool is_quiet = is_constant && dtype != nullptr && dtype->type() == DT_STRING;
    importer_.num_effects_ += is_constant ? 0 : 1;
    return ops::Opaque(named, inputs, {TypeOfOpaqueResult(*step.node, 0)},
                       is_quiet ? "" : absl::StrCat(step.node->op(), ": ", reason));
  }

  Values Translate(int i, const Scope& after) {
    const Step& step = wiring_.steps[i];
    const NodeDef& node = *step.node;
    const Scope inner = StepsScope(after, node.name());
    if (step.role == Role::kForward) return {Find(step.inputs[0]), Find(step.inputs[0])};
    if (step.role == Role::kJoin) return Join(step, inner);
    if (step.role == Role::kLoopResult) return LoopResult(step, inner);

    const auto row = TheTable().find(node.op());
    if (row == TheTable().end()) return Refuse(scope_, "the op is not supported");
    if (const std::vector<std::string> lacks = Objections(node, *row->second); !lacks.empty()) {
      return Refuse(scope_, absl::StrCat(absl::StrJoin(lacks, " and "),
                                         lacks.size() == 1 ? " is" : " are", " not supported"));
    }
    Values inputs;
    std::vector<const NodeDef*> producers;
    for (const Port port : step.inputs) {
      inputs.push_back(Find(port));
      producers.push_back(wiring_.steps[port.step].node);
    }
    const Call call{
        node, *row->second, importer_, inputs, producers, inner, after.WithOpName(node.name())};
    return row->second->translate ? row->second->translate(call) : call.Build(call.tensors());
  }

  Values Join(const Step& step, const Scope& scope) {
    const auto side = [&](const Scope& body, int taken) {
      return Region(importer_, wiring_, body, this).Results({step.inputs[taken]});
    };
    return BuildIf(
        scope, Dense(scope, Find(step.condition)), {},
        [&](const Scope& body, const Values&) { return side(body, 1); },
        [&](const Scope& body, const Values&) { return side(body, 0); });
  }

  Values LoopResult(const Step& step, const Scope& scope) {
    const Frame& frame = wiring_.frames[step.frame];
    const auto [loop, is_new] = loops_.try_emplace(step.frame);
    if (is_new) {
      std::vector<Port> first;
      std::vector<Port> next;
      for (const int variable : frame.variables) {
        first.push_back(wiring_.steps[variable].inputs[0]);
        next.push_back(wiring_.steps[variable].inputs[1]);
      }
      const auto within = [&](const Scope& where, const Values& variables,
                              absl::Span<const Port> wanted) {
        Region region(importer_, wiring_, where, this);
        for (size_t i = 0; i < variables.size(); ++i) region.Bind(frame.variables[i], variables[i]);
        return region.Results(wanted);
      };
      const int64_t effects_before = importer_.num_effects_;
      loop->second.results = BuildWhile(
          scope, within(scope, {}, first),
          [&](const Scope& where, const Values& now) {
            return within(where, now, {frame.condition});
          },
          [&](const Scope& where, const Values& now) { return within(where, now, next); });
      loop->second.may_fail = importer_.num_effects_ != effects_before;
    }
    importer_.num_effects_ += loop->second.may_fail ? 1 : 0;
    if (loop->second.results.empty()) return {};
    return {loop->second.results[step.variable]};
  }

  Importer& importer_;
  const Wiring& wiring_;
  const Scope scope_;
  Region* const outer_;
  const int level_;
  const bool keeps_names_;
  std::unordered_map<int, Built> built_;
  std::unordered_map<int, Built> loops_;  // by frame
};

Values Importer::CallFunction(std::string_view name, const Scope& scope, const Values& arguments) {
  const auto function = functions_.find(name);
  if (function == functions_.end()) {
    scope.UpdateStatus(Invalid("the file has no function named ", Quoted(name)));
    return {};
  }
  if (!wired_functions_.contains(name)) {
    absl::StatusOr<Wiring> wiring = WireFunction(*function->second);
    if (!wiring.ok()) {
      scope.UpdateStatus(Within(Quoted(name), absl::DataLossError(wiring.status().message())));
      return {};
    }
    wired_functions_[function->first] = *std::move(wiring);
  }
  const Wiring& wiring = wired_functions_[name];
  if (std::ssize(arguments) != wiring.num_arguments) {
    scope.UpdateStatus(Invalid(Quoted(name), " takes ", wiring.num_arguments, " arguments"));
    return {};
  }
  Region region(*this, wiring, scope);
  for (int i = 0; i < wiring.num_arguments; ++i) region.Bind(i, arguments[i]);
  return region.Results(wiring.results, wiring.effects);
}

absl::StatusOr<Scope> Importer::Import() {
  if (file_->node_size() == 0) return Invalid("it is a TensorFlow graph with no nodes");
  PHASOR_ASSIGN_OR_RETURN(const Wiring wiring, WireGraph(*file_));
  Scope root = Scope::NewRootScope();
  std::vector<bool> used(wiring.steps.size());
  for (const Step& step : wiring.steps) {
    for (const Port input : step.inputs) used[input.step] = true;
    for (const int control : step.controls) used[control] = true;
  }
  std::vector<int> wanted;
  for (int i = 0; i < std::ssize(used); ++i) {
    // Freezing adds dozens of these Placeholders, which are not inputs of the model.
    const bool is_debris = wiring.steps[i].node->name().starts_with("unused_control_flow_input");
    if (used[i] || !is_debris) wanted.push_back(i);
  }
  Region region(*this, wiring, root);
  region.Build(wanted);
  PHASOR_RETURN_IF_ERROR(root.status());

  std::vector<Endpoint> outputs;
  for (const int i : wanted) {
    const Step& step = wiring.steps[i];
    // Such nodes are often left over, and are not what anyone wants from a run.
    if (used[i] || step.level > 0 ||
        Mentions("Const Placeholder PlaceholderV2 NoOp Assert", step.node->op())) {
      continue;
    }
    for (const Value& value : region.ResultsOf(i)) {
      if (!value.is_reserved()) outputs.push_back(value.tensor.endpoint());
    }
  }
  root.graph()->DeclareOutputs(std::move(outputs));
  return root;
}

// `source` is bytes or a file.
template <typename Source>
absl::StatusOr<Scope> ImportFrom(const Source& source) {
  PHASOR_ASSIGN_OR_RETURN(auto file, NewMessage<GraphDef>([&](GraphDef& message) {
                            return ParseBinary(source, message);
                          }));
  return Importer(std::move(file)).Import();
}

}  // namespace

absl::StatusOr<Scope> ImportBinary(std::string_view bytes) { return ImportFrom(bytes); }

absl::StatusOr<Scope> ImportBinary(const InputFile& file) { return ImportFrom(file); }

absl::StatusOr<Scope> ImportText(std::string_view text) {
  PHASOR_ASSIGN_OR_RETURN(
      auto file, NewMessage<GraphDef>([&](GraphDef& message) { return ParseText(text, message); }));
  return Importer(std::move(file)).Import();
}

std::vector<std::string_view> SupportedOps() {
  std::vector<std::string_view> names;
  for (const auto& [name, translation] : TheTable()) names.push_back(name);
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace phasor::proto::tensorflow
