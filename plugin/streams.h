// Lets the runtime see the addresses that loops touch, in bursts (tare/streams.h).
#pragma once

#include "catalog.h"

namespace tare {

// After all optimisation, so that the loops are the ones that would run without it, and before the marks are
// lowered, so that Tare's own counters are not among the references.
void sample_references(llvm::Module &module, Catalog &catalog);

} // namespace tare
