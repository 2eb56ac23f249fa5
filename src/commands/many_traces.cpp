#include <etlens/commands/many_traces.h>

namespace etlens::commands {

std::vector<std::string> group_keys(const std::vector<std::string>& given) {
  std::vector<std::string> keys;
  for (const std::string& list : given) {
    for (const std::string_view part : split(list, ',')) {
      const std::string key(trimmed(part));
      if (key.empty()) throw Error("--group-by has an empty key", "Name a label, such as device");
      if (std::ranges::count(keys, key) == 0) keys.push_back(key);
    }
  }
  return keys;
}

TraceSet required_traces(const std::vector<FileSource>& files) {
  TraceSet set = find_traces(files);
  if (!set.traces.empty()) return set;
  if (!set.unreadable.empty()) throw Error(set.unreadable.front());
  InputFiles(files, {FileKind::Trace, FileKind::Record, FileKind::Program, FileKind::Bundle,
                     FileKind::Weights})
      .fail_for_lack_of(FileKind::Trace);
}

void refuse_for_many(bool is_given, std::string_view option) {
  if (!is_given) return;
  throw Error(format("{} is for one trace", option),
              "Leave it out, or name one trace without --group-by");
}

void send_remarks(const TraceRemarks& remarks, const Messages& messages) {
  for (const auto& [file, error] : remarks.skipped) {
    messages.warn(error.starts_with(file + ": ") ? "Skipped " + error
                                                 : format("Skipped {}: {}", file, error));
  }
  for (const std::string& warning : remarks.warnings) messages.warn(warning);
  for (const std::string& note : remarks.notes) messages.note(note);
}

}  // namespace etlens::commands
