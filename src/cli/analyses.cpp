// The commands that print one analysis.
#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/commands/result_views.h>
#include <etlens/views/comparison_view.h>
#include <etlens/views/diff_view.h>
#include <etlens/views/plain_text.h>
#include <etlens/views/size_view.h>
#include <etlens/views/verification_view.h>

namespace etlens::cli {

ExitStatus compare(Options& options, const commands::Messages& messages) {
  commands::CompareRequest request;
  ComparisonView view;
  options.examples(
      {"etlens compare run.etdp model.etrecord --inputs io/0",
       "etlens compare model.pte model.etrecord --reduce bug.bpte", "etlens compare good/ bad/",
       "etlens compare model.pte model.etrecord --on adb",
       "etlens compare int8.etdp int8.etrecord float.pt2 --top 10",
       "etlens compare model.pte model.pt2 --inputs io/ --min-snr 30",
       "etlens compare good/model.pte model.pte --inputs io/ --min-same-top 0.99",
       "etlens compare chat.pte chat.etrecord chat.pt2 --tokens 1,24,35 --min-snr 15"});
  options.files(
      request.files,
      "A record, with a trace or a program; two traces or programs, the reference first; or "
      "folders of them. A .pt2 serves as the reference");
  options.texts("--values", "FILE", append_to(request.values),
                "The debug buffer, once for each trace (default: <trace stem>.bin)");
  options.texts("--inputs", "DIR", append_folder_to(request.inputs),
                "What a call ran on, from DIR/input_<i>.npy; or a folder of such calls");
  options.texts("--call", "METHOD=DIR", append_call_to(request.call),
                "The same, for a call of that method");
  options.texts("--tokens", "1,2,3", append_tokens_to(request.tokens),
                "A text for a language model, whose predictions are then judged at each position");
  options.text("--method", "NAME", request.method, "Check only the calls of this method");
  options.count("--run", request.run, "Show this call (default: the first that diverges)");
  options.amount("--rtol", request.rtol, "Allow this relative error (default: by operator)");
  options.amount("--atol", request.atol, "Allow this absolute error (default: by operator)");
  options.amount("--min-snr", request.min_snr, "Judge the outputs alone, which must have this SNR",
                 "DB");
  options.amount("--min-same-top", request.min_same_top,
                 "The same, by the share of top predictions that agree, from 0 to 1");
  options.choice<Kernels>("--kernels", request.kernels,
                          "Which compute the reference (default: not those that made the run)");
  options.text("--reduce", "OUT.bpte", request.reduce,
               "Write the first bad operator and its inputs as a bundled program");
  options.count("--top", view.top, "Show the N worst rows of each table");
  options.flag("--all", view.shows_all, "Show every row of each table");
  options.formats({"csv", "tsv"});
  options.on_device(request);
  options.count("--threads", request.threads, "(default: as the runtime chooses)");
  const std::string style = options.parse();

  const Comparison comparison = commands::compare(request, messages);
  const auto text = [&](const Comparison&, const Terminal& terminal) {
    return comparison_text(comparison, view, terminal);
  };
  print_as(style, comparison, text, comparison_json, comparison_table, comparison.notes);
  return status_of(comparison.passed());
}

ExitStatus verify(Options& options, const commands::Messages&) {
  commands::VerifyRequest request;
  options.examples({"etlens verify model.pte model.etrecord"});
  options.files(request.files, "A program, and perhaps its record");
  options.text("--method", "NAME", request.method, "Check only this method");
  options.formats({"csv", "tsv"});
  const std::string style = options.parse();

  const Verification result = commands::verify(request);
  print_as(style, result, verification_text, verification_json, verification_table);
  return status_of(result.problems.empty());
}

ExitStatus plan(Options& options, const commands::Messages& messages) {
  commands::PlanRequest request;
  options.examples({"etlens plan model.pte model.etrecord", "etlens plan model.pte -o smaller.pte",
                    "etlens plan buffers.csv --capacity 1048576 --time-limit 10 -o placed.csv"});
  options.files(request.files, "A program and perhaps its record; or a CSV of id,lower,upper,size");
  options.text("-o,--output", "FILE", request.output,
               "Write the program or the CSV with the new plan");
  options.count("--capacity", request.capacity, "Exit with 1 unless the plan fits this many bytes");
  options.real("--time-limit", request.time_limit,
               "Search for this many seconds, not for a set count of steps");
  options.count("--alignment", request.alignment,
                "Of a program's tensors (default: the file's own)");
  options.text("--method", "NAME", request.method, "Report only this method");
  options.formats({"csv", "tsv"});
  const std::string style = options.parse();

  const commands::PlanReport planned = commands::plan(request, messages);
  const bool fits = planned.misfit.empty();
  // A CSV's rows are the plan itself, which is withheld like the file.
  if (fits || !planned.table || style == "table" || style == "json") {
    print_as(style, planned, commands::plan_report_text, commands::plan_report_json,
             commands::plan_report_table);
  }
  if (fits && planned.table && style == "table" && !request.output.empty()) {
    print(format("\nWrote {}.\n", printable(request.output)));
  }
  if (!fits) messages.note(planned.misfit + ".");
  return status_of(fits);
}

ExitStatus size(Options& options, const commands::Messages& messages) {
  commands::SizeRequest request;
  options.examples(
      {"etlens size model.pte", "etlens size model.pte model.ptd model.etrecord --by module"});
  options.files(request.files, "A program or a bundle, its .ptd files, and perhaps its record");
  options.choice("--by", {"kind", "module", "tensor", "method"}, store_in(request.by),
                 "(default: kind)");
  options.count("--top", request.top,
                "Add up all but the N largest; 0 lists all (default: 20 in a table)");
  options.text("--method", "NAME", request.method, "Add up the other methods in one row");
  options.formats({"csv", "tsv"});
  const std::string style = options.parse();
  if (!request.top && style == "table") request.top = kRowsInTable;

  print_as(style, commands::size(request, messages), size_text, size_json, size_table);
  return ExitStatus::Fine;
}

ExitStatus diff(Options& options, const commands::Messages&) {
  commands::DiffRequest request;
  std::vector<FileSource> builds;
  std::optional<size_t> top;
  options.examples({"etlens diff old.pte new.pte --max-size +5% --max-arena 1.5MiB",
                    "etlens diff old/ new/ --max-latency +10% --format markdown",
                    "etlens diff old/ new/ --on executorch --threads 1"});
  options.files(builds, "The old build and the new one: two files, or two folders");
  options.text("--method", "NAME", request.method, "Compare only this method");
  options.source_unit(request.source_unit);
  options.amount("--noise", request.noise_percent,
                 "By how many percent the machine's speed may vary (default: 0)");
  options.count(
      "--top", top,
      format("The changes, weights and layers to list; 0 for all (default: {})", kDefaultDiffRows));
  options.formats({"markdown", "csv", "tsv"});
  options.heading("Budgets (exit status 1 if one is exceeded, 2 if one cannot be judged)");
  options.text("--max-size", "LIMIT", request.max_size,
               "For the program with its .ptd files, such as 12MB, +5% or +10KB");
  options.text("--max-arena", "LIMIT", request.max_arena, "For each method's arenas, likewise");
  options.text("--max-latency", "LIMIT", request.max_latency,
               "For each method's median call, such as 20ms, +5% or +1ms");
  options.on_device(request);
  options.count("--threads", request.threads, "(default: as the runtime chooses)");
  options.texts("--inputs", "DIR", append_folder_to(request.inputs),
                "The call to time in turns, on DIR/input_<i>.npy (default: random inputs)");
  options.texts("--call", "METHOD=DIR", append_call_to(request.call),
                "The same, once for each method to time");
  const std::string style = options.parse();
  if (builds.size() != 2) {
    throw Error(format("diff takes two builds, but was given {}", counted(builds.size(), "path")),
                "Name two files, or two folders that each hold the files of one build");
  }
  request.old_files = {builds[0]};
  request.new_files = {builds[1]};

  const BuildDiff changes = commands::diff(request);
  const size_t rows = top.value_or(kDefaultDiffRows);
  const auto text = [&](const BuildDiff&, const Terminal& terminal) {
    return style == "table" ? diff_text(changes, terminal, rows) : diff_markdown(changes, rows);
  };
  print_as(style, changes, text, diff_json, diff_table, changes.notes);
  for (const BudgetCheck& check : changes.budgets) {
    if (!check.is_judged()) print_error(unjudged_text(check));
  }
  if (changes.exceeds_a_budget()) return ExitStatus::FoundSomething;
  return changes.judges_every_budget() ? ExitStatus::Fine : ExitStatus::Failed;
}

}  // namespace etlens::cli
