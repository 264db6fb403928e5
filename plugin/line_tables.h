// What the finish needs to name a sample: line tables, with or without -g, and unwind tables.
#pragma once

#include <llvm/IR/Module.h>

namespace tare {

// Before any optimisation: an inlined function must be known by its linker name when it is gone.
void keep_linker_names(llvm::Module &module);

// After all optimisation. Neither changes an instruction.
void emit_line_tables(llvm::Module &module);
void emit_unwind_tables(llvm::Module &module);

} // namespace tare
