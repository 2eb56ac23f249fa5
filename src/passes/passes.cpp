#include <etlens/ir/verify.h>
#include <etlens/passes/passes.h>

namespace etlens::ir {

void Pass::run(Function& function) const {
  rewrite(function);
  function.erase_removed();
#ifndef NDEBUG
  verify(function, name);
#endif
}

}  // namespace etlens::ir
