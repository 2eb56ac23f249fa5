#include <algorithm>
#include <filesystem>

#include <etlens/api/compare_files.h>
#include <etlens/core/error.h>
#include <etlens/core/optional.h>
#include <etlens/formats/bpte/bpte_reader.h>
#include <etlens/formats/npy/npy_folder.h>
#include <etlens/formats/pt2/pt2_reader.h>

namespace etlens {
namespace {

using FileList = std::vector<const InputFile*>;

// A file of one kind for each of two builds. Either may be null.
struct FilePair {
  const InputFile* reference = nullptr;
  const InputFile* subject = nullptr;
};

bool is_same_path(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code ignored;
  return std::filesystem::equivalent(a, b, ignored);
}

bool share_a_folder(const File& a, const File& b) {
  const auto folder_of = [](const File& file) {
    return std::filesystem::path(file.name).parent_path() / ".";
  };
  return is_same_path(folder_of(a), folder_of(b));
}

// Whether `file` lies with one trace, and not with the other.
bool lies_with(const File& file, const Trace& trace, const Trace& other) {
  return share_a_folder(file, trace.file) && !share_a_folder(file, other.file);
}

// In a folder, a file gives way to itself if it was also named, and a bundle to a program.
bool gives_way(const InputFile& input, const InputFile& other) {
  if (!input.is_from_folder) return false;
  if (input.kind == FileKind::Bundle && other.kind == FileKind::Program) {
    return share_a_folder(input.file, other.file);
  }
  return !other.is_from_folder && is_same_path(input.file.name, other.file.name);
}

// In the order given. Of more than two, those that were named win.
FileList at_most_two(const InputFiles& files, std::initializer_list<FileKind> kinds) {
  FileList all;
  for (const InputFile& input : files.all()) {
    if (std::find(kinds.begin(), kinds.end(), input.kind) != kinds.end()) all.push_back(&input);
  }
  FileList found;
  FileList named;
  for (const InputFile* input : all) {
    const auto wins = [&](const InputFile* other) { return gives_way(*input, *other); };
    if (std::none_of(all.begin(), all.end(), wins)) found.push_back(input);
    if (!input->is_from_folder) named.push_back(input);
  }
  if (found.size() <= 2) return found;
  if (!named.empty() && named.size() <= 2) return named;
  throw Error(
      format("each is {}, but only two builds can be compared", description_of(*kinds.begin())),
      "Name just those that you mean",
      join(found, ", ", [](const InputFile* input) { return input->file.name; }));
}

// By folder where that tells, and else in order. A lone file is by default the subject's.
FilePair paired(const FileList& found, const Trace& reference, const Trace& subject) {
  if (found.empty()) return {};
  FilePair pair{found.size() == 2 ? found.front() : nullptr, found.back()};
  if (lies_with(pair.subject->file, reference, subject) ||
      (pair.reference != nullptr && lies_with(pair.reference->file, subject, reference))) {
    std::swap(pair.reference, pair.subject);
  }
  return pair;
}

std::optional<Program> program_in(const InputFile* input) {
  if (input == nullptr) return std::nullopt;
  return load_program(input->kind == FileKind::Bundle ? read_bpte(input->file).program
                                                      : input->file);
}

// Every .ptd but those that lie with the other trace.
std::vector<NamedData> weights_for(const std::optional<Program>& program, const InputFiles& files,
                                   const Trace& trace, const Trace& other) {
  if (!program) return {};
  std::vector<InputFile> own = files.all();
  std::erase_if(own, [&](const InputFile& input) { return lies_with(input.file, other, trace); });
  return load_weights(own, &*program);
}

bool is_quantized(const Record& record) {
  bool found = false;
  for (const Record::MethodEntry& method : record.methods()) {
    record.shared_graph(method.graph_name)
        ->graph.for_each_node([&](const Node& node, const Graph&) {
          found |= node.op.find("quantize") != std::string::npos;
        });
  }
  return found;
}

InputSet input_set_in(const std::string& folder) {
  InputSet set{folder, read_npy_folder(folder, "input"), read_npy_folder(folder, "expected")};
  if (set.inputs.empty()) {
    throw Error("it holds no inputs", "Save each as input_<i>.npy, from 0, in flattened order",
                folder);
  }
  return set;
}

}  // namespace

CompareFiles::Request CompareFiles::Paths::request() const {
  if (!input_folders.empty() && !calls.empty()) {
    throw Error("--inputs cannot be mixed with --call",
                "Name the method of every call, or of none");
  }
  Request request{{files.begin(), files.end()}, {values.begin(), values.end()}};
  for (const std::string& folder : input_folders) request.calls.push_back({.folder = folder});
  for (const std::string& call : calls) {
    const size_t equals = call.find('=');
    if (call.empty() || equals == 0) {
      throw Error(format("--call {} names no method", call), "Write it as METHOD=DIR");
    }
    request.calls.push_back({call.substr(0, equals),
                             equals == std::string::npos ? "" : call.substr(equals + 1),
                             {.name = "--call " + call}});
  }
  return request;
}

CompareFiles::CompareFiles(const Request& request, Needs needs)
    : files_(request.files, {FileKind::Trace, FileKind::Record, FileKind::Program, FileKind::Bundle,
                             FileKind::Weights, FileKind::Export}),
      needs_(needs) {
  const FileList traces = at_most_two(files_, {FileKind::Trace});
  if (!request.values.empty() && request.values.size() != traces.size()) {
    throw Error(format("--values names {} for {}", counted(request.values.size(), "debug buffer"),
                       counted(traces.size(), "trace")),
                "Give it once for each trace, in the same order");
  }
  Warn warn;
  if (needs == Needs::Anything) warn = [&](std::string_view text) { warnings_.emplace_back(text); };
  for (size_t i = 0; i < traces.size(); ++i) {
    std::optional<Trace>& trace = (i + 1 == traces.size() ? subject_ : reference_).trace;
    trace = load_trace(traces[i]->file, request.values.empty() ? FileSource() : request.values[i],
                       warn);
    if (trace->debug_buffer) files_.protect(trace->debug_buffer->name);
  }
  reference_.trace ? load_two_builds() : load_one_build();
  sources_.bundle = pointer_to(bundle_);
  load_exported();
  for (const GivenCall& call : request.calls) {
    sources_.inputs.push_back(call.folder.empty() ? call.set : input_set_in(call.folder));
    sources_.inputs.back().method = call.method;
    if (call.folder.empty()) continue;
    for (const std::string& path : test_case_paths({call.folder})) files_.protect(path);
  }
}

std::vector<InputFile> CompareFiles::used() const {
  std::vector<InputFile> files;
  const auto add = [&](const std::string& name) {
    const auto is_it = [&](const InputFile& input) { return input.file.name == name; };
    const auto found = std::find_if(files_.all().begin(), files_.all().end(), is_it);
    if (found != files_.all().end()) files.push_back(*found);
  };
  if (subject_.program) add(subject_.program->file_name);
  if (subject_.record) add(subject_.record->file_name());
  if (exported_) add(exported_->file_name);
  for (const InputFile& input : files_.all()) {
    if (input.kind != FileKind::Weights) continue;
    if (!reference_.trace || !lies_with(input.file, *reference_.trace, *subject_.trace))
      files.push_back(input);
  }
  if (subject_.trace) add(subject_.trace->file.name);
  if (subject_.trace && subject_.trace->debug_buffer)
    files.push_back({*subject_.trace->debug_buffer});
  return files;
}

Build CompareFiles::LoadedBuild::view(std::vector<NamedData> weights) const {
  return {pointer_to(record), pointer_to(trace), pointer_to(program), std::move(weights)};
}

void CompareFiles::load_one_build() {
  subject_.program = files_.program();
  subject_.record = files_.record();
  if (needs_ == Needs::Comparison) {
    if (!subject_.trace && !subject_.program) files_.fail_for_lack_of(FileKind::Trace);
    if (!subject_.record) files_.fail_for_lack_of(FileKind::Record);
  }
  if (const File* file = files_.find(FileKind::Bundle)) bundle_ = read_bpte(*file);
  sources_.subject = subject_.view(files_.weights(pointer_to(subject_.program)));
}

void CompareFiles::load_two_builds() {
  const Trace& reference = *reference_.trace;
  const Trace& subject = *subject_.trace;
  const auto pair_of = [&](std::initializer_list<FileKind> kinds) {
    return paired(at_most_two(files_, kinds), reference, subject);
  };

  FilePair records = pair_of({FileKind::Record});
  if (records.subject == nullptr) std::swap(records.reference, records.subject);
  if (records.subject == nullptr) files_.fail_for_lack_of(FileKind::Record);
  subject_.record.emplace(records.subject->file);
  if (records.reference != nullptr) reference_.record.emplace(records.reference->file);

  const FilePair programs = pair_of({FileKind::Program, FileKind::Bundle});
  subject_.program = program_in(programs.subject);
  reference_.program = program_in(programs.reference);

  const FilePair bundles = pair_of({FileKind::Bundle});
  if (const InputFile* input = bundles.subject != nullptr ? bundles.subject : bundles.reference) {
    bundle_ = read_bpte(input->file);
  }

  sources_.subject = subject_.view(weights_for(subject_.program, files_, subject, reference));
  sources_.reference = reference_.view(weights_for(reference_.program, files_, reference, subject));
  sources_.needs_reference = needs_ == Needs::Comparison;
  if (!reference_.record) sources_.reference->record = sources_.subject.record;
}

// A folder's .pt2 says no more than the record beside it, unless that one is quantized.
void CompareFiles::load_exported() {
  const auto is_named = [](const InputFile& input) {
    return input.kind == FileKind::Export && !input.is_from_folder;
  };
  const auto is_beside_record = [&](const InputFile& input) {
    return input.kind == FileKind::Export &&
           share_a_folder(input.file, {subject_.record->file_name()});
  };
  const std::vector<InputFile>& all = files_.all();
  if (!subject_.record) {
    // Nothing ties its nodes to instructions, so it serves only when it is alone.
    if (subject_.program || subject_.trace) return;
    if (files_.find(FileKind::Export) == nullptr) files_.fail_for_lack_of(FileKind::Program);
  } else if (std::any_of(all.begin(), all.end(), is_named)) {
    if (sources_.reference) {
      throw Error("it cannot be the reference, since the first of the two traces is",
                  "Leave out this file, or one of the traces", files_.find(FileKind::Export)->name);
    }
    sources_.needs_reference = needs_ == Needs::Comparison;
  } else if (sources_.reference || std::none_of(all.begin(), all.end(), is_beside_record) ||
             !is_quantized(*subject_.record)) {
    return;
  }
  const File& file = *files_.find(FileKind::Export);
  sources_.exported = &exported_.emplace(read_pt2(file));
  exported_->file_name = file.name;
}

}  // namespace etlens
