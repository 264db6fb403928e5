// The probe of a whole function: one countdown at its start and nothing at its end. When the countdown runs
// out the function jumps to its twin, which does "enter, call the function again, leave". So the usual path
// keeps its registers, its stack frame and its tail calls.
#pragma once

#include "unit.h"

namespace tare {

// False where the arguments cannot be forwarded, or the function could tell who called it.
bool can_have_twin(const llvm::Function &function);
void add_twin_probe(llvm::Function &function, Unit &unit, unsigned probe);

// Subtracts 1 from the probe and moves the builder into a new, unlikely block for when it has run out.
llvm::Value *branch_on_countdown(llvm::IRBuilderBase &builder, Unit &unit, unsigned probe);

// This very code, even if another definition of its name wins at link or load time.
llvm::Constant *own_address(llvm::Function &function);

} // namespace tare
