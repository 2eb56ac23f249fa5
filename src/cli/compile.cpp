#include <filesystem>

#include <etlens/analysis/memory/verify.h>
#include <etlens/api/input_files.h>
#include <etlens/api/models.h>
#include <etlens/cli/commands.h>
#include <etlens/cli/console.h>
#include <etlens/cli/shared_options.h>
#include <etlens/compiler/compile.h>
#include <etlens/core/output_group.h>
#include <etlens/core/progress.h>
#include <etlens/formats/etrecord/etrecord_writer.h>
#include <etlens/formats/pte/pte_writer.h>
#include <etlens/views/compilation_view.h>
#include <etlens/views/graph_view.h>
#include <etlens/views/plain_text.h>

namespace etlens::cli {
namespace {

class CompileCommand final : public Command {
 public:
  Help help() const override {
    return {"compile", "Compile what torch.export.save wrote into a .pte",
            "  etlens compile model.pt2 -o model.pte --record model.etrecord\n"
            "  etlens compile encode=encoder.pt2 decode=decoder.pt2 -o model.pte"};
  }

  void declare(Options& options) override {
    options.files(sources_, "A .pt2 or an ETRecord; or NAME=FILE.pt2 for each of several methods");
    options.text("-o,--output", "FILE", output_, "The .pte to write");
    options.text("--record", "FILE", record_, "Also write an ETRecord");
    options.text("--weights", "FILE", weights_, "Keep the weights in this .ptd instead");
    options.text("--method", "NAME", method_,
                 "What to call a lone .pt2; of a record, which to take");
    options.flag("--separate-state", separates_state_, "Methods do not share their buffers");
    options.flag("--no-guards", omits_guards_,
                 "Do not check inputs against the export's size rules");
    options.choice("-O", {"0", "1"}, level_, "-O0 turns optimizations off");
    options.choice("--dump-after", compiler::pass_names(), dumped_pass_,
                   "Print the graph after this pass");
    declare_format(options, format_);
  }

  ExitStatus run() override {
    if (sources_.empty() || (output_.empty() && dumped_pass_.empty())) {
      throw Error("it needs a model, and a name for the program", "Give MODEL.pt2 and -o FILE.pte");
    }
    require((record_.empty() || (record_ != output_ && record_ != weights_)) &&
                (weights_.empty() || weights_ != output_),
            "two outputs have the same name");
    std::vector<Model> models;
    for (const std::string& source : sources_) add_models(source, models);

    std::string dump;
    const auto keep_dump = [&](std::string_view pass, const Model& model) {
      if (pass != dumped_pass_) return;
      dump +=
          format("{}, after {}\n{}\n", printable(model.name), pass, graph_text(model.exported, {}));
    };
    const compiler::Compiled compiled =
        compiler::compile(std::move(models), {.optimize = level_ != "0",
                                              .after_pass = keep_dump,
                                              .shares_state = !separates_state_,
                                              .keeps_guards = !omits_guards_});
    require_sound_compilation(compiled.program);
    if (!output_.empty()) write_files(compiled);
    print(format_ == "json" ? compilation_json(compiled, dump)
                            : dump + compilation_text(compiled, output_terminal()));
    return ExitStatus::Fine;
  }

 private:
  void add_models(std::string source, std::vector<Model>& models) const {
    std::string name = method_;
    std::error_code ignored;
    if (const size_t equals = source.find('=');
        equals != std::string::npos && !std::filesystem::exists(source, ignored)) {
      name = source.substr(0, equals);
      source.erase(0, equals + 1);
    }
    const InputFiles files(std::vector{source}, {FileKind::Export, FileKind::Record});
    for (const std::string& path : {output_, record_, weights_}) files.require_no_input_at(path);
    for (Model& model : models_to_compile(files, name)) models.push_back(std::move(model));
  }

  void write_files(const compiler::Compiled& compiled) const {
    const Phase phase("writing " + output_);
    OutputGroup outputs;
    if (!record_.empty()) write_etrecord(compiled.lowered, compiled.debug_maps, record_);
    write_pte(compiled.program, output_, weights_);
    outputs.commit();
  }

  std::vector<std::string> sources_;
  std::string output_;
  std::string record_;
  std::string weights_;
  std::string method_;
  std::string level_ = "1";
  std::string dumped_pass_;
  std::string format_ = "table";
  bool separates_state_ = false;
  bool omits_guards_ = false;
};

}  // namespace

std::unique_ptr<Command> compile_command() { return std::make_unique<CompileCommand>(); }

}  // namespace etlens::cli
