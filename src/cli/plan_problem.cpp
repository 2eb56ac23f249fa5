#include <etlens/cli/plan_problem.h>
#include <etlens/core/error.h>

namespace etlens::cli {

ExitStatus plan_problem(const ProblemRequest& request) {
  throw Error("this is not an ExecuTorch program", "Give a .pte file", request.file.name);
}

}  // namespace etlens::cli
