// Inspects many traces, with one of them and its build in memory at a time.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <etlens/analysis/inspect/inspection.h>
#include <etlens/api/trace_set.h>

namespace etlens {

class Retimer;

struct SkippedFile {
  std::string file;
  std::string error;  // The whole message, which may blame the trace's record instead.
};

struct TraceRemarks {
  std::vector<SkippedFile> skipped;
  std::vector<std::string> warnings;  // As an inspection's, each with the traces that it is about.
  std::vector<std::string> notes;
};

struct InspectedTrace {
  const FoundTrace* found = nullptr;
  Trace trace;
  Inspection inspection;
  bool is_retimed = false;  // The inspection is that of the trace before, with other times.
};

class TraceWalk {
 public:
  TraceWalk(TraceSet set, InspectOptions options);
  TraceWalk(const TraceWalk&) = delete;
  TraceWalk& operator=(const TraceWalk&) = delete;
  ~TraceWalk();

  /// The next trace that can be read and fits its build, which lasts until the next call. Null at
  /// the end, but it throws the first failure if there was no such trace at all.
  const InspectedTrace* next();

  const TraceSet& set() const { return set_; }
  TraceRemarks remarks() const;

 private:
  struct OpenBuild;

  struct Remark {
    std::string text;
    std::string first_file;
    size_t traces = 0;
  };

  static void add_remarks(std::vector<Remark>& remarks, const std::vector<std::string>& texts,
                          const std::string& file);
  void read(const FoundTrace& found);
  bool retime(const Trace& trace);

  TraceSet set_;
  InspectOptions options_;
  size_t position_ = 0;
  std::unique_ptr<OpenBuild> build_;
  InspectedTrace current_;
  std::unique_ptr<Retimer> retimer_;  // For the current inspection, once it has been needed.
  std::optional<Error> first_failure_;
  std::vector<SkippedFile> skipped_;
  std::vector<Remark> warnings_;
  std::vector<Remark> notes_;
};

/// Throws unless `key` is among the labels that some trace has.
void require_label(const std::string& key, const std::vector<std::string>& known);

/// With the labels of its folders.
Trace read_labelled_trace(const FileSource& source);

}  // namespace etlens
