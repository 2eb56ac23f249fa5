#include <etlens/analysis/compare/calls/input_sets.h>
#include <etlens/analysis/compare/layers/layer_ranking.h>
#include <etlens/analysis/compare/outputs_alone.h>
#include <etlens/analysis/compare/reference/evaluated_model.h>
#include <etlens/analysis/compare/reference/output_tally.h>
#include <etlens/analysis/compare/thresholds.h>
#include <etlens/analysis/join/graph_layers.h>
#include <etlens/analysis/join/stand_ins.h>
#include <etlens/api/compare_files.h>
#include <etlens/api/load.h>
#include <etlens/core/progress.h>
#include <etlens/devices/device.h>
#include <etlens/runtime/inputs.h>
#include <etlens/runtime/module.h>

namespace etlens::comparing {
namespace {

using Values = std::vector<Value>;

class RunningProgram {
 public:
  // `index` is its place among the device's programs.
  RunningProgram(const Build& build, const CompareOptions& options, size_t index)
      : program_(*build.program),
        name_(program_.file_name),
        device_(options.device),
        index_(index) {
    if (device_ != nullptr) return;
    Program program = program_;
    RunOptions run_options = with_built_in_backends({.operators = options.operators});
    stand_ins_ = add_stand_ins(program, build.record, run_options);
    module_.emplace(std::move(program), std::move(run_options), build.weights);
  }

  void require_own_blobs() const {
    if (!stand_ins_.empty()) refuse_to_pass(stand_ins_, name_);
  }

  const std::string& name() const { return name_; }

  Values call(const std::string& method, const InputSet& set) {
    const Method& compiled = program_.method(method);
    Executable* executable = module_ ? &module_->method(method) : nullptr;
    Values inputs = set.inputs;
    in_file(set.name, format("`etlens show {}` lists the method's inputs", name_), [&] {
      check_input_count(compiled, inputs.size());
      for (size_t i = 0; i < inputs.size(); ++i) {
        const TensorSpec* spec = compiled.tensor(compiled.inputs[i]);
        // NumPy has no bfloat16.
        if (spec != nullptr && spec->dtype == DType::BFloat16)
          inputs[i] = conformed(inputs[i], *spec);
        check_input(compiled, i, inputs[i]);
      }
    });
    const auto run = [&] {
      return executable != nullptr ? executable->run(inputs)
                                   : device_->call(index_, method, inputs);
    };
    return in_file(name_, "", [&] { return at_place(set.name, run); });
  }

 private:
  const Program& program_;
  std::string name_;
  devices::Device* device_;
  size_t index_;
  std::string stand_ins_;
  std::optional<Module> module_;  // Without a device.
};

class OutputComparer {
 public:
  OutputComparer(const CompareSources& sources, const CompareOptions& options)
      : sources_(sources),
        options_(options),
        program_(*sources.subject.program),
        subject_(sources.subject, options, 0) {
    if (sources.reference) old_.emplace(*sources.reference, options, 1);
    if (sources.exported == nullptr) return;
    float_model_ = functionalized(*sources.exported, *options.operators);
    model_.emplace(*float_model_, options);
  }

  Comparison run() && {
    const std::vector<InputSet> stored =
        sources_.inputs.empty() ? stored_sets() : std::vector<InputSet>();
    const std::vector<InputSet>& sets = sources_.inputs.empty() ? stored : sources_.inputs;
    {
      Phase phase("comparing outputs", sets.size());
      for (const InputSet& set : sets) {
        compare_one(set.is_unread ? read_input_set(set.name, set.method) : set);
        phase.advance();
      }
    }
    if (result_.calls.empty()) {
      throw Error(format("no --call is of {}", options_.method), "Leave out --method");
    }
    result_.agreement = tally_.agreement();
    result_.budget = options_.budget;
    if (!result_.budget.is_set() && old_) result_.budget.min_snr_db = kFloat32Db;
    if (result_.passed()) subject_.require_own_blobs();
    if (result_.passed() && old_) old_->require_own_blobs();
    for (ComparedOutput& output : result_.outputs) output.passed = result_.passed();
    if (float_model_ && options_.ranks_layers) rank();
    result_.verdict = verdict_of(result_);
    return std::move(result_);
  }

 private:
  std::string default_method() const {
    if (!options_.method.empty()) return options_.method;
    return program_.methods.size() == 1 ? program_.methods[0].name : "forward";
  }

  const Record::MethodEntry* recorded(const std::string& method) const {
    const Record* record = sources_.subject.record;
    return record != nullptr ? record->find_method(method) : nullptr;
  }

  std::vector<InputSet> stored_sets() {
    const std::string method = program_.method(default_method()).name;
    std::vector<InputSet> sets;
    if (const Record::MethodEntry* entry = recorded(method)) {
      const Record& record = *sources_.subject.record;
      sets = stored_input_sets(sources_, record, *entry, *record.shared_graph(entry->graph_name),
                               record.reference_outputs(method), result_.notes);
    } else if (sources_.bundle != nullptr) {
      sets = test_cases_of(*sources_.bundle, method);
    } else if (float_model_ && float_model_->sample_inputs) {
      sets = {{float_model_->file_name, *float_model_->sample_inputs}};
    }
    if (sets.empty()) {
      throw Error("there are no inputs to run it on",
                  "Pass --inputs DIR, with a folder for each call, as in DIR/0/input_0.npy",
                  program_.file_name);
    }
    result_.notes.emplace_back(
        "The outputs are those for the files' own example inputs, which may be unlike real ones. "
        "Pass real ones with --inputs.");
    return sets;
  }

  void compare_one(InputSet set) {
    const std::string method = set.method.empty() ? default_method() : set.method;
    if (!old_ && !model_ && set.expected_outputs.empty()) take_record_as_reference(method, set);
    const bool is_left_out = !options_.method.empty() && method != options_.method;
    if (model_ && !is_left_out) set = suited_to_model(method, set);
    const Values actual = subject_.call(method, set);
    Values expected = old_ ? old_->call(method, set) : set.expected_outputs;
    if (is_left_out) return;  // It was run for the state that it leaves.
    const bool uses_model = float_model_ || (!old_ && expected.empty());
    if (uses_model) expected = model_.value().call(set.inputs);
    const std::string reference = old_         ? old_->name()
                                  : uses_model ? model_->model().file_name
                                               : set.name;
    // A file of expected outputs may start with the inputs that the call changes, and lack a None.
    if (!old_ && !uses_model) {
      expected.erase(expected.begin(),
                     expected.end() - std::min(std::ssize(expected), std::ssize(actual)));
      while (expected.size() < actual.size() &&
             std::holds_alternative<None>(actual[expected.size()])) {
        expected.emplace_back();
      }
    }
    if (expected.size() != actual.size()) {
      throw Error(format("it gives {}, but {} has {}", counted(actual.size(), "output"), reference,
                         expected.size()),
                  "Compare two forms of one model", program_.file_name);
    }
    tally_.add(method, old_ || uses_model ? reference : std::string(kExpectedOutputs), expected,
               actual);
    add_rows(reference, expected, actual);
    result_.calls.push_back({method, set.name});
    if (float_model_) ranking_calls_.add(set.inputs, expected, actual);
  }

  // A quantized record has the program's own error, so the two would always agree.
  void take_record_as_reference(const std::string& method, const InputSet& set) {
    if (const Record::MethodEntry* entry = recorded(method)) {
      Model model = sources_.subject.record->model(*entry);
      model.file_name = sources_.subject.record->file_name();
      if (!GraphLayers(model.exported).is_quantized()) {
        model_.emplace(std::move(model), options_);
        return;
      }
    }
    throw Error(
        format("there is nothing to hold its outputs for {} against", set.name),
        "Pass the float model's .pt2 or another .pte, or save expected_<i>.npy beside the inputs",
        program_.file_name);
  }

  InputSet suited_to_model(const std::string& method, const InputSet& set) {
    const Model& model = model_.value().model();
    if (model_method_.empty()) model_method_ = method;
    if (method != model_method_) {
      throw Error(format("it cannot be the reference for both {} and {}", model_method_, method),
                  "Choose one with --method", model.file_name);
    }
    SuitedSet suited = suit_to(model.exported, set);
    if (!suited.set) {
      throw Error(suited.problem, format("Pass inputs that {} takes", model.file_name), set.name);
    }
    return std::move(*suited.set);
  }

  void add_rows(const std::string& reference, const Values& expected, const Values& actual) {
    for (size_t i = 0; i < actual.size(); ++i) {
      const std::optional<Tensor> wanted = as_tensor(expected[i]);
      const std::optional<Tensor> given = as_tensor(actual[i]);
      if (!wanted || !given) continue;
      ComparedOutput& row =
          result_.outputs.emplace_back(ComparedOutput{result_.calls.size(), i, reference});
      if (wanted->sizes == given->sizes) row.deviation = deviation_between(*wanted, *given);
    }
  }

  void rank() {
    if (const Record::MethodEntry* entry = recorded(model_method_)) {
      rank_layers(*sources_.subject.record, *entry, float_model_.value(), ranking_calls_,
                  *options_.operators, result_);
    } else if (!result_.passed()) {
      result_.notes.emplace_back("Pass the program's ETRecord too, to see which layers lose most.");
    }
  }

  const CompareSources& sources_;
  const CompareOptions& options_;
  const Program& program_;
  RunningProgram subject_;
  std::optional<RunningProgram> old_;
  std::optional<Model> float_model_;   // In its initial state.
  std::optional<RunningModel> model_;  // The float model, or the record's graph.
  std::string model_method_;
  OutputTally tally_;
  NoisiestCalls ranking_calls_;
  Comparison result_;
};

}  // namespace

Comparison compare_outputs_alone(const CompareSources& sources, const CompareOptions& options) {
  return OutputComparer(sources, options).run();
}

}  // namespace etlens::comparing
