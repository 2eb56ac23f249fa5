#if __has_include(<malloc.h>)
#include <malloc.h>
#endif

#include <etlens/cli/allocator.h>

namespace etlens::cli {

void merge_freed_blocks_at_once() {
#ifdef M_MXFAST
  mallopt(M_MXFAST, 0);
#endif
}

void keep_freed_memory() {
#ifdef M_MMAP_THRESHOLD
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

}  // namespace etlens::cli
