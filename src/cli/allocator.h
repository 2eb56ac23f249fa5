// Settings for glibc's allocator. Elsewhere they do nothing.
#pragma once

namespace etlens::cli {

/// A large graph is millions of small blocks. Merging each as it is freed spares a later pass over
/// them all, by when they have left the cache.
void merge_freed_blocks_at_once();

/// For work that frees tensors like those that it needs next, whose pages would fault in anew.
void keep_freed_memory();

}  // namespace etlens::cli
