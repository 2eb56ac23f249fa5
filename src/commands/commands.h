// One request and one function for each command. The command line and Python both call these.
//
// A field is the option of that name in docs/commands.md, and empty where that is not given. Files
// come in any order, and a folder stands for its files. Each function writes what its request
// names, and prints nothing.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <etlens/analysis/compare/compare.h>
#include <etlens/analysis/diff/diff.h>
#include <etlens/analysis/memory/memory_plan.h>
#include <etlens/analysis/memory/verify.h>
#include <etlens/analysis/output_check.h>
#include <etlens/analysis/release_needs.h>
#include <etlens/analysis/size/size_summary.h>
#include <etlens/api/compare_files.h>
#include <etlens/commands/inspect.h>
#include <etlens/commands/messages.h>
#include <etlens/commands/on_device.h>
#include <etlens/commands/overviews.h>
#include <etlens/compiler/compile.h>
#include <etlens/formats/buffer_csv/buffer_csv.h>
#include <etlens/quantizer/quantize.h>

namespace etlens::commands {

/// What to tell the user of an InternalError, or of any other exception that is not an Error.
inline std::string bug_message(const std::exception& unexpected) {
  return format("an internal check failed ({}). This is a bug in etlens; please report it.",
                unexpected.what());
}

struct CompileRequest {
  std::vector<std::pair<std::string, FileSource>> files;  // Each with a method's name, or none.
  std::string output;
  std::string record;
  std::string weights;
  std::string method;
  bool separate_state = false;
  bool no_guards = false;
  std::vector<std::string> max_dim;  // Each as "INPUT:DIM=N".
  bool optimize = true;
  std::string dump_after;
  std::string target = "portable";
  std::string runtime_version;
  std::string quantize;
  std::vector<GivenCall> calibrate;  // A folder stands for the calls in it.
  std::optional<double> min_snr;
  std::optional<double> max_kl;
  std::optional<std::string> max_size;
  std::vector<std::string> keep_float;
  std::string recipe;
  std::string save_recipe;
  bool llm = false;
  bool no_llm_kernels = false;
  std::vector<std::pair<std::string, std::string>> constant;  // Each name, with its value in JSON.
};

struct Compilation {
  compiler::Compiled compiled;
  std::string dump;
  ReleaseNeeds needs;
  std::string faster_target;  // One for which the program would run far faster, if there is one.
  std::optional<quantizer::Report> quantization;

  /// If not, nothing was written.
  bool meets_budget() const { return !quantization || quantization->meets_budget; }
};

/// What `dump_after` may be, with one target or another.
std::vector<std::string> all_pass_names();

Compilation compile(const CompileRequest& request, const Messages& messages = {});

struct RunRequest : OnDevice {
  std::vector<FileSource> files;
  std::string method;
  std::vector<Value> input;  // A string is the path of a .npy, or a literal such as "[1, 2]".
  std::vector<GivenCall> inputs;
  std::vector<GivenCall> call;
  std::optional<size_t> seed;
  std::string output_dir;
  std::optional<size_t> repeat;
  std::string trace;
  std::string values;
  std::string mode = "tuned";
  std::optional<size_t> max_steps;
  double rtol = Tolerance().relative;
  double atol = Tolerance().absolute;
};

struct CallReport {
  std::string method;
  std::vector<Value> outputs;
  std::optional<OutputCheck> check;  // For a bundle's test case.
};

struct RunReport {
  std::vector<CallReport> calls;
  std::vector<double> latencies_ms;
  double load_ms = 0;
  std::string mode;              // In effect, which may be more cautious than the one asked for.
  std::string why_not_tuned;     // Of the first method that was not, although it was asked for.
  std::string inputs;            // Their source: "given", "bundle", "example", "random" or "none".
  std::optional<uint64_t> seed;  // Of random inputs.
  std::string stand_ins;         // The delegate calls that were computed from the record, and why.
  RanOn ran_on;

  bool passed() const;  // Whether every test case did.
};

RunReport run(const RunRequest& request, const Messages& messages = {});

struct GenerateRequest : OnDevice {
  std::vector<FileSource> files;
  std::vector<int64_t> tokens;
  std::optional<size_t> max_new;
  std::optional<double> temperature;
  std::optional<size_t> top_k;
  std::optional<double> top_p;
  std::optional<size_t> seed;
  std::vector<int64_t> eos;
  bool ignore_eos = false;
  std::optional<size_t> repeat;
  std::string trace;
  std::string mode = "tuned";
};

struct Generation {
  enum class Stop { MaxNew, Eos, Context };

  size_t prompt_tokens = 0;
  std::vector<int64_t> tokens;  // The new ones, with the one that ends the text.
  Stop stop = Stop::MaxNew;
  std::optional<uint64_t> seed;  // Absent if it took the likeliest tokens.
  double load_ms = 0;
  double first_token_ms = 0;
  double decode_ms = 0;  // For all the later ones.
  RanOn ran_on;
};

/// `take_token` gets each token as soon as it is chosen. Its time is not counted.
Generation generate(const GenerateRequest& request,
                    const std::function<void(int64_t)>& take_token = {},
                    const Messages& messages = {});

struct BundleRequest {
  std::vector<FileSource> files;
  std::vector<GivenCall> inputs;
  std::vector<GivenCall> call;
  std::string method;
  std::string output;
};

struct BundleSummary {
  std::vector<std::string> methods;
  size_t test_case_count = 0;
};

BundleSummary bundle(const BundleRequest& request, const Messages& messages = {});

struct CompareRequest : OnDevice {
  std::vector<FileSource> files;
  std::vector<FileSource> values;
  std::vector<GivenCall> inputs;
  std::vector<GivenCall> call;
  std::string method;
  std::optional<size_t> run;
  std::optional<double> rtol;
  std::optional<double> atol;
  std::optional<Kernels> kernels;
  std::string reduce;
  std::optional<double> min_snr;
  std::optional<double> min_same_top;
  std::vector<int64_t> tokens;
};

Comparison compare(const CompareRequest& request, const Messages& messages = {});

struct VerifyRequest {
  std::vector<FileSource> files;
  std::string method;
};

Verification verify(const VerifyRequest& request);

struct PlanRequest {
  std::vector<FileSource> files;  // A program's, or one CSV of buffers.
  std::string output;
  std::optional<size_t> capacity;
  double time_limit = 0;  // Zero for a set count of steps.
  std::optional<size_t> alignment;
  std::string method;
};

struct TablePlan {
  std::string name;
  BufferTable table;  // With the new offsets.
  std::optional<uint64_t> bytes_before;
  uint64_t bytes = 0;
  uint64_t lower_bound = 0;
};

struct PlanReport {
  std::vector<MethodPlan> methods;  // For a program.
  std::optional<TablePlan> table;   // For a CSV.
  std::string misfit;  // How the plan exceeds the capacity, if it does. Nothing is then written.
};

PlanReport plan(const PlanRequest& request, const Messages& messages = {});

struct SizeRequest {
  std::vector<FileSource> files;
  std::string by = "kind";
  std::optional<size_t> top;
  std::string method;
};

SizeSummary size(const SizeRequest& request, const Messages& messages = {});

struct DiffRequest : DiffOptions, OnDevice {
  std::vector<FileSource> old_files;
  std::vector<FileSource> new_files;
  std::vector<GivenCall> inputs;
  std::vector<GivenCall> call;
};

BuildDiff diff(const DiffRequest& request);

struct ShowRequest {
  std::vector<FileSource> files;
  bool memory = false;
  std::optional<size_t> instruction;
  std::string method;
};

struct ShownFile {
  InputFile input;
  std::optional<Bundle> bundle;
  std::optional<Program> program;
  std::optional<Record> record;       // That of a program.
  std::vector<std::string> left_out;  // The names of the other files.
};

/// Picks the file to describe.
ShownFile show(const ShowRequest& request);

}  // namespace etlens::commands
