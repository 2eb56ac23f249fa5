#include <etlens/analysis/overview/overview_of_files.h>
#include <etlens/cli/overview_files.h>
#include <etlens/cli/shared_options.h>

namespace etlens::cli {

void OverviewFiles::declare(Options& options) {
  options.files(paths_.files,
                "Any of a .pt2, a program, a record and a trace; or a folder of them");
  options.texts("--values", "FILE", paths_.values, "The debug buffer (default: <trace stem>.bin)");
  options.texts("--inputs", "DIR", paths_.input_folders,
                "What a call ran on, from DIR/input_<i>.npy; once for each call");
  options.text("--method", "NAME", method_, "Show only this method");
  declare_source_unit(options, source_unit_);
}

Overview OverviewFiles::read(const std::vector<std::string>& output_paths,
                             OverviewOptions options) const {
  const CompareFiles files(paths_.request(), CompareFiles::Needs::Anything);
  for (const std::string& path : output_paths) files.require_no_input_at(path);
  options.method = method_;
  options.source_unit = time_unit_named(source_unit_);
  return overview_of_files(files, options);
}

}  // namespace etlens::cli
