// Tells the runtime where in the source each allocation is, so that leaks have lines without debug
// information.
#pragma once

#include <llvm/IR/Function.h>

namespace tare {

// Has tare_allocation_place set for the length of each call that allocates for the program.
void note_allocation_places(llvm::Function &function, bool fortran);

} // namespace tare
