#include <etlens/commands/timed_calls.h>
#include <etlens/core/progress.h>
#include <etlens/formats/etdump/etdump_writer.h>

namespace etlens::commands {

void report_mode(const Executable& loaded, const Messages& messages) {
  const std::string& name = loaded.method().name;
  if (!loaded.plan_fault().empty()) {
    messages.warn(
        format("The memory plan of {} is unsound: {}. It runs as written, so results "
               "may be wrong, just as on a device.",
               name, loaded.plan_fault()));
  } else if (!loaded.why_not_tuned().empty()) {
    messages.note(format("{} runs as written, which is slower. It was not tuned, because {}.", name,
                         loaded.why_not_tuned()));
  }
}

void save_trace(const Module& module, tracer::Tracer& tracer, const std::string& path,
                const Messages& messages) {
  const Phase phase("writing " + path);
  const std::string fates = module.fates_json();
  tracer.set_extra_json(fates.c_str());
  write_etdump(tracer, path);
  tracer.set_extra_json(nullptr);
  for (const std::string& warning : describe(losses_of(tracer))) messages.warn(warning);
}

void save_trace(const devices::TraceFiles& files, const std::string& path,
                const std::string& values_path) {
  write_file(path, files.trace.bytes.text());
  if (files.values) write_file(values_path, files.values->bytes.text());
}

}  // namespace etlens::commands
