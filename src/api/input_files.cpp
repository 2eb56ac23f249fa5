#include <filesystem>

#include <etlens/api/input_files.h>
#include <etlens/core/error.h>
#include <etlens/core/optional.h>
#include <etlens/core/progress.h>
#include <etlens/formats/bpte/bpte.h>
#include <etlens/formats/etdump/etdump_reader.h>
#include <etlens/formats/npy/npy_folder.h>
#include <etlens/formats/ptd/ptd.h>
#include <etlens/formats/pte/pte_reader.h>
#include <etlens/formats/zip/zip.h>
#include <etlens/program/structure.h>
#include <etlens/trace/labels.h>

namespace etlens {
namespace {

namespace fs = std::filesystem;

bool is_among(FileKind kind, std::initializer_list<FileKind> kinds) {
  return std::find(kinds.begin(), kinds.end(), kind) != kinds.end();
}

// A file in memory may have the name of one on disk.
bool are_same_file(const File& a, const File& b) {
  std::error_code ignored;
  return fs::equivalent(a.name, b.name, ignored) && a.bytes.text() == b.bytes.text();
}

[[noreturn]] void refuse(const InputFile& input, std::initializer_list<FileKind> accepted) {
  const File& file = input.file;
  const std::string wanted = "Pass " + join(accepted, " or ", description_of);
  const bool takes_traces = is_among(FileKind::Trace, accepted);
  if (file.bytes.empty()) {
    throw Error("the file is empty",
                takes_traces ? format("Is it a trace? {}", kHowToEnableTracing) : wanted,
                file.name);
  }
  if (input.kind != FileKind::Unknown) {
    const bool lacks_compiling =
        input.kind == FileKind::Export && is_among(FileKind::Program, accepted);
    throw Error(format("it is {}, which this command does not take", description_of(input.kind)),
                wanted + (lacks_compiling ? ". `etlens compile` makes a program of it" : ""),
                file.name);
  }
  if (const std::optional<ForeignFile> foreign = recognize_foreign(file)) {
    throw Error(format("it is {}, not an ExecuTorch file", foreign->description),
                std::string(foreign->remedy), file.name);
  }
  if (is_zip(file.bytes)) {
    throw Error("it is a zip archive, but neither an ETRecord nor a .pt2",
                "If it holds the files that you mean, unzip it", file.name);
  }
  throw Error("it is not an ExecuTorch file, or its start is damaged",
              wanted + (takes_traces ? ". A debug buffer goes after --values" : ""), file.name);
}

}  // namespace

bool is_folder(const FileSource& source) {
  const auto* path = std::get_if<std::string>(&source);
  std::error_code ignored;
  return path != nullptr && fs::is_directory(*path, ignored);
}

const std::string& name_of_source(const FileSource& source) {
  const auto* path = std::get_if<std::string>(&source);
  return path != nullptr ? *path : std::get<File>(source).name;
}

File open_source(const FileSource& source) {
  const auto* path = std::get_if<std::string>(&source);
  return path != nullptr ? open_file(*path) : std::get<File>(source);
}

std::string buffer_path_beside(const std::string& trace_path) {
  return fs::path(trace_path).replace_extension(".bin").string();
}

Build LoadedBuild::view() const {
  return {pointer_to(record), pointer_to(trace), pointer_to(program), weights};
}

InputFiles::InputFiles(const std::vector<FileSource>& sources,
                       std::initializer_list<FileKind> accepted) {
  std::vector<InputFile> others;
  for (const FileSource& source : sources) {
    paths_.push_back(name_of_source(source));
    if (is_folder(source)) {
      add_folder(paths_.back(), accepted);
      continue;
    }
    InputFile input{open_source(source)};
    input.kind = kind_of(input.file);
    (is_among(input.kind, accepted) ? files_ : others).push_back(std::move(input));
  }
  // `run.*` names a trace and its debug buffer, which is found anyway.
  for (const InputFile& other : others) {
    if (other.kind != FileKind::Unknown ||
        std::none_of(files_.begin(), files_.end(), [&](const InputFile& input) {
          return input.kind == FileKind::Trace &&
                 buffer_path_beside(input.file.name) == other.file.name;
        })) {
      refuse(other, accepted);
    }
  }
  for (const InputFile& input : files_) protect(input.file.name);
}

void InputFiles::add_folder(const std::string& path, std::initializer_list<FileKind> accepted) {
  std::error_code problem;
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(path, problem)) {
    std::error_code ignored;
    if (entry.is_regular_file(ignored)) names.push_back(entry.path().generic_string());
  }
  if (problem) throw Error("cannot list it: " + problem.message(), "Check its permissions", path);
  std::sort(names.begin(), names.end());
  for (const std::string& name : names) {
    InputFile input{.file = open_file(name), .is_from_folder = true};
    input.kind = kind_of(input.file);
    if (is_among(input.kind, accepted)) files_.push_back(std::move(input));
  }
}

InputFiles InputFiles::subset(const std::vector<const InputFile*>& inputs) const {
  InputFiles part = *this;
  part.files_.clear();
  for (const InputFile* input : inputs) {
    if (input != nullptr) part.files_.push_back(*input);
  }
  return part;
}

bool InputFiles::is_named(FileKind kind) const {
  return std::any_of(files_.begin(), files_.end(), [&](const InputFile& input) {
    return input.kind == kind && !input.is_from_folder;
  });
}

bool InputFiles::is_overridden(const InputFile& input) const {
  return input.is_from_folder && input.kind != FileKind::Weights && is_named(input.kind);
}

const File* InputFiles::find(FileKind kind) const {
  const bool from_folder = !is_named(kind);
  const File* found = nullptr;
  for (const InputFile& input : files_) {
    if (input.kind != kind || input.is_from_folder != from_folder) continue;
    if (found != nullptr) {
      throw Error(format("{} is {} too", found->name, description_of(kind)),
                  "Name just the one that you mean", input.file.name);
    }
    found = &input.file;
  }
  return found;
}

const File* InputFiles::preferred(std::initializer_list<FileKind> kinds) const {
  for (const FileKind kind : kinds) {
    if (is_named(kind)) return find(kind);
  }
  for (const FileKind kind : kinds) {
    if (const File* file = find(kind)) return file;
  }
  return nullptr;
}

void InputFiles::fail_for_lack_of(FileKind kind) const {
  const std::string remedy = format("Pass {}; --help has examples", description_of(kind));
  if (paths_.empty()) throw Error("no files were given", remedy);
  if (files_.size() == 1 && !files_[0].is_from_folder) {
    throw Error(format("it is {}, not {}", description_of(files_[0].kind), description_of(kind)),
                remedy, files_[0].file.name);
  }
  throw Error(format("nothing here is {}", description_of(kind)), remedy, join(paths_));
}

void InputFiles::protect_test_case(const std::string& folder) {
  if (folder.empty()) return;
  for (const std::string& path : test_case_paths(folder)) protect(path);
}

void InputFiles::require_no_input_but_program_at(const std::string& output_path) const {
  const File* program = find(FileKind::Program);
  if (program == nullptr || program->name != output_path) require_no_input_at(output_path);
}

std::optional<Record> InputFiles::record() const {
  const File* file = find(FileKind::Record);
  return file != nullptr ? std::make_optional<Record>(*file) : std::nullopt;
}

File InputFiles::program_file() const {
  if (const File* file = find(FileKind::Program)) return *file;
  if (const File* file = find(FileKind::Bundle)) return read_bpte(*file).program;
  fail_for_lack_of(FileKind::Program);
}

std::optional<Program> InputFiles::program() const {
  if (find(FileKind::Program) == nullptr && find(FileKind::Bundle) == nullptr) return std::nullopt;
  Program program = load_program(program_file());
  weights(&program);
  return program;
}

std::vector<NamedData> InputFiles::weights(const Program* program) const {
  return load_weights(files_, program);
}

Trace InputFiles::trace(const FileSource& values, const Warn& warn) const {
  const File* file = find(FileKind::Trace);
  if (file == nullptr) fail_for_lack_of(FileKind::Trace);
  const Phase phase("reading " + file->name);
  Trace trace = read_etdump(*file);
  add_folder_labels(trace);
  const auto* values_path = std::get_if<std::string>(&values);
  const bool is_given = values_path == nullptr || !values_path->empty();
  const std::string beside = buffer_path_beside(file->name);
  std::error_code ignored;
  if (!is_given && (!trace.logs_tensors() || !fs::is_regular_file(beside, ignored))) return trace;
  try {
    File buffer = open_source(is_given ? values : beside);
    if (const FileKind kind = kind_of(buffer); kind != FileKind::Unknown) {
      if (!is_given) return trace;
      throw Error(format("it is {}, not a debug buffer", description_of(kind)),
                  "Pass the file into which the tracer saved tensors", buffer.name);
    }
    trace.attach_debug_buffer(std::move(buffer));
  } catch (const Error& error) {
    if (is_given || !warn) throw;
    warn(error.what());  // Nobody asked for it, and the times are still good.
  }
  return trace;
}

LoadedBuild InputFiles::load(const FileSource& values, const Warn& warn) const {
  LoadedBuild build;
  if (find(FileKind::Trace) != nullptr) build.trace = trace(values, warn);
  build.program = program();
  build.record = record();
  build.weights = weights();
  return build;
}

InputFiles program_files(const std::vector<FileSource>& sources) {
  return {sources, {FileKind::Program, FileKind::Bundle, FileKind::Record, FileKind::Weights}};
}

std::vector<NamedData> load_weights(const std::vector<InputFile>& files, const Program* program) {
  std::vector<NamedData> all;
  std::map<std::string, const File*> holders;  // By key.
  for (const InputFile& input : files) {
    if (input.kind != FileKind::Weights) continue;
    const auto is_it = [&](const InputFile& other) {
      return are_same_file(input.file, other.file);
    };
    if (std::any_of(files.data(), &input, is_it)) continue;  // Named, and in a folder too.
    for (const auto& entry : all.emplace_back(read_ptd(input.file)).entries) {
      const auto [holder, is_new] = holders.emplace(entry.first, &input.file);
      if (is_new) continue;
      throw Error(format("its key {} is also in {}", entry.first, holder->second->name),
                  "Give only the .ptd that was exported with the program", input.file.name);
    }
    if (program != nullptr) require_fitting_weights(*program, all.back(), input.file.name);
  }
  return all;
}

Program load_program(const File& file) {
  const Phase phase("reading " + file.name);
  Program program = read_pte(file);
  require_well_formed(program);
  return program;
}

}  // namespace etlens
