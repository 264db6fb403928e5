#include "names.h"
#include "filter/generated.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/Support/Path.h>

using namespace llvm;

namespace tare {

StringRef original_linker_name(StringRef name) {
    name.consume_front("\1");
    for (const StringRef suffix : {".specialized.", ".argprom", ".argelim", ".retelim"})
        name = name.split(suffix).first;
    return name;
}

bool is_outlined(StringRef linker_name) {
    return linker_name.contains(".omp");
}

bool is_compiler_made(StringRef linker_name, bool fortran) {
    if (is_outlined(linker_name))
        return true;
    if (fortran) // Flang writes a `main` that calls the main program, and helpers for intrinsics.
        return linker_name == "main" || linker_name.starts_with("_Fortran") ||
               linker_name.starts_with("fir.");
    return tare_is_generated(linker_name.str().c_str());
}

// Flang writes each scope as one capital letter and a lower-case name: _QMgridFouterPinner.
static std::string fortran_name(StringRef name) {
    if (name == "_QQmain")
        return "main";
    if (!name.consume_front("_Q")) {
        name.consume_back("_");
        return name.str();
    }
    SmallVector<StringRef> scopes;
    while (!name.empty()) {
        const StringRef scope = name.drop_front().take_until(isUpper);
        name = name.drop_front(1 + scope.size());
        scopes.push_back(scope.empty() ? "main" : scope);
    }
    return join(scopes, "::");
}

std::string display_name(StringRef linker_name, bool fortran) {
    return fortran ? fortran_name(linker_name) : demangle(linker_name);
}

std::string absolute_path(const DIScope *scope) {
    SmallString<256> path(sys::path::is_absolute(scope->getFilename()) ? "" : scope->getDirectory());
    sys::path::append(path, scope->getFilename());
    sys::path::remove_dots(path, true);
    return path.str().str();
}

} // namespace tare
