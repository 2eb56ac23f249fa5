// Each analysis gives what its command prints: the JSON, and the text.
#include <etlens/analysis/compare/compare.h>
#include <etlens/analysis/compare/reduce/reduce.h>
#include <etlens/analysis/diff/diff.h>
#include <etlens/api/compare_files.h>
#include <etlens/core/optional.h>
#include <etlens/formats/bpte/bpte_writer.h>
#include <etlens/formats/pte/pte_patcher.h>
#include <etlens/views/comparison_view.h>
#include <etlens/views/diff_view.h>
#include <etlens/views/plan_view.h>
#include <etlens/views/program_view.h>
#include <etlens/views/size_view.h>
#include <etlens/views/verification_view.h>

#include "values.h"

namespace etlens::python {
namespace {

using namespace nb::literals;
using Sources = std::vector<FileSource>;

InputFiles program_files(const Sources& sources) {
  return {sources, {FileKind::Program, FileKind::Bundle, FileKind::Record, FileKind::Weights}};
}

std::string listing_of(const Sources& sources, bool with_memory) {
  const InputFiles files = program_files(sources);
  const std::optional<Record> record = files.record();
  return program_text(load_program(files.program_file()),
                      {.with_memory = with_memory, .record = pointer_to(record)}, {});
}

Printed verify_files(const Sources& sources, const std::string& method) {
  const Verification result = verify(program_files(sources), method);
  return {verification_json(result), verification_text(result, {})};
}

Printed size_files(const Sources& sources, const std::string& by, size_t top,
                   const std::string& method) {
  const SizeSummary summary = summarize_sizes(sources, {by, top, method});
  return {size_json(summary), size_text(summary, {})};
}

Printed plan_files(const Sources& sources, const std::string& output,
                   std::optional<uint64_t> capacity, std::optional<double> time_limit) {
  const InputFiles files = program_files(sources);
  const File file = files.program_file();
  const std::optional<Record> record = files.record();
  Program program = load_program(file);
  const std::vector<MethodPlan> methods =
      plan_memory(program, pointer_to(record), {.planner = {capacity, time_limit}});
  for (const MethodPlan& method : methods) {
    if (!capacity || method.total(&ArenaPlan::bytes) <= *capacity) continue;
    throw Error(format("{} needs {} bytes, and does not fit in {}", method.name,
                       method.total(&ArenaPlan::bytes), *capacity),
                "Leave out the capacity to see what fills the arena", file.name);
  }
  if (!output.empty()) {
    files.require_no_input_but_program_at(output);
    write_pte_with_plan(file, program, output);
  }
  return {plan_json(methods), plan_text(methods, {})};
}

// Each call has its method, its folder, its inputs, and the outputs that it should give.
CompareFiles::Request request_for(Sources sources, Sources values, const nb::list& calls) {
  CompareFiles::Request request{std::move(sources), std::move(values)};
  for (const nb::handle call : calls) {
    request.calls.push_back({nb::cast<std::string>(call[0]),
                             nb::cast<std::string>(call[1]),
                             {format("input set {}", request.calls.size()), values_from(call[2]),
                              values_from(call[3])}});
  }
  return request;
}

Printed compare_files(const CompareFiles::Request& request, const std::string& method,
                      std::optional<size_t> call, std::optional<double> rtol,
                      std::optional<double> atol, const std::string& reduced_path) {
  const CompareFiles files(request);
  if (!reduced_path.empty()) files.require_no_input_at(reduced_path);
  Comparison comparison = compare(files.sources(), {method, call, rtol, atol});
  if (!reduced_path.empty() && !comparison.divergences.empty()) {
    std::optional<Reduction> reduction;
    try {
      reduction = reduce(comparison, files.sources().subject);
    } catch (const Error& error) {
      comparison.notes.push_back(format("{} was not written: {}", reduced_path, error.what()));
    }
    if (reduction) write_bpte(reduction->bundle, reduced_path);
  }
  return {comparison_json(comparison), comparison_text(comparison, {}, {})};
}

// With its Markdown.
std::pair<Printed, std::string> diff_files(const Sources& old_files, const Sources& new_files,
                                           const std::string& method, std::optional<double> noise,
                                           const std::optional<std::string>& max_size,
                                           const std::optional<std::string>& max_arena,
                                           const std::optional<std::string>& max_latency) {
  const BuildDiff diff = diff_builds(
      old_files, new_files, {method, std::nullopt, noise, max_size, max_arena, max_latency});
  return {{diff_json(diff), diff_text(diff, {})}, diff_markdown(diff)};
}

}  // namespace

void bind_analyses(nb::module_& module) {
  module.def("listing", &listing_of, "sources"_a, "with_memory"_a, WithoutGil());
  module.def("verify", &verify_files, "sources"_a, "method"_a, WithoutGil());
  module.def("size", &size_files, "sources"_a, "by"_a, "top"_a, "method"_a, WithoutGil());
  module.def("plan", &plan_files, "sources"_a, "output"_a, "capacity"_a.none(),
             "time_limit"_a.none(), WithoutGil());

  // NOLINTNEXTLINE(bugprone-unused-raii)
  nb::class_<CompareFiles::Request>(module, "Request");
  module.def("request", &request_for, "sources"_a, "values"_a, "calls"_a);
  module.def("compare", &compare_files, "request"_a, "method"_a, "call"_a.none(), "rtol"_a.none(),
             "atol"_a.none(), "reduced_path"_a, WithoutGil());
  module.def("diff", &diff_files, "old"_a, "new"_a, "method"_a, "noise"_a.none(),
             "max_size"_a.none(), "max_arena"_a.none(), "max_latency"_a.none(), WithoutGil());
}

}  // namespace etlens::python
