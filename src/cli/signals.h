#pragma once

namespace etlens::cli {

/// After this, a signal that ends the command takes its unfinished outputs along, a limit on file
/// size is an ordinary failure to write, and an input that shrinks is an error and not a crash.
void handle_signals();

}  // namespace etlens::cli
