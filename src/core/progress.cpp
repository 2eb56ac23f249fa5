#include <etlens/core/progress.h>
#include <etlens/core/text.h>

namespace etlens {
namespace {

thread_local ProgressObserver* thread_observer = nullptr;

}  // namespace

void observe_progress(ProgressObserver* observer) { thread_observer = observer; }

void finish_progress() {
  if (thread_observer != nullptr) thread_observer->finish();
}

Phase::Phase(std::string label, size_t total)
    : label_(std::move(label)), total_(total), observer_(thread_observer) {
  if (observer_ != nullptr) observer_->begin(*this);
}

Phase::~Phase() {
  if (observer_ != nullptr) observer_->end(*this);
}

std::string Phase::text() const {
  const std::string count = with_commas(static_cast<int64_t>(done()));
  if (total_ > 1) {
    return format("{} {}/{}", label_, count, with_commas(static_cast<int64_t>(total_)));
  }
  return total_ == 0 && done() > 0 ? format("{} {}", label_, count) : label_;
}

}  // namespace etlens
