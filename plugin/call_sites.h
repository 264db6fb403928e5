// Tells the runtime the line of each call that may wait for another rank.
#ifndef TARE_PLUGIN_CALL_SITES_H
#define TARE_PLUGIN_CALL_SITES_H

#include <llvm/IR/Function.h>

namespace tare {

void note_call_sites(llvm::Function &function);

} // namespace tare

#endif
