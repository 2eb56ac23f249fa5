// The commands that make, run and describe programs.
#include <filesystem>

#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/commands/recipe_file.h>
#include <etlens/commands/result_views.h>
#include <etlens/core/json_writer.h>
#include <etlens/delegates/registry.h>
#include <etlens/views/plain_text.h>

namespace etlens::cli {
namespace {

// From METHOD=PATH, or from PATH alone.
std::pair<std::string, std::string> method_and_path(const std::string& given) {
  const size_t equals = given.find('=');
  std::error_code ignored;
  if (equals == std::string::npos || std::filesystem::exists(given, ignored)) return {"", given};
  return {given.substr(0, equals), given.substr(equals + 1)};
}

void add_quantize_options(Options& options, commands::CompileRequest& request) {
  options.heading("Quantizing, for --target xnnpack");
  options.choice("--quantize", commands::quantize_choices(), store_in(request.quantize),
                 "int8 is static, and needs samples; auto picks a scheme for each layer");
  const auto add_samples = [&request](const std::string& given) {
    auto [method, folder] = method_and_path(given);
    if (folder.empty()) {
      throw Error(format("--calibrate {} names no folder", given), "Write it as METHOD=DIR");
    }
    request.calibrate.push_back({std::move(method), std::move(folder)});
  };
  options.texts("--calibrate", "[METHOD=]DIR", add_samples,
                "Samples: each folder in DIR is one call, with input_<i>.npy; may be repeated");
  options.texts("--keep-float", "MODULE", append_to(request.keep_float),
                "Leave this module's layers as they are; may be repeated");
  options.text("--recipe", "FILE", request.recipe,
               "Each layer's scheme. --quantize then applies to those that it does not list");
  options.text("--save-recipe", "FILE", request.save_recipe, "Write the schemes that were used");
  options.heading("Budgets for quantizing (exit status 1, and no program, if one is not met)");
  options.amount("--min-snr", request.min_snr, "Of the outputs, against the float model's", "DB");
  options.amount("--max-kl", request.max_kl, "The mean KL divergence of the scores' softmax");
  options.text("--max-size", "BYTES", request.max_size, "Such as 4096, 12MB or 1.5MiB");
}

}  // namespace

ExitStatus compile(Options& options, const commands::Messages& messages) {
  commands::CompileRequest request;
  options.examples(
      {"etlens compile model.pt2 --target xnnpack -o model.pte --record model.etrecord",
       "etlens compile model.pt2 --target xnnpack --quantize auto --calibrate samples -o model.pte",
       "etlens compile chat.pt2 --llm --target xnnpack --quantize int4 --calibrate text -o a.pte",
       "etlens compile model.pt2 --runtime-version 1.0 -o model.pte",
       "etlens compile encode=encoder.pt2 decode=decoder.pt2 -o model.pte"});
  options.files(
      [&](const std::string& given) { request.files.emplace_back(method_and_path(given)); },
      "A .pt2 or an ETRecord; or NAME=FILE.pt2 for each of several methods");
  options.text("-o,--output", "FILE", request.output, "The .pte to write");
  options.choice("--target", target_names(), store_in(request.target),
                 "Stock kernels only (default), or a delegate for all that it can take");
  options.text(
      "--runtime-version", "X.Y", request.runtime_version,
      format("The oldest ExecuTorch that must run it (default: {})", to_string(kNewestRelease)));
  options.text("--record", "FILE", request.record, "Also write an ETRecord");
  options.text("--weights", "FILE", request.weights, "Keep the weights in this .ptd instead");
  options.text("--method", "NAME", request.method,
               "What to call a lone .pt2; of a record, which to take");
  options.flag("--separate-state", request.separate_state, "Methods do not share their buffers");
  options.flag("--no-guards", request.no_guards,
               "Do not check inputs against the export's size rules");
  options.texts(
      "--max-dim", "INPUT:DIM=N",
      [&](const std::string& given) { request.max_dim.push_back(given); },
      "The largest size of a dynamic dimension that the export left open; may be repeated");
  options.choice(
      "-O,--optimize", {"0", "1"},
      [&](const std::string& level) { request.optimize = level != "0"; },
      "-O0 turns optimizations off");
  options.choice("--dump-after", commands::all_pass_names(), store_in(request.dump_after),
                 "Print the graph after this pass of the target");
  const auto add_constant = [&](const std::string& given) {
    const size_t equals = std::min(given.find('='), given.size());
    request.constant.emplace_back(given.substr(0, equals),
                                  given.substr(std::min(equals + 1, given.size())));
  };
  options.texts("--constant", "NAME=VALUE", add_constant,
                "Add a method that returns it, such as get_eos_ids=[2]; may be repeated");
  options.formats();
  options.heading("Language models");
  options.flag("--llm", request.llm, "Make a program for ExecuTorch's TextLLMRunner");
  options.flag("--no-llm-kernels", request.no_llm_kernels,
               "With --llm, for an app that does not link the llama:: kernels");
  add_quantize_options(options, request);
  const std::string style = options.parse();
  if (request.files.empty() || (request.output.empty() && request.dump_after.empty())) {
    throw Error("it needs a model, and a name for the program", "Give MODEL.pt2 and -o FILE.pte");
  }

  const commands::Compilation made = commands::compile(request, messages);
  print(style == "json" ? compilation_json(made) : compilation_text(made, output_terminal()));
  if (!made.meets_budget()) messages.note(commands::unmet_budget_message(*made.quantization));
  return status_of(made.meets_budget());
}

ExitStatus run(Options& options, const commands::Messages&) {
  commands::RunRequest request;
  options.examples({"etlens run model.pte --input x.npy --output-dir out",
                    "etlens run llm.pte --call prefill=io/0 --call decode=io/1",
                    "etlens run model.pte --repeat 50 --trace run.etdp",
                    "etlens run model.pte --on ssh://pi --repeat 50",
                    "etlens run model.bpte --rtol 1e-3"});
  options.files(request.files, "A .pte, .bpte or .pt2, and perhaps its .ptd and its record");
  options.text("--method", "NAME", request.method, "The method to call (default: forward)");
  options.texts("--input", "X", append_to(request.input),
                "The next input: a .npy, a number or a list");
  options.texts("--inputs", "DIR", append_folder_to(request.inputs),
                "One call, on DIR/input_<i>.npy; may be repeated");
  options.texts("--call", "METHOD=DIR", append_call_to(request.call),
                "One call of that method; may be repeated");
  options.count("--seed", request.seed, "For the random inputs that are used when none are given");
  options.text("--output-dir", "DIR", request.output_dir, "Write DIR/<call>/output_<i>.npy");
  options.count("--repeat", request.repeat, "After a warm-up, time the calls N more times");
  options.text("--trace", "FILE", request.trace, "Write an ETDump");
  options.text("--values", "FILE", request.values, "With --trace, save inputs and every result");
  options.count("--threads", request.threads, "(default: one per core)");
  options.choice("--mode", {"tuned", "faithful", "plain"}, store_in(request.mode),
                 "Rewritten for speed (default); as written; or that, on the plain kernels");
  options.count("--max-steps", request.max_steps,
                "End a call after N instructions (default: 20000000)");
  options.real("--rtol", request.rtol, "For test cases (default: 1e-4)");
  options.real("--atol", request.atol, "For test cases (default: 1e-5)");
  options.formats();
  options.on_device(request);
  const std::string style = options.parse();

  // A run may be long, so its messages do not wait for the result.
  const commands::RunReport ran = commands::run(request, {print_note, print_warning});
  print(style == "json" ? run_json(ran) : run_text(ran, output_terminal()));
  return status_of(ran.passed());
}

ExitStatus generate(Options& options, const commands::Messages&) {
  commands::GenerateRequest request;
  options.examples({"etlens generate chat.pte --tokens 1,24,35 --max-new 16",
                    "etlens generate chat.pte --tokens 1,24 --temperature 0.8 --top-p 0.9 --seed 7",
                    "etlens generate chat.pte --tokens 1,24 --trace run.etdp"});
  options.files(request.files, "A .pte, and perhaps its .ptd and its record");
  options.texts("--tokens", "1,2,3", append_tokens_to(request.tokens), "The prompt's ids");
  options.count("--max-new", request.max_new,
                "Stop after N tokens (default: 128, or as many as the context has room for)");
  options.texts("--eos", "1,2,3", append_tokens_to(request.eos),
                "Stop after any of these, besides the program's own get_eos_ids");
  options.count("--repeat", request.repeat, "Do it all N more times, and give the fastest rates");
  options.flag("--ignore-eos", request.ignore_eos, "Go on after an end token");
  options.text("--trace", "FILE", request.trace, "Write an ETDump");
  options.count("--threads", request.threads, "(default: one per core)");
  options.choice("--mode", {"tuned", "faithful", "plain"}, store_in(request.mode), "As for run");
  options.formats();
  options.on_device(request);
  options.heading("Sampling (with none of these, it takes the likeliest token)");
  options.amount("--temperature", request.temperature, "Divides the logits (default: 1)");
  options.count("--top-k", request.top_k, "Draw only from the N likeliest");
  options.amount("--top-p", request.top_p, "Draw only from the likeliest that make up this share");
  options.count("--seed", request.seed, "(default: 0)");
  const bool is_json = options.parse() == "json";

  const char* separator = "";
  const auto show_token = [&](int64_t token) {
    if (!is_json) print(format("{}{}", std::exchange(separator, ","), token));
  };
  const commands::Generation made =
      commands::generate(request, show_token, {print_note, print_warning});
  print(is_json ? generation_json(made) : "\n\n" + generation_text(made));
  return ExitStatus::Fine;
}

ExitStatus bundle(Options& options, const commands::Messages& messages) {
  commands::BundleRequest request;
  options.examples({"etlens bundle model.pte --inputs io/0 --inputs io/1 -o model.bpte"});
  options.files(request.files, "The program, and perhaps its .ptd");
  options.lists("--inputs", "DIR...", append_folder_to(request.inputs),
                "A test case each, from DIR/input_<i>.npy and DIR/expected_<i>.npy");
  options.texts("--call", "METHOD=DIR", append_call_to(request.call),
                "A test case for that method; may be repeated");
  options.text("--method", "NAME", request.method, "The method to test (default: forward)");
  options.text("-o,--output", "FILE", request.output, "The .bpte to write");
  options.formats();
  const std::string style = options.parse();

  const commands::BundleSummary made = commands::bundle(request, messages);
  if (style == "json") {
    print(json_document([&](JsonWriter& json) {
      json.field("method", made.methods.front());
      json.field("methods", made.methods);
      json.field("test_case_count", made.test_case_count);
    }));
  } else {
    print(format("Wrote {}, with {} for {}.\n", printable(request.output),
                 counted(made.test_case_count, "test case"), printable(join(made.methods))));
  }
  return ExitStatus::Fine;
}

ExitStatus show(Options& options, const commands::Messages& messages) {
  commands::ShowRequest request;
  options.examples(
      {"etlens show model.pte --memory", "etlens show model.pte model.etrecord --instruction 12"});
  options.files(request.files, "The file. A record beside a program adds modules and source lines");
  options.flag("--memory", request.memory, "Give each tensor's arena and offset");
  options.count("--instruction", request.instruction, "Show one instruction in detail");
  options.text("--method", "NAME", request.method, "Show only this method");
  options.formats();
  const std::string style = options.parse();

  const commands::ShownFile shown = commands::show(request);
  print(style == "json" ? file_json(shown, request) : file_text(shown, request, output_terminal()));
  if (!shown.left_out.empty()) {
    messages.note(format("Name one of these alone to see it: {}.", join(shown.left_out)));
  }
  return ExitStatus::Fine;
}

ExitStatus operators(Options& options, const commands::Messages&) {
  options.examples({"etlens operators | grep conv"});
  options.formats();
  const std::string style = options.parse();

  const OperatorTable& table = OperatorTable::built_in();
  print(style == "json" ? commands::operators_json(table) : commands::operators_markdown(table));
  return ExitStatus::Fine;
}

}  // namespace etlens::cli
