#include <etlens/core/error.h>

namespace etlens {

Error::Error(std::string cause, std::string remedy, std::string file, Kind kind)
    : cause_(std::move(cause)), remedy_(std::move(remedy)), file_(std::move(file)), kind_(kind) {
  if (!file_.empty()) message_ = file_ + ": ";
  message_ += cause_ + ".";
  if (!remedy_.empty()) message_ += " " + remedy_ + ".";
}

Error Error::completed(std::string_view file, std::string_view remedy) const {
  return Error(cause_, remedy_.empty() ? std::string(remedy) : remedy_,
               file_.empty() ? std::string(file) : file_, kind_);
}

void throw_formatted(fmt::string_view cause, fmt::format_args args) {
  throw Error(formatted(cause, args));
}

void throw_internal(fmt::string_view what, fmt::format_args args) {
  throw InternalError(formatted(what, args));
}

}  // namespace etlens
