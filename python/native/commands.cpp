// Each command takes its request, and most give what the command line would print.
#include <nanobind/stl/function.h>

#include <etlens/commands/result_views.h>
#include <etlens/formats/etrecord/etrecord_writer.h>
#include <etlens/formats/pte/pte_writer.h>
#include <etlens/views/comparison_view.h>
#include <etlens/views/diff_view.h>
#include <etlens/views/size_view.h>
#include <etlens/views/verification_view.h>

#include "printed.h"
#include "values.h"

namespace etlens::python {
namespace {

using namespace nb::literals;

std::pair<commands::Compilation, Printed> compile_and_print(
    const commands::CompileRequest& request) {
  commands::Compilation made;
  Printed printed = with_messages([&](const commands::Messages& messages) {
    made = commands::compile(request, messages);
    return Printed{compilation_json(made), compilation_text(made, {})};
  });
  return {std::move(made), std::move(printed)};
}

Printed print_run(const commands::RunRequest& request, const commands::Messages& messages) {
  commands::RunReport report = commands::run(request, messages);
  Printed printed{run_json(report), run_text(report, {})};
  for (commands::CallReport& call : report.calls)
    printed.outputs.push_back(std::move(call.outputs));
  return printed;
}

Printed generate_and_print(const commands::GenerateRequest& request,
                           const std::function<void(int64_t)>& take_token) {
  return with_messages([&](const commands::Messages& messages) {
    const commands::Generation made = commands::generate(request, take_token, messages);
    return Printed{generation_json(made), generation_text(made)};
  });
}

Printed print_compare(const commands::CompareRequest& request, const commands::Messages& messages) {
  const Comparison comparison = commands::compare(request, messages);
  return {comparison_json(comparison), comparison_text(comparison, {}, {})};
}

Printed print_verify(const commands::VerifyRequest& request, const commands::Messages&) {
  const Verification result = commands::verify(request);
  return {verification_json(result), verification_text(result, {})};
}

Printed print_plan(const commands::PlanRequest& request, const commands::Messages& messages) {
  const commands::PlanReport report = commands::plan(request, messages);
  if (!report.misfit.empty()) throw Error(report.misfit, "Leave out the capacity to see the plan");
  return {plan_report_json(report), plan_report_text(report, {})};
}

Printed print_size(const commands::SizeRequest& request, const commands::Messages& messages) {
  const SizeSummary summary = commands::size(request, messages);
  return {size_json(summary), size_text(summary, {})};
}

Printed print_diff(const commands::DiffRequest& request, const commands::Messages&) {
  const BuildDiff diff = commands::diff(request);
  return {diff_json(diff), diff_text(diff, {}), diff_markdown(diff)};
}

Printed print_show(const commands::ShowRequest& request, const commands::Messages&) {
  const commands::ShownFile shown = commands::show(request);
  return {file_json(shown, request), file_text(shown, request, {})};
}

void bind_results(nb::module_& module) {
  nb::class_<Printed>(module, "Printed")
      .def_ro("json", &Printed::json)
      .def_ro("text", &Printed::text)
      .def_ro("markdown", &Printed::markdown)
      .def_ro("notes", &Printed::notes)
      .def_ro("warnings", &Printed::warnings)
      .def("outputs", [](const Printed& printed) {
        nb::list calls;
        for (const auto& values : printed.outputs) calls.append(objects_from(values));
        return calls;
      });

  using commands::Compilation;
  nb::class_<Compilation>(module, "Compilation")
      .def("unmet_budget",
           [](const Compilation& made) {
             return made.meets_budget() ? "" : commands::unmet_budget_message(*made.quantization);
           })
      .def(
          "program",
          [](const Compilation& made) {
            return File{"model.pte", pte_bytes(made.compiled.program)};
          },
          WithoutGil())
      .def(
          "write_record",
          [](const Compilation& made, const std::string& path) {
            write_etrecord(made.compiled.lowered, made.compiled.debug_maps, path);
          },
          "path"_a, WithoutGil());
}

}  // namespace

void bind_commands(nb::module_& module) {
  bind_results(module);
  bind_profiling(module);
  bind_overviews(module);
  bind_printing(module, "run", print_run);
  bind_printing(module, "compare", print_compare);
  bind_printing(module, "verify", print_verify);
  bind_printing(module, "plan", print_plan);
  bind_printing(module, "size", print_size);
  bind_printing(module, "diff", print_diff);
  bind_printing(module, "show", print_show);
  module.def("compile", &compile_and_print, "request"_a, WithoutGil());
  module.def("generate", &generate_and_print, "request"_a, "take_token"_a, WithoutGil());
  module.def(
      "bundle", [](const commands::BundleRequest& request) { commands::bundle(request); },
      "request"_a, WithoutGil());
  module.def("operators", [] { return commands::operators_json(OperatorTable::built_in()); });
}

}  // namespace etlens::python
