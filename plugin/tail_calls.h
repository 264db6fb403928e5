// A region that ends after a tail call would turn the call into one that uses stack.
#pragma once

#include <llvm/IR/Function.h>

namespace tare {

// Gives each such call a copy that is a tail call still, for when no region that ends there is being timed.
void keep_tail_calls(llvm::Function &function);

} // namespace tare
