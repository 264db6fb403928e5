// What OpenMP's outlining and work sharing mean for regions and loops.
#pragma once

#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>

namespace tare {

// The user's function that this one was cut out of, or the function itself.
llvm::Function &outlined_from(llvm::Function &function);

// A loop that threads share is entered once, however many take part and in however many chunks. For such a
// loop this moves the builder to the start of the construct and returns 1 on the team's first thread, else 0.
llvm::Value *shared_entry(llvm::IRBuilderBase &builder, llvm::BasicBlock &header,
                          const llvm::DominatorTree &dominators);

// Tells the runtime the source line of each construct, which OpenMP's tool interface does not.
void note_openmp_places(llvm::Function &function, bool is_fortran);

// Flang does not say what kind of work it shares, and with a tool attached libomp then prints a warning.
void declare_worksharing(llvm::Module &module);

} // namespace tare
