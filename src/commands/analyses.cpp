// The commands that load some files and hand them to one analysis.
#include <cmath>

#include <etlens/analysis/compare/reduce/reduce.h>
#include <etlens/commands/call_inputs.h>
#include <etlens/commands/commands.h>
#include <etlens/devices/device.h>
#include <etlens/formats/bpte/bpte.h>

namespace etlens::commands {
namespace {

// A fault that cannot be reduced is still a finding, so only a failure to write is an error.
void write_reduction(const Comparison& comparison, const Build& subject, const std::string& path,
                     const Messages& messages) {
  if (comparison.divergences.empty()) {
    return messages.note(format("Nothing diverges, so {} was not written.", path));
  }
  Reduction reduction;
  try {
    reduction = reduce(comparison, subject);
  } catch (const Error& error) {
    return messages.warn(format("{} was not written: {}", path, error.what()));
  }
  write_bpte(reduction.bundle, path);
  messages.note(format("Wrote {}, with {}.", path, reduction.contents));
}

}  // namespace

Comparison compare(const CompareRequest& request, const Messages& messages) {
  require(request.rtol.value_or(0) >= 0 && request.atol.value_or(0) >= 0,
          "a tolerance must be a number of 0 or more");
  const OutputBudget budget{request.min_snr, request.min_same_top};
  require(std::isfinite(budget.min_snr_db.value_or(0)), "--min-snr must be a finite number");
  if (const double share = budget.min_same_top.value_or(0); !(share >= 0 && share <= 1)) {
    throw Error(format("--min-same-top is {}, which is no share", share),
                "Give a number from 0 to 1, as 0.99 for 99%");
  }
  const bool judges_outputs = budget.is_set() || !request.tokens.empty();
  if (judges_outputs && (request.rtol || request.atol || !request.reduce.empty())) {
    throw Error(
        "a budget is on the outputs alone, but --rtol, --atol and --reduce are for operators",
        "Run compare once for each");
  }
  using Needs = CompareFiles::Needs;
  const CompareFiles files({request.files, request.values,
                            given_calls(request.inputs, request.call), request.is_on_device()},
                           judges_outputs ? Needs::Outputs : Needs::Comparison);
  files.require_no_input_at(request.reduce);
  std::optional<devices::Device> device;
  if (request.is_on_device()) {
    std::vector<devices::ProgramFiles> programs;
    for (const InputFiles& build : files.builds())
      programs.push_back(devices::shipped_files(build));
    device.emplace(device_options(request), programs);
  } else if (request.threads) {
    throw Error("--threads is for ExecuTorch's runtime", "Add --on, or leave it out");
  }
  Comparison comparison = etlens::compare(files.sources(), {.method = request.method,
                                                            .call = request.run,
                                                            .rtol = request.rtol,
                                                            .atol = request.atol,
                                                            .kernels = request.kernels,
                                                            .budget = budget,
                                                            .tokens = request.tokens,
                                                            .device = device ? &*device : nullptr});
  if (device) comparison.notes.push_back(describe(RanOn{device->runtime(), device->name()}));
  if (!request.reduce.empty()) {
    write_reduction(comparison, files.sources().subject, request.reduce, messages);
  }
  return comparison;
}

Verification verify(const VerifyRequest& request) {
  return etlens::verify(program_files(request.files), request.method);
}

SizeSummary size(const SizeRequest& request, const Messages& messages) {
  SizeSummary summary =
      summarize_sizes(request.files, {request.by, request.top.value_or(0), request.method});
  for (const std::string& note : summary.sizes.notes) messages.note(note);
  const std::vector<SizePart>& parts = summary.sizes.parts;
  const auto is_nameless = [](const SizePart& part) {
    return !part.tensor.empty() && !part.module;
  };
  if ((request.by == "module" || request.by == "tensor") && !summary.has_record &&
      std::any_of(parts.begin(), parts.end(), is_nameless)) {
    messages.note("Pass the export's ETRecord too, to see the names of weights and modules.");
  }
  return summary;
}

ShownFile show(const ShowRequest& request) {
  // Of several files, the first kind here is the subject.
  const auto kinds = {FileKind::Program, FileKind::Bundle, FileKind::Record,
                      FileKind::Export,  FileKind::Trace,  FileKind::Weights};
  const InputFiles files(request.files, kinds);
  for (const FileKind kind : kinds) {
    const File* file = files.find(kind);
    if (file == nullptr) continue;
    const bool is_program = kind == FileKind::Program || kind == FileKind::Bundle;
    if (request.instruction && !is_program) break;
    ShownFile shown{{*file, kind}};
    if (kind == FileKind::Bundle) shown.bundle = read_bpte(*file);
    if (is_program) shown.program = load_program(shown.bundle ? shown.bundle->program : *file);
    if (is_program) shown.record = files.record();
    for (const InputFile& input : files.all()) {
      const bool is_used = &input.file == file || (input.kind == FileKind::Record && shown.record);
      if (!is_used) shown.left_out.push_back(input.file.name);
    }
    return shown;
  }
  files.fail_for_lack_of(FileKind::Program);
}

}  // namespace etlens::commands
