// What functions and files are called in reports and filters.
#pragma once

#include <llvm/IR/DebugInfoMetadata.h>

#include <string>

namespace tare {

// Set by Clang's -finstrument-function-entry-bare; the plugin reads it and then removes it.
inline constexpr llvm::StringLiteral wanted_attribute = "instrument-function-entry-inlined";

// Without the suffix that the optimiser gives to a specialised copy.
llvm::StringRef original_linker_name(llvm::StringRef name);
// Whether OpenMP has cut it out of another function.
bool is_outlined(llvm::StringRef linker_name);
bool is_compiler_made(llvm::StringRef linker_name, bool fortran);
std::string display_name(llvm::StringRef linker_name, bool fortran);
std::string absolute_path(const llvm::DIScope *scope);

} // namespace tare
