// Tells the runtime the line of each call that may wait for another rank.
#pragma once

#include <llvm/IR/Function.h>

namespace tare {

void note_call_sites(llvm::Function &function);

} // namespace tare
