#include <etlens/analysis/inspect/retimer.h>
#include <etlens/analysis/inspect/trace_walk.h>
#include <etlens/core/optional.h>
#include <etlens/core/suggestion.h>
#include <etlens/formats/etdump/etdump_reader.h>
#include <etlens/trace/labels.h>

namespace etlens {

struct TraceWalk::OpenBuild {
  OpenBuild(size_t position, const InputFiles& files)
      : index(position), program(files.program()), record(files.record()) {}

  size_t index;
  std::optional<Program> program;
  std::optional<Record> record;
};

void require_label(const std::string& key, const std::vector<std::string>& known) {
  if (std::ranges::count(known, key) > 0) return;
  throw Error(format("no trace has a label called {}", key),
              format("{}Put the traces in folders called {}=VALUE{}", did_you_mean(key, known), key,
                     known.empty() ? "" : ", or choose one of: " + join(known)));
}

Trace read_labelled_trace(const FileSource& source) {
  Trace trace = read_etdump(open_source(source));
  add_folder_labels(trace);
  return trace;
}

TraceWalk::TraceWalk(TraceSet set, InspectOptions options)
    : set_(std::move(set)), options_(std::move(options)) {
  options_.is_one_of_many = true;
}

TraceWalk::~TraceWalk() = default;

const InspectedTrace* TraceWalk::next() {
  while (position_ < set_.traces.size()) {
    const FoundTrace& found = set_.traces[position_++];
    try {
      read(found);
      return &current_;
    } catch (const Error& error) {
      if (!first_failure_) first_failure_ = error;
      skipped_.push_back({name_of_source(found.source), error.what()});
    }
  }
  if (first_failure_ && skipped_.size() == set_.traces.size()) throw Error(*first_failure_);
  return nullptr;
}

void TraceWalk::read(const FoundTrace& found) {
  if (!build_ || build_->index != found.build) {
    current_ = {};
    build_.reset();
    const InputFiles files(set_.builds[found.build],
                           {FileKind::Record, FileKind::Program, FileKind::Bundle,
                            FileKind::Weights, FileKind::Export});
    build_ = std::make_unique<OpenBuild>(found.build, files);
  }
  Trace trace = read_labelled_trace(found.source);
  const bool is_retimed = retime(trace);
  if (!is_retimed) {
    current_ = {};
    retimer_.reset();
    current_.inspection =
        inspect(trace, pointer_to(build_->record), pointer_to(build_->program), options_);
  }
  current_.inspection.labels = trace.labels;
  current_.found = &found;
  current_.trace = std::move(trace);
  current_.is_retimed = is_retimed;
  const std::string& file = current_.trace.file.name;
  add_remarks(warnings_, current_.inspection.warnings, file);
  add_remarks(notes_, current_.inspection.notes, file);
  if (!build_->record)
    add_remarks(notes_, {"Pass the export's ETRecord too, to see modules and source lines."}, file);
}

bool TraceWalk::retime(const Trace& trace) {
  if (current_.found == nullptr || !differ_only_in_times(trace, current_.trace)) return false;
  if (!retimer_)
    retimer_ = std::make_unique<Retimer>(current_.inspection, current_.trace, options_);
  return retimer_->retime(trace);
}

// Texts hold counts, so each trace may have its own. Past the first few, they are only counted.
void TraceWalk::add_remarks(std::vector<Remark>& remarks, const std::vector<std::string>& texts,
                            const std::string& file) {
  constexpr size_t kMostTexts = 20;
  bool has_more = false;
  const auto add = [&](const std::string& text) {
    auto remark = std::ranges::find(remarks, text, &Remark::text);
    if (remark == remarks.end()) remark = remarks.insert(remark, {text, file});
    ++remark->traces;
  };
  for (const std::string& text : texts) {
    const bool fits =
        remarks.size() < kMostTexts || std::ranges::count(remarks, text, &Remark::text) > 0;
    if (fits) add(text);
    has_more |= !fits;
  }
  if (has_more) add("There is more to say. Inspect a trace alone to see it.");
}

TraceRemarks TraceWalk::remarks() const {
  const auto texts_of = [](const std::vector<Remark>& remarks) {
    std::vector<std::string> texts;
    texts.reserve(remarks.size());
    for (const auto& [text, file, traces] : remarks) {
      const std::string others = traces > 1 ? " and " + counted(traces - 1, "more trace") : "";
      texts.push_back(format("{}{}: {}", file, others, text));
    }
    return texts;
  };
  TraceRemarks all{skipped_, texts_of(warnings_), texts_of(notes_)};
  for (const Error& error : set_.unreadable) all.skipped.push_back({error.file(), error.what()});
  std::ranges::stable_sort(all.skipped, {}, &SkippedFile::file);
  return all;
}

}  // namespace etlens
