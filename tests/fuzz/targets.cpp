#include "fuzz/targets.h"

#include <cstdlib>

#include <etlens/analysis/overview/overview_of_files.h>
#include <etlens/api/load.h>
#include <etlens/api/models.h>
#include <etlens/compiler/compile.h>
#include <etlens/delegates/registry.h>
#include <etlens/formats/bpte/bpte.h>
#include <etlens/formats/buffer_csv/buffer_csv.h>
#include <etlens/formats/etdump/etdump_reader.h>
#include <etlens/formats/graph_json/graph_json.h>
#include <etlens/formats/npy/npy.h>
#include <etlens/formats/pickle/torch_pickle.h>
#include <etlens/formats/ptd/ptd.h>
#include <etlens/formats/pte/pte_reader.h>
#include <etlens/formats/pte/pte_writer.h>
#include <etlens/formats/regions.h>
#include <etlens/graph/symbolic.h>
#include <etlens/planner/validator.h>
#include <etlens/runtime/random_inputs.h>
#include <etlens/views/contents_view.h>
#include <etlens/views/diagnosis_view.h>
#include <etlens/views/export/export.h>
#include <etlens/views/graph_view.h>
#include <etlens/views/inspection_view.h>
#include <etlens/views/program_view.h>
#include <etlens/views/report/report.h>

#include "fuzz/seeds.h"

namespace etlens::fuzz {
namespace {

// A large tensor finds nothing that a small one does not, and takes seconds.
char block_limit[] = "ETLENS_MAX_BLOCK_BYTES=1048576";
const int kBlocksAreLimited = putenv(block_limit);

void touch(const Value& value) {
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor != nullptr && tensor->has_data()) tensor->clone();
}

void ignore_region(const Region& /*region*/) {}

void run_methods(const Program& program, Mode mode) {
  Module module(program, with_built_in_backends({.mode = mode, .threads = 1, .max_steps = 500}));
  for (const Method& method : module.program().methods) {
    module.method(method.name).run(random_inputs(method, 0));
  }
}

void view_files(const CompareFiles::Request& request) {
  const CompareFiles files(request, CompareFiles::Needs::Anything);
  const Overview overview = overview_of_files(files);
  report_data(overview);
  diagnosis_text(overview, {});
  // Each export refuses to do without what it draws.
  if (files.sources().subject.trace != nullptr) perfetto_trace(overview);
  if (files.sources().subject.program == nullptr) return;
  dot_graph(overview);
  model_explorer_graphs(overview);
}

void fuzz_zip(const File& file) {
  const ZipReader zip(file.bytes);
  for (const auto& entry : zip.entries()) zip.read(entry.first);
  if (kind_of(file) == FileKind::Record) {
    const Record record(file);
    record_text(record, "", {});
    for (const auto& method : record.methods()) record.reference_outputs(method.name);
  }
  for (const Model& model : read_models(file)) {
    for (const auto& weight : model.weights) touch(weight.second);
  }
}

void fuzz_pickle(const File& file) {
  const TorchPickle pickle(file.bytes);
  for (const Value& leaf : leaves_of(pickle.root())) touch(leaf);
  if (std::holds_alternative<PickleObject::Dict>(pickle.root().content)) pickle.tensors();
}

Model with_zero_weights(ExportedGraph exported) {
  Model model{.exported = std::move(exported)};
  const Graph& graph = model.exported.graph;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const std::string& target = model.exported.input_roles[i].target;
    if (target.empty()) continue;
    const auto* input = graph.inputs[i].get_if<ValueName>();
    const TensorType* type = input != nullptr ? graph.type_of(input->name) : nullptr;
    require(type != nullptr, "a weight has no type");
    Dims sizes;
    for (const SymbolicSize& size : type->sizes) sizes.push_back(size.value.value_or(0));
    model.weights.emplace(target, Tensor::zeros(type->dtype, sizes));
  }
  return model;
}

void fuzz_graph(const File& file) {
  const std::string_view text = file.bytes.text();
  const bool is_from_pt2 = text.find("torch_version") != std::string_view::npos;
  ExportedGraph exported =
      read_graph_json(text, is_from_pt2 ? GraphDialect::PyTorch : GraphDialect::ExecuTorch);
  graph_text(exported, {});
  compile_and_run(with_zero_weights(std::move(exported)));
}

void fuzz_expression(const File& file) {
  const SizeExpression size = read_size_expression(file.bytes.text(), [](std::string_view name) {
    const Interval bounded{0, static_cast<double>(name.size())};
    return SizeExpression::symbol(std::string(name), name.starts_with('s') ? bounded : Interval());
  });
  size.upper_bound([](const SizeExpression::Atom& symbol) { return symbol.range; });
}

void fuzz_etdump(const File& file) {
  const Trace trace = read_etdump(file);
  trace_text(trace, {});
  const Inspection inspection = inspect(trace, nullptr, nullptr);
  profile_text(inspection, {}, {});
  inspection_json(inspection, {});
  view_files({.files = {file}});
}

void fuzz_pte(const File& file) {
  visit_pte_regions(file.bytes, ignore_region);
  program_text(shown_program(load_program(file)), /*with_memory=*/true, {});
  view_files({.files = {file}});
}

void fuzz_ptd(const File& file) {
  const NamedData weights = read_ptd(file);
  weights_text(weights, {});
  visit_ptd_regions(file.bytes, ignore_region);
  for (const auto& entry : weights.entries) Bytes::copy_of(entry.second.bytes.text());
}

void fuzz_bpte(const File& file) {
  const Bundle bundle = read_bpte(file);
  test_cases_text(bundle, {});
  visit_bpte_regions(file.bytes, ignore_region);
  Module module(read_pte(bundle.program), with_built_in_backends({.threads = 1, .max_steps = 500}));
  for (const TestSuite& suite : bundle.suites) {
    for (const TestCase& test_case : suite.cases) {
      for (const Value& value : test_case.expected_outputs) touch(value);
      module.method(suite.method).run(test_case.inputs);
    }
  }
}

void fuzz_blobs(const File& file) {
  const Program program = load_program(file);
  for (const Method& method : program.methods) {
    for (const Delegate& delegate : method.delegates) format_of(delegate.backend).read(delegate);
  }
  run_methods(program, Mode::Tuned);
}

void fuzz_closed_blob(const File& file) {
  for (const auto& each : delegate_formats()) {
    if (!each->has_layers())
      each->output_count({.blob = file.bytes});  // It reads, and never throws.
  }
}

void fuzz_npy(const File& file) { touch(read_npy(file)); }

void fuzz_csv(const File& file) {
  std::vector<planner::Buffer> buffers;
  for (const BufferRow& row : read_buffer_csv(file).rows) {
    buffers.push_back({row.lower, row.upper, row.size, row.alignment});
  }
  const planner::Plan plan = planner::plan(buffers, {.steps = 10'000, .threads = 1});
  if (const auto flaw = planner::find_flaw(buffers, plan)) throw std::logic_error(*flaw);
}

void fuzz_run(const File& file) {
  const Program program = read_pte(file);
  run_methods(program, Mode::Tuned);
  run_methods(program, Mode::Faithful);
}

// Damage to one file meets the others' view of the same model.
void fuzz_build(const File& file) {
  std::vector<FileSource> parts;
  for (std::string_view rest = file.bytes.text(); !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find(kNextFile));
    parts.emplace_back(File{format("file {}", parts.size()), Bytes::copy_of(part)});
    rest.remove_prefix(std::min(rest.size(), part.size() + kNextFile.size()));
  }
  require(parts.size() == 4, "a build has four files");
  view_files({.files = {parts.begin(), parts.end() - 1}, .values = {parts.back()}});
}

}  // namespace

void compile_and_run(Model model) {
  const compiler::Compiled compiled =
      compiler::compile({std::move(model)}, {.plans_quickly = true});
  run_methods(load_program({"compiled", pte_bytes(compiled.program)}), Mode::Tuned);
}

bool Target::accepts(std::string_view input) const {
  // Of just the right size, so that a sanitizer sees a read past its end.
  const auto copy = std::make_shared<std::vector<char>>(input.begin(), input.end());
  try {
    read({"input", Bytes(copy->data(), copy->size(), copy)});
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::span<const Target> targets() {
  static const Target kTargets[] = {
      {"zip", Shape::Offsets, fuzz_zip, zip_seeds},
      {"pickle", Shape::Stream, fuzz_pickle, pickle_seeds},
      {"graph", Shape::Words, fuzz_graph, graph_seeds},
      {"expression", Shape::Stream, fuzz_expression, expression_seeds},
      {"etdump", Shape::Offsets, fuzz_etdump, [] { return files_ending_in(".etdp"); }},
      {"pte", Shape::Offsets, fuzz_pte, [] { return files_ending_in(".pte"); }},
      {"ptd", Shape::Offsets, fuzz_ptd, [] { return files_ending_in(".ptd"); }},
      {"bpte", Shape::Offsets, fuzz_bpte, [] { return files_ending_in(".bpte"); }},
      {"xnnpack", Shape::Offsets, fuzz_blobs, [] { return blob_seeds("XnnpackBackend"); }},
      {"vulkan", Shape::Offsets, fuzz_blobs, [] { return blob_seeds("VulkanBackend"); }},
      {"tosa", Shape::Offsets, fuzz_blobs, [] { return blob_seeds("TOSABackend"); }},
      {"cpu_backend", Shape::Offsets, fuzz_blobs, [] { return blob_seeds("CpuBackend"); }},
      {"cortex_m", Shape::Offsets, fuzz_run, [] { return blob_seeds("cortex_m::"); }},
      {"closed_blob", Shape::Offsets, fuzz_closed_blob, closed_blob_seeds},
      {"npy", Shape::Stream, fuzz_npy, [] { return files_ending_in(".npy"); }},
      {"csv", Shape::Stream, fuzz_csv, table_seeds},
      {"run", Shape::Offsets, fuzz_run, [] { return files_ending_in(".pte"); }},
      {"build", Shape::Offsets, fuzz_build, build_seeds},
  };
  return kTargets;
}

}  // namespace etlens::fuzz
